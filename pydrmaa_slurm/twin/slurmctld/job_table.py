"""Which jobs the simulated controller still knows."""

from collections import OrderedDict
from collections.abc import Callable

from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.status import JobStatus
from .records import SimJob, SimTask

_REMEMBERED = 1_000  # ended submissions kept once they have been reported


class JobTable:
    def __init__(self) -> None:
        self.submissions: dict[int, SimJob] = {}
        self._tasks: dict[str, SimTask] = {}
        self._accounting: dict[int, dict[JobId, JobStatus]] = {}
        self.on_add: Callable[[JobDescriptor], None] = lambda _: None
        self._reported: OrderedDict[SimJob, None] = OrderedDict()

    def add(self, submission: SimJob) -> None:
        self.submissions[submission.number] = submission
        self._tasks.update({task.id: task for task in submission.tasks.values()})
        self.on_add(submission.job)

    def tasks(self, job_id: JobId) -> list[SimTask]:
        if task := self._tasks.get(job_id):
            return [task]
        array = self.submissions.get(job_id.number)
        return list(array.tasks.values()) if array and array.id == job_id else []

    def on_report(self, submission: SimJob) -> None:
        if not submission.unfinished:
            self._reported[submission] = None
            if len(self._reported) > _REMEMBERED:
                self.forget(next(iter(self._reported)))

    def forget(self, submission: SimJob) -> None:
        self._reported.pop(submission, None)
        self.submissions.pop(submission.number, None)
        for task in submission.tasks.values():
            del self._tasks[task.id]
        submission.tasks, submission.followers = {}, ()  # the cycles would wait for the collector

    def purge(self, *, into_accounting: bool) -> None:
        """Forget every job that has ended."""
        for submission in [each for each in self.submissions.values() if not each.unfinished]:
            if into_accounting:
                self._accounting[submission.number] = {task.id: task.status for task in submission.tasks.values()}
            self.forget(submission)

    def recall(self, job_id: JobId) -> dict[JobId, JobStatus]:
        records = self._accounting.get(job_id.number, {})
        return {job_id: records[job_id]} if job_id in records else records if job_id.task is None else {}
