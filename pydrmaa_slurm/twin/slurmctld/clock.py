"""Things to do at a given time, by the wall clock or by one that moves only when told to."""

import heapq
import itertools
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from ..arithmetic import UNLIMITED

T = TypeVar("T")


class Timer:
    """A call that is to be made later."""

    __slots__ = ("action", "argument")

    def __init__(self, action: Callable[[Any], object], argument: object) -> None:
        self.action: Callable[[Any], object] | None = action  # None once it is done or cancelled
        self.argument = argument


class SimClock:
    """The simulator's time and its timers. Times are seconds since the epoch."""

    def __init__(self, virtual_start: float | None = None) -> None:
        self.virtual_now = virtual_start  # None on the wall clock
        self.minute = 60.0  # seconds; tests of time limits shorten it
        self._heap: list[tuple[float, int, Timer]] = []  # by time, and then in the order in which they were set
        self._order = itertools.count()
        self._cancelled = 0  # timers that are still in the heap

    def now(self) -> float:
        """Return the time."""
        if self.virtual_now is None:
            return time.time()
        return self.virtual_now

    def seconds(self, minutes: int) -> float:
        """Return how long a time limit lasts, which may be for ever."""
        if minutes >= UNLIMITED:
            return math.inf
        return minutes * self.minute

    def at(self, when: float, action: Callable[[T], object], argument: T) -> Timer:
        """Set a timer that calls `action(argument)`."""
        timer = Timer(action, argument)
        heapq.heappush(self._heap, (when, next(self._order), timer))
        return timer

    def wake_at(self, when: float) -> None:
        """Have the queue looked at then, as it is after any timer."""
        self.at(when, lambda _: None, None)

    def cancel(self, *timers: Timer) -> None:
        """Cancel those of the timers that have not run."""
        for timer in timers:
            if timer.action is not None:
                self._cancelled += 1
            timer.action = None
            timer.argument = None
        if self._cancelled > 100 + len(self._heap) // 2:  # or those of long time limits would pile up
            self._heap = [(when, order, timer) for when, order, timer in self._heap if timer.action]
            heapq.heapify(self._heap)
            self._cancelled = 0

    def next_time(self) -> float | None:
        """Return when the next timer is due, or None if none ever is."""
        while self._heap:
            when, _, timer = self._heap[0]
            if when == math.inf:
                return None
            if timer.action:
                return when
            heapq.heappop(self._heap)
            self._cancelled -= 1
        return None

    def is_due(self) -> bool:
        """Return whether a timer is due."""
        when = self.next_time()
        return when is not None and when <= self.now()

    def run_due(self) -> bool:
        """Run the timers that are due, and return whether there were any."""
        ran = False
        while self.is_due():
            _, _, timer = heapq.heappop(self._heap)
            action = timer.action
            assert action
            timer.action = None
            action(timer.argument)
            ran = True
        return ran
