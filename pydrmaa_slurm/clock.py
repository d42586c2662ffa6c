"""The client's only source of time, so that a simulator or a test can supply its own."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Future

_SLEEP_SLICE = 0.1  # seconds


class Clock:
    """The system's clock."""

    # A signal that the kernel gave to another thread is noticed only when the main thread wakes.
    longest_wait = 0.25

    def monotonic(self) -> float:
        """Return the seconds by which timeouts and the age of an answer are measured."""
        return time.monotonic()

    def time(self) -> float:
        """Return the seconds since the epoch."""
        return time.time()

    def sleep(self, seconds: float, interrupted: Callable[[], bool] = bool) -> None:
        """Let time pass before something is tried again. Return early once `interrupted` is true."""
        deadline = self.monotonic() + seconds
        while not interrupted():
            left = deadline - self.monotonic()
            if left <= 0:
                return
            time.sleep(min(left, _SLEEP_SLICE))

    def wait(self, condition: threading.Condition, seconds: float) -> None:
        """Block until the condition, whose lock the caller holds, is notified or the time is up."""
        condition.wait(seconds)

    def skip_to_next_event(self, is_awaited: Callable[[], bool]) -> bool:
        """Jump to the cluster's next event if `is_awaited`, and return whether time moved. Real time never does."""
        return False

    def is_any_awaited(self, futures: Iterable["Future[Any]"]) -> bool:
        """Tell whether time should move for these futures. Real time moves whether or not anyone waits."""
        return True


class VirtualClock(Clock):
    """Moves a simulated cluster's time while a caller waits. The caller's own timeouts stay in real time."""

    longest_wait = 0.005  # nothing tells us that a thread has begun to wait for a future

    def __init__(self, pass_time: Callable[[float | None], bool]) -> None:
        self._pass_time = pass_time
        self._last_awaited: Future[Any] | None = None

    def sleep(self, seconds: float, interrupted: Callable[[], bool] = bool) -> None:
        self._pass_time(seconds)

    def skip_to_next_event(self, is_awaited: Callable[[], bool]) -> bool:
        return is_awaited() and self._pass_time(None)

    def is_any_awaited(self, futures: Iterable["Future[Any]"]) -> bool:
        if self._last_awaited is None or not _has_blocked_thread(self._last_awaited):
            self._last_awaited = next(filter(_has_blocked_thread, futures), None)
        return self._last_awaited is not None


def _has_blocked_thread(future: "Future[Any]") -> bool:
    """Tell whether a thread waits for the future.

    `concurrent.futures.wait` and `as_completed` call no method of a future, so only its private fields can tell.
    """
    if future.done():
        return False
    if future._condition._waiters:  # type: ignore[attr-defined]
        return True
    return any(not waiter.event.is_set() for waiter in list(future._waiters))
