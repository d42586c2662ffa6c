"""Things to do at a given time, by the wall clock or by one that moves only when told to."""

import heapq
import itertools
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from ..arithmetic import UNLIMITED

T = TypeVar("T")

# Its time, its order, the action or None once that is done or cancelled, and the action's argument.
# A list, because the heap compares those without calling into Python.
Timer = list[Any]
_ACTION = 2


class SimClock:
    """Times are seconds since the epoch."""

    def __init__(self, virtual_start: float | None = None) -> None:
        self.virtual_now = virtual_start
        self.minute = 60.0  # seconds; tests of time limits shorten it
        self._timers: list[Timer] = []
        self._order = itertools.count()
        self._cancelled = 0

    def now(self) -> float:
        return time.time() if self.virtual_now is None else self.virtual_now

    def seconds(self, minutes: int) -> float:
        return minutes * self.minute if minutes < UNLIMITED else math.inf

    def at(self, when: float, action: Callable[[T], object], argument: T) -> Timer:
        heapq.heappush(self._timers, timer := [when, next(self._order), action, argument])
        return timer

    def wake_at(self, when: float) -> None:
        """With no action of its own: the queue is looked at after any timer."""
        self.at(when, bool, None)

    def cancel(self, *timers: Timer) -> None:
        for timer in timers:
            self._cancelled += timer[_ACTION] is not None
            timer[_ACTION:] = None, None
        if self._cancelled > 100 + len(self._timers) // 2:  # or those of long limits would pile up
            self._timers = [timer for timer in self._timers if timer[_ACTION]]
            heapq.heapify(self._timers)
            self._cancelled = 0

    def next_time(self) -> float | None:
        while self._timers and not self._timers[0][_ACTION]:
            heapq.heappop(self._timers)
            self._cancelled -= 1
        return self._timers[0][0] if self._timers and self._timers[0][0] < math.inf else None

    def is_due(self) -> bool:
        return (when := self.next_time()) is not None and when <= self.now()

    def run_due(self) -> bool:
        """Whether there was any."""
        ran = False
        while self.is_due():
            timer = heapq.heappop(self._timers)
            action, argument = timer[_ACTION:]
            timer[_ACTION], ran = None, True
            action(argument)
        return ran
