"""A job as a standard future."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from ..client.track.job import Job
from ..errors import DrmaaException
from ..model.descriptor import JobDescriptor
from ..model.outcome import JobInfo
from ..model.status import QUEUED_STATES, JobStatus
from . import logs

if TYPE_CHECKING:
    from .settler import Settler


class JobFuture(Future[JobInfo]):
    """Its result is the JobInfo of a job that succeeded. Any other end raises JobFailedException.

    To the base class it is pending until the job ends, because that class would not let a running job be cancelled.
    """

    def __init__(self, settler: "Settler", job: Job, submission: JobDescriptor | None) -> None:
        super().__init__()
        self.job, self.submission = job, submission  # the tracker's record, and the descriptor of its whole array
        self._settler = settler
        super().add_done_callback(_announce_cancellation)

    @property
    def id(self) -> str:
        return str(self.job.id)

    @property
    def contact(self) -> str:
        return self._settler.contact

    @property
    def state(self) -> str:
        """A JobState, as `Session.jobStatus` gives it."""
        tracker = self._settler.tracker
        return self.job.state if self.job.status.ended or tracker.closed else tracker.state(self.job.id)

    @property
    def status(self) -> JobStatus:
        """In Slurm's terms: `state`, `reason`, `hosts` and so on."""
        _ = self.state
        return self.job.status

    @property
    def descriptor(self) -> JobDescriptor | None:
        """What was submitted; None for an attached job."""
        if self.submission and self.submission.commands:
            return attrs.evolve(self.submission, command=self.submission.commands[self.job.id.task or 0], commands=())
        return self.submission

    @property
    def stdout(self) -> Path | None:
        """The file that has the job's output; None for an attached job or a whole array."""
        return self._log(0)

    @property
    def stderr(self) -> Path | None:
        return self._log(1)

    def _log(self, stream: int) -> Path | None:
        if not self.submission or self.job.tasks:
            return None
        path = logs.locate(logs.stream_patterns(self.submission)[stream], self.job.id, self.submission)
        return Path(path) if path else None

    def running(self) -> bool:
        if self.done():
            return False
        with suppress(DrmaaException):  # no future raises here, so the last known state must do
            _ = self.state
        return not (self.job.status.ended or self.job.status.state in QUEUED_STATES)

    def cancel(self) -> bool:
        """Cancel the job, whether queued or running. False if it has already ended."""
        self._settler.cancel([self])
        return self.cancelled()

    def add_done_callback(self, fn: Callable[["JobFuture"], object]) -> None:
        super().add_done_callback(lambda _: self._settler.call_back(fn, self))

    def is_awaited(self) -> bool:
        """Whether a thread is blocked on it, which is what moves a virtual clock. Future has no public way to tell."""
        in_result = self._condition._waiters  # type: ignore[attr-defined]
        return not self.done() and bool(in_result or any(not each.event.is_set() for each in list(self._waiters)))

    def __repr__(self) -> str:
        return f"<JobFuture {self.id} {self.job.status.state}>"


def _announce_cancellation(future: Future[JobInfo]) -> None:
    """`wait` and `as_completed` see a cancellation only after this call, which a pool makes as it drops the work."""
    if future.cancelled():
        future.set_running_or_notify_cancel()
