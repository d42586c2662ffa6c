"""The tracker's record of one job."""

import attrs

from ...model.job_id import JobId
from ...model.outcome import drmaa_state
from ...model.status import JobStatus


@attrs.define(eq=False, weakref_slot=False, on_setattr=attrs.setters.NO_OP)
class Job:
    """Times are `time.monotonic()`."""

    id: JobId
    status: JobStatus
    known_at: float  # the status is at least this recent
    state: str = attrs.field(init=False)  # DRMAA's
    fresh_until: float = 0  # until then, `state` may be given out without taking the lock
    acted_at: float = 0  # answers to queries that began before this are out of date
    missing_since: float = 0  # when the controller first lacked it
    confirmed: bool = False  # the status is Slurm's, not our assumption at submission
    suspended_by_us: bool = False
    cancelled_by_us: bool = False
    reaped: bool = False
    tasks: list["Job"] | None = None  # if this is the bare id of an array
    _ended_tasks: int = 0  # at the start of `tasks`

    def __attrs_post_init__(self) -> None:
        self.set(self.status)

    def set(self, status: JobStatus) -> None:
        self.status = status
        self.state = drmaa_state(status, suspended_by_us=self.suspended_by_us)

    def unfinished(self) -> list["Job"]:
        """Itself or its tasks, as far as they have not ended."""
        return [job for job in self.tasks or [self] if not job.status.ended]

    def goes_on(self) -> bool:
        """Whether any of its tasks has not ended."""
        tasks = self.tasks or ()
        while self._ended_tasks < len(tasks) and tasks[self._ended_tasks].status.ended:
            self._ended_tasks += 1
        return self._ended_tasks < len(tasks)
