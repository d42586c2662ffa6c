"""One connection to a backend, with DRMAA's rules for waiting and reaping."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from .. import backends, config
from ..clock import Clock
from ..const import CONTROL_ACTIONS, JOB_IDS_SESSION_ALL, JOB_IDS_SESSION_ANY
from ..errors import (
    DrmCommunicationException,
    ExitTimeoutException,
    InvalidArgumentException,
    InvalidJobException,
    NoActiveSessionException,
)
from ..model.context import SubmitterContext
from ..model.descriptor import JobDescriptor
from ..model.outcome import JobInfo, job_info
from ..policy.loading import PolicySource, session_policy
from ..retrying import Retrier
from ..template import JobTemplate
from .control import JobControl
from .describe.describe import describe
from .submit.bulk import bulk_indices
from .submit.guard import SubmissionGuard
from .submit.policy_check import PolicyCheck
from .submit.submitter import Submitter
from .track.job import Job
from .track.tracker import Tracker

T = TypeVar("T")

ALL = JOB_IDS_SESSION_ALL.decode()
ANY = JOB_IDS_SESSION_ANY.decode()


class Launched(NamedTuple):
    """One job or array that was submitted and is tracked."""

    jobs: list[Job]  # the job, or each task of a bulk
    descriptor: JobDescriptor


class Client:
    """What a session, an executor and the command share. Threads may share one too.

    A timeout is in seconds, and may be infinite.
    """

    def __init__(self, contact: str, policy: PolicySource | None = None) -> None:
        self.contact: str = contact
        self.config = config.load()
        policy = session_policy(policy, self.config)
        self.backend: backends.Backend = backends.connect(contact)
        self.clock = self.backend.make_clock()
        self.tracker = tracker = Tracker(self.backend, self.clock, self.config.cache_job_state)
        retrier = Retrier(
            self.clock,
            self.config.submit_retry_seconds,
            first_pause=0.25,
            longest_pause=5,
            is_closed=lambda: tracker.closed,
        )
        self.submitter = Submitter(self.backend, retrier)
        self.job_control = JobControl(self.backend, tracker)
        self._policy_check = None
        if policy is not None:
            self._policy_check = PolicyCheck(policy, self.backend, retrier)
        self._shared_context = None
        if policy is None and not self.backend.uses_context:  # capturing takes a fifth of a virtual job's time
            self._shared_context = SubmitterContext()

    def close(self) -> None:
        """Stop following jobs, which carry on. Closing again does nothing."""
        if self.tracker.close():
            self.backend.close()

    def run_job(self, template: JobTemplate) -> str:
        """Submit a template, and return the job's id."""
        return self.submit(describe(template, self.config, context=self._shared_context).descriptor)[0]

    def run_bulk(self, template: JobTemplate, begin: int, end: int, step: int) -> list[str]:
        """Submit a task for each index, and return the tasks' ids."""
        indices = bulk_indices(begin, end, step)
        return self.submit(describe(template, self.config, indices).descriptor, indices)

    def submit(self, job: JobDescriptor, bulk: range | None = None) -> list[str]:
        """Submit a descriptor, whole or not at all, and return the id of the job or of each task of the bulk."""
        with SubmissionGuard() as guard:
            return [str(each.handle) for launched in self.launch(job, bulk, guard) for each in launched.jobs]

    def launch(self, job: JobDescriptor, bulk: range | None, guard: SubmissionGuard) -> list[Launched]:
        """Put a descriptor before the policy, submit it and track what comes of it."""
        if self._policy_check:
            job = self._policy_check.admit(job, bulk)
        submissions = self.submitter.submit(job, bulk, guard)
        return [Launched(self.tracker.track(each, by_task=bool(bulk)), each.descriptor) for each in submissions]

    def control(self, job_id: str, action: str) -> None:
        """Carry out a JobControlAction on one job, or on all of the session's."""
        if action not in CONTROL_ACTIONS:
            raise InvalidArgumentException(f"{action!r} is not one of the actions {', '.join(CONTROL_ACTIONS)}")
        if job_id == ALL:
            self.job_control.control_all(action)
        else:
            self.job_control.control_one(self.tracker.get(job_id), action)

    def wait(self, job_id: str, timeout: float) -> JobInfo:
        """Wait for one job, or for any of the session's, and reap it."""
        deadline = self.clock.monotonic() + timeout
        wanted = None
        if job_id != ANY:
            wanted = self._through_outages(lambda: self.tracker.get(job_id), timeout)
        while True:
            if not self.tracker.wait_until(lambda: self._next_to_reap(wanted), deadline):
                raise ExitTimeoutException(f"job {job_id} has not ended" if wanted else "no job has ended")
            job = self._next_to_reap(wanted)
            if job:
                self.tracker.fetch_usage(job)  # before reaping, so that an interruption loses nothing
                if self.tracker.reap(job):
                    return job_info(job.handle, job.status)

    def synchronize(self, job_ids: Sequence[str], timeout: float, dispose: bool) -> None:
        """Wait for all these jobs. An id that Slurm does not know counts as ended, as it does in slurm-drmaa."""
        deadline = self.clock.monotonic() + timeout
        jobs = []
        if ALL in job_ids:
            jobs = self.tracker.unreaped()
        named = [each for each in job_ids if each != ALL]
        jobs += filter(None, self._through_outages(lambda: self.tracker.find(named), timeout))
        unfinished = self.tracker.wait_for_all(jobs, deadline)
        if unfinished:
            raise ExitTimeoutException(f"job {unfinished.handle} has not ended")
        if dispose:
            for job in jobs:
                self.tracker.reap(job)

    def _through_outages(self, look_up: Callable[[], T], timeout: float) -> T:
        """Go on waiting through an outage, even for a job of an earlier session that is yet to be found."""
        # The caller's timeout is real time, whatever the cluster's clock.
        retrier = Retrier(Clock(), timeout, first_pause=0.1, is_closed=lambda: self.tracker.closed)
        try:
            return retrier.call(look_up)
        except DrmCommunicationException as error:
            if self.tracker.closed:
                raise NoActiveSessionException("the session was closed") from error
            raise ExitTimeoutException(f"the time ran out while Slurm did not answer: {error.text}") from error

    def _next_to_reap(self, wanted: Job | None) -> Job | None:
        if wanted is None:
            return self.tracker.next_to_reap()
        if wanted.reaped:
            raise InvalidJobException(f"job {wanted.handle} has already been waited for")
        if wanted.status.ended:
            return wanted
        return None
