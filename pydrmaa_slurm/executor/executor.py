"""The Executor."""

import logging
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..backends import default_contact
from ..client.client import Client
from ..client.submit.bulk import depending, pack
from ..client.track.job import Job
from ..errors import DrmaaException, InvalidArgumentException, NoActiveSessionException
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..policy import PolicySource
from .dependencies import after_success
from .failures import PartlySubmittedException
from .future import JobFuture
from .options import Argv, Options, describe_many, describe_one
from .settler import Settler

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

log = logging.getLogger(__name__)

Prerequisite = JobFuture | str | int
After = Prerequisite | Iterable[Prerequisite]

CANCEL_PATIENCE = 10  # seconds for cancelled jobs to go
_CHAIN = 50  # throttled arrays that each one waits for: more than the last, which may be cancelled out of turn


class Executor:
    """Submits jobs and gives a future for each. Threads may share one, and a process may have several.

    Leaving its `with` block waits for the jobs. Leaving on an exception or Ctrl-C cancels those that it submitted.
    """

    def __init__(self, contact: str | None = None, policy: PolicySource | None = None) -> None:
        self.client = Client(contact or default_contact(), policy)
        self._settler = Settler(self.client)
        self._shut = self._aborted = False

    def submit(self, argv: Argv, native: str = "", *, after: After = (), **options: "Unpack[Options]") -> JobFuture:
        """Run one command. `native` has sbatch's options, and wins over the keywords.

        The job starts once all of `after` have succeeded, and fails without running if one does not.
        """
        return self.launch(describe_one(argv, native, options, self.client.config), after)[0]

    def submit_many(
        self,
        commands: Iterable[Argv],
        native: str = "",
        *,
        max_running: int | None = None,
        after: After = (),
        **options: "Unpack[Options]",
    ) -> list[JobFuture]:
        """Run each command with the same options, packed into job arrays. The futures are in the same order.

        If Slurm refuses an array after taking others, PartlySubmittedException has the futures of those.
        """
        job = describe_many(commands, native, options, max_running, self.client.config)
        return self.launch(job, after) if job else []

    def launch(self, job: JobDescriptor, after: After = ()) -> list[JobFuture]:
        """Submit a finished descriptor. There is one future, or one for each of its `commands`."""
        with self._settler.submitting():
            self._check_open()
            others = self._prerequisites(after)
            job = after_success(job, others, self.client.tracker.ledger)
            if job.commands:
                return self._launch_parts(pack(job, self.client.submitter.traits(job)), others)
            return self._launch(job, others)

    def attach(self, job_id: str | int) -> JobFuture:
        """Pick up a job, a task or a whole array, whoever submitted it. Only `cancel` cancels it."""
        self._check_open()
        return self._settler.follow([self.client.tracker.get(str(job_id))])[0]

    def cancel(self, futures: Iterable[JobFuture]) -> None:
        """Cancel many of this executor's jobs in one request."""
        futures = list(futures)
        if stray := next((future for future in futures if not self._settler.owns(future)), None):
            raise InvalidArgumentException(f"job {stray.id} is another executor's")
        self._settler.cancel(futures)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more jobs, and close once the last has ended. `cancel_futures` cancels those that it submitted."""
        if cancel_futures:
            self._abort()
        elif wait:
            self._settler.wait()  # callbacks may still submit
            self._close()
        else:
            self._shut = True
            threading.Thread(target=self.shutdown, name="pydrmaa-slurm-shutdown", daemon=True).start()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.shutdown(cancel_futures=kind is not None)
        except BaseException:
            if kind is None:  # Ctrl-C while waiting
                self._abort()
            raise

    def _launch_parts(self, parts: Sequence[JobDescriptor], others: Sequence[Job]) -> list[JobFuture]:
        futures: list[JobFuture] = []
        arrays: list[JobId] = []
        try:
            for part in parts:
                if arrays and part.array and part.array.throttle:  # Slurm throttles each array alone
                    part = depending(part, "afterany", arrays[-_CHAIN:])
                futures += self._launch(part, others)
                arrays.append(futures[-1].job.id.with_task(None))
        except DrmaaException as error:
            if not futures:
                raise
            total = sum(len(part.commands) for part in parts)
            raise PartlySubmittedException(
                f"only the first {len(futures):,} of {total:,} commands were submitted, as job {', '.join(arrays)}:"
                f" {error.text}",
                futures,
                error.code,
            ) from error
        except BaseException:  # Ctrl-C: the caller will never have the futures
            self._withdraw([future.job for future in futures])
            raise
        return futures

    def _launch(self, job: JobDescriptor, others: Sequence[Job]) -> list[JobFuture]:
        self._check_open()
        [(jobs, submission)] = self.client.launch(job, range(len(job.commands)) or None)
        try:
            futures = self._settler.follow(jobs, submission, others)
            if self._aborted:
                raise NoActiveSessionException("the executor was closed, so the job was cancelled")
        except BaseException:
            self._withdraw(jobs)
            raise
        return futures

    def _prerequisites(self, after: After) -> list[Job]:
        given = [after] if isinstance(after, JobFuture | str | int) else list(after)
        for each in given:
            if not isinstance(each, JobFuture | str | int):
                raise TypeError(f"after takes futures of jobs and job ids, not {type(each).__name__}")
            if isinstance(each, JobFuture) and each.contact != self.client.contact:
                raise InvalidArgumentException(f"job {each.id} is on {each.contact}, not on {self.client.contact}")
        return [self._tracked(each) for each in given]

    def _tracked(self, job: Prerequisite) -> Job:
        if not isinstance(job, JobFuture):
            return self.client.tracker.get(str(job))
        return job.job if job.job.status.ended or job.job.cancelled_by_us else self.client.tracker.get(job.id)

    def _check_open(self) -> None:
        if self._shut:
            raise NoActiveSessionException("the executor has been shut down")

    def _abort(self) -> None:
        tracker = self.client.tracker
        with tracker.lock:
            self._shut = self._aborted = True
            jobs = list(tracker.ledger.unreaped)
        try:
            if not tracker.closed and self._withdraw(jobs):
                self._settler.wait(CANCEL_PATIENCE, jobs)
        finally:
            self._close()

    def _withdraw(self, jobs: Sequence[Job]) -> bool:
        """Cancel without raising, which would hide the error that led here."""
        try:
            self._settler.cancel_jobs(jobs)
        except DrmaaException as error:
            ids = dict.fromkeys(job.id.with_task(None) for job in jobs if not job.status.ended)
            log.error("job %s could not be cancelled: %s", ", ".join(ids), error.text)
            return False
        return True

    def _close(self) -> None:
        with self.client.tracker.lock:
            self._shut, closed = True, self.client.tracker.closed
            self.client.tracker.close()
        if not closed:
            self.client.close()
