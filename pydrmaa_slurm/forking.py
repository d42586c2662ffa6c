"""Keep locks, and the state behind them, usable in a forked child.

Engines open a session and then fork workers. Only the forking thread lives on in the
child, so no other thread may be inside a lock at that moment.
"""

import os
import threading
import weakref
from collections.abc import Callable

_registered: "weakref.WeakKeyDictionary[ForkSafe, None]" = weakref.WeakKeyDictionary()
_registry_lock = threading.RLock()
_held: list["ForkSafe"] = []


class ForkSafe:
    """Owns a lock that is held across every fork. Never hold it while waiting for another such lock.

    Subclass it and override `after_fork`, or, to keep the lock private, own one and pass `after_fork` in.
    """

    def __init__(self, after_fork: Callable[[], None] | None = None) -> None:
        self.lock = threading.RLock()
        self._after_fork = after_fork
        with _registry_lock:
            _registered[self] = None

    def after_fork(self) -> None:
        """Forget the parent's threads. This runs in the child, and must start no thread."""
        if self._after_fork:
            self._after_fork()


def _acquire_all() -> None:
    _registry_lock.acquire()
    for each in list(_registered):
        each.lock.acquire()
        _held.append(each)


def _release_all() -> None:
    while _held:
        _held.pop().lock.release()
    _registry_lock.release()


def _start_child() -> None:
    for each in reversed(_held):
        each.after_fork()
    _release_all()


os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_start_child)
