"""The chain of sources that know a job after the controller has forgotten it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

import attrs

from ...backends.base import Backend, Statuses, Traits
from ...errors import AuthorizationException, DrmaaException
from ...model.job_id import JobId
from ...model.status import UNREADABLE, JobStatus
from .job import Job

TIMEOUT = 30  # seconds for a source to answer
ACCOUNTING_LAG = 10  # seconds; slurmctld sends its records every 5 (_set_db_inx_thread)


class Source(Protocol):
    """Somewhere that jobs leave records."""

    def records(self, ids: Collection[JobId], timeout: float) -> Statuses:
        """Return the latest record under each id. A bare array id brings its tasks. Raises DrmaaException."""

    def lag(self, traits: Traits) -> float | None:
        """Return the seconds that a record may take to appear, or None if the cluster has no such source."""


@attrs.frozen
class AccountingSource:
    """Slurm's accounting, through the backend."""

    backend: Backend

    def records(self, ids: Collection[JobId], timeout: float) -> Statuses:
        """Return what accounting has."""
        return self.backend.recall(ids, timeout)

    def lag(self, traits: Traits) -> float | None:
        """Return how far accounting may be behind the controller."""
        if not traits.has_accounting:
            return None
        if self.backend.is_exact:
            return 0
        return ACCOUNTING_LAG


@attrs.frozen
class Records:
    """What the sources said, in the order of the chain."""

    answers: Sequence[Statuses] = ()
    error: DrmaaException | None = None  # from a source that did not answer

    def under(self, job_id: JobId) -> Iterator[JobStatus]:
        """Yield each source's latest record under an id, whichever job it is of."""
        return (answer[job_id] for answer in self.answers if job_id in answer)

    def about(self, job_id: JobId) -> list[JobStatus]:
        """Return the records under an id and, for a task, those under its array's bare id."""
        return [*self.under(job_id), *self.under(job_id.with_task(None))]

    def of(self, job: Job) -> JobStatus | None:
        """Return the job's own record from the first source that has one."""
        return next(filter(None, map(job.own_record, self.under(job.id))), None)

    def are_incomplete_for(self, job_id: JobId) -> bool:
        """Tell whether a source has something under the job's number that it cannot yet say more about."""
        return any(map(is_incomplete, self.about(job_id)))


def is_incomplete(record: JobStatus) -> bool:
    """Tell whether a record is no evidence.

    For some seconds accounting may have a job's end and nothing else. It then lists even a task under the bare id.
    """
    return record.state == UNREADABLE or bool(record.identity and record.identity.is_partial)


@attrs.frozen
class History:
    """Asks each source in turn. A source that is down does not silence the others."""

    sources: Sequence[Source]

    def ask(self, ids: Collection[JobId], timeout: float = TIMEOUT) -> Records:
        """Return the records of these jobs. Raises only if the credentials are refused."""
        answers = []
        failure = None
        for source in self.sources:
            try:
                answers.append(source.records(ids, timeout))
            except AuthorizationException:  # the record is there for whoever renews the credentials
                raise
            except DrmaaException as error:
                failure = error
        return Records(answers, failure)

    def lag(self, traits: Traits) -> float | None:
        """Return the seconds that a record may take to appear, or None if the cluster keeps no history."""
        lags = [source.lag(traits) for source in self.sources]
        return max((lag for lag in lags if lag is not None), default=None)
