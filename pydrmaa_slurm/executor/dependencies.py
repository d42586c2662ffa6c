"""`after=`: run a job only if others succeed.

Slurm takes `afterok` for met when it has no record of the other job, as with one that it purged, or a task that was
cancelled before it left its array (test_job_dependency). So what Slurm would let run is cancelled from here.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from ..client.submit.bulk import with_dependency
from ..client.track.job import Job
from ..client.track.tracker import Tracker
from ..errors import ConflictingAttributeValuesException
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.status import QUEUED_STATES


def is_queued_task(job: Job) -> bool:
    """Tell whether the job is one that would leave no record if it were cancelled now."""
    return job.id.task is not None and job.status.state in QUEUED_STATES


def has_failed(job: Job) -> bool:
    """Tell whether a job can no longer succeed."""
    if job.status.ended:
        return not job.status.succeeded
    return job.cancelled_by_us and job.status.state in QUEUED_STATES


def after_success(job: JobDescriptor, others: Sequence[Job], tracker: Tracker) -> JobDescriptor:
    """Make the job depend on the others. If one has already failed, hold it, to be cancelled as soon as it exists."""
    if any(map(has_failed, others)):
        return attrs.evolve(job, hold=True)
    unfinished = [other for other in others if not other.status.ended]
    if not unfinished:
        return job
    cluster = job.clusters or unfinished[0].id.cluster  # the site may have chosen it
    for other in unfinished:
        if other.id.cluster != cluster:
            where = f"--clusters={other.id.cluster}" if other.id.cluster else "no --clusters"
            raise ConflictingAttributeValuesException(f"a job can run after {other.handle} only if it has {where}")
    job = with_dependency(job, "afterok", _shortest_ids(unfinished, tracker))
    return attrs.evolve(job, kill_on_invalid_dep=job.kill_on_invalid_dep or "yes")


def _shortest_ids(jobs: Sequence[Job], tracker: Tracker) -> list[JobId]:
    """Return the jobs' ids, with an array's own in place of its tasks' where none of the rest can fail."""
    arrays = tracker.arrays_of(jobs)
    ids = []
    for array_id, group in _by_array(jobs).items():
        array = arrays.get(next(iter(group)))
        if array and not array.open_array and all(each in group or each.status.succeeded for each in array.tasks or ()):
            ids.append(array_id)
        else:
            ids += [job.id for job in group]
    return ids


def _by_array(jobs: Iterable[Job]) -> dict[JobId, dict[Job, None]]:
    groups: dict[JobId, dict[Job, None]] = defaultdict(dict)
    for job in jobs:
        groups[job.id.with_task(None)][job] = None
    return groups


class Dependents:
    """Which jobs wait for which. Hold the resolver's lock."""

    def __init__(self) -> None:
        self._waiting: dict[Job, list[list[Job]]] = {}  # one list for each submission, shared by all it waits for
        self.causes: dict[Job, str] = {}  # the id of the job for whose sake each one is being cancelled

    def add(self, jobs: list[Job], others: Iterable[Job]) -> None:
        """Note that the jobs wait for the others."""
        for other in others:
            self._waiting.setdefault(other, []).append(jobs)

    def waiting_for(self, job: Job) -> list[Job]:
        """Return the jobs that wait for this one directly."""
        return [each for group in self._waiting.get(job, ()) for each in group]

    def forget(self, job: Job) -> None:
        """Drop the list of those that wait for a job."""
        self._waiting.pop(job, None)

    def stranded_by(self, failed: Iterable[Job]) -> list[Job]:
        """Return all the jobs that wait for these, however indirectly."""
        stranded: list[Job] = []
        seen = set()
        causes = list(failed)
        for cause in causes:
            for group in self._waiting.get(cause, ()):
                if id(group) in seen:
                    continue
                seen.add(id(group))
                for job in group:
                    if not job.cancelled_by_us and not job.reaped:
                        self.causes.setdefault(job, cause.handle)
                unfinished = [job for job in group if not (job.status.ended or job.cancelled_by_us)]
                stranded += unfinished
                causes += unfinished
        return stranded

    def in_safe_order(self, jobs: Iterable[Job]) -> list[list[Job]]:
        """Return batches to cancel in turn. An array goes only after the jobs that wait for its tasks."""
        unfinished = dict.fromkeys(each for job in jobs for each in job.unfinished())
        first: list[Job] = []
        awaited = []
        for group in _by_array(unfinished).values():
            if any(job.id.task is not None and job in self._waiting for job in group):
                awaited.append(list(group))
            else:
                first += group
        newest_first = sorted(awaited, key=lambda group: -group[0].id.number)  # a job is newer than what it waits for
        return [first, *newest_first]
