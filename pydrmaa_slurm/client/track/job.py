"""The tracker's record of one job."""

import math

import attrs

from ...model.identity import CLOCK_SKEW, ExpectedIdentity, Identity
from ...model.job_id import JobId
from ...model.outcome import drmaa_state
from ...model.status import JobStatus


def handle_of(job_id: JobId, prefix: str) -> str:
    """Return a job's handle, which is nearly always its id itself."""
    if not prefix:
        return job_id
    return prefix + job_id


@attrs.define(on_setattr=attrs.setters.NO_OP)
class Absence:
    """An unbroken run of answers from the controller that did not show a job's state."""

    since: float
    seconds: float = 0  # from the first of those answers to the last, without outages
    last_at: float | None = None  # None after an outage
    answers: int = 0  # stays 0 while there is a placeholder for the job
    array_shown: int = 0  # of those answers, how many in a row showed the rest of the task's array
    other_job: Identity | None = None  # the job that was last shown under this id


@attrs.define(on_setattr=attrs.setters.NO_OP)
class OpenArray:
    """What is known of an array that others submitted, while it may have tasks that we have not seen."""

    listed_before_purge: bool  # its tasks were listed before the controller could have purged any
    remainder: JobStatus | None = None  # a record that stands for tasks which were removed from the queue
    ended_since: float | None = None  # when all the tasks that we know had ended


@attrs.define(eq=False, weakref_slot=False, kw_only=True, on_setattr=attrs.setters.NO_OP)
class Job:
    """A job, an array task, or a whole array. Times are monotonic."""

    id: JobId
    handle: str  # the id as the caller knows it: see Ledger.handle_prefix
    status: JobStatus
    state: str  # DRMAA's
    identity: Identity | ExpectedIdentity | None
    known_at: float  # the status is at least this recent
    verified_at: float = -math.inf  # when Slurm last showed that the id is this job's
    fresh_until: float = 0  # until then, `state` may be given out without taking the lock
    acted_at: float = 0  # answers to queries that began before this are out of date
    absence: Absence | None = None
    confirmed: bool = False  # the status is Slurm's, not our assumption at submission
    suspended_by_us: bool = False
    cancelled_by_us: bool = False
    reaped: bool = False
    # For the bare id of an array:
    tasks: list["Job"] | None = None
    tasks_left: int = 0  # that have not ended
    open_array: OpenArray | None = None

    @classmethod
    def from_status(cls, job_id: JobId, status: JobStatus, known_at: float, prefix: str = "") -> "Job":
        """Make the record of a job that Slurm has shown."""
        return cls(
            id=job_id,
            handle=handle_of(job_id, prefix),
            status=status,
            state=drmaa_state(status),
            identity=status.identity,
            known_at=known_at,
            confirmed=True,
        )

    @property
    def is_missing(self) -> bool:
        """Whether the controller's last answer lacked the job, and its fate is not yet known."""
        return bool(self.absence and self.absence.answers) and not self.status.ended

    def unfinished(self) -> list["Job"]:
        """Return the job itself or its tasks, as far as they have not ended."""
        return [job for job in self.tasks or [self] if not job.status.ended]

    def is_shown_by(self, status: JobStatus) -> bool:
        """Tell whether a status from the controller is of this job, and not of another with its id."""
        if self.identity is None or status.identity is None or status.identity is self.identity:
            return True
        return self.identity.is_same_job(status.identity)

    def own_record(self, record: JobStatus | None) -> JobStatus | None:
        """Pick this job's latest run from the records that accounting has under its id."""
        while record and not self._is_recorded_by(record):
            record = record.previous
        return record

    def _is_recorded_by(self, record: JobStatus) -> bool:
        earliest = self.status.submit_time  # an earlier one is of a run before a requeue, or of an earlier job
        is_federated = record.identity and record.identity.is_federated
        if is_federated or not self.confirmed:
            earliest -= CLOCK_SKEW
        if record.submit_time < earliest:
            return False
        if record.identity is None or record.identity.tag:
            return self.is_shown_by(record)
        # Without a tag, the name and the time must do, and are not enough if anything speaks against them.
        if isinstance(self.identity, ExpectedIdentity) and record.identity.tag == "":
            return False
        other_job = self.absence and self.absence.other_job
        return self.is_shown_by(record) and not (other_job and other_job.is_same_job(record.identity))
