"""Fetch CPU time and memory, which only a job's history has, for jobs that someone waits for."""

import logging
import math
from collections.abc import Sequence

from ...clock import Clock
from ...errors import DrmaaException
from ...model.status import Usage, total_usage
from ...retrying import Retrier
from .history import History, Records
from .job import Job

log = logging.getLogger(__name__)

BATCH = 500  # jobs in one request
_TIMEOUT = 3  # seconds: the outcome is known, so usage must not hold it up for long
_PAUSE = 0.1
_SECONDS_OFF_AFTER_FAILURE = 60


def lacks_usage(job: Job) -> bool:
    """Tell whether there is usage to fetch. Slurm samples nothing from a job that took less than a second."""
    return job.status.usage is None and job.status.walltime > 0


class UsageFetcher:
    """Asks for usage, and stops asking for a while when none comes."""

    def __init__(self, history: History, clock: Clock) -> None:
        self._history = history
        self._clock = clock
        self._next_try = -math.inf

    @property
    def is_available(self) -> bool:
        """Whether it is worth asking now."""
        return self._clock.monotonic() >= self._next_try

    def fetch(self, job: Job, others: Sequence[Job]) -> dict[Job, Usage]:
        """Return the usage of an ended job, and that of others which the same requests bring."""
        jobs = {job, *others}
        found: dict[Job, Usage] = {}
        try:
            for _ in Retrier(self._clock, _TIMEOUT, _PAUSE, _PAUSE).attempts():
                records = self._history.ask([each.id for each in jobs], _TIMEOUT)
                found = {each: usage for each in jobs if (usage := _usage_of(each, records))}
                if records.error:
                    raise records.error
                if job in found or not any(records.answers):  # accounting may have a job before it has its end
                    break
        except DrmaaException as error:
            log.warning("resource usage is not available from accounting: %s", error.text)
        if job not in found:
            self._next_try = self._clock.monotonic() + _SECONDS_OFF_AFTER_FAILURE
        return found


def _usage_of(job: Job, records: Records) -> Usage | None:
    runs = [records.of(each) for each in job.tasks or [job] if each.status.hosts]
    recorded = [run for run in runs if run]
    if not all(run.usage for run in recorded):
        return None
    return total_usage(recorded)
