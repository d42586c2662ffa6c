"""Every job that a session knows, and the ways to ask about them and wait for them."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from ...backends.base import Backend
from ...errors import DrmCommunicationException, InternalException, InvalidJobException, NoActiveSessionException
from ...forking import ForkSafe
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.status import USER_HOLD, JobStatus, of_array
from .forgotten import outcome_unknown
from .job import Job
from .ledger import Ledger
from .strangers import Sighting, Strangers
from .watcher import Watcher

MAX_AGE = 1.0  # seconds
_VIRTUAL_SLEEP = 0.005
_LONGEST_SLEEP = 0.25  # a signal that the kernel gave to another thread is noticed only when the main one wakes


def by_cluster(jobs: Iterable[Job]) -> dict[str | None, list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[job.id.cluster].append(job)
    return groups


class Tracker(ForkSafe):
    def __init__(self, backend: Backend, max_age: float = MAX_AGE) -> None:
        self._backend, self._max_age = backend, max(MAX_AGE, max_age)
        self._watchers: dict[str | None, Watcher] = {}
        self._strangers: dict[str | None, Strangers] = {}
        self._waiters = 0
        self.ledger = Ledger()
        self.closed = False
        super().__init__()
        self._changed = threading.Condition(self.lock)
        self._is_told = backend.subscribe(self._tell)
        self._is_virtual = backend.pass_time(0)

    def after_fork(self) -> None:
        inherited, self._watchers, self._strangers, self._waiters = self._watchers, {}, {}, 0
        self._changed = threading.Condition(self.lock)
        for cluster, watcher in inherited.items():
            self.watcher(cluster).inherit(watcher)

    def close(self) -> None:
        with self.lock:
            self.closed = True
            for watcher in self._watchers.values():
                watcher.close()
            self._changed.notify_all()

    def watcher(self, cluster: str | None) -> Watcher:
        with self.lock:
            if cluster not in self._watchers:
                self._watchers[cluster] = watcher = Watcher(
                    self._backend, cluster, self.lock, self._changed, self._max_age, self.ledger.on_end, self._is_told
                )
                watcher.waiters = self._waiters
                if self.closed:
                    watcher.close()
            return self._watchers[cluster]

    def track(self, job_id: JobId, descriptor: JobDescriptor, since: float, *, by_task: bool) -> list[Job]:
        """Take on a job whose submission began at `since`, which an outage can make long ago.

        Returns what belongs to the session: the job, or an array's tasks if `by_task`.
        """
        submit_time = int(time.time() - (time.monotonic() - since))
        status = JobStatus("PENDING", USER_HOLD if descriptor.hold else "", descriptor.hold, submit_time=submit_time)
        job = Job(job_id, status, since)
        if descriptor.array:
            number, suffix = job_id.local, job_id.removeprefix(job_id.local)
            job.tasks = [Job(JobId(f"{number}_{index}{suffix}"), status, since) for index in descriptor.array.indices()]
        own = job.tasks if by_task and job.tasks else [job]
        with self.lock:
            self._add([*(job.tasks or ()), job])  # first, or Ctrl-C could leave a job awaited that is not watched
            self.ledger.unreaped.update(dict.fromkeys(own))
        if self._is_told:  # of what happened to it before it was tracked
            self._tell([each.id for each in job.tasks or [job]])
        return own

    def find(self, ids: Sequence[str]) -> list[Job | None]:
        """The jobs with these ids, looking up those of other sessions."""
        jobs = [self.ledger.jobs.get(each) for each in ids]
        if all(jobs):
            return jobs
        parsed = [job.id if job else JobId.parse(text) for job, text in zip(jobs, ids, strict=True)]
        found = {each: job for each in parsed if (job := self.ledger.jobs.get(each))}
        unknown = defaultdict(list)
        for each in dict.fromkeys(parsed):
            if each not in found and each.is_possible:
                unknown[each.cluster].append(each)
        for cluster, strange in unknown.items():
            with self.lock:
                strangers = self._strangers.setdefault(cluster, Strangers(self._backend, cluster, self._max_age))
            sightings = strangers.look_up(strange)
            with self.lock:
                found |= {each: self._adopt(each, sighting) for each, sighting in sightings.items()}
            if self._is_told:
                self._tell()
        return [found.get(each) for each in parsed]

    def get(self, job_id: str) -> Job:
        if job := self.find([job_id])[0]:
            return job
        raise InvalidJobException(f"Slurm knows no job {job_id}")

    def state(self, job_id: str) -> str:
        job = self.ledger.jobs.get(job_id) or self.get(job_id)
        if time.monotonic() < job.fresh_until:
            return job.state
        with self.lock:
            if not job.status.ended:
                watcher = self.watcher(job.id.cluster)
                watcher.refresh(job)
                if watcher.failure:  # not InternalException, which Galaxy takes to mean that the job succeeded
                    raise DrmCommunicationException(f"the job watcher died: {watcher.failure!r}") from watcher.failure
                if not job.status.ended:
                    watcher.check_credentials()
            if job.status.ended:
                job.fresh_until = float("inf")
                self.ledger.on_report(job)
            return job.state

    def wait_until(
        self, done: Callable[[], object], deadline: float, is_awaited: Callable[[], bool] = lambda: True
    ) -> bool:
        """Whether `done`, which runs under the lock, came true in time. A "no" is as fresh as `state` is.

        A virtual clock moves for as long as `is_awaited`.
        """
        while self._is_virtual and time.monotonic() < deadline:
            with self.lock:
                if done():
                    return True
                self._check()
                moves = is_awaited()
            if not (moves and self._backend.pass_time()):
                with self.lock:
                    self._changed.wait(_VIRTUAL_SLEEP)
        with self.lock:
            if done():
                return True
            with self._waiting():
                for watcher in [each for each in self._watchers.values() if each.refusal]:
                    watcher.refresh()
                while not done():
                    self._check()
                    if (left := deadline - time.monotonic()) <= 0:
                        break
                    self._changed.wait(min(left, _LONGEST_SLEEP))
                else:
                    return True
                for watcher in list(self._watchers.values()):
                    watcher.refresh()
                self._check()
            return bool(done())

    def wake(self) -> None:
        """Have `wait_until` look again, because something other than a job's state has changed."""
        with self.lock:
            self._changed.notify_all()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._count_waiters(+1)
        try:
            for watcher in self._watchers.values():
                watcher.rouse()
            yield
        finally:
            self._count_waiters(-1)

    def _count_waiters(self, change: int) -> None:
        self._waiters += change
        for watcher in self._watchers.values():
            watcher.waiters = self._waiters

    def _check(self) -> None:
        if self.closed:
            raise NoActiveSessionException("the session was closed")
        for watcher in self._watchers.values():
            if watcher.failure:
                raise InternalException(f"the job watcher died: {watcher.failure!r}") from watcher.failure
            watcher.check_credentials()

    def _tell(self, ids: Iterable[JobId] | None = None) -> None:
        if ids is None:
            with self.lock:
                for watcher in self._watchers.values():
                    watcher.tell()
        elif jobs := [job for job in map(self.ledger.jobs.get, ids) if job and not job.status.ended]:
            for cluster, group in by_cluster(jobs).items():
                self.watcher(cluster).hear(group)

    def _add(self, jobs: Sequence[Job]) -> None:
        self.ledger.jobs.update((job.id, job) for job in jobs)
        self.watcher(jobs[0].id.cluster).add(jobs)

    def _adopt(self, job_id: JobId, sighting: Sighting) -> Job:
        if job := self.ledger.jobs.get(job_id):
            return job
        tasks = [
            self._adopt(each, sighting._replace(status=status, tasks={})) for each, status in sighting.tasks.items()
        ]
        if tasks and not sighting.complete:
            tasks.append(Job(job_id, outcome_unknown(JobStatus("PENDING")), sighting.at))
        status = sighting.status or of_array([task.status for task in tasks])
        job = Job(job_id, status, sighting.at, confirmed=True, tasks=tasks or None)
        self._add([job])
        return job
