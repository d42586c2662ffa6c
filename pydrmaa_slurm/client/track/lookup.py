"""Find jobs that this session did not submit."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ...backends.base import Backend, Statuses
from ...clock import Clock
from ...errors import DrmaaException, DrmCommunicationException
from ...model.job_id import JobId
from ...model.status import PLACEHOLDER_STATES, UNREADABLE, JobStatus
from ...retrying import Retrier
from .arrays import by_number, is_before_purge, recorded_tasks, shared_identity
from .history import ACCOUNTING_LAG, TIMEOUT, History, Records, is_incomplete
from .job import OpenArray
from .missing import BACKLOG_SECONDS
from .schedule import expiry

_FAILURE_MEMORY = 2  # seconds for which a failure is repeated without asking again
_SHORT_TIMEOUT = 3  # seconds for the history of an array that can be shown without it

T = TypeVar("T")
Groups = dict[int, dict[JobId, JobStatus]]


class LookupResult(NamedTuple):
    """A job that was found. For the bare id of an array, `status` is None and there are `tasks`."""

    seen_at: float
    status: JobStatus | None
    tasks: Statuses | None = None
    open_array: OpenArray | None = None


class ExternalJobLookup:
    """Looks up ids on one cluster. One listing serves for `max_age` seconds: an engine that restarts asks for many."""

    def __init__(self, backend: Backend, history: History, clock: Clock, cluster: str | None, max_age: float) -> None:
        self._backend = backend
        self._history = history
        self._clock = clock
        self._cluster = cluster
        self._max_age = max_age
        self._lock = threading.Lock()
        self._listing: Statuses = {}
        self._listed_at = -math.inf
        self._listing_expires = -math.inf
        self._failure: DrmaaException | None = None
        self._failed_at = -math.inf

    def look_up(self, ids: Sequence[JobId]) -> dict[JobId, LookupResult]:
        """Return those of the jobs that exist. Raises DrmaaException if that cannot be told for one of them."""
        with self._lock:
            found = self._from_listing(ids)
            rest = [job_id for job_id in ids if job_id not in found]
            if rest:
                found |= self._ask(rest)
            return found

    def _from_controller(self, ask: Callable[[], T]) -> T:
        """Ask the controller, unless it has just failed: an engine asks about each of its jobs in turn."""
        if self._failure and self._clock.monotonic() < self._failed_at + _FAILURE_MEMORY:
            raise type(self._failure)(self._failure.text)
        try:
            return ask()
        except DrmaaException as error:
            self._failure = error
            self._failed_at = self._clock.monotonic()
            raise

    def _from_listing(self, ids: Sequence[JobId]) -> dict[JobId, LookupResult]:
        now = self._clock.monotonic()
        if now >= self._listing_expires:
            listing = self._from_controller(lambda: self._backend.survey(self._cluster))
            self._listing = _plain_jobs_and_tasks(listing or {})
            self._listed_at = now
            if listing is not None:
                self._listing_expires = expiry(now, self._clock.monotonic(), self._max_age)
        return {each: LookupResult(self._listed_at, self._listing[each]) for each in ids if each in self._listing}

    def _ask(self, ids: Sequence[JobId]) -> dict[JobId, LookupResult]:
        began = self._clock.monotonic()
        listed = dict(self._from_controller(lambda: self._backend.query(ids)))
        answered = _plain_jobs_and_tasks(listed)
        in_doubt = [job_id for job_id in ids if job_id not in answered]
        if in_doubt and not self._backend.is_exact:  # one answer may have left out a job, or some of an array
            listed |= self._from_controller(lambda: self._backend.query(in_doubt))
        for job_id in ids:
            if job_id in listed and listed[job_id].state == UNREADABLE:
                raise DrmCommunicationException(listed[job_id].reason)
        groups = by_number(listed)
        arrays = [each for each in ids if each.task is None and _has_tasks(groups[each.number])]
        forgotten = [each for each in ids if each not in listed and each not in arrays]

        found = {each: LookupResult(began, listed[each]) for each in ids if each in listed}
        for array_id in arrays:
            found[array_id] = self._array(array_id, groups[array_id.number], began)
        if forgotten:
            found |= self._from_history(forgotten, groups, began)
        return found

    def _array(self, array_id: JobId, listed: dict[JobId, JobStatus], began: float) -> LookupResult:
        """Describe an array that the controller has. Its history only adds to that, and need not answer."""
        identity = shared_identity(listed.values())
        task_count = len(listed) - (array_id in listed)
        if self._backend.is_exact or (identity and 0 < identity.array_size <= task_count):
            return _array_result(array_id, listed, began, None)
        traits = self._backend.traits(self._cluster)
        listed_before_purge = is_before_purge(listed.values(), traits, self._clock.time())
        if not listed_before_purge:
            records = self._history.ask([array_id], _SHORT_TIMEOUT)
            listed = recorded_tasks(identity, array_id.number, records) | listed
        return _array_result(array_id, listed, began, OpenArray(listed_before_purge))

    def _from_history(self, ids: Sequence[JobId], listed: Groups, began: float) -> dict[JobId, LookupResult]:
        records = self._complete_records(ids)
        answers = [by_number(answer) for answer in records.answers]
        recorded: Groups = {}
        for number in {job_id.number for job_id in ids}:
            own_records = Records([groups[number] for groups in answers])
            recorded[number] = _latest_submission(number, listed[number], own_records)
        found = {}
        for job_id in ids:
            group = recorded[job_id.number]
            if job_id.task is None and _has_tasks(group):
                found[job_id] = _array_result(job_id, group, began, OpenArray(listed_before_purge=False))
            elif job_id in group:
                found[job_id] = LookupResult(began, group[job_id])
            elif records.error:
                raise records.error
            elif any(self._may_be_completed(record) for record in records.about(job_id)):
                raise DrmCommunicationException(f"accounting has only part of its record of job {job_id} so far")
        return found

    def _may_be_completed(self, record: JobStatus) -> bool:
        """Tell whether the rest of a record may yet come. After a crash of the controller it never does."""
        age = self._clock.time() - max(record.submit_time, record.end_time)
        return record.state == UNREADABLE or (is_incomplete(record) and age < BACKLOG_SECONDS)

    def _complete_records(self, ids: Sequence[JobId]) -> Records:
        for _ in Retrier(self._clock, ACCOUNTING_LAG).attempts():
            records = self._history.ask(ids, TIMEOUT)
            if not any(map(records.are_incomplete_for, ids)):
                break
        return records


def _has_tasks(group: Statuses) -> bool:
    return any("_" in job_id.local for job_id in group)


def _plain_jobs_and_tasks(listing: Statuses) -> Statuses:
    """Keep the statuses that speak for their ids. What is under an array's bare id speaks only for some tasks."""
    arrays = {job_id.partition("_")[0] for job_id in listing if "_" in job_id.local}
    return {
        job_id: status
        for job_id, status in listing.items()
        if job_id.local not in arrays and status.state not in PLACEHOLDER_STATES
    }


def _latest_submission(number: int, listed: Statuses, records: Records) -> dict[JobId, JobStatus]:
    """Return the records of the job or array that has the number now, or that had it last."""
    identity = shared_identity(listed.values())
    if identity is None:
        everything = [status for answer in records.answers for status in answer.values()]
        newest = max(everything, key=_first_submit_time, default=None)
        if newest is None or is_incomplete(newest):
            return {}
        identity = newest.identity
    return recorded_tasks(identity, number, records)


def _first_submit_time(status: JobStatus) -> int:
    if status.identity:
        return status.identity.submit_times[0]
    return status.submit_time


def _array_result(array_id: JobId, group: Statuses, began: float, open_array: OpenArray | None) -> LookupResult:
    task_ids = sorted((job_id for job_id in group if job_id != array_id), key=lambda job_id: job_id.task or 0)
    if open_array:
        open_array.remainder = group.get(array_id)
    return LookupResult(began, None, {job_id: group[job_id] for job_id in task_ids}, open_array)
