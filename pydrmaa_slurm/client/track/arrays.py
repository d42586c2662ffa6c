"""Find all the tasks of an array that others submitted, or say why some may be missing.

The controller purges each task on its own, and keeps no record at all of one that is cancelled while it waits.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import attrs

from ...backends.base import Backend, Statuses, Traits
from ...clock import Clock
from ...model.identity import Identity
from ...model.job_id import JobId
from ...model.status import UNREADABLE, JobStatus, of_array, outcome_unknown
from .history import History, Records, is_incomplete
from .job import Job, OpenArray
from .missing import OUTAGE_SECONDS


class ArrayCheck(NamedTuple):
    """What came of looking for an array's further tasks."""

    new_tasks: dict[JobId, JobStatus]
    remainder: JobStatus | None = None
    end: JobStatus | None = None  # the array's outcome, if it can be told by now


def by_number(statuses: Statuses) -> dict[int, dict[JobId, JobStatus]]:
    """Group an answer's statuses by job or array."""
    groups: dict[int, dict[JobId, JobStatus]] = defaultdict(dict)
    for job_id, status in statuses.items():
        groups[job_id.number][job_id] = status
    return groups


def shared_identity(statuses: Iterable[JobStatus], known: Identity | None = None) -> Identity | None:
    """Merge the identities of an array's records, which differ where a task was requeued."""
    for identity in dict.fromkeys(status.identity for status in statuses):
        if identity and not identity.is_partial:
            known = known.updated(identity) if known else identity
    return known


def same_array(identity: Identity | None, statuses: Statuses) -> dict[JobId, JobStatus]:
    """Keep the records of the array with this identity, looking past later jobs that have had its number."""
    kept = {}
    for job_id, latest in statuses.items():
        record: JobStatus | None = latest
        while record and identity and record.identity and not identity.is_same_job(record.identity):
            record = record.previous
        if record and not is_incomplete(record):
            kept[job_id] = record
    return kept


def recorded_tasks(identity: Identity | None, number: int, records: Records) -> dict[JobId, JobStatus]:
    """Return the array's records from its history, with the first source's where several have one."""
    recorded: dict[JobId, JobStatus] = {}
    for answer in reversed(records.answers):
        under_number = {job_id: status for job_id, status in answer.items() if job_id.number == number}
        # A requeued task's history holds the array's first submit time, by which the other tasks are known.
        identity = shared_identity(same_array(identity, under_number).values(), identity)
        recorded |= same_array(identity, under_number)
    return recorded


def is_before_purge(tasks: Iterable[JobStatus], traits: Traits, now: float) -> bool:
    """Tell whether the array is too young for the controller to have purged a task. `now` is since the epoch."""
    submit_times = []
    for task in tasks:
        now = max(now, task.submit_time, task.start_time, task.end_time)  # our clock may be behind Slurm's
        if not (task.identity and task.identity.restarts):  # a requeue sets a new submit time
            submit_times.append(task.submit_time)
    if traits.min_job_age is None or not submit_times:
        return False
    return now - min(submit_times) < traits.min_job_age


@attrs.frozen
class ArrayChecker:
    """Decides how an array ended, once all the tasks that we know of have."""

    backend: Backend
    history: History
    clock: Clock

    def check(self, array: Job, state: OpenArray, listed: Statuses, traits: Traits) -> ArrayCheck:
        """Look for further tasks, in what the controller has `listed` under the array's number and in its history."""
        known = {task.id: task.status for task in array.tasks or ()}
        identity = shared_identity(known.values())
        records = self.history.ask([array.id])
        recorded = recorded_tasks(identity, array.id.number, records)
        found = recorded | same_array(identity, listed)
        remainder = found.pop(array.id, state.remainder)
        new_tasks = {job_id: status for job_id, status in found.items() if job_id not in known}
        tasks = known | new_tasks
        is_unreadable = any(status.state == UNREADABLE for status in listed.values())
        if is_unreadable or not all(status.ended for status in tasks.values()):
            return ArrayCheck(new_tasks, remainder)

        outcome = of_array([tasks[job_id] for job_id in sorted(tasks, key=lambda job_id: job_id.task or 0)])
        identity = shared_identity(recorded.values(), identity)  # which may show the array's size
        size = identity.array_size if identity else 0
        if 0 < size <= len(tasks):
            return ArrayCheck(new_tasks, remainder, outcome)

        lag = self.history.lag(traits)
        is_recorded = lag is not None and _has_caught_up(records, recorded, tasks, array.id)
        is_decided = state.listed_before_purge or size or remainder or not outcome.succeeded
        waited = self.clock.monotonic() - (state.ended_since or 0)
        if lag is not None and not is_recorded and waited < (lag if is_decided else OUTAGE_SECONDS):
            return ArrayCheck(new_tasks, remainder)

        is_whole = is_recorded or state.listed_before_purge
        return ArrayCheck(new_tasks, remainder, _with_missing(outcome, size - len(tasks), remainder, is_whole))


def _has_caught_up(records: Records, recorded: Statuses, tasks: Mapping[JobId, JobStatus], array_id: JobId) -> bool:
    """Tell whether the history has the end of every task that ran. It gets them in order, so earlier ones are there."""
    if records.error or records.are_incomplete_for(array_id) or not recorded:
        return False
    return all(job_id in recorded and recorded[job_id].ended for job_id, status in tasks.items() if status.hosts)


def _with_missing(outcome: JobStatus, shortfall: int, remainder: JobStatus | None, is_whole: bool) -> JobStatus:
    """Return the array's outcome, given that of its known tasks and what suggests that there were others."""
    if not outcome.succeeded:
        return outcome
    removed = "some of the array's tasks were cancelled in the queue"
    if (remainder and not remainder.succeeded) or (shortfall > 0 and is_whole):
        return attrs.evolve(outcome, state="CANCELLED", reason=removed, hosts="")
    if shortfall > 0:
        return outcome_unknown(outcome, f"Slurm has no record of {shortfall:,} of the array's tasks")
    if not is_whole:
        return outcome_unknown(outcome, "Slurm may have purged some of the array's tasks, and nothing recorded them")
    return outcome
