"""One running simulated cluster: its controller, with the lock, the clock and the listeners to its changes."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from ..errors import DeniedByDrmException, DrmCommunicationException
from ..forking import ForkSafe
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.status import JobStatus
from .slurmctld.admission import PartitionCandidate
from .slurmctld.clock import SimClock
from .slurmctld.controller import Slurmctld
from .slurmctld.landing import Landing, find_landing
from .slurmctld.models import ClusterModel
from .slurmctld.records import InheritedState, SimJob
from .slurmctld.runner import Runner

_TICK_SECONDS = 0.2  # between looks at the wall clock


class Simulator(ForkSafe):
    """Makes the controller safe to use from many threads, and keeps its time.

    Change `controller` only inside `with simulator.changing()`, and read it only under `lock`. With a `virtual_start`,
    time passes only in `advance`.
    """

    def __init__(
        self, model: ClusterModel, make_runner: Callable[["Simulator"], Runner], virtual_start: float | None = None
    ) -> None:
        self.model = model
        self.is_virtual = virtual_start is not None
        self.listeners: list[Callable[[list[JobId]], None]] = []  # called with the changed jobs, outside the lock
        self._make_runner = make_runner
        self._virtual_start = virtual_start
        self._has_timer_thread = False
        self._start_empty()
        super().__init__()

    def check_reachable(self) -> None:
        """Raise DrmCommunicationException during a simulated outage."""
        if self.controller.is_down:
            raise DrmCommunicationException("Unable to contact slurm controller (connect failure)")

    def admit(self, job: JobDescriptor) -> list[PartitionCandidate]:
        """Return the partitions in which a job might run. Raises DeniedByDrmException."""
        with self.lock:
            return self.model.admit(job)

    def submit(
        self,
        job: JobDescriptor,
        candidates: list[PartitionCandidate],
        read_inherited: Callable[[JobDescriptor], InheritedState],
    ) -> JobId:
        """Queue a job that `admit` has accepted. `read_inherited` is called only if the job will really run."""
        now = self.clock.now()
        begin = 0.0
        if job.begin:
            begin = job.begin.epoch(now)
        deadline = None
        if job.deadline:
            deadline = job.deadline.epoch(now)
        if deadline and deadline < max(begin, now):
            raise DeniedByDrmException("the job's deadline comes before it could start")
        inherited = None
        if not self.is_virtual:
            inherited = read_inherited(job)
        with self.changing(only_adding=True) as controller:
            number = controller.take_number()
            job_id = JobId.of(number, cluster=job.cluster)
            controller.add(SimJob(number, job_id, job, candidates, inherited, begin, deadline))
        return job_id

    def landing(self, job: JobDescriptor, candidates: list[PartitionCandidate]) -> Landing:
        """Say where a job that `admit` has accepted would land."""
        with self.lock:
            nodes = self.controller.nodes
            unavailable = nodes.unavailable(candidates[0], job.reservation, self.clock.now())
            return find_landing(candidates, nodes.pool, unavailable)

    def query(self, ids: Collection[JobId]) -> dict[JobId, JobStatus]:
        """Return the statuses of those of the jobs that the controller knows. An array's id brings its tasks."""
        with self.lock:
            table = self.controller.table
            tasks = []
            for job_id in ids:
                tasks += table.tasks(job_id)
            if not self.is_virtual:  # a virtual cluster forgets jobs only when it is told to
                for task in tasks:
                    table.mark_reported(task.job)
            return {task.id: self.controller.status(task) for task in tasks}

    def recall(self, ids: Collection[JobId]) -> dict[JobId, JobStatus]:
        """Return accounting's records of those of the jobs that were purged."""
        statuses = {}
        with self.lock:
            for job_id in ids:
                statuses.update(self.controller.table.recall(job_id))
        return statuses

    def control(self, action: str, ids: Collection[JobId]) -> None:
        """Carry out a JobControlAction on these jobs."""
        with self.changing() as controller:
            for job_id in ids:
                for task in controller.table.tasks(job_id):
                    controller.control(action, task)

    @contextmanager
    def changing(self, *, only_adding: bool = False) -> Iterator[Slurmctld]:
        """Lend the controller under the lock. Afterwards, start whatever can start and tell the listeners."""
        with self.lock:
            yield self.controller
            if self._is_closed:
                return
            self.controller.schedule(only_adding)
            self._runner.flush(self.controller.unfinished)
            if not (self.is_virtual or self._has_timer_thread) and self._next_time() is not None:
                self._has_timer_thread = True
                threading.Thread(target=self._run_timers, name="pydrmaa-slurm-sim", daemon=True).start()
        self._notify_listeners()

    def advance(self, until: float, *, one_step: bool = False) -> bool:
        """Move the virtual clock, with `one_step` only to its next timer. Return whether any timer was due."""
        with self.lock:
            happened = False
            while True:
                when = self._next_time()
                if when is None or when > until:
                    break
                self.clock.virtual_now = max(when, self.clock.now())
                self.controller.schedule()
                happened = True
                if one_step:
                    break
            if until < math.inf:
                self.clock.virtual_now = until
        self._notify_listeners()
        return happened

    def close(self) -> None:
        """Kill every job, and start no more."""
        with self.lock:
            self._is_closed = True
        self._runner.close()

    def after_fork(self) -> None:
        self._runner.disown()
        last_number = self.controller.last_number
        self._start_empty()
        if self.is_virtual:  # the child still tracks the parent's jobs, and must not take its own for them
            self.controller.last_number = last_number

    def _start_empty(self) -> None:
        self.clock = SimClock(self._virtual_start)
        self._runner = self._make_runner(self)
        self.controller = Slurmctld(self.model, self.clock, self._runner)
        self._has_timer_thread = False
        self._is_closed = False

    def _next_time(self) -> float | None:
        """Return when the next timer is due, or None if no job could be affected."""
        if self._is_closed or not self.controller.unfinished:
            return None
        return self.clock.next_time()

    def _notify_listeners(self) -> None:
        controller = self.controller
        if controller.changed and not controller.is_down:
            with self.lock:
                changed = controller.changed
                controller.changed = []
            for listener in list(self.listeners):
                listener(changed)

    def _run_timers(self) -> None:
        """Follow the wall clock, in a thread that ends when there are no more timers."""
        while True:
            time.sleep(_TICK_SECONDS)
            with self.lock:
                when = self._next_time()
                if when is None:
                    self._has_timer_thread = False
                    return
            if when <= self.clock.now():
                with self.changing():
                    pass  # leaving the block runs the timers
