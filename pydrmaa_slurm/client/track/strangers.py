"""Find jobs that this session did not submit."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...backends.base import Backend, Statuses
from ...errors import DrmaaException
from ...model.job_id import JobId
from ...model.status import JobStatus
from ..submit.tags import task_count
from .forgotten import TIMEOUT
from .pace import expiry

_RETRY_AFTER = 2  # seconds for which a failure is repeated without asking again


class Sighting(NamedTuple):
    status: JobStatus | None  # None for the bare id of an array
    tasks: Statuses
    complete: bool  # false if some of the array's tasks have left no trace
    at: float


class Strangers:
    """One listing serves every look-up for `max_age` seconds: an engine that restarts asks for all its jobs."""

    def __init__(self, backend: Backend, cluster: str | None, max_age: float) -> None:
        self._backend, self._cluster, self._max_age = backend, cluster, max_age
        self._lock = threading.Lock()
        self._listing: Statuses = {}
        self._listed_at = self._listing_expires = self._failed_at = float("-inf")
        self._failure: DrmaaException | None = None

    def look_up(self, ids: Sequence[JobId]) -> dict[JobId, Sighting]:
        with self._lock:
            if self._failure and time.monotonic() < self._failed_at + _RETRY_AFTER:
                raise type(self._failure)(self._failure.text)
            try:
                return self._look_up(ids)
            except DrmaaException as error:
                self._failure, self._failed_at = error, time.monotonic()
                raise

    def _look_up(self, ids: Sequence[JobId]) -> dict[JobId, Sighting]:
        if (now := time.monotonic()) >= self._listing_expires:
            listing = self._backend.survey(self._cluster)
            self._listing, self._listed_at = listing or {}, now
            self._listing_expires = now if listing is None else expiry(now, time.monotonic(), self._max_age)
        found = {
            each: Sighting(self._listing[each], {}, True, self._listed_at) for each in ids if each in self._listing
        }
        if not (rest := [each for each in ids if each not in found]):
            return found
        known = dict(self._backend.query(rest))
        if forgotten := [each for each in rest if each not in known]:
            known = self._with_accounting(known, forgotten)
        arrays: dict[JobId, dict[JobId, JobStatus]] = defaultdict(dict)
        for job_id in sorted((each for each in known if each.task is not None), key=lambda each: each.task or 0):
            arrays[job_id.with_task(None)][job_id] = known[job_id]
        for each in rest:
            if each in known:
                found[each] = Sighting(known[each], {}, True, now)
            elif tasks := arrays.get(each):
                found[each] = Sighting(None, tasks, len(tasks) >= task_count(self._backend.tag_of(each)), now)
        return found

    def _with_accounting(self, known: dict[JobId, JobStatus], ids: Sequence[JobId]) -> dict[JobId, JobStatus]:
        """The controller's word wins, and it may have purged some of an array's tasks."""
        submitted: dict[int, int] = {}
        for job_id, status in known.items():
            submitted[job_id.number] = min(status.submit_time, submitted.get(job_id.number, status.submit_time))
        recalled = self._backend.recall(ids, TIMEOUT)
        # Where the controller has the number, an older record is of another job that once had it.
        return {each: old for each, old in recalled.items() if old.submit_time >= submitted.get(each.number, 0)} | known
