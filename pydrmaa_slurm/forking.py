"""Keep locks and the state behind them usable in a forked child.

Engines open a session and then fork workers. Only the forking thread lives on in the
child, so no other thread may be inside a lock at that moment.
"""

import os
import threading
import weakref
from collections.abc import Callable

_guarded: "weakref.WeakKeyDictionary[ForkSafe, None]" = weakref.WeakKeyDictionary()
_registry_lock = threading.RLock()
_held: list["ForkSafe"] = []


class ForkSafe:
    """Owns a lock that is held across every fork. Never hold it while waiting for another such lock."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        with _registry_lock:
            _guarded[self] = None

    def after_fork(self) -> None:
        """Runs in the child, to forget the parent's threads. It must start none."""


def _acquire() -> None:
    _registry_lock.acquire()
    for each in list(_guarded):
        each.lock.acquire()
        _held.append(each)


def _release(then: Callable[[ForkSafe], None] = lambda _: None) -> None:
    while _held:
        each = _held.pop()
        then(each)
        each.lock.release()
    _registry_lock.release()


os.register_at_fork(
    before=_acquire,
    after_in_parent=_release,
    after_in_child=lambda: _release(lambda each: each.after_fork()),
)
