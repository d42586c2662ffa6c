"""Try something again, with growing pauses, until the time is up."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import attrs

from .clock import Clock
from .errors import DrmCommunicationException

T = TypeVar("T")


@attrs.frozen
class Retrier:
    """Says for how long, and how often, to try. All times are seconds."""

    clock: Clock
    timeout: float
    first_pause: float = 1
    longest_pause: float = 1
    is_closed: Callable[[], bool] = bool  # ends the attempts early

    def attempts(self) -> Iterator[int]:
        """Yield 1, 2, 3 and so on, with a pause before each but the first, until the time is up."""
        began = self.clock.monotonic()
        paused = 0.0
        pause = self.first_pause
        number = 1
        while True:
            yield number
            # Pauses on a virtual clock take no real time, and still count.
            elapsed = max(paused, self.clock.monotonic() - began)
            if elapsed >= self.timeout:
                return
            pause = min(pause, self.timeout - elapsed)
            self.clock.sleep(pause, self.is_closed)
            if self.is_closed():
                return
            paused += pause
            pause = min(2 * pause, self.longest_pause)
            number += 1

    def call(self, ask: Callable[[], T]) -> T:
        """Return what `ask` returns, asking again while Slurm cannot be reached."""
        for _ in self.attempts():
            try:
                return ask()
            except DrmCommunicationException as error:
                failure = error
        raise failure
