"""A job as a standard future."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import attrs

from ..client.track.job import Job
from ..client.track.tracker import Tracker
from ..errors import DrmaaException
from ..model.descriptor import JobDescriptor
from ..model.outcome import JobInfo
from ..model.status import QUEUED_STATES, JobStatus
from . import logs


class Resolver(Protocol):
    """What a future needs from its executor."""

    contact: str
    tracker: Tracker

    def cancel(self, futures: Iterable["JobFuture"]) -> None:
        """Cancel the futures' jobs."""

    def call_back(self, callback: Callable[[], object]) -> None:
        """Run a callback on a thread where it may wait."""

    def wake_after_fork(self) -> None:
        """Start to resolve the futures that a forked child has inherited."""


class JobFuture(Future[JobInfo]):
    """The future of one job. Its result is the JobInfo of a success, and any other end raises JobFailedException.

    To the base class it is pending until the job ends, because that class would not let a running job be cancelled.
    """

    def __init__(self, resolver: Resolver, job: Job, submission: JobDescriptor | None) -> None:
        super().__init__()
        self.job = job  # the tracker's record
        self.submission = submission  # the descriptor of its whole array
        self._resolver = resolver
        super().add_done_callback(_announce_cancellation)

    @property
    def id(self) -> str:
        """The job's id, such as `123` or `123_4`."""
        return str(self.job.handle)

    @property
    def contact(self) -> str:
        """The contact string of the executor that has the job."""
        return self._resolver.contact

    @property
    def state(self) -> str:
        """A JobState, as `Session.jobStatus` gives it."""
        tracker = self._resolver.tracker
        if self.job.status.ended or tracker.closed:
            return self.job.state
        return tracker.refresh(self.job)

    @property
    def status(self) -> JobStatus:
        """The job in Slurm's terms: `state`, `reason`, `hosts` and so on."""
        _ = self.state
        return self.job.status

    @property
    def descriptor(self) -> JobDescriptor | None:
        """What was submitted; None for an attached job."""
        if self.submission and self.submission.commands:
            command = self.submission.commands[self.job.id.task or 0]
            return attrs.evolve(self.submission, command=command, commands=())
        return self.submission

    @property
    def stdout(self) -> Path | None:
        """The file that has the job's output; None for an attached job or a whole array."""
        return self._log_file(errors=False)

    @property
    def stderr(self) -> Path | None:
        """The file that has the job's errors; None for an attached job or a whole array."""
        return self._log_file(errors=True)

    def _log_file(self, *, errors: bool) -> Path | None:
        if not self.submission or self.job.tasks:
            return None
        stdout, stderr = logs.stream_patterns(self.submission)
        path = logs.locate(stderr if errors else stdout, self.job.id, self.submission)
        if not path:
            return None
        return Path(path)

    def running(self) -> bool:
        """Tell whether the job has started and not ended."""
        if self.done():
            return False
        with suppress(DrmaaException):  # no future raises here, so the last known state must do
            _ = self.state
        return not (self.job.status.ended or self.job.status.state in QUEUED_STATES)

    def cancel(self) -> bool:
        """Cancel the job, whether queued or running, and wait for it to end. False if it ended in any other way."""
        self._resolver.cancel([self])
        return self.cancelled()

    def done(self) -> bool:
        """Tell whether the job has ended and the future has its outcome."""
        self._resolver.wake_after_fork()
        return super().done()

    def result(self, timeout: float | None = None) -> JobInfo:
        """Wait for the job, and return its JobInfo. Raises JobFailedException unless it succeeded."""
        self._resolver.wake_after_fork()
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Wait for the job, and return the error that `result` would raise, or None."""
        self._resolver.wake_after_fork()
        return super().exception(timeout)

    def add_done_callback(self, fn: Callable[["JobFuture"], object]) -> None:
        """Have `fn` called with the future once it is done, in this process only and not in a forked child."""
        self._resolver.wake_after_fork()
        process = os.getpid()

        def on_done(_: object) -> None:
            if os.getpid() == process:
                self._resolver.call_back(lambda: fn(self))

        super().add_done_callback(on_done)

    def __hash__(self) -> int:
        # Hashing is all that `wait` and `as_completed` do to a future before they block on it.
        self._resolver.wake_after_fork()
        return super().__hash__()

    def __repr__(self) -> str:
        return f"<JobFuture {self.id} {self.job.status.state}>"


def _announce_cancellation(future: Future[JobInfo]) -> None:
    """Let `wait` and `as_completed` see a cancellation. A pool makes this call as it drops the work."""
    if future.cancelled():
        future.set_running_or_notify_cancel()
