"""Read one answer from the controller, for jobs whose identities we know."""

from collections.abc import Iterable
from functools import cached_property

from ...backends.base import Backend, Statuses
from ...model.identity import ExpectedIdentity, Identity
from ...model.job_id import JobId
from ...model.status import UNREADABLE, JobStatus
from .arrays import by_number
from .job import Job


class Answer:
    """What the controller showed of some jobs, between two monotonic times."""

    def __init__(self, statuses: Statuses, began: float, ended: float) -> None:
        self.statuses = statuses
        self.began = began
        self.ended = ended
        self.is_in_script: dict[str, bool] = {}  # for our tags that the records lack, whether the job's script has it

    def status_of(self, job: Job) -> JobStatus | None:
        """Return the job's status, which may be a placeholder, or None if the answer does not show the job."""
        status = self.statuses.get(job.id)
        if status is None or not self._is_of(job, status):
            return None
        return status

    def other_job(self, job: Job) -> Identity | None:
        """Return the identity of another job that has this one's number."""
        status = self.any_with_number(job)
        if status is None or self._is_of(job, status):
            return None
        return status.identity

    def shows_array_of(self, task: Job) -> bool:
        """Tell whether the answer shows other parts of a task's array."""
        status = self.any_with_number(task)
        return status is not None and status.state != UNREADABLE and self._is_of(task, status)

    def under_number(self, job: Job) -> Statuses:
        """Return all that the answer has under the number of a job or array."""
        return self._by_number.get(job.id.number, {})

    def _is_of(self, job: Job, status: JobStatus) -> bool:
        if isinstance(job.identity, ExpectedIdentity) and job.identity.tag in self.is_in_script:
            return self.is_in_script[job.identity.tag]
        return job.is_shown_by(status)

    def any_with_number(self, job: Job) -> JobStatus | None:
        """Return the status under the job's id or else any under its number, whichever job that is of."""
        return self.statuses.get(job.id) or next(iter(self.under_number(job).values()), None)

    @cached_property
    def _by_number(self) -> dict[int, dict[JobId, JobStatus]]:
        return by_number(self.statuses)


class UntaggedJobCheck:
    """Tells our jobs from others' with the same id, when the controller's record shows no tag.

    That is so for every job at a site whose sbatch wrapper copies the script, and otherwise means another job.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._site_hides_tags = False

    def read_scripts(self, jobs: Iterable[Job], answer: Answer) -> None:
        """Add to the answer what the scripts of such jobs say. Once one has had our tag, name and time will do."""
        for job in jobs:
            expected = job.identity
            if not isinstance(expected, ExpectedIdentity) or expected.tag in answer.is_in_script:
                continue
            status = answer.any_with_number(job)
            seen = status and status.identity
            if not seen or seen.tag or (self._site_hides_tags and expected.is_same_job(seen)):
                continue
            tag = self._backend.tag_of(job.id)
            if tag is not None:
                answer.is_in_script[expected.tag] = tag == expected.tag
            if tag == expected.tag:
                self._site_hides_tags = True
