"""Every job that a client knows, and the ways to ask about them and wait for them."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from ...backends.base import Backend
from ...clock import Clock
from ...const import JobState
from ...errors import (
    DrmaaException,
    DrmCommunicationException,
    InternalException,
    InvalidJobException,
    NoActiveSessionException,
)
from ...forking import ForkSafe
from ...model.job_id import JobId
from ...model.status import REVOKED, JobStatus
from ...model.submission import Submission
from . import usage
from .history import ACCOUNTING_LAG, AccountingSource, History
from .job import Job
from .ledger import Ledger
from .lookup import ExternalJobLookup, LookupResult
from .poller import Poller
from .schedule import PollSchedule
from .states import JobStates, Listener
from .submitted import submitted_job
from .watcher import Watcher

MAX_AGE = 1.0  # seconds for which a state may be given out without asking again


def by_cluster(jobs: Iterable[Job]) -> dict[str | None, list[Job]]:
    """Group jobs by the cluster that has them."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.id.cluster].append(job)
    return groups


def _always() -> bool:
    return True


class Tracker:
    """Knows the state of each job. Threads may share it, and need no lock of their own for any call."""

    def __init__(self, backend: Backend, clock: Clock, max_age: float = MAX_AGE) -> None:
        self._backend = backend
        self._clock = clock
        self._max_age = max(MAX_AGE, max_age)
        self._history = History([AccountingSource(backend)])
        self._usage = usage.UsageFetcher(self._history, clock)
        self._ledger = Ledger()
        self._listeners: list[Listener] = []
        self._watchers: dict[str | None, Watcher] = {}
        self._lookups: dict[str | None, ExternalJobLookup] = {}
        self._waiters = 0
        self._is_closed = False
        self._fork_safe = ForkSafe(self._after_fork)
        self._lock = self._fork_safe.lock
        self._changed = threading.Condition(self._lock)
        self._backend_pushes = backend.subscribe(self._on_change)

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._is_closed

    def close(self) -> bool:
        """Stop polling, and make those who wait raise. Return whether it was open."""
        with self._lock:
            was_open = not self._is_closed
            self._is_closed = True
            for watcher in self._watchers.values():
                watcher.close()
            self._changed.notify_all()
        return was_open

    def add_listener(self, listener: Listener) -> None:
        """Have a function called when a job ends, when a task goes missing from its array, and when a job is back.

        It runs under the tracker's lock, so it must take none.
        """
        with self._lock:
            self._listeners.append(listener)

    # Taking jobs on

    def track(self, submission: Submission, *, by_task: bool) -> list[Job]:
        """Take on a job that we have submitted, and return it or, with `by_task`, the tasks of its array."""
        with self._lock:
            job = submitted_job(submission, self._ledger)
            own = [job]
            if by_task and job.tasks:
                own = job.tasks
            with self._adding(job.id.cluster) as states:
                for each in (*(job.tasks or ()), job):
                    states.add(each, submission.answered_at)
            # Only now, or Ctrl-C could leave a job awaited that is not watched.
            self._ledger.unreaped.update(dict.fromkeys(own))
        if self._backend_pushes:  # it may have reported changes before the job was tracked
            self._poll_changed(job.tasks or [job])
        return own

    def find(self, ids: Sequence[str]) -> list[Job | None]:
        """Return the job with each id, or None where nobody knows one. Those of other sessions are looked up."""
        jobs = [self._ledger.jobs.get(text) for text in ids]
        parsed = {text: JobId.parse(text) for text, job in zip(ids, jobs, strict=True) if not job}
        if not parsed:
            return jobs
        found = {job_id: self._ledger.jobs.get(job_id) for job_id in parsed.values()}
        unknown = defaultdict(list)
        for job_id, job in found.items():
            if not job and job_id.is_possible:
                unknown[job_id.cluster].append(job_id)
        for cluster, cluster_ids in unknown.items():
            found |= self._look_up(cluster, cluster_ids)
        return [job or found[parsed[text]] for text, job in zip(ids, jobs, strict=True)]

    def get(self, job_id: str) -> Job:
        """Return the job with this id. Raises InvalidJobException if nobody knows one."""
        [job] = self.find([job_id])
        if job is None:
            raise InvalidJobException(f"Slurm knows no job {job_id}")
        return job

    def _look_up(self, cluster: str | None, ids: Sequence[JobId]) -> dict[JobId, Job]:
        with self._lock:
            if cluster not in self._lookups:
                lookup = ExternalJobLookup(self._backend, self._history, self._clock, cluster, self._max_age)
                self._lookups[cluster] = lookup
            lookup = self._lookups[cluster]
        results = lookup.look_up(ids)
        with self._lock, self._adding(cluster) as states:
            found = {job_id: self._adopt(states, job_id, result) for job_id, result in results.items()}
        if self._backend_pushes:
            self._on_change()
        self._complete(cluster, list(found.values()))
        return found

    def _adopt(self, states: JobStates, job_id: JobId, result: LookupResult) -> Job:
        if result.status:
            return states.adopt(job_id, result.status, result.seen_at)
        if job_id in self._ledger.jobs:  # another thread was quicker
            return self._ledger.jobs[job_id]
        tasks = [states.adopt(task_id, status, result.seen_at) for task_id, status in (result.tasks or {}).items()]
        array = Job.from_status(job_id, JobStatus("PENDING"), result.seen_at)
        array.identity = tasks[0].identity
        array.tasks = tasks
        array.open_array = result.open_array
        states.add(array, result.seen_at)
        return array

    def _complete(self, cluster: str | None, jobs: Sequence[Job]) -> None:
        """Find out at once what a look-up has left open, so that the first state that is given out tells it."""
        revoked = [job for job in jobs if job.status.state == REVOKED]
        arrays = [job for job in jobs if job.open_array and not job.tasks_left]
        if revoked or arrays:
            self._watcher(cluster).poller.poll(revoked)
        if arrays:
            deadline = self._clock.monotonic() + ACCOUNTING_LAG + MAX_AGE
            with suppress(DrmaaException):  # whoever asks for the arrays' states will be told
                self.wait_until(lambda: all(array.status.ended or array.tasks_left for array in arrays), deadline)

    @contextmanager
    def _adding(self, cluster: str | None) -> Iterator[JobStates]:
        watcher = self._watcher(cluster)
        was_idle = watcher.states.is_idle
        yield watcher.states
        watcher.note_new_jobs(was_idle=was_idle)

    # States

    def state(self, job_id: str) -> str:
        """Return a job's DRMAA state. An id that nobody knows is `failed`: Galaxy takes an error for a success."""
        job = self._ledger.jobs.get(job_id)
        if job is None:
            [job] = self.find([job_id])
        if job is None:
            return JobState.FAILED
        if self._clock.monotonic() < job.fresh_until:
            return job.state
        return self.refresh(job)

    def refresh(self, job: Job) -> str:
        """Return the job's DRMAA state once it is fresh, or the last known one if the controller is slow or down."""
        with self._lock:
            if not job.status.ended and self._clock.monotonic() >= job.fresh_until:
                watcher = self._watcher(job.id.cluster)
                watcher.refresh(job)
                if watcher.failure:  # not InternalException, which Galaxy takes to mean that the job succeeded
                    raise DrmCommunicationException(f"the job watcher died: {watcher.failure!r}") from watcher.failure
                if not job.status.ended:
                    watcher.check_token()
            if job.status.ended and job.fresh_until < math.inf:
                job.fresh_until = math.inf
                self._ledger.note_reported(job)
            return job.state

    def arrays_of(self, jobs: Iterable[Job]) -> dict[Job, Job]:
        """Return the array of each job that is an unfinished task, where the whole array is tracked."""
        found: dict[Job, Job] = {}
        with self._lock:
            for cluster, group in by_cluster(jobs).items():
                live = self._watcher(cluster).states.live
                found |= {task: array for task in group if (array := live.get(task))}
        return found

    def fetch_usage(self, job: Job, others: Iterable[Job] | None = None) -> None:
        """Add an ended job's usage to its status, and that of others: by default those that are yet to be reaped."""
        if not (usage.lacks_usage(job) and self._usage.is_available):
            return
        with self._lock:
            candidates = list(islice(self._ledger.ended if others is None else others, usage.BATCH))
        batch = [each for each in candidates if usage.lacks_usage(each) and each.id.cluster == job.id.cluster]
        found = self._usage.fetch(job, batch)
        with self._lock:
            for each, used in found.items():
                self._watcher(job.id.cluster).states.record_usage(each, used)

    # Acting on jobs, which must all be of one cluster

    def verify(self, jobs: Sequence[Job], *, always_ask: bool = False) -> list[Job]:
        """Return those of the jobs that may be acted on: they may be alive, and no other job has their id.

        The controller is asked unless it has only just shown them. Raises DrmaaException if it does not answer.
        """
        return self._watcher(jobs[0].id.cluster).poller.verify(jobs, always_ask=always_ask)

    def poll(self, jobs: Sequence[Job]) -> None:
        """Bring these jobs up to date now, without waiting for the watcher. Raises DrmaaException."""
        self._watcher(jobs[0].id.cluster).poller.poll(jobs, sum_up=False)

    def note_request(self, jobs: Sequence[Job]) -> None:
        """Distrust what is known of jobs about which a request was just sent, whatever came of it."""
        with self._lock:
            self._watcher(jobs[0].id.cluster).note_action(jobs)

    def note_action(self, jobs: Sequence[Job], action: str) -> None:
        """Remember that a JobControlAction was carried out."""
        if jobs:
            with self._lock:
                self._watcher(jobs[0].id.cluster).states.record_action(jobs, action)

    # Reaping

    def unreaped(self) -> list[Job]:
        """Return the jobs that we submitted and that have not been waited for."""
        with self._lock:
            return list(self._ledger.unreaped)

    def next_to_reap(self) -> Job | None:
        """Return the first of those to have ended, if any has. Raises InvalidJobException if there are none."""
        with self._lock:
            if not self._ledger.unreaped:
                raise InvalidJobException("the session has no job left to wait for")
            return next(iter(self._ledger.ended), None)

    def reap(self, job: Job) -> bool:
        """Mark an ended job as waited for. Return False if it already was."""
        with self._lock:
            if job.reaped:
                return False
            self._ledger.reap(job)
            return True

    # Waiting

    def wait_until(self, done: Callable[[], object], deadline: float, is_awaited: Callable[[], bool] = _always) -> bool:
        """Wait for a condition, and return whether it came true by the deadline. A "no" is as fresh as `state` is.

        `done` runs under the tracker's lock, so it must take no other. A virtual clock moves while `is_awaited`.
        """
        with self._lock:
            if done():
                return True
        with self._counted_as_waiter():
            while self._clock.monotonic() < deadline:
                with self._lock:
                    if done():
                        return True
                    self._check()
                if not self._clock.skip_to_next_event(is_awaited):
                    self._wait_once(done, deadline)
            with self._lock:
                for watcher in list(self._watchers.values()):
                    if not done():
                        watcher.refresh()
                if not done():
                    self._check()
                return bool(done())

    def wait_for_all(self, jobs: Sequence[Job], deadline: float) -> Job | None:
        """Wait until the jobs have ended. Return None, or the first that has not ended by the deadline."""
        unfinished = list(reversed(jobs))

        def all_ended() -> bool:
            while unfinished and unfinished[-1].status.ended:
                unfinished.pop()
            return not unfinished

        if self.wait_until(all_ended, deadline):
            return None
        return unfinished[-1]

    def wake(self) -> None:
        """Have `wait_until` look again, because something other than a job's state has changed."""
        with self._lock:
            self._changed.notify_all()

    def _wait_once(self, done: Callable[[], object], deadline: float) -> None:
        with self._lock:
            if not done():
                self._check()
                left = deadline - self._clock.monotonic()
                self._clock.wait(self._changed, min(left, self._clock.longest_wait))

    @contextmanager
    def _counted_as_waiter(self) -> Iterator[None]:
        self._count_waiters(+1)
        try:
            with self._lock:
                for watcher in list(self._watchers.values()):
                    watcher.wake()
                    if watcher.token_refusal:
                        watcher.refresh()
            yield
        finally:
            self._count_waiters(-1)

    def _count_waiters(self, change: int) -> None:
        with self._lock:
            self._waiters += change
            for watcher in self._watchers.values():
                watcher.waiters = self._waiters

    def _check(self) -> None:
        if self._is_closed:
            raise NoActiveSessionException("the session was closed")
        for watcher in self._watchers.values():
            if watcher.failure:
                raise InternalException(f"the job watcher died: {watcher.failure!r}") from watcher.failure
            watcher.check_token()

    # Watchers

    def _watcher(self, cluster: str | None) -> Watcher:
        with self._lock:
            if cluster not in self._watchers:
                self._watchers[cluster] = self._new_watcher(cluster)
            return self._watchers[cluster]

    def _new_watcher(self, cluster: str | None) -> Watcher:
        schedule = PollSchedule()
        states = JobStates(self._ledger, self._listeners, schedule, self._max_age)
        poller = Poller(
            backend=self._backend,
            history=self._history,
            clock=self._clock,
            cluster=cluster,
            states=states,
            lock=self._lock,
            changed=self._changed,
        )
        watcher = Watcher(
            poller=poller,
            states=states,
            schedule=schedule,
            clock=self._clock,
            lock=self._lock,
            changed=self._changed,
            max_age=self._max_age,
            backend_pushes=self._backend_pushes,
            has_token=lambda: self._backend.has_token,
        )
        watcher.waiters = self._waiters
        if self._is_closed:
            watcher.close()
        return watcher

    def _on_change(self, ids: Iterable[JobId] | None = None) -> None:
        """Take a backend's report that these jobs have changed or, without ids, that some may have."""
        if ids is None:
            with self._lock:
                for watcher in self._watchers.values():
                    watcher.request_poll()
            return
        self._poll_changed([job for job in map(self._ledger.jobs.get, ids) if job and not job.status.ended])

    def _poll_changed(self, jobs: Sequence[Job]) -> None:
        for cluster, group in by_cluster(jobs).items():
            watcher = self._watcher(cluster)
            try:
                watcher.poller.poll(group, sum_up=False)
            except Exception:  # the watcher's thread will meet it too, and knows what to do
                with self._lock:
                    watcher.request_poll()

    def _after_fork(self) -> None:
        """Take over the parent's jobs, but poll only once someone asks about them."""
        inherited = self._watchers
        self._watchers = {}
        self._lookups = {}
        self._waiters = 0
        self._changed = threading.Condition(self._lock)
        for cluster, watcher in inherited.items():
            states = self._watcher(cluster).states
            states.live = watcher.states.live
            states.unchecked_arrays = watcher.states.unchecked_arrays
