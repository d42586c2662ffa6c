"""Things to do at a given time, by the wall clock or by one that moves only when told to."""

import heapq
import itertools
import time
from collections.abc import Callable


class Timer:
    __slots__ = ("action",)

    def __init__(self, action: Callable[[], object]) -> None:
        self.action: Callable[[], object] | None = action


class Clock:
    """Times are seconds since the epoch."""

    def __init__(self, virtual_start: float | None = None) -> None:
        self.virtual_now = virtual_start
        self._timers: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._cancelled = 0

    def now(self) -> float:
        return time.time() if self.virtual_now is None else self.virtual_now

    def at(self, when: float, action: Callable[[], object]) -> Timer:
        heapq.heappush(self._timers, (when, next(self._order), timer := Timer(action)))
        return timer

    def cancel(self, timer: Timer) -> None:
        if timer.action:
            timer.action = None
            self._cancelled += 1
            if self._cancelled > 100 + len(self._timers) // 2:  # or those of long limits would pile up
                self._timers = [entry for entry in self._timers if entry[2].action]
                heapq.heapify(self._timers)
                self._cancelled = 0

    def next_time(self) -> float | None:
        while self._timers and not self._timers[0][2].action:
            heapq.heappop(self._timers)
            self._cancelled -= 1
        return self._timers[0][0] if self._timers else None

    def is_due(self) -> bool:
        return (when := self.next_time()) is not None and when <= self.now()

    def run_due(self) -> bool:
        """Whether there was any."""
        ran = False
        while self.is_due():
            ran = True
            timer = heapq.heappop(self._timers)[2]
            action, timer.action = timer.action, None
            if action:
                action()
        return ran
