"""Turn the signals that ask the command to stop into an exception."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_deferred: list[int] | None = None  # the signals that have come, while they are being deferred


class Stopped(KeyboardInterrupt):
    """SIGINT, SIGTERM or SIGHUP has come. `number` says which."""

    def __init__(self, number: int) -> None:
        self.number = number


def stop_on_signals() -> None:
    """Raise Stopped in the main thread when one of the signals comes, unless it is being ignored, as under nohup."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


@contextmanager
def defer_signals() -> Iterator[None]:
    """Raise Stopped only after the block. This is for brief calls that an exception would leave holding a lock."""
    global _deferred
    numbers: list[int] = []
    _deferred = numbers
    try:
        yield
    finally:
        _deferred = None
        if numbers:
            raise Stopped(numbers[0])


def _stop(number: int, _: object) -> None:
    if _deferred is None:
        raise Stopped(number)
    _deferred.append(number)
