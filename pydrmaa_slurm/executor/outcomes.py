"""Work out what the future of an ended job is given."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import attrs

from ..client.client import Client
from ..client.track.job import Job
from ..errors import DrmaaException
from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..model.outcome import JobInfo, job_info
from . import logs
from .failures import JobFailedException

log = logging.getLogger(__name__)

FILE_TIMEOUT = 5.0  # seconds for a shared file system to show the file that a node wrote


class _ErrorFile(NamedTuple):
    pattern: str | None
    deadline: float  # until when to wait for it to show


class Outcomes:
    """Adds a job's usage to its end, and the last of its errors to a failure."""

    def __init__(self, client: Client) -> None:
        self._backend = client.backend
        self._tracker = client.tracker
        self._clock = client.clock
        self._awaited: dict[Job, _ErrorFile] = {}

    def of(
        self, job: Job, submission: JobDescriptor | None, cause: str | None, next_jobs: Iterable[Job]
    ) -> JobInfo | JobFailedException | None:
        """Return the result or the error, or None to be asked again soon.

        `cause` is the job for whose failure this one was cancelled. The usage of `next_jobs` is fetched along with its.
        """
        self._tracker.fetch_usage(job, next_jobs)
        info = job_info(job.handle, job.status)
        if job.status.succeeded:
            return info
        if cause and job.status.state == "CANCELLED":
            reason = f"DependencyNeverSatisfied: job {cause} did not succeed"
            return JobFailedException(job_info(job.handle, attrs.evolve(job.status, reason=reason)))
        failed = next((each for each in job.tasks or [job] if not each.status.succeeded), None)
        if failed is None or not failed.status.hosts:
            return JobFailedException(info)
        if job not in self._awaited:
            self._awaited[job] = self._error_file(failed, submission, info)
        pattern, deadline = self._awaited[job]
        path = pattern and logs.locate(pattern, failed.id, submission)
        is_shown = path and logs.is_visible(path)
        if pattern and not is_shown and self._clock.monotonic() < deadline:
            return None
        del self._awaited[job]
        if not path:
            return JobFailedException(info)
        return JobFailedException(info, logs.tail(path), path)

    def _error_file(self, job: Job, submission: JobDescriptor | None, info: JobInfo) -> _ErrorFile:
        if submission:
            pattern: str | None = logs.stream_patterns(submission)[1]
            may_be_late = not info.wasAborted  # an aborted job may have failed for want of that very file
        else:
            pattern = self._ask_for_error_file(job)
            may_be_late = self._clock.time() - job.status.end_time < 2 * FILE_TIMEOUT
        deadline = self._clock.monotonic()
        if may_be_late and not self._backend.is_local:
            deadline += FILE_TIMEOUT
        return _ErrorFile(pattern, deadline)

    def _ask_for_error_file(self, job: Job) -> str | None:
        if job.absence:  # the id may be another job's by now
            return None
        try:
            pattern = self._backend.error_file(job.id)
        except DrmaaException as error:
            log.warning("cannot learn where job %s wrote its errors: %s", job.handle, error.text)
            return None
        return pattern and patterns.from_slurm(pattern)
