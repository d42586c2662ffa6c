"""Ask one cluster about jobs: the controller first, and then the history of those that it does not show."""

import math
import threading
from collections.abc import Callable, Collection, Sequence

from ...backends.base import Backend, Statuses, Traits
from ...clock import Clock
from ...errors import DrmCommunicationException
from ...model.identity import VERIFIED_SECONDS
from ...model.job_id import JobId
from ...model.status import UNREADABLE
from ...retrying import Retrier
from .answer import Answer, UntaggedJobCheck
from .arrays import ArrayChecker
from .history import History
from .job import Job
from .missing import ABSENT_ANSWERS, MissingJobResolver
from .states import JobStates

_SERIES_SECONDS = 1  # a verification this soon after another is taken for one of many
_VERIFY_PAUSE = 0.05


class Poller:
    """Any thread may call it, with no lock held. Its methods raise what the backend raises."""

    def __init__(
        self,
        *,
        backend: Backend,
        history: History,
        clock: Clock,
        cluster: str | None,
        states: JobStates,
        lock: "threading.RLock",
        changed: threading.Condition,
    ) -> None:
        self._backend = backend
        self._clock = clock
        self._cluster = cluster
        self._states = states
        self._lock = lock
        self._changed = changed
        self._untagged = UntaggedJobCheck(backend)
        self._missing = MissingJobResolver(history, clock, controller_is_exact=backend.is_exact)
        self._arrays = ArrayChecker(backend, history, clock)
        self._verified_at = -math.inf
        self._can_verify_all = True  # false once that has proved too slow to pay, until the series ends

    def traits(self) -> Traits:
        """Return the cluster's traits."""
        return self._backend.traits(self._cluster)

    def poll(self, jobs: Sequence[Job], *, sum_up: bool = True) -> None:
        """Bring these jobs up to date, and any array that may have more tasks than we know."""
        if jobs:
            self._ask_controller(jobs, self._backend.query, sum_up=sum_up)
        missing = [job for job in jobs if job.absence and not job.status.ended]
        if missing:
            statuses = self._missing.resolve(missing, self.traits())
            with self._lock:
                self._states.record_history(statuses, self._clock.monotonic())
                self._changed.notify_all()
        if self._states.unchecked_arrays:
            self._check_arrays()

    def verify(self, jobs: Sequence[Job], *, always_ask: bool) -> list[Job]:
        """Return those of the jobs that may be acted on: they may be alive, and no other job has their id.

        That includes a job that was requeued after we saw it end.
        """
        now = self._clock.monotonic()
        if not always_ask and all(now - job.verified_at < VERIFIED_SECONDS and not job.status.ended for job in jobs):
            return list(jobs)
        asked = dict.fromkeys(jobs)
        is_in_series = not (always_ask or self._backend.is_exact) and now - self._verified_at < _SERIES_SECONDS
        if is_in_series and self._can_verify_all:
            with self._lock:
                asked |= dict.fromkeys(self._states.live)  # one query then serves the calls that follow
        verified: list[Job] = []
        unseen = list(jobs)
        for attempt in Retrier(self._clock, math.inf, _VERIFY_PAUSE, _VERIFY_PAUSE).attempts():
            answer = self._ask_controller(list(asked), self._backend.query_afresh, sum_up=False)
            verified += [job for job in unseen if _is_shown_alive(job, answer)]
            unseen = [job for job in unseen if not (answer.status_of(job) or _has_other_job(job, answer))]
            may_be_left_out = any(not job.status.ended for job in unseen) or (unseen and not answer.statuses)
            if not may_be_left_out or self._backend.is_exact or attempt == ABSENT_ANSWERS:
                break
            asked = dict.fromkeys(unseen)
        self._verified_at = self._clock.monotonic()
        if not is_in_series:
            self._can_verify_all = True
        elif self._verified_at - now > VERIFIED_SECONDS:
            self._can_verify_all = False
        # No job has these ids, unless the answers hide ours, as a site's cache does for a while.
        hidden = [job for job in unseen if not job.status.ended and not (job.absence and job.absence.other_job)]
        return verified + hidden

    def _ask_controller(
        self, jobs: Sequence[Job], query: Callable[[Collection[JobId]], Statuses], *, sum_up: bool
    ) -> Answer:
        began = self._clock.monotonic()
        statuses = query([job.id for job in jobs])
        answer = Answer(statuses, began, self._clock.monotonic())
        if not self._backend.is_exact:
            self._untagged.read_scripts(jobs, answer)
        with self._lock:
            self._states.record_answer(jobs, answer, sum_up=sum_up)
            self._changed.notify_all()
        return answer

    def _check_arrays(self) -> None:
        with self._lock:
            arrays = list(self._states.unchecked_arrays)
        if not arrays:
            return
        began = self._clock.monotonic()
        answer = Answer(self._backend.query([array.id for array in arrays]), began, self._clock.monotonic())
        for array in arrays:
            state = array.open_array
            if state:
                check = self._arrays.check(array, state, answer.under_number(array), self.traits())
                with self._lock:
                    self._states.record_array_check(array, check, began)
                    self._changed.notify_all()


def _is_shown_alive(job: Job, answer: Answer) -> bool:
    status = answer.status_of(job)
    if status and status.state == UNREADABLE:
        raise DrmCommunicationException(status.reason)
    return status is not None and not status.ended


def _has_other_job(job: Job, answer: Answer) -> bool:
    other_job = answer.other_job(job)
    if other_job and job.identity and not job.status.ended and not job.identity.is_older_than(other_job):
        raise DrmCommunicationException(f"Slurm shows an earlier job under the id {job.id}, so its answer is stale")
    return other_job is not None
