"""What keeps the simulated controller going: its lock, its clock, and the listeners to its changes."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..forking import ForkSafe
from ..model.job_id import JobId
from .slurmctld.clock import SimClock
from .slurmctld.controller import Slurmctld
from .slurmctld.models import ClusterModel
from .slurmctld.runner import Runner

_TICK = 0.2  # seconds between looks at the wall clock


class Simulator(ForkSafe):
    """Change `controller` only inside `with scheduler.changing()`, and read it only under `lock`."""

    def __init__(
        self, model: ClusterModel, runner: Callable[["Simulator"], Runner], virtual_start: float | None = None
    ) -> None:
        self.model, self._make_runner, self._virtual_start = model, runner, virtual_start
        self.is_virtual = virtual_start is not None
        self.listeners: list[Callable[[list[JobId]], None]] = []
        self._start_empty()
        super().__init__()

    def _start_empty(self) -> None:
        self.clock, self._runner = SimClock(self._virtual_start), self._make_runner(self)
        self.controller = Slurmctld(self.model, self.clock, self._runner)
        self._ticking = self._closed = False

    def after_fork(self) -> None:
        self._runner.disown()
        last_number = self.controller.last_number
        self._start_empty()
        if self.is_virtual:  # the child still tracks the parent's jobs, and must not take its own for them
            self.controller.last_number = last_number

    def close(self) -> None:
        with self.lock:
            self._closed = True
        self._runner.close()

    @contextmanager
    def changing(self, *, only_adding: bool = False) -> Iterator[Slurmctld]:
        """Afterwards, whatever can start has started, and the listeners have been told."""
        with self.lock:
            yield self.controller
            if self._closed:
                return
            self.controller.settle(only_adding)
            self._runner.flush(self.controller.unfinished)
            if not (self.is_virtual or self._ticking) and self._next_time() is not None:
                self._ticking = True
                threading.Thread(target=self._keep_time, name="pydrmaa-slurm-sim", daemon=True).start()
        self._announce()

    def advance(self, until: float, *, one_step: bool = False) -> bool:
        """Move the virtual clock. Returns whether anything happened."""
        with self.lock:
            happened = False
            while not (one_step and happened) and (when := self._next_time()) is not None and when <= until:
                self.clock.virtual_now, happened = max(when, self.clock.now()), True
                self.controller.settle()
            if until < math.inf:
                self.clock.virtual_now = until
        self._announce()
        return happened

    def _next_time(self) -> float | None:
        return self.clock.next_time() if self.controller.unfinished and not self._closed else None

    def _announce(self) -> None:
        controller = self.controller
        if controller.changed and not controller.is_down:
            with self.lock:
                changed, controller.changed = controller.changed, []
            for listener in list(self.listeners):
                listener(changed)

    def _keep_time(self) -> None:
        while True:
            time.sleep(_TICK)
            with self.lock:
                if (when := self._next_time()) is None:
                    self._ticking = False
                    return
            if when <= self.clock.now():
                with self.changing():
                    pass  # which runs the timers
