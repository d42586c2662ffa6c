"""How a job ended, when the controller no longer knows it."""

import logging
import time
from collections.abc import Sequence

import attrs

from ...backends.base import Backend, Traits
from ...errors import AuthorizationException, DrmaaException
from ...model.status import CLOCK_SKEW, UNKNOWN, JobStatus
from .job import Job

log = logging.getLogger(__name__)

# Seconds to wait for accounting:
LAG = 10  # it has nothing on the job
BACKLOG = 120  # it has the job but not its end, or it has just been down
OUTAGE = 600  # it does not answer
TIMEOUT = 30


def outcome_unknown(last: JobStatus) -> JobStatus:
    reason = f"outcome unknown: Slurm no longer has the job, which was last seen {last.state}"
    return attrs.evolve(last, state=UNKNOWN, reason=reason, exit_code=0, signal=0)


class Forgotten:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._down = False
        self._failed_at = self._next_try = float("-inf")

    def resolve(self, jobs: Sequence[Job], traits: Traits) -> dict[Job, JobStatus]:
        """The ends that can be told by now."""
        ends = {job: _cancelled(job) for job in jobs if _dropped(job) and _too_soon_to_be_purged(job, traits)}
        jobs = [job for job in jobs if job not in ends]
        now = time.monotonic()
        if not jobs or now < self._next_try:
            return ends
        try:
            records = self._backend.recall([job.id for job in jobs], TIMEOUT)
        except AuthorizationException:  # the record is there for whoever renews the credentials
            raise
        except DrmaaException as error:
            if not self._down:
                log.warning("accounting does not answer; jobs that the controller forgot wait for it: %s", error.text)
            self._down, self._failed_at = True, time.monotonic()
            self._next_try = now + 5 * (self._failed_at - now)  # so that it cannot starve the other jobs
            return ends | {job: outcome_unknown(job.status) for job in jobs if now - job.missing_since > OUTAGE}
        self._down = False
        for job in jobs:
            record = records.get(job.id)
            if record and record.submit_time < job.status.submit_time - (0 if job.confirmed else CLOCK_SKEW):
                record = None  # an earlier job with the same id, or an earlier run of this one
            lag = BACKLOG if record else LAG if traits.has_accounting else 0
            if record and record.ended:
                ends[job] = record
            elif _dropped(job) and job.cancelled_by_us:
                ends[job] = _cancelled(job)
            elif now - job.missing_since >= lag and (
                now - self._failed_at >= BACKLOG or now - job.missing_since > OUTAGE
            ):
                ends[job] = outcome_unknown(job.status)
        return ends


def _dropped(job: Job) -> bool:
    """Cancelling some of an array's waiting tasks removes them without a record."""
    return job.id.task is not None and job.status.state == "PENDING"


def _too_soon_to_be_purged(job: Job, traits: Traits) -> bool:
    return traits.min_job_age is not None and job.missing_since - job.known_at < traits.min_job_age - 1


def _cancelled(job: Job) -> JobStatus:
    return attrs.evolve(job.status, state="CANCELLED", reason="", end_time=int(time.time()))
