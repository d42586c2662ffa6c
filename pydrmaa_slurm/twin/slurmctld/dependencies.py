"""Whether a simulated job's dependencies let it start. Check against Slurm's `test_job_dependency`."""

import enum
from collections.abc import Mapping

from native_spec_grammar import Condition, Dependency

from ...model.status import JobStatus
from .records import SimJob, SimTask

SINGLETON = Condition("singleton")
_MET_BY_START = ("after", "expand")


class DependencyState(enum.IntEnum):
    """When dependencies are met. The order makes `min` an "and", and `max` an "or"."""

    NEVER = 0
    LATER = 1
    MET = 2


class Dependencies:
    """The conditions of one job's --dependency. Each is looked at only when its job changes, until it is decided."""

    def __init__(self, dependency: Dependency, known_jobs: Mapping[int, SimJob]) -> None:
        # The tasks are held on to, because their outcomes must outlast the simulator's memory of them.
        self.undecided: dict[Condition, list[SimTask]] = {}  # with the tasks that each still waits for
        self.aftercorr: dict[Condition, Mapping[int | None, SimTask]] = {}  # with all the tasks of each one's array
        self._any_of = dependency.any_of
        self._failed: set[Condition] = set()
        self._final_state: DependencyState | None = None  # once one condition has decided for all
        for condition in dependency.conditions:
            tasks = _tasks_of(condition, known_jobs)
            if condition.tasks:
                self.undecided[condition] = [tasks[index] for index in condition.tasks.indices() if index in tasks]
            else:
                self.undecided[condition] = list(tasks.values())
            if condition.type == "aftercorr":
                self.aftercorr[condition] = tasks

    def review(self, condition: Condition, started_by: float) -> bool:
        """Look at the tasks that an undecided condition waits for, and return whether that decided it.

        Where the condition is a start, only one that came by `started_by` counts.
        """
        tasks = self.undecided[condition]
        while tasks:
            status = tasks[-1].status
            if not _has_happened(condition, status, started_by):
                return False
            if not status.succeeded:
                self._failed.add(condition)
            tasks.pop()
            if not tasks and condition.type == "afternotok":
                self._failed ^= {condition}  # it is a success that fails this one
        self.decide(condition)
        return True

    def decide(self, condition: Condition) -> None:
        """Note that a condition waits for nothing more."""
        del self.undecided[condition]
        if condition in self.aftercorr:  # that is decided for each task, in `state`
            return
        failed = condition in self._failed and condition.type in ("afterok", "afternotok")
        if self._any_of and not failed:
            self._final_state = DependencyState.MET
        elif failed and not self._any_of:
            self._final_state = DependencyState.NEVER

    def state(self, index: int | None) -> DependencyState:
        """Return whether the task with this array index may start."""
        if self._final_state is not None:
            return self._final_state
        states = [self._aftercorr_state(condition, index) for condition in self.aftercorr]
        undecided_aftercorr = sum(1 for condition in self.aftercorr if condition in self.undecided)
        if len(self.undecided) > undecided_aftercorr:
            states.append(DependencyState.LATER)
        if self._any_of:
            return max(states, default=DependencyState.NEVER)
        return min(states, default=DependencyState.MET)

    def _aftercorr_state(self, condition: Condition, index: int | None) -> DependencyState:
        """Go by the task with the same index, or by the whole job if there is none."""
        if corresponding := self.aftercorr[condition].get(index):
            ended = corresponding.status.ended
            succeeded = corresponding.status.succeeded
        else:
            ended = condition not in self.undecided
            succeeded = condition not in self._failed
        if not ended:
            return DependencyState.LATER
        if succeeded:
            return DependencyState.MET
        return DependencyState.NEVER


def _tasks_of(condition: Condition, known_jobs: Mapping[int, SimJob]) -> Mapping[int | None, SimTask]:
    """Return the tasks of a condition's job. Slurm takes a job that it does not know to be done with."""
    if condition.job and condition.job.isdecimal() and int(condition.job) in known_jobs:
        return known_jobs[int(condition.job)].tasks
    return {}


def _has_happened(condition: Condition, status: JobStatus, started_by: float) -> bool:
    if condition.type in _MET_BY_START:
        return 0 < (status.start_time or status.end_time) <= started_by
    return status.ended
