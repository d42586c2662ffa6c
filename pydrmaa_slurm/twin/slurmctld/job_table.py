"""Which jobs the simulated controller still knows."""

from collections import OrderedDict
from collections.abc import Callable

from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.status import JobStatus
from .records import SimJob, SimTask

_MAX_REPORTED_JOBS = 1_000  # ended jobs that are kept once a query has shown them


class JobTable:
    """The controller's jobs by id, and accounting's records of those that were purged."""

    def __init__(self) -> None:
        self.jobs: dict[int, SimJob] = {}  # by number
        self.on_add: Callable[[JobDescriptor], None] = lambda _: None
        self._tasks: dict[str, SimTask] = {}  # by id
        self._accounting: dict[int, dict[JobId, JobStatus]] = {}  # by number
        self._reported: OrderedDict[SimJob, None] = OrderedDict()  # oldest first

    def add(self, job: SimJob) -> None:
        """Record a new job with its tasks."""
        self.jobs[job.number] = job
        for task in job.tasks.values():
            self._tasks[task.id] = task
        self.on_add(job.descriptor)

    def tasks(self, job_id: JobId) -> list[SimTask]:
        """Return the task with this id, all the tasks for an array's id, or none for an unknown id."""
        if task := self._tasks.get(job_id):
            return [task]
        array = self.jobs.get(job_id.number)
        if array and array.id == job_id:
            return list(array.tasks.values())
        return []

    def mark_reported(self, job: SimJob) -> None:
        """Note that a query has shown a job. If it has ended, it can be forgotten when the table is full."""
        if not job.unfinished:
            self._reported[job] = None
            if len(self._reported) > _MAX_REPORTED_JOBS:
                oldest = next(iter(self._reported))
                self._forget(oldest)

    def purge(self, *, into_accounting: bool) -> None:
        """Forget every job that has ended."""
        ended = [job for job in self.jobs.values() if not job.unfinished]
        for job in ended:
            if into_accounting:
                self._accounting[job.number] = {task.id: task.status for task in job.tasks.values()}
            self._forget(job)

    def recall(self, job_id: JobId) -> dict[JobId, JobStatus]:
        """Return accounting's record of a task, or of all the tasks of an array."""
        records = self._accounting.get(job_id.number, {})
        if job_id in records:
            return {job_id: records[job_id]}
        if job_id.task is None:
            return records
        return {}

    def _forget(self, job: SimJob) -> None:
        self._reported.pop(job, None)
        self.jobs.pop(job.number, None)
        for task in job.tasks.values():
            del self._tasks[task.id]
        # Break the reference cycles, which would otherwise wait for the garbage collector.
        job.tasks = {}
        job.aftercorr_dependants = ()
