"""Submit a job or a bulk, whole or not at all."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import attrs

from ...backends.base import Backend, Traits
from ...const import JobControlAction
from ...errors import ConflictingAttributeValuesException, DrmaaException, DrmCommunicationException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from .attempts import SETTLE, Attempts
from .bulk import depending, split_bulk
from .folders import check_working_directory, create_log_folders, folders_need_id

log = logging.getLogger(__name__)

T = TypeVar("T")
Submitted = tuple[JobId, JobDescriptor]


@attrs.frozen
class Submitter:
    backend: Backend
    patience: float  # seconds for which a submission is retried
    is_closed: Callable[[], bool]

    def submit(self, job: JobDescriptor, bulk: range | None = None) -> list[Submitted]:
        check_working_directory(job)
        parts = [job] if bulk is None else list(split_bulk(job, bulk, self.traits(job)))
        chained = len(parts) > 1 and bool(job.array and job.array.throttle)  # each array has a throttle of its own
        if chained and job.dependency and job.dependency.any_of:
            raise ConflictingAttributeValuesException(
                "a throttled bulk that needs several arrays cannot depend on a ? list"
            )
        needs_id = folders_need_id(job)
        held_back = needs_id and not job.hold
        done: list[Submitted] = []
        try:
            for part in parts:
                create_log_folders(part)
                request = depending(part, "afterany", [done[-1][0]]) if chained and done else part
                request = attrs.evolve(request, hold=True) if held_back else request
                done.append((Attempts(self.backend, request, self.patience, self.is_closed).submit(), part))
                if needs_id:
                    create_log_folders(part, done[-1][0])
                if held_back:
                    self.backend.control(JobControlAction.RELEASE, [done[-1][0]])
        except BaseException:
            self.withdraw([job_id for job_id, _ in done])
            raise
        return done

    def traits(self, job: JobDescriptor) -> Traits:
        return self.patiently(lambda: self.backend.traits(job.cluster))

    def patiently(self, ask: Callable[[], T]) -> T:
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return ask()
            except DrmCommunicationException:
                if self.is_closed() or time.monotonic() + SETTLE > deadline:
                    raise
            time.sleep(SETTLE)

    def withdraw(self, ids: Sequence[JobId]) -> None:
        for job_id in ids:
            try:
                self.backend.control(JobControlAction.TERMINATE, [job_id])
            except DrmaaException as error:
                log.error("job %s is part of a failed submission, but could not be cancelled: %s", job_id, error.text)
