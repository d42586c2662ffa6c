"""Decide what became of jobs that the controller does not show."""

import logging
import math
from collections.abc import Sequence

import attrs

from ...backends.base import Traits
from ...clock import Clock
from ...model.status import CONTINUED_STATES, QUEUED_STATES, JobStatus, outcome_unknown
from .history import History, Records, is_incomplete
from .job import Absence, Job

log = logging.getLogger(__name__)

# A job is gone from the controller when this many answers in a row lack it, over at least so many seconds:
ABSENT_ANSWERS = 3
EXPLAINED_SECONDS = 2  # a later job has its id, or it is a waiting task and the rest of its array is shown
PURGED_SECONDS = 10  # it may have been purged
LOST_SECONDS = 120  # it was seen too recently to have been purged
# Seconds for which a job that is gone then waits for its history, if that:
BACKLOG_SECONDS = 120  # has just been down, or has only part of the record
OUTAGE_SECONDS = 600  # does not answer
RUNAWAY_SECONDS = 600  # shows the job alive, as it does for ever after some crashes of the controller

_ASK_INTERVAL = 1  # seconds between two requests about the same jobs


class MissingJobResolver:
    """Weighs the controller's silence about a job against the job's history."""

    def __init__(self, history: History, clock: Clock, *, controller_is_exact: bool) -> None:
        self._history = history
        self._clock = clock
        self._controller_is_exact = controller_is_exact
        self._is_down = False
        self._failed_at = -math.inf
        self._asked_at = -math.inf
        self._next_try = -math.inf

    def resolve(self, jobs: Sequence[Job], traits: Traits) -> dict[Job, JobStatus]:
        """Return the statuses that can be told by now."""
        now = self._clock.monotonic()
        absences = {job: absence for job in jobs if (absence := job.absence)}
        found = {job: self._cancelled(job) for job in absences if _was_removed_by_us(job, absences[job], traits)}
        absences = {job: absence for job, absence in absences.items() if job not in found}
        has_news = any(absence.since > self._asked_at for absence in absences.values())
        if not absences or not (has_news or self._controller_is_exact or now >= self._asked_at + _ASK_INTERVAL):
            return found
        records = self._ask(list(absences), now)
        for job, absence in absences.items():
            status = self._decide(job, absence, records, traits, now)
            if status:
                found[job] = status
        return found

    def _ask(self, jobs: Sequence[Job], now: float) -> Records:
        if now < self._next_try:
            return Records()
        self._asked_at = now
        records = self._history.ask([job.id for job in jobs])
        if records.error:
            if not self._is_down:
                text = records.error.text
                log.warning("accounting does not answer; jobs that the controller forgot wait for it: %s", text)
            self._failed_at = self._clock.monotonic()
            self._next_try = now + 5 * (self._failed_at - now)  # so that it cannot starve the other jobs
        self._is_down = records.error is not None
        return records

    def _decide(self, job: Job, absence: Absence, records: Records, traits: Traits, now: float) -> JobStatus | None:
        """Return the job's status, or None to keep the last one and look again."""
        record = records.of(job)
        if record and is_incomplete(record):
            record = None
        if record and record.ended and record.state not in CONTINUED_STATES:
            return record
        if not absence.answers:  # the controller has a placeholder, so the job exists
            is_news = record and not record.ended and record.state != job.status.state  # it would not show a hold
            return record if is_news else None
        if not self._is_gone(job, absence, traits):
            return None
        if record and record.ended:  # now it is sure that the job was not requeued
            return record
        if record and not _is_replaced(job, absence) and absence.seconds < RUNAWAY_SECONDS:
            return None
        if _was_removed(job, absence, traits):
            return self._cancelled(job)
        if absence.seconds < self._history_timeout(job, records, traits, now):
            return None
        if job.cancelled_by_us and _is_waiting_task(job):
            return self._cancelled(job)
        return outcome_unknown(job.status, _cause(job, absence))

    def _is_gone(self, job: Job, absence: Absence, traits: Traits) -> bool:
        if self._controller_is_exact:
            return True
        if absence.answers < ABSENT_ANSWERS:
            return False
        if _is_replaced(job, absence) or _was_removed(job, absence, traits):
            return absence.seconds >= EXPLAINED_SECONDS
        until_purgeable = job.known_at + (traits.min_job_age or 0) - absence.since
        return absence.seconds >= min(LOST_SECONDS, max(PURGED_SECONDS, until_purgeable))

    def _history_timeout(self, job: Job, records: Records, traits: Traits, now: float) -> float:
        if self._is_down or now < self._failed_at + BACKLOG_SECONDS:
            return OUTAGE_SECONDS
        if records.are_incomplete_for(job.id):
            return BACKLOG_SECONDS
        return self._history.lag(traits) or 0

    def _cancelled(self, job: Job) -> JobStatus:
        return attrs.evolve(job.status, state="CANCELLED", reason="", end_time=int(self._clock.time()))


def _is_replaced(job: Job, absence: Absence) -> bool:
    """Tell whether a later job has the id. An earlier one would only mean that the answer was stale."""
    return bool(job.identity and absence.other_job and job.identity.is_older_than(absence.other_job))


def _is_waiting_task(job: Job) -> bool:
    return job.id.task is not None and job.status.state in QUEUED_STATES


def _has_left_queue(job: Job, absence: Absence, traits: Traits) -> bool:
    """Tell whether a waiting task went too soon to have run and been purged.

    Cancelling some of an array's waiting tasks removes them without a record (job_str_signal).
    """
    if traits.min_job_age is None or not _is_waiting_task(job):
        return False
    return absence.since - job.known_at < traits.min_job_age - 1


def _was_removed(job: Job, absence: Absence, traits: Traits) -> bool:
    return absence.array_shown >= ABSENT_ANSWERS and _has_left_queue(job, absence, traits)


def _was_removed_by_us(job: Job, absence: Absence, traits: Traits) -> bool:
    return job.cancelled_by_us and absence.array_shown > 0 and _has_left_queue(job, absence, traits)


def _cause(job: Job, absence: Absence) -> str:
    cause = f"Slurm no longer has the job, which was last seen {job.status.state}"
    if _is_replaced(job, absence):
        return f"{cause}, and has given its id to another"
    return cause
