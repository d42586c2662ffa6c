"""Submit a job or a bulk."""

import attrs

from ...backends.base import Backend, Traits
from ...const import JobControlAction
from ...errors import ConflictingAttributeValuesException
from ...model.descriptor import JobDescriptor
from ...model.submission import Submission
from ...retrying import Retrier
from .attempts import Attempts
from .bulk import split_bulk, with_dependency
from .folders import check_working_directory, create_log_folders, folders_need_id
from .guard import SubmissionGuard


@attrs.frozen
class Submitter:
    """Turns a descriptor into one job, or into as many arrays as the cluster's limits require."""

    backend: Backend
    retrier: Retrier

    def submit(self, job: JobDescriptor, bulk: range | None, guard: SubmissionGuard) -> list[Submission]:
        """Submit every part. The guard makes that all or nothing."""
        check_working_directory(job)
        parts = [job]
        if bulk is not None:
            parts = list(split_bulk(job, bulk, self.traits(job)))
        # Slurm throttles each array alone, so each waits for the one before.
        is_chained = len(parts) > 1 and bool(job.array and job.array.throttle)
        if is_chained and job.dependency and job.dependency.any_of:
            raise ConflictingAttributeValuesException(
                "a throttled bulk that needs several arrays cannot depend on a ? list"
            )
        submissions: list[Submission] = []
        for part in parts:
            request = part
            if is_chained and submissions:
                request = with_dependency(part, "afterany", [submissions[-1].job_id])
            submissions.append(self._submit_part(part, request, guard))
        return submissions

    def traits(self, job: JobDescriptor) -> Traits:
        """Return the traits of the job's cluster, waiting out an outage."""
        return self.retrier.call(lambda: self.backend.traits(job.cluster))

    def _submit_part(self, part: JobDescriptor, request: JobDescriptor, guard: SubmissionGuard) -> Submission:
        create_log_folders(part)
        needs_id = folders_need_id(part)
        is_held_back = needs_id and not part.hold  # until the folders that are named after its id exist
        if is_held_back:
            request = attrs.evolve(request, hold=True)
        attempts = Attempts(self.backend, request, self.retrier)
        guard.add(attempts)
        submission = attempts.submit()
        if needs_id:
            create_log_folders(part, submission.job_id)
        if is_held_back:
            self.backend.control(JobControlAction.RELEASE, [submission.job_id])
        if request is part:
            return submission
        return attrs.evolve(submission, descriptor=part)
