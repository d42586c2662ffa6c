"""DRMAA's five control actions and the states in which each is allowed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from .. import errors
from ..backends.base import Backend, ReplyLost
from ..const import JobControlAction, JobState
from .track.job import Job
from .track.tracker import Tracker, by_cluster


class Rule(NamedTuple):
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


class Controller(NamedTuple):
    backend: Backend
    tracker: Tracker

    def control_one(self, job: Job, action: str) -> None:
        """For the bare id of an array, it is enough that the action applies to some of the tasks."""
        if not self.control(job.unfinished(), action) and action in RULES:
            raise RULES[action].error(f"cannot {action} job {job.id}: it is {job.state}")

    def control_all(self, action: str) -> None:
        with self.tracker.lock:
            jobs = [each for job in self.tracker.ledger.unreaped for each in job.unfinished()]
        changed = set(self.control(jobs, action))
        if rule := RULES.get(action):
            left = [job for job in jobs if not (job in changed or job.status.ended or job.state in rule.already)]
            if left:
                raise errors.InternalException(
                    f"cannot {action} {len(left)} of the session's jobs, such as {left[0].id},"
                    f" which is {left[0].state}; {len(changed)} were changed"
                )

    def control(self, jobs: Sequence[Job], action: str) -> list[Job]:
        """Returns the jobs that were changed. One cluster's failure does not spare the others' jobs."""
        changed, failures = [], []
        for group in by_cluster(jobs).values():
            try:
                changed += self._change(group, action) if action in RULES else self._act(group, action)
            except errors.DrmaaException as error:
                failures.append(error)
        if failures:
            raise failures[0]
        return changed

    def _change(self, jobs: list[Job], action: str) -> list[Job]:
        """Slurm lets a running job be held and an unheld one be released, so look before and after."""
        watcher, rule = self.tracker.watcher(jobs[0].id.cluster), RULES[action]
        watcher.poll(jobs)
        if not (jobs := [job for job in jobs if job.state in rule.applies]):
            return []
        try:
            self._act(jobs, action)
        except errors.DeniedByDrmException as error:
            raise rule.error(error.text) from error
        except ReplyLost:  # the states tell whether it was done
            watcher.poll(jobs)
            self._note([job for job in jobs if job.state in rule.already], action)
            if not all(job.state in rule.already or job.status.ended for job in jobs):
                raise
        with suppress(errors.DrmCommunicationException):
            watcher.poll(jobs)
            if action == JobControlAction.HOLD:
                if started := [job for job in jobs if job.state == JobState.RUNNING]:
                    self._act(started, JobControlAction.RELEASE)
                return [job for job in jobs if job.state != JobState.RUNNING and not job.status.ended]
        return jobs

    def _act(self, jobs: list[Job], action: str) -> list[Job]:
        try:
            self.backend.control(action, [job.id for job in jobs])
        finally:
            with self.tracker.lock:
                self.tracker.watcher(jobs[0].id.cluster).acted_on(jobs)
        self._note(jobs, action)
        return jobs

    def _note(self, jobs: list[Job], action: str) -> None:
        with self.tracker.lock:
            for job in jobs:
                job.suspended_by_us = action == JobControlAction.SUSPEND
                job.cancelled_by_us |= action == JobControlAction.TERMINATE
                job.set(job.status)
