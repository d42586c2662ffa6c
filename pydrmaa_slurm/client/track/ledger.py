"""Which jobs are still to be reaped, and how long ended ones are kept."""

from collections import OrderedDict
from collections.abc import Callable

from .job import Job

# Engines such as Galaxy never wait, so ended jobs cannot be kept until they are reaped.
KEPT_REPORTED = 100_000  # ended jobs whose state was given out, or that we cancelled or merely looked up
KEPT_REAPED = 5_000


class Ledger:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.unreaped: dict[Job, None] = {}  # of this session
        self.ended: OrderedDict[Job, None] = OrderedDict()  # of those, in the order of their ends
        self._reported: OrderedDict[Job, None] = OrderedDict()
        self._reaped: OrderedDict[Job, None] = OrderedDict()
        self.listener: Callable[[Job], None] = lambda _: None  # hears of each end, under the tracker's lock

    def on_end(self, job: Job) -> None:
        self.listener(job)
        if job in self.unreaped:
            self.ended[job] = None
        if job.cancelled_by_us or not any(each in self.unreaped for each in (job, *(job.tasks or ()))):
            self._keep(job, self._reported, KEPT_REPORTED)

    def on_report(self, job: Job) -> None:
        for each in (*(job.tasks or ()), job):
            if not each.reaped:
                self._keep(each, self._reported, KEPT_REPORTED)

    def reap(self, job: Job) -> None:
        job.reaped = True
        self._strike_off(job)
        self._keep(job, self._reaped, KEPT_REAPED)

    def _strike_off(self, job: Job) -> None:
        for table in (self.unreaped, self.ended, self._reported):
            table.pop(job, None)

    def _keep(self, job: Job, kept: OrderedDict[Job, None], limit: int) -> None:
        kept[job] = None
        if len(kept) > limit:
            self._forget(kept.popitem(last=False)[0])

    def _forget(self, job: Job) -> None:
        self._strike_off(job)
        if self.jobs.get(job.id) is job:
            del self.jobs[job.id]
        # The bare id of a bulk holds all its tasks, so it must not outlast them.
        array = self.jobs.get(job.id.with_task(None)) if "_" in job.id else None
        if array and array.status.ended and array not in self.unreaped:
            self._forget(array)
