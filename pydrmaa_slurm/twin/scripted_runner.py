"""Jobs that only take time, on a virtual clock, and end as they were told to."""

import fnmatch
import random
import signal
from collections.abc import Callable
from typing import NamedTuple

from ..model.descriptor import JobDescriptor
from ..model.status import Usage
from .simulator import Simulator
from .slurmctld.clock import Timer
from .slurmctld.records import SimTask, TaskRun
from .slurmctld.runner import Ending, Runner, SignalTarget

Duration = float | tuple[float, float]  # seconds, or the bounds of a random number of them
_SUCCESS = Ending(usage=Usage())


class ScriptRule(NamedTuple):
    """One call of `SimCluster.script`: how long some jobs take, or how they end, or both."""

    match: str | Callable[[JobDescriptor], bool]  # a pattern for the job's name, or a test of its descriptor
    duration: Duration | None = None
    ending: Ending | None = None
    tasks: frozenset[int] | None = None  # indices in an array
    chance: float = 1

    def matches(self, task: SimTask) -> bool:
        """Return whether the rule is about this task, leaving chance aside."""
        job = task.job.descriptor
        if self.tasks is not None and job.index_of(task.index) not in self.tasks:
            return False
        if isinstance(self.match, str):
            return fnmatch.fnmatchcase(job.name, self.match)
        return self.match(job)


class ScriptedRunner(Runner):
    """Starts no process, but sets a timer for each task's end. The caller may add to `rules` at any time."""

    def __init__(self, simulator: Simulator, rules: list[ScriptRule], seed: int) -> None:
        self._simulator = simulator
        self._rules = rules
        self._random = random.Random(seed)
        self._running: dict[SimTask, tuple[Timer, float, Ending]] = {}  # with the time of its end
        self._suspended: dict[SimTask, tuple[float, Ending]] = {}  # with the seconds that it has left

    def start(self, task: SimTask, run: TaskRun) -> None:
        duration = None
        ending = None
        for rule in reversed(self._rules):  # the latest wins, for the duration and for the ending
            if not rule.matches(task):
                continue
            if rule.chance < 1 and self._random.random() >= rule.chance:
                continue
            if duration is None:
                duration = rule.duration
            if ending is None:
                ending = rule.ending
        if isinstance(duration, tuple):
            duration = self._random.uniform(*duration)
        self._end_in(duration or 0, task, ending or _SUCCESS)

    def signal(self, task: SimTask, number: int, target: SignalTarget = "all") -> None:
        """Suspend, resume or end a task. A scripted job ignores the warning of --signal."""
        if target != "all":
            return
        suspended = self._suspended.pop(task, None)
        if number == signal.SIGCONT:
            if suspended:
                seconds_left, ending = suspended
                self._end_in(seconds_left, task, ending)
            return
        if running := self._running.pop(task, None):
            clock = self._simulator.clock
            timer, end_time, ending = running
            clock.cancel(timer)
            if number == signal.SIGSTOP:
                self._suspended[task] = (end_time - clock.now(), ending)
        if number != signal.SIGSTOP:
            self._end_in(0, task, Ending(signal=number, usage=Usage()))

    def flush(self, unfinished: int) -> None:
        pass

    def close(self) -> None:
        pass

    def disown(self) -> None:
        pass

    def _end_in(self, seconds: float, task: SimTask, ending: Ending) -> None:
        clock = self._simulator.clock
        end_time = clock.now() + seconds
        timer = clock.at(end_time, self._end, task)
        self._running[task] = (timer, end_time, ending)

    def _end(self, task: SimTask) -> None:
        _, _, ending = self._running.pop(task)
        self._simulator.controller.on_end(task.number, ending)
