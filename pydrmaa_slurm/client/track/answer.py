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
        self.disowned: set[int] = set()  # numbers of jobs that look like ours, and whose scripts say otherwise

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
        return job.is_shown_by(status) and not (self.disowned and job.id.number in self.disowned)

    def any_with_number(self, job: Job) -> JobStatus | None:
        """Return the status under the job's id or else any under its number, whichever job that is of."""
        return self.statuses.get(job.id) or next(iter(self.under_number(job).values()), None)

    @cached_property
    def _by_number(self) -> dict[int, dict[JobId, JobStatus]]:
        return by_number(self.statuses)


class UntaggedJobCheck:
    """Tells our jobs from others' with the same id and name, when the controller's record shows no tag.

    That is so for every job at a site whose sbatch wrapper copies the script, and otherwise means another job.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._site_hides_tags = False

    def disowned(self, jobs: Iterable[Job], answer: Answer) -> set[int]:
        """Return the numbers of the jobs that only look like ours. It may ask the controller for their scripts."""
        numbers: set[int] = set()
        for job in jobs:
            expected = job.identity
            if self._site_hides_tags or not isinstance(expected, ExpectedIdentity):
                continue
            status = answer.any_with_number(job)
            seen = status and status.identity
            if not seen or seen.tag or job.id.number in numbers or not expected.is_same_job(seen):
                continue
            tag = self._backend.tag_of(job.id)
            if tag == expected.tag:
                self._site_hides_tags = True
            elif tag is not None:
                numbers.add(job.id.number)
        return numbers
