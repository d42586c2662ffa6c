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
from .slurmctld.runner import Ending, Whom

Duration = float | tuple[float, float]  # seconds, or the bounds of a random number of them
_SUCCESS = Ending(usage=Usage())


class ScriptRule(NamedTuple):
    match: str | Callable[[JobDescriptor], bool]  # a pattern for the job's name, or a test of its descriptor
    duration: Duration | None = None
    ending: Ending | None = None
    tasks: frozenset[int] | None = None  # indices in an array
    chance: float = 1

    def applies(self, task: SimTask) -> bool:
        job = task.submission.job
        return (self.tasks is None or job.index_of(task.index) in self.tasks) and (
            fnmatch.fnmatchcase(job.name, self.match) if isinstance(self.match, str) else self.match(job)
        )


class ScriptedRunner:
    def __init__(self, scheduler: Simulator, scripts: list[ScriptRule], seed: int) -> None:
        self._scheduler, self._scripts, self._random = scheduler, scripts, random.Random(seed)
        self._running: dict[SimTask, tuple[Timer, float, Ending]] = {}  # with the time of its end
        self._paused: dict[SimTask, tuple[float, Ending]] = {}  # with the time that it has left

    def start(self, task: SimTask, run: TaskRun) -> None:
        duration, ending = None, None
        for script in reversed(self._scripts):  # the latest wins, for the duration and for the ending
            if script.applies(task) and (script.chance >= 1 or self._random.random() < script.chance):
                duration, ending = script.duration if duration is None else duration, ending or script.ending
        seconds = self._random.uniform(*duration) if isinstance(duration, tuple) else duration or 0
        self._end_in(seconds, task, ending or _SUCCESS)

    def signal(self, task: SimTask, number: int, whom: Whom = "all") -> None:
        """A scripted job ignores a warning."""
        clock = self._scheduler.clock
        if whom != "all":
            return
        if number == signal.SIGCONT:
            if paused := self._paused.pop(task, None):
                self._end_in(paused[0], task, paused[1])
            return
        self._paused.pop(task, None)
        if running := self._running.pop(task, None):
            clock.cancel(running[0])
        if number != signal.SIGSTOP:
            self._end_in(0, task, Ending(signal=number, usage=Usage()))
        elif running:
            self._paused[task] = running[1] - clock.now(), running[2]

    def flush(self, unfinished: int) -> None:
        pass

    def close(self) -> None:
        pass

    def disown(self) -> None:
        pass

    def _end_in(self, seconds: float, task: SimTask, ending: Ending) -> None:
        clock = self._scheduler.clock
        self._running[task] = clock.at(when := clock.now() + seconds, self._end, task), when, ending

    def _end(self, task: SimTask) -> None:
        self._scheduler.controller.on_end(task.number, self._running.pop(task)[2])
