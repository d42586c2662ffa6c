"""The Executor."""

import logging
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, get_args

from ..backends import default_contact
from ..client.client import Client
from ..client.submit.bulk import split_commands, with_dependency
from ..client.submit.guard import SubmissionGuard
from ..client.track.job import Job
from ..errors import (
    DrmaaException,
    DrmCommunicationException,
    InvalidArgumentException,
    InvalidJobException,
    NoActiveSessionException,
)
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..policy import PolicySource
from .dependencies import after_success
from .failures import PartlySubmittedException
from .future import JobFuture
from .options import Argv, Options, describe_many, describe_one
from .resolver import FutureResolver

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

log = logging.getLogger(__name__)

Prerequisite = JobFuture | str | int
After = Prerequisite | Iterable[Prerequisite]
OnError = Literal["wait", "cancel", "detach"]

CLOSE_TIMEOUT = 10  # seconds for cancelled jobs to go, and for submissions that are under way to end
_CHAIN = 50  # throttled arrays that each one waits for: more than the last, which may be cancelled out of turn


class Executor:
    """Submits jobs and gives a future for each. Threads may share one, and a process may have several.

    Leaving its `with` block waits for the jobs. When an exception leaves it, `on_error` decides: "wait" for them all
    the same, "cancel" those that it submitted, or "detach" and leave them running. Ctrl-C always cancels.
    """

    def __init__(
        self, contact: str | None = None, policy: PolicySource | None = None, *, on_error: OnError = "wait"
    ) -> None:
        if on_error not in get_args(OnError):
            raise InvalidArgumentException(f"on_error must be 'wait', 'cancel' or 'detach', not {on_error!r}")
        self.client = Client(contact or default_contact(), policy)
        self._on_error = on_error
        self._resolver = FutureResolver(self.client)
        self._is_cancelling = False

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
        if job is None:
            return []
        return self.launch(job, after)

    def launch(self, job: JobDescriptor, after: After = ()) -> list[JobFuture]:
        """Submit a finished descriptor. There is one future, or one for each of its `commands`."""
        with self._resolver.submitting(), SubmissionGuard() as guard:
            others = self._prerequisites(after)
            job = after_success(job, others, self.client.tracker)
            if job.commands:
                futures = self._launch_parts(split_commands(job, self.client.submitter.traits(job)), others, guard)
            else:
                futures = self._launch(job, others, guard)
            self._check_not_cancelling()
            return futures

    def attach(self, job_id: str | int) -> JobFuture:
        """Return a future for a job, a task or a whole array, whoever submitted it. Only `cancel` cancels it."""
        with self._resolver.submitting():
            [future] = self._resolver.follow([self.client.tracker.get(str(job_id))])
            return future

    def cancel(self, futures: Iterable[JobFuture]) -> None:
        """Cancel many of this executor's jobs in one request, and wait for them to end."""
        futures = list(futures)
        for future in futures:
            if not (future.done() or self._resolver.is_following(future)):
                raise InvalidArgumentException(f"job {future.id} is another executor's")
        self._resolver.cancel(futures)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more jobs, and close once the last has ended. `cancel_futures` cancels those that it submitted."""
        if cancel_futures:
            self._cancel_and_close()
        elif wait:
            self._resolver.wait()  # callbacks may still submit
            self.client.close()
        else:
            self._resolver.refuse_jobs()
            threading.Thread(target=self.shutdown, name="pydrmaa-slurm-shutdown", daemon=True).start()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, error_type: type[BaseException] | None, error: BaseException | None, *_: object) -> None:
        if isinstance(error, KeyboardInterrupt) or (error is not None and self._on_error == "cancel"):
            self._cancel_and_close()
            return
        try:
            if error is None:
                self.shutdown()
            elif self._on_error == "wait":
                self._announce_wait(error)
                self.shutdown()
            else:
                self._detach()
        except BaseException:  # Ctrl-C while waiting
            self._cancel_and_close()
            raise

    def _launch_parts(
        self, parts: Sequence[JobDescriptor], others: Sequence[Job], guard: SubmissionGuard
    ) -> list[JobFuture]:
        futures: list[JobFuture] = []
        arrays: list[JobId] = []
        for part in parts:
            if arrays and part.array and part.array.throttle:  # Slurm throttles each array alone
                part = with_dependency(part, "afterany", arrays[-_CHAIN:])
            try:
                futures += self._launch(part, others, guard)
            except DrmaaException as error:
                if not futures or self._is_cancelling:
                    raise
                guard.keep_jobs(len(arrays))
                total = sum(len(part.commands) for part in parts)
                raise PartlySubmittedException(
                    f"only the first {len(futures):,} of {total:,} commands were submitted,"
                    f" as job {', '.join(arrays)}: {error.text}",
                    futures,
                    error.code,
                ) from error
            arrays.append(futures[-1].job.id.with_task(None))
        return futures

    def _launch(self, job: JobDescriptor, others: Sequence[Job], guard: SubmissionGuard) -> list[JobFuture]:
        self._check_not_cancelling()
        [launched] = self.client.launch(job, range(len(job.commands)) or None, guard)
        return self._resolver.follow(launched.jobs, launched.descriptor, others)

    def _check_not_cancelling(self) -> None:
        if self._is_cancelling or self.client.tracker.closed:
            raise NoActiveSessionException("the executor was closed, so the job was cancelled")

    def _prerequisites(self, after: After) -> list[Job]:
        given = [after] if isinstance(after, JobFuture | str | int) else list(after)
        for each in given:
            if not isinstance(each, JobFuture | str | int):
                raise TypeError(f"after takes futures of jobs and job ids, not {type(each).__name__}")
            if isinstance(each, JobFuture) and each.contact != self.client.contact:
                raise InvalidArgumentException(f"job {each.id} is on {each.contact}, not on {self.client.contact}")
        jobs = [self._tracked(each) for each in given]
        self._await_missing(jobs)
        return jobs

    def _tracked(self, prerequisite: Prerequisite) -> Job:
        """Return our own tracker's record of a job, which may be another executor's."""
        if not isinstance(prerequisite, JobFuture):
            return self.client.tracker.get(str(prerequisite))
        theirs = prerequisite.job
        if theirs.status.ended or self._resolver.is_following(prerequisite):
            return theirs
        ours = self.client.tracker.get(theirs.id)
        if not theirs.is_shown_by(ours.status):
            raise InvalidJobException(f"Slurm no longer has job {theirs.handle}, and has given its id to another")
        return ours

    def _await_missing(self, jobs: Sequence[Job]) -> None:
        """Wait to learn the fate of jobs that the controller does not show: Slurm would take them for successes."""
        tracker = self.client.tracker
        for job in jobs:
            if not job.status.ended:
                tracker.refresh(job)
        missing = [task for job in jobs for task in job.unfinished() if task.is_missing]
        deadline = self.client.clock.monotonic() + self.client.config.submit_retry_seconds
        if missing and not tracker.wait_until(lambda: not any(job.is_missing for job in missing), deadline):
            raise DrmCommunicationException(f"Slurm does not show job {missing[0].handle}, so nothing can run after it")

    def _announce_wait(self, error: BaseException) -> None:
        count = sum(not job.status.ended for job in self._resolver.own_unfinished_jobs())
        if count:
            cause = f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
            jobs = "1 job" if count == 1 else f"{count:,} jobs"
            log.warning("waiting for %s before raising %s (Ctrl-C cancels; see on_error)", jobs, cause)

    def _detach(self) -> None:
        self._resolver.refuse_jobs()
        self._resolver.wait(CLOSE_TIMEOUT, [])
        self.client.close()

    def _cancel_and_close(self) -> None:
        """Cancel what this process submitted. It raises no DrmaaException, which would hide the error that led here."""
        self._is_cancelling = True
        self._resolver.refuse_jobs()
        jobs = self._resolver.submitted_jobs()
        try:
            if not self.client.tracker.closed:
                self._resolver.request_cancel(jobs)
                self._resolver.wait(CLOSE_TIMEOUT, jobs)
        except DrmaaException as error:
            ids = dict.fromkeys(job.id.with_task(None) for job in jobs if not job.status.ended)
            log.error("job %s could not be cancelled: %s", ", ".join(ids), error.text)
        finally:
            self.client.close()
