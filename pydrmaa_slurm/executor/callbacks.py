"""Run callbacks on a thread of their own, so that one may wait for another job."""

import logging
import threading
from collections import deque
from collections.abc import Callable

log = logging.getLogger(__name__)


class Callbacks:
    """A queue of callbacks. `idle` is notified when the last has run."""

    def __init__(self, idle: threading.Condition) -> None:
        self._idle = idle
        self._queue: deque[Callable[[], object]] = deque()
        self._thread: threading.Thread | None = None

    @property
    def busy(self) -> bool:
        """Whether callbacks are running. It is false for a callback that asks, which would wait for itself."""
        return bool(self._thread and self._thread.is_alive() and self._thread is not threading.current_thread())

    def put(self, callback: Callable[[], object]) -> None:
        """Have a callback run after those that are already queued."""
        with self._idle:
            self._queue.append(callback)
            if not self.busy:
                self._thread = threading.Thread(target=self._run, name="pydrmaa-slurm-callbacks", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        for callback in iter(self._next, None):
            try:
                callback()
            except BaseException:
                log.exception("a job's callback failed")

    def _next(self) -> Callable[[], object] | None:
        with self._idle:
            if self._queue:
                return self._queue.popleft()
            self._thread = None
            self._idle.notify_all()
            return None
