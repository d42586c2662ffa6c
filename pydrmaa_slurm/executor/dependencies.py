"""`after=`: run a job only if others succeed.

Slurm takes `afterok` for met when it has no record of the other job, as with one that it purged, or a task that was
cancelled before it left its array. So what Slurm would let run is cancelled from here.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from ..client.submit.bulk import depending
from ..client.track.job import Job
from ..client.track.ledger import Ledger
from ..errors import ConflictingAttributeValuesException
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId


def has_failed(job: Job) -> bool:
    return not job.status.succeeded if job.status.ended else job.cancelled_by_us


def after_success(job: JobDescriptor, others: Sequence[Job], ledger: Ledger) -> JobDescriptor:
    """If one of the others has already failed, the job is held, to be cancelled as soon as it exists."""
    if any(map(has_failed, others)):
        return attrs.evolve(job, hold=True)
    if not (unfinished := [other for other in others if not other.status.ended]):
        return job
    if stray := next((other for other in unfinished if other.id.cluster != job.clusters), None):
        where = f"--clusters={stray.id.cluster}" if stray.id.cluster else "no --clusters"
        raise ConflictingAttributeValuesException(f"a job can run after {stray.id} only if it has {where}")
    job = depending(job, "afterok", _shortest_ids(unfinished, ledger))
    return attrs.evolve(job, kill_on_invalid_dep=job.kill_on_invalid_dep or "yes")


def _shortest_ids(jobs: Sequence[Job], ledger: Ledger) -> list[JobId]:
    """An array's own id stands for its tasks when none of the rest can fail."""
    ids: list[JobId] = []
    for number, group in _by_array(jobs).items():
        array = ledger.jobs.get(number)
        whole = array and all(task in group or task.status.succeeded for task in array.tasks or [array])
        ids += [number] if whole else [job.id for job in group]
    return ids


def _by_array(jobs: Iterable[Job]) -> dict[JobId, dict[Job, None]]:
    groups: dict[JobId, dict[Job, None]] = defaultdict(dict)
    for job in jobs:
        groups[job.id.with_task(None)][job] = None
    return groups


class Dependents:
    """Who waits for whom. Hold the tracker's lock."""

    def __init__(self) -> None:
        self._waiting: dict[Job, list[list[Job]]] = {}  # one list for each submission, shared by all it waits for
        self.causes: dict[Job, JobId] = {}  # why a job is being cancelled

    def add(self, jobs: list[Job], others: Iterable[Job]) -> None:
        for other in others:
            self._waiting.setdefault(other, []).append(jobs)

    def forget(self, job: Job) -> None:
        self._waiting.pop(job, None)

    def doomed_by(self, jobs: Iterable[Job]) -> list[Job]:
        """All that wait for these, however indirectly."""
        doomed: list[Job] = []
        seen, failing = set(), list(jobs)
        for job in failing:
            for group in self._waiting.get(job, ()):
                if id(group) not in seen:
                    seen.add(id(group))
                    fresh = [each for each in group if not (each.status.ended or each.cancelled_by_us)]
                    self.causes |= {each: job.id for each in fresh if each not in self.causes}
                    doomed += fresh
                    failing += fresh
        return doomed

    def in_safe_order(self, jobs: Iterable[Job]) -> list[list[Job]]:
        """Batches to cancel in turn: a task goes only after the jobs that wait for it, which are newer."""
        unfinished = dict.fromkeys(each for job in jobs for each in job.unfinished())
        awaited = _by_array(job for job in unfinished if job.id.task is not None and job in self._waiting)
        first = [job for job in unfinished if job.id.task is None or job not in self._waiting]
        return [first, *([*awaited[array]] for array in sorted(awaited, key=lambda array: -array.number))]
