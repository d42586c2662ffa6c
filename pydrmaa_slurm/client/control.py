"""DRMAA's five control actions, and the states in which each is allowed."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import attrs

from .. import errors
from ..backends.base import Backend
from ..const import JobControlAction, JobState
from ..model.job_id import JobId
from ..model.status import REQUEUE_HOLDS
from .track.job import Job
from .track.tracker import Tracker, by_cluster


class Rule(NamedTuple):
    """The states that matter to one action."""

    applies: set[str]
    already: set[str]  # states in which there is nothing left to do
    error: type[errors.DrmaaException]


_SUSPENDED = {JobState.USER_SUSPENDED, JobState.SYSTEM_SUSPENDED}
_HELD = {JobState.USER_ON_HOLD, JobState.SYSTEM_ON_HOLD}
_ACTIVE = {JobState.QUEUED_ACTIVE, JobState.RUNNING}
RULES = {
    JobControlAction.SUSPEND: Rule({JobState.RUNNING}, _SUSPENDED, errors.SuspendInconsistentStateException),
    JobControlAction.RESUME: Rule(_SUSPENDED, _ACTIVE | _HELD, errors.ResumeInconsistentStateException),
    JobControlAction.HOLD: Rule(
        {JobState.QUEUED_ACTIVE, JobState.USER_ON_HOLD}, _HELD, errors.HoldInconsistentStateException
    ),
    JobControlAction.RELEASE: Rule(
        {JobState.USER_ON_HOLD}, _ACTIVE | _SUSPENDED, errors.ReleaseInconsistentStateException
    ),
}


def _applies(action: str, job: Job) -> bool:
    if action == JobControlAction.RELEASE and job.status.held and job.status.reason in REQUEUE_HOLDS:
        return True
    return job.state in RULES[action].applies


@attrs.frozen
class JobControl:
    """Acts on jobs, each only after the tracker has verified that its id is still its own."""

    backend: Backend
    tracker: Tracker

    def control_one(self, job: Job, action: str) -> None:
        """Act on a job. For the bare id of an array, it is enough that the action applies to some of the tasks."""
        changed = self.control([job], action)
        if not changed and action in RULES:
            raise RULES[action].error(f"cannot {action} job {job.handle}: it is {self.tracker.refresh(job)}")

    def control_all(self, action: str) -> None:
        """Act on every job of the session."""
        jobs = self.tracker.unreaped()
        changed = set(self.control(jobs, action))
        if action not in RULES:
            return
        unfinished = [each for job in jobs for each in job.unfinished()]
        left = [job for job in unfinished if job not in changed and job.state not in RULES[action].already]
        if left:
            raise errors.InternalException(
                f"cannot {action} {len(left)} of the session's jobs, such as {left[0].handle},"
                f" which is {left[0].state}; {len(changed)} were changed"
            )

    def control(self, jobs: Sequence[Job], action: str) -> list[Job]:
        """Act on jobs, and return the jobs and tasks that were changed. One cluster's failure spares no other's."""
        tasks = dict.fromkeys(each for job in jobs for each in job.tasks or [job])
        changed = []
        failures = []
        for group in by_cluster(tasks).values():
            try:
                if action in RULES:
                    changed += self._change(group, action)
                else:
                    changed += self._terminate(group)
            except errors.DrmaaException as error:
                failures.append(error)
        if failures:
            raise failures[0]
        return changed

    def _terminate(self, jobs: list[Job]) -> list[Job]:
        """Cancel the jobs, among them any that was requeued after we saw it end."""
        arrays = self._whole_arrays(jobs)
        named = set(jobs)
        other_tasks = [task for array in arrays for task in array.tasks or () if task not in named]
        alive = self.tracker.verify([*jobs, *other_tasks])
        targets = [job for job in alive if job in named]
        # Cancelled by a list of indices, waiting tasks leave no record, and Slurm then starts their dependents.
        numbers = {array.id.number for array in arrays} - {job.id.number for job in alive if job not in named}
        ids = [job.id.with_task(None) if numbers and job.id.number in numbers else job.id for job in targets]
        if targets:
            self._act(targets, JobControlAction.TERMINATE, list(dict.fromkeys(ids)))
        return targets

    def _whole_arrays(self, jobs: Sequence[Job]) -> list[Job]:
        """Return the arrays whose unfinished tasks are all among the jobs."""
        counts = Counter(self.tracker.arrays_of(jobs).values())
        return [array for array, count in counts.items() if count >= array.tasks_left]

    def _change(self, jobs: list[Job], action: str) -> list[Job]:
        """Hold, release, suspend or resume. Slurm accepts these in the wrong state too, so look before and after."""
        rule = RULES[action]
        jobs = [job for job in jobs if not job.status.ended]
        jobs = [job for job in self._look(jobs) if _applies(action, job)]
        if not jobs:
            return []
        try:
            self._act(jobs, action)
        except errors.DeniedByDrmException as error:
            raise rule.error(error.text) from error
        except errors.ReplyLost:  # the states tell whether it was done
            self._look(jobs)
            self.tracker.note_action([job for job in jobs if job.state in rule.already], action)
            if not all(job.state in rule.already or job.status.ended for job in jobs):
                raise
        with suppress(errors.DrmCommunicationException):
            alive = self._look(jobs)
            if action == JobControlAction.HOLD:
                return self._release_started(alive)
        return jobs

    def _release_started(self, jobs: list[Job]) -> list[Job]:
        """Undo the hold of jobs that started just before it, and return the others."""
        started = [job for job in jobs if job.state == JobState.RUNNING]
        if started:
            self._act(started, JobControlAction.RELEASE)
        return [job for job in jobs if job.state != JobState.RUNNING]

    def _look(self, jobs: list[Job]) -> list[Job]:
        if not jobs:
            return []
        return self.tracker.verify(jobs, always_ask=True)

    def _act(self, jobs: list[Job], action: str, ids: Sequence[JobId] = ()) -> None:
        try:
            self.backend.control(action, ids or [job.id for job in jobs])
        finally:
            self.tracker.note_request(jobs)
        self.tracker.note_action(jobs, action)
