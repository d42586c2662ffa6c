"""Turn the signals that ask the command to stop into an exception."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_postponed: list[int] | None = None  # while they are being postponed


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)


@contextmanager
def defer_signals() -> Iterator[None]:
    """For brief calls that an exception would leave holding a lock. It is raised after them."""
    global _postponed
    numbers: list[int] = []
    _postponed = numbers
    try:
        yield
    finally:
        _postponed = None
        if numbers:
            raise Stopped(numbers[0])


def _stop(number: int, _: object) -> None:
    if _postponed is None:
        raise Stopped(number)
    _postponed.append(number)
