"""Which jobs are still to be reaped, and how long ended ones are kept."""

from collections import OrderedDict
from collections.abc import Sequence

from ...model.job_id import JobId
from .job import Job

# Engines such as Galaxy never wait, so ended jobs cannot be kept until they are reaped.
KEPT_REPORTED = 100_000  # ended jobs whose state was given out, or that we cancelled or merely looked up
KEPT_REAPED = 5_000


class Ledger:
    """The tracker's tables of jobs. Hold the tracker's lock to change them."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}  # by handle
        self.unreaped: dict[Job, None] = {}  # those that this session submitted
        self.ended: OrderedDict[Job, None] = OrderedDict()  # of those, in the order of their ends
        self._reported: OrderedDict[Job, None] = OrderedDict()
        self._reaped: OrderedDict[Job, None] = OrderedDict()

    def handle_prefix(self, ids: Sequence[JobId], tag: str | None = None) -> str:
        """Return what must go before the ids of a new job and its tasks, to tell them from all others.

        If Slurm has reused the number of a job that the caller may still ask about, the new one gets a leading zero.
        Slurm reads both alike, and we can tell them apart.
        """
        prefix = ""
        while any(self._is_taken(prefix + job_id, tag) for job_id in ids):
            prefix += "0"
        return prefix

    def _is_taken(self, handle: str, tag: str | None) -> bool:
        job = self.jobs.get(handle)
        if job is None or job.reaped:
            return False
        if self._is_unreaped(job):
            return True
        return job.identity is not None and job.identity.tag != tag  # another thread may have looked the new job up

    def _is_unreaped(self, job: Job) -> bool:
        return any(each in self.unreaped for each in (job, *(job.tasks or ())))

    def note_end(self, job: Job) -> None:
        """Queue a job that has just ended for reaping, or start to age it if nobody need ask for it."""
        if job in self.unreaped:
            self.ended[job] = None
        if job.cancelled_by_us or not self._is_unreaped(job):
            self._keep(job, self._reported, KEPT_REPORTED)

    def note_reported(self, job: Job) -> None:
        """Start to age a job whose end has been given out."""
        for each in (*(job.tasks or ()), job):
            if not each.reaped:
                self._keep(each, self._reported, KEPT_REPORTED)

    def reap(self, job: Job) -> None:
        """Mark a job as waited for."""
        job.reaped = True
        self._strike_off(job)
        self._keep(job, self._reaped, KEPT_REAPED)

    def _strike_off(self, job: Job) -> None:
        for table in (self.unreaped, self.ended, self._reported):
            table.pop(job, None)

    def _keep(self, job: Job, kept: OrderedDict[Job, None], limit: int) -> None:
        kept[job] = None
        if len(kept) > limit:
            oldest, _ = kept.popitem(last=False)
            self._forget(oldest)

    def _forget(self, job: Job) -> None:
        self._strike_off(job)
        if self.jobs.get(job.handle) is job:
            del self.jobs[job.handle]
        if "_" not in job.id.local:
            return
        # The bare id of a bulk holds all its tasks, so it must not outlast them.
        array = self.jobs.get(job.handle.replace(f"_{job.id.task}", "", 1))
        if array and array.status.ended and array not in self.unreaped:
            self._forget(array)
