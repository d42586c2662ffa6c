"""What a backend knows of a job, in Slurm's terms."""

from collections.abc import Mapping, Sequence

import attrs

UNKNOWN = "UNKNOWN"  # ours: the job is over, and nobody can say how it ended

# Any other name, COMPLETING and names from later releases included, is not an end.
FINAL_STATES = frozenset(
    {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"}
    | {UNKNOWN}
)
QUEUED_STATES = frozenset(
    {"PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING", "REVOKED"}
)
PAUSED_STATES = frozenset({"SUSPENDED", "STOPPED"})
USER_HOLD = "JobHeldUser"
CLOCK_SKEW = 300  # seconds by which Slurm's times may differ from ours; munge tolerates no more


@attrs.frozen(weakref_slot=False)
class Usage:
    cpu_seconds: float = 0
    memory_bytes: int = 0  # peak resident size
    virtual_memory_bytes: int = 0


@attrs.frozen(weakref_slot=False)
class JobStatus:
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

    @property
    def ended(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def succeeded(self) -> bool:
        return self.state == "COMPLETED" and not self.exit_code and not self.signal


def _activity(status: JobStatus) -> tuple[bool, bool, bool]:
    return status.state not in QUEUED_STATES, status.state not in PAUSED_STATES, not status.held


def of_array(tasks: Sequence[JobStatus]) -> JobStatus:
    """One status for a whole array: its most active task's, then its first failure's."""
    if unfinished := [task for task in tasks if not task.ended]:
        return max(unfinished, key=_activity)
    start = min((task.start_time for task in tasks if task.start_time), default=0)
    end = max(task.end_time for task in tasks)
    return attrs.evolve(
        next((task for task in tasks if not task.succeeded), tasks[0]),
        start_time=start,
        end_time=end,
        walltime=max(0, end - start) if start else 0,
        usage=total_usage(tasks),
    )


def total_usage(tasks: Sequence[JobStatus]) -> Usage | None:
    if not (usages := [task.usage for task in tasks if task.usage]):
        return None
    return Usage(
        sum(usage.cpu_seconds for usage in usages),
        max(usage.memory_bytes for usage in usages),
        max(usage.virtual_memory_bytes for usage in usages),
    )


def with_steps(job: JobStatus, steps: Mapping[str, JobStatus]) -> JobStatus:
    """Accounting has peak memory, and the signal that ended a cancelled job, only for the job's steps."""
    batch = steps.get("batch")
    usage = None
    if job.usage and (batch or job).ended and (peaks := total_usage([job, *steps.values()])):
        usage = attrs.evolve(peaks, cpu_seconds=job.usage.cpu_seconds)  # the job's already adds up its steps'
    signal = job.signal or (batch.signal if batch and job.state != "COMPLETED" else 0)
    return attrs.evolve(job, usage=usage, signal=signal)
