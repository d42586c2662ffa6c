"""What the future of an ended job is given."""

import logging
import time
from collections.abc import Iterable

import attrs

from ..client.client import Client
from ..client.track.job import Job
from ..errors import DrmaaException
from ..model import patterns
from ..model.job_id import JobId
from ..model.outcome import JobInfo, job_info
from . import logs
from .failures import JobFailedException
from .future import JobFuture

log = logging.getLogger(__name__)

FILE_PATIENCE = 5.0  # seconds for a shared file system to show the file that a node wrote


class Outcomes:
    def __init__(self, client: Client) -> None:
        self._backend = client.backend
        self._usage = client.usage
        self._awaited: dict[Job, tuple[str | None, float]] = {}  # the pattern of its errors, and how long to wait

    def of(self, future: JobFuture, cause: JobId | None, ended: Iterable[Job]) -> JobInfo | JobFailedException | None:
        """None means "ask again soon". `cause` is the job whose failure doomed this one; `ended` come next."""
        job = future.job
        self._usage.fetch(job, ended)
        if job.status.succeeded:
            return job_info(job.id, job.status)
        if cause and job.status.state == "CANCELLED":
            reason = f"DependencyNeverSatisfied: job {cause} did not succeed"
            return JobFailedException(job_info(job.id, attrs.evolve(job.status, reason=reason)))
        info = job_info(job.id, job.status)
        culprit = next(each for each in job.tasks or [job] if not each.status.succeeded)
        if not culprit.status.hosts:
            return JobFailedException(info)
        if job not in self._awaited:
            self._awaited[job] = self._error_file(future, culprit, info)
        pattern, deadline = self._awaited[job]
        path = pattern and logs.locate(pattern, culprit.id, future.submission)
        if pattern and not (path and logs.is_visible(path)) and time.monotonic() < deadline:
            return None
        del self._awaited[job]
        return JobFailedException(info, logs.tail(path) if path else "", path)

    def _error_file(self, future: JobFuture, culprit: Job, info: JobInfo) -> tuple[str | None, float]:
        if future.submission:
            # An aborted job may have failed for want of that very file.
            patience = 0 if info.wasAborted or self._backend.is_local else FILE_PATIENCE
            return logs.stream_patterns(future.submission)[1], time.monotonic() + patience
        try:
            pattern = self._backend.error_file(culprit.id)
        except DrmaaException as error:
            log.warning("cannot learn where job %s wrote its errors: %s", culprit.id, error.text)
            pattern = None
        recent = not self._backend.is_local and time.time() - culprit.status.end_time < 2 * FILE_PATIENCE
        return pattern and patterns.from_slurm(pattern), time.monotonic() + (FILE_PATIENCE if recent else 0)
