"""CPU time and memory, which only accounting has. They are fetched for jobs that someone waits for."""

import logging
import time
from collections.abc import Iterable
from itertools import islice

import attrs

from ...backends.base import Backend
from ...errors import DrmaaException
from ...model.status import total_usage
from .job import Job
from .tracker import Tracker

log = logging.getLogger(__name__)

_PATIENCE = 3  # seconds: the outcome is known, so usage must not hold it up for long
_REST_AFTER_FAILURE = 60
_BATCH = 500


def _lacks_usage(job: Job) -> bool:
    """Slurm samples nothing from a job that took less than a second."""
    return job.status.usage is None and job.status.walltime > 0


class UsageFetcher:
    def __init__(self, backend: Backend, tracker: Tracker) -> None:
        self._backend, self._tracker = backend, tracker
        self._next_try = float("-inf")

    def fetch(self, job: Job, ended: Iterable[Job] | None = None) -> None:
        """For an ended job, and in the same request for others: by default those that are yet to be reaped."""
        deadline = time.monotonic() + _PATIENCE
        if not _lacks_usage(job) or time.monotonic() < self._next_try:
            return
        with self._tracker.lock:
            others = islice(self._tracker.ledger.ended if ended is None else ended, _BATCH)
            jobs = {job, *(each for each in others if _lacks_usage(each) and each.id.cluster == job.id.cluster)}
        try:
            while self._ask(jobs) and _lacks_usage(job) and time.monotonic() < deadline:
                time.sleep(0.1)
        except DrmaaException as error:
            log.warning("resource usage is not available from accounting: %s", error.text)
        if _lacks_usage(job):
            self._next_try = time.monotonic() + _REST_AFTER_FAILURE

    def _ask(self, jobs: set[Job]) -> bool:
        """Whether accounting has any of them. It may have a job before it has its end."""
        records = self._backend.recall([job.id for job in jobs], _PATIENCE)
        with self._tracker.lock:
            for job in jobs:
                parts = [records.get(each.id) for each in job.tasks or [job] if each.status.hosts]
                current = [part for part in parts if part and part.submit_time >= job.status.submit_time]
                if current and all(part.usage for part in current):
                    job.status = attrs.evolve(job.status, usage=total_usage(current))
        return bool(records)
