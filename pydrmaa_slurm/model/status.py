"""What a backend knows of a job, in Slurm's terms."""

from collections.abc import Sequence

import attrs

from .identity import Identity

# Two states are our own.
UNKNOWN = "UNKNOWN"  # the job is over, and nobody can say how it ended
UNREADABLE = "UNREADABLE"  # an answer mentions the job, and cannot be understood

REVOKED = "REVOKED"  # a federation's placeholder for a job that a sibling cluster has

# Any other name, COMPLETING and names from later releases included, is not an end.
FINAL_STATES = frozenset(
    {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"}
    | {UNKNOWN}
)
QUEUED_STATES = frozenset(
    {"PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING", REVOKED}
)
PAUSED_STATES = frozenset({"SUSPENDED", "STOPPED"})
PLACEHOLDER_STATES = frozenset({REVOKED, UNREADABLE})  # the job exists, and that is all they tell
# Accounting closes a record with one of these when the job goes on under a new record.
CONTINUED_STATES = frozenset({"REQUEUED", "RESIZING", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL"})
USER_HOLD = "JobHeldUser"
# Slurm holds a job in its owner's name when it requeues it, and then shows one of these instead (_job_requeue_op).
REQUEUE_HOLDS = frozenset(
    {
        "launch failed requeued held",
        "user env retrieval failed requeued held",
        "job requeued in held state",
        "job requeued in special exit state",
    }
)


@attrs.frozen(weakref_slot=False)
class Usage:
    """What a job has used, as accounting measures it."""

    cpu_seconds: float = 0
    memory_bytes: int = 0  # peak resident size
    virtual_memory_bytes: int = 0


@attrs.frozen(weakref_slot=False)
class JobStatus:
    """One job or array task at one moment."""

    state: str
    reason: str = ""
    held: bool = False
    exit_code: int = 0
    signal: int = 0  # as Slurm reports it, so not always a real one
    core_dumped: bool = False
    hosts: str = ""  # empty if it never ran
    partition: str = ""
    account: str = ""
    submit_time: int = 0  # seconds since the epoch; 0 is unknown
    start_time: int = 0
    end_time: int = 0
    walltime: int = 0
    usage: Usage | None = None
    # None from a backend that never gives one id to two jobs.
    identity: Identity | None = attrs.field(default=None, eq=False, repr=False)
    # In accounting, the job that had the same id before this one.
    previous: "JobStatus | None" = attrs.field(default=None, eq=False, repr=False)

    @property
    def ended(self) -> bool:
        """Whether the job is over."""
        return self.state in FINAL_STATES

    @property
    def succeeded(self) -> bool:
        """Whether the job completed with exit code 0."""
        return self.state == "COMPLETED" and not self.exit_code and not self.signal


def outcome_unknown(last: JobStatus, cause: str) -> JobStatus:
    """Return the end of a job whose outcome nobody can tell."""
    return attrs.evolve(last, state=UNKNOWN, reason=f"outcome unknown: {cause}", exit_code=0, signal=0)


def most_telling(first: JobStatus | None, second: JobStatus) -> JobStatus:
    """Choose between two records of a job in one answer, as from the siblings of a federation."""
    if first is None:
        return second
    return max(first, second, key=_weight)


def _weight(status: JobStatus) -> tuple[bool, ...]:
    return (
        status.state not in PLACEHOLDER_STATES,
        not status.ended,
        status.state not in QUEUED_STATES,
        bool(status.hosts),
        not status.succeeded,
    )


def of_array(tasks: Sequence[JobStatus]) -> JobStatus:
    """Return one status for a whole array: that of its most active task, or else of its first failure."""
    unfinished = [task for task in tasks if not task.ended]
    if unfinished:
        return max(unfinished, key=_activity)
    start = min((task.start_time for task in tasks if task.start_time), default=0)
    end = max(task.end_time for task in tasks)
    walltime = 0
    if start:
        walltime = max(0, end - start)
    deciding = next((task for task in tasks if not task.succeeded), tasks[0])
    return attrs.evolve(deciding, start_time=start, end_time=end, walltime=walltime, usage=total_usage(tasks))


def _activity(status: JobStatus) -> tuple[bool, bool, bool]:
    return status.state not in QUEUED_STATES, status.state not in PAUSED_STATES, not status.held


def total_usage(tasks: Sequence[JobStatus]) -> Usage | None:
    """Add up CPU time and take the peaks of memory. None if no task has any usage."""
    usages = [task.usage for task in tasks if task.usage]
    if not usages:
        return None
    return Usage(
        cpu_seconds=sum(usage.cpu_seconds for usage in usages),
        memory_bytes=max(usage.memory_bytes for usage in usages),
        virtual_memory_bytes=max(usage.virtual_memory_bytes for usage in usages),
    )
