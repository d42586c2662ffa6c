"""Whether a simulated job's dependencies let it start."""

import enum
from collections.abc import Mapping

from native_spec_grammar import Condition, Dependency

from .records import SimJob, SimTask

SINGLETON = Condition("singleton")
_ON_START = ("after", "expand")


class DependencyState(enum.IntEnum):
    NEVER = 0
    LATER = 1
    MET = 2


class Dependencies:
    """Each condition is looked at only when its job changes, and no more once it is decided."""

    def __init__(self, dependency: Dependency, known: Mapping[int, SimJob]) -> None:
        self._any_of = dependency.any_of
        self._decided: DependencyState | None = None
        # The tasks are held on to, because their outcomes must outlast the simulator's memory of them.
        self.open: dict[Condition, list[SimTask]] = {}
        self.corresponding: dict[Condition, Mapping[int | None, SimTask]] = {}
        self._failed: set[Condition] = set()
        for condition in dependency.conditions:
            target = known.get(int(condition.job)) if condition.job and condition.job.isdecimal() else None
            tasks = target.tasks if target else {}  # Slurm takes a job that it does not know to be done with
            chosen = condition.tasks.indices() if condition.tasks else tasks
            self.open[condition] = [tasks[index] for index in chosen if index in tasks]
            if condition.type == "aftercorr":
                self.corresponding[condition] = tasks

    def review(self, condition: Condition, cutoff: float) -> bool:
        """Whether that decided it. A start counts if it came by `cutoff`."""
        if (tasks := self.open.get(condition)) is None:
            return False
        while tasks:
            status = tasks[-1].status
            if not (
                0 < (status.start_time or status.end_time) <= cutoff if condition.type in _ON_START else status.ended
            ):
                return False
            if not status.succeeded:
                self._failed.add(condition)
            tasks.pop()
            if not tasks and condition.type == "afternotok":
                self._failed ^= {condition}  # it is a success that fails this one
        self.settle(condition)
        return True

    def settle(self, condition: Condition) -> None:
        del self.open[condition]
        if condition not in self.corresponding:
            met = condition not in self._failed or condition.type not in ("afterok", "afternotok")
            if met == self._any_of:
                self._decided = DependencyState.MET if met else DependencyState.NEVER

    def verdict(self, index: int | None) -> DependencyState:
        if self._decided is not None:
            return self._decided
        verdicts = [self._of_partner(condition, index) for condition in self.corresponding]
        if len(self.open) > sum(condition in self.open for condition in self.corresponding):
            verdicts.append(DependencyState.LATER)
        return (
            max(verdicts, default=DependencyState.NEVER) if self._any_of else min(verdicts, default=DependencyState.MET)
        )

    def _of_partner(self, condition: Condition, index: int | None) -> DependencyState:
        """The task with the same index, or the whole job if there is none."""
        if partner := self.corresponding[condition].get(index):
            ended, succeeded = partner.status.ended, partner.status.succeeded
        else:
            ended, succeeded = condition not in self.open, condition not in self._failed
        return DependencyState.MET if ended and succeeded else DependencyState.NEVER if ended else DependencyState.LATER
