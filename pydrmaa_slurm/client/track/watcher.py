"""The thread that polls one controller, and the only place where a job's state changes."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from ...backends.base import Backend, Traits
from ...errors import AuthorizationException, DrmaaException
from ...model.status import PAUSED_STATES, JobStatus, of_array
from .forgotten import Forgotten
from .job import Job
from .pace import SLOWEST, STEADY, Pace, expiry

log = logging.getLogger(__name__)

PATIENCE = 1.5  # seconds that a caller waits for the controller before taking the last known state
_LINGER = 1  # seconds for which an idle thread waits for the next job


class Watcher:
    """Hold `lock` for every call but `poll` and `hear`. Taken through a condition, Ctrl-C can leave it held."""

    def __init__(
        self,
        backend: Backend,
        cluster: str | None,
        lock: "threading.RLock",
        changed: threading.Condition,
        max_age: float,
        on_end: Callable[[Job], None],
        is_told: bool,
    ) -> None:
        self._backend, self._cluster, self._lock, self._changed = backend, cluster, lock, changed
        self._max_age, self._on_end, self._is_told = max_age, on_end, is_told
        self.live: dict[Job, Job | None] = {}  # each with its array, if that is tracked too
        self.waiters = 0
        self.failure: BaseException | None = None  # what killed the last thread
        self.refusal: str | None = None  # if the last round's credentials were refused, in what words
        self._pace, self._forgotten = Pace(), Forgotten(backend)
        self._traits: Traits | None = None
        self._wake = threading.Condition(lock)
        self._running = self._closed = self._outage = self._told = False
        # Rounds go by the time at which they began.
        self._begun = self._finished = self._demanded = self._acted_at = float("-inf")

    def add(self, jobs: Iterable[Job]) -> None:
        now = time.monotonic()
        keeps_pace = self._is_told or (bool(self.live) and self._pace.is_young(now))
        if not self.live:
            self._pace.restart(now)
        for job in jobs:
            if job.status.ended:
                self._on_end(job)
            else:
                job.fresh_until = job.known_at + self._max_age
                self.live.update(dict.fromkeys(job.unfinished(), job if job.tasks else None))
        self._pace.excite(now)
        if not (keeps_pace and self._running):  # waking the thread for nothing would slow the next submission
            self.rouse()

    def inherit(self, parents: "Watcher") -> None:
        """In a forked child: take over the jobs, but poll only once someone asks about them."""
        self.live = parents.live

    def acted_on(self, jobs: Sequence[Job]) -> None:
        self._acted_at = now = time.monotonic()
        for job in (*jobs, *self._arrays_of(jobs)):
            job.acted_at, job.fresh_until = now, 0
        self._pace.excite(now, ending=True)
        self._wake.notify()

    def tell(self) -> None:
        self._told = True
        self._wake.notify()

    def rouse(self) -> None:
        """Have the thread reconsider its schedule, starting it if there is none."""
        if self._running:
            self._wake.notify()
        elif self.live and not self._closed:
            threading.Thread(target=self._run, name="pydrmaa-slurm-watcher", daemon=True).start()
            self._running, self.failure = True, None

    def refresh(self, job: Job | None = None) -> None:
        """Return when the state of one job, or of all, is fresh, or when the controller is slow or down."""
        asked = time.monotonic()
        since = max(job.acted_at if job else self._acted_at, asked - self._max_age)
        if self.refusal:  # the credentials may have been renewed since
            since = asked
        if not self._is_down():
            self._demanded = max(self._demanded, since)
        self.rouse()
        while self._running and self.live and not (self._is_down() or self._closed) and self._finished < since:
            waiting_since = self._begun if self._begun > self._finished else asked
            if (left := waiting_since + PATIENCE + 2 * self._pace.duration - time.monotonic()) <= 0:
                return
            self._changed.wait(left)

    def close(self) -> None:
        self._closed = True
        self._wake.notify()

    def hear(self, jobs: Sequence[Job]) -> None:
        """These have changed, and others have not."""
        try:
            self.poll(jobs, sum_up=False)
        except Exception:  # the thread will meet it too, and knows what to do
            with self._lock:
                self.tell()

    def poll(self, jobs: Sequence[Job], *, sum_up: bool = True) -> None:
        """Query these jobs now. Raises what the backend raises."""
        began = time.monotonic()
        if present := [job for job in jobs if not job.missing_since]:
            found = self._backend.query([job.id for job in present])
            self._record({job: found.get(job.id) for job in present}, began, sum_up)
        if missing := [job for job in jobs if job.missing_since and not job.status.ended]:
            ends = self._forgotten.resolve(missing, self._learn_traits())
            self._record({job: ends.get(job) for job in missing}, began, sum_up)

    def check_credentials(self) -> None:
        if self.refusal and self.live:
            raise AuthorizationException(self.refusal)

    def _is_down(self) -> bool:
        return self._outage and not self.refusal

    def _run(self) -> None:
        try:
            while jobs := self._next_round():
                self._round(jobs)
                del jobs  # or those that have ended would stay in memory until the next round
        except BaseException as error:
            log.exception("the job watcher died")
            with self._lock:
                self._running, self.failure = False, error
                self._begun = self._finished
                self._changed.notify_all()

    def _next_round(self) -> list[Job]:
        with self._lock:
            while self._wake.wait_for(lambda: self.live or self._closed, _LINGER) and not self._closed:
                now = time.monotonic()
                if self._demanded > self._begun or (wait := self._due(now) - now) <= 0:
                    self._begun, self._told = now, False
                    self._pace.begin_query(now)
                    return list(self.live)
                self._wake.wait(wait)
            self._running = False
            self._changed.notify_all()
            return []

    def _due(self, now: float) -> float:
        if self._is_told:
            return self._pace.due_when_told() if self._told else self._begun + SLOWEST
        return self._pace.due(now, waited_for=self.waiters > 0 and not self._outage)

    def _round(self, jobs: list[Job]) -> None:
        outage = None
        try:
            self.poll(jobs)
            duration = time.monotonic() - self._begun
            if not self._pace.is_young(time.monotonic()):
                self._learn_traits()
        except DrmaaException as error:
            outage = error
        if outage and not self._outage:
            log.warning("Slurm does not answer; jobs keep their last known state: %s", outage.text)
        elif self._outage and not outage:
            log.info("Slurm answers again")
        with self._lock:
            if outage:
                self._pace.excite(time.monotonic())
            elif not self._outage:
                self._pace.duration = min(duration, SLOWEST, 2 * self._pace.duration + 0.1)  # not one slow answer's
            is_refused = isinstance(outage, AuthorizationException) and self._backend.has_token
            self.refusal = outage.text if outage and is_refused else None
            self._outage, self._finished = outage is not None, self._begun
            self._changed.notify_all()

    def _learn_traits(self) -> Traits:
        if self._traits is None:
            self._pace.allowance.spend(time.monotonic())
            self._traits = traits = self._backend.traits(self._cluster)
            if traits.min_job_age and not traits.has_accounting:  # an end that we miss is lost for good
                self._pace.slowest = min(SLOWEST, max(STEADY, 0.75 * traits.min_job_age))
        return self._traits

    def _record(self, answers: Mapping[Job, JobStatus | None], began: float, sum_up: bool) -> None:
        """Without `sum_up`, the status of an array that goes on is left to be worked out when it is asked for."""
        with self._lock:
            now = time.monotonic()
            fresh_until = expiry(began, now, self._max_age)
            arrays = self._arrays_of(answers)
            for job, status in answers.items():
                outdated = began < max(job.acted_at, job.known_at) and not (status and status.ended)
                if job.status.ended or outdated:
                    continue
                job.fresh_until = fresh_until
                if status is None:
                    job.missing_since = job.missing_since or now
                else:
                    job.known_at, job.confirmed = began, True
                    self._update(job, status, now)
            for array in arrays:
                if not sum_up and array.goes_on():
                    array.acted_at, array.fresh_until = now, 0
                    continue
                tasks = array.unfinished()
                array.fresh_until = min((task.fresh_until for task in tasks), default=0)
                array.suspended_by_us = any(task.suspended_by_us for task in tasks)
                self._update(array, of_array([task.status for task in tasks or array.tasks or ()]), now)
            self._changed.notify_all()

    def _arrays_of(self, jobs: Iterable[Job]) -> list[Job]:
        return list(filter(None, dict.fromkeys(map(self.live.get, jobs))))

    def _update(self, job: Job, status: JobStatus, now: float) -> None:
        if status is job.status:
            return
        if status.state != job.status.state:
            self._pace.excite(now, ending=status.state == "COMPLETING")
        job.suspended_by_us &= status.state in PAUSED_STATES
        job.set(status)
        if status.ended:
            job.fresh_until = 0  # so that the tracker learns when the end is first reported
            self.live.pop(job, None)
            self._on_end(job)
