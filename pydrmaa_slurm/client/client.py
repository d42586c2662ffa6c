"""One connection to a backend, with DRMAA's rules for waiting and reaping."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from .. import backends, config
from ..const import CONTROL_ACTIONS, JOB_IDS_SESSION_ALL, JOB_IDS_SESSION_ANY
from ..errors import DrmCommunicationException, ExitTimeoutException, InvalidArgumentException, InvalidJobException
from ..model.descriptor import JobDescriptor
from ..model.outcome import JobInfo, job_info
from ..policy.loading import PolicySource, session_policy
from ..template import JobTemplate
from .control import Controller
from .describe.describe import describe
from .submit.bulk import bulk_indices
from .submit.screening import Screen
from .submit.submitter import Submitter
from .track.job import Job
from .track.tracker import Tracker
from .track.usage import UsageFetcher

T = TypeVar("T")

ALL, ANY = JOB_IDS_SESSION_ALL.decode(), JOB_IDS_SESSION_ANY.decode()


class Client:
    """Safe to share between threads. A timeout is in seconds, and may be infinite."""

    def __init__(self, contact: str, policy: PolicySource | None = None) -> None:
        self.contact: str = contact
        self.config = config.load()
        policy = session_policy(policy, self.config)
        self.backend: backends.Backend = backends.connect(contact)
        self.tracker = tracker = Tracker(self.backend, self.config.cache_job_state)
        self.submitter = Submitter(self.backend, self.config.submit_retry_seconds, lambda: tracker.closed)
        self._screen = None if policy is None else Screen(policy, self.submitter)
        self.controller = Controller(self.backend, tracker)
        self.usage = UsageFetcher(self.backend, tracker)

    def close(self) -> None:
        self.tracker.close()
        self.backend.close()

    def submit(self, job: JobDescriptor, bulk: range | None = None) -> list[str]:
        return [str(each.id) for jobs, _ in self.launch(job, bulk) for each in jobs]

    def launch(self, job: JobDescriptor, bulk: range | None = None) -> list[tuple[list[Job], JobDescriptor]]:
        """The session's new jobs, with the descriptor of each submission."""
        if self._screen:
            job = self._screen.admit(job, bulk)
        began = time.monotonic()
        parts = self.submitter.submit(job, bulk)
        try:
            return [(self.tracker.track(job_id, part, began, by_task=bool(bulk)), part) for job_id, part in parts]
        except BaseException:  # Ctrl-C: the caller will never learn the ids
            self.submitter.withdraw([job_id for job_id, _ in parts])
            raise

    def run_job(self, template: JobTemplate) -> str:
        return self.submit(describe(template, self.config).descriptor)[0]

    def run_bulk(self, template: JobTemplate, begin: int, end: int, step: int) -> list[str]:
        indices = bulk_indices(begin, end, step)
        return self.submit(describe(template, self.config, indices).descriptor, indices)

    def control(self, job_id: str, action: str) -> None:
        if action not in CONTROL_ACTIONS:
            raise InvalidArgumentException(f"{action!r} is not one of the actions {', '.join(CONTROL_ACTIONS)}")
        if job_id == ALL:
            self.controller.control_all(action)
        else:
            self.controller.control_one(self.tracker.get(job_id), action)

    def wait(self, job_id: str, timeout: float) -> JobInfo:
        deadline = time.monotonic() + timeout
        wanted = None if job_id == ANY else self._through_outages(lambda: self.tracker.get(job_id), deadline)
        while True:
            if not self.tracker.wait_until(lambda: self._next_to_reap(wanted), deadline):
                raise ExitTimeoutException(f"job {job_id} has not ended" if wanted else "no job has ended")
            with self.tracker.lock:
                job = self._next_to_reap(wanted)
            if job:
                self.usage.fetch(job)  # before reaping, so that an interruption loses nothing
                with self.tracker.lock:
                    if not job.reaped:
                        self.tracker.ledger.reap(job)
                        return job_info(job.id, job.status)

    def _through_outages(self, look_up: Callable[[], T], deadline: float) -> T:
        """Waiting goes on through an outage, even for a job of an earlier session that is yet to be found."""
        while True:
            try:
                return look_up()
            except DrmCommunicationException as error:
                if time.monotonic() >= deadline:
                    raise ExitTimeoutException(f"the time ran out while Slurm did not answer: {error.text}") from error
            self.tracker.wait_until(lambda: False, min(deadline, time.monotonic() + 1))

    def _next_to_reap(self, wanted: Job | None) -> Job | None:
        if wanted:
            if wanted.reaped:
                raise InvalidJobException(f"job {wanted.id} has already been waited for")
            return wanted if wanted.status.ended else None
        if not self.tracker.ledger.unreaped:
            raise InvalidJobException("the session has no job left to wait for")
        return next(iter(self.tracker.ledger.ended), None)

    def synchronize(self, job_ids: Sequence[str], timeout: float, dispose: bool) -> None:
        """An id that Slurm does not know counts as ended, as it does in slurm-drmaa and Grid Engine."""
        with self.tracker.lock:
            jobs = list(self.tracker.ledger.unreaped) if ALL in job_ids else []
        deadline, named = time.monotonic() + timeout, [each for each in job_ids if each != ALL]
        jobs += filter(None, self._through_outages(lambda: self.tracker.find(named), deadline))
        unfinished = jobs[::-1]

        def all_ended() -> bool:
            while unfinished and unfinished[-1].status.ended:
                unfinished.pop()
            return not unfinished

        if not self.tracker.wait_until(all_ended, deadline):
            raise ExitTimeoutException(f"job {unfinished[-1].id} has not ended")
        with self.tracker.lock:
            for job in jobs if dispose else ():
                self.tracker.ledger.reap(job)
