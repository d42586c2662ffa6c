"""A private simulated cluster."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from native_spec_grammar.values.hosts import read_hosts

from .backends import sim as backend
from .errors import InvalidArgumentException, InvalidJobException
from .model.descriptor import JobDescriptor
from .model.job_id import JobId
from .model.status import JobStatus, Usage
from .twin.arithmetic import members
from .twin.cluster import Reservation
from .twin.process_runner import ProcessRunner
from .twin.scripted_runner import Duration, ScriptedRunner, ScriptRule
from .twin.simulator import Simulator
from .twin.slurmctld.records import SimTask
from .twin.slurmctld.runner import Ending, Runner

START = 946_684_800  # the first second of 2000, so that any real start time or deadline is still to come
_FAULTS = ("TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "CANCELLED")
_numbers = itertools.count(1)


class Allocation(NamedTuple):
    """What a job has on one node."""

    node: str
    cpus: int
    cores: tuple[int, ...]
    gpus: tuple[int, ...]
    memory: int  # MiB


class SimCluster:
    """The twin of a slurm.conf, or without one a cluster that grants any request. Connect to it with `contact`.

    Unless `virtual` is false no process starts: jobs take the time, and end in the way, that `script` gives them.
    Time then passes only in `advance` and `run`, and while someone waits for a job.
    """

    def __init__(self, conf: str | os.PathLike[str] | None = None, *, seed: int = 0, virtual: bool = True) -> None:
        self._scripts: list[ScriptRule] = []
        model = backend.model_of(os.fspath(conf) if conf else "")
        backend.report_unmodelled(model)

        def runner(scheduler: Simulator) -> Runner:
            return ScriptedRunner(scheduler, self._scripts, seed) if virtual else ProcessRunner(scheduler)

        self._scheduler = Simulator(model, runner, START if virtual else None)
        self.submitted: list[JobDescriptor] = []  # those that were accepted, in order; an array is one
        self._scheduler.controller.registry.on_add = self.submitted.append
        self._name = f"{backend.PRIVATE}{next(_numbers)}"
        self.contact = f"sim:{self._name}"
        backend.schedulers[self._name] = self._scheduler

    def __enter__(self) -> "SimCluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill its jobs."""
        if backend.schedulers.pop(self._name, None):
            self._scheduler.close()

    def script(
        self,
        match: str | Callable[[JobDescriptor], bool] = "*",
        *,
        duration: Duration | None = None,
        exit_code: int | None = None,
        signal: int | None = None,
        state: str | None = None,
        tasks: Iterable[int] | None = None,
        chance: float = 1,
    ) -> None:
        """Say how the jobs that start from now on will go. Later scripts win; with none, a job succeeds at once.

        `match` is a pattern for the job's name, or a test of its descriptor. `duration` is seconds, or the bounds of a
        random number of them. A job that outlasts its time limit times out.
        """
        self._need_virtual_clock("script")
        bounds = duration if isinstance(duration, tuple) else (duration or 0,)
        if not all(each >= 0 for each in bounds) or not 0 <= chance <= 1:
            raise InvalidArgumentException("a duration cannot be negative, and a chance is from 0 to 1")
        if not (0 <= (exit_code or 0) <= 255 and 0 <= (signal or 0) <= 64) or (exit_code and signal):
            raise InvalidArgumentException("give an exit code from 0 to 255, or a signal from 1 to 64")
        if state is not None and state.upper() not in _FAULTS:
            raise InvalidArgumentException(f"the state must be one of {', '.join(_FAULTS)}, not {state!r}")
        given = (exit_code, signal, state) != (None, None, None)
        ending = Ending(exit_code or 0, int(signal or 0), usage=Usage(), state=(state or "").upper()) if given else None
        self._scripts.append(ScriptRule(match, duration, ending, None if tasks is None else frozenset(tasks), chance))

    @property
    def now(self) -> float:
        """Seconds since the epoch."""
        return self._scheduler.clock.now()

    def advance(self, seconds: float) -> None:
        self._need_virtual_clock("advance")
        if not 0 <= seconds < math.inf:
            raise InvalidArgumentException(f"time can pass only by a number of seconds, not by {seconds!r}")
        self._scheduler.advance(self.now + seconds)

    def run(self) -> None:
        """Let time pass until nothing more can happen."""
        self._need_virtual_clock("run")
        self._scheduler.advance(math.inf)

    def status(self, job_id: str) -> JobStatus:
        """In Slurm's terms: `state`, `reason`, `hosts`, `start_time` and so on."""
        with self._scheduler.lock:
            return self._scheduler.controller.status(self._task(job_id))

    def allocation(self, job_id: str) -> list[Allocation]:
        """Empty unless the job is running."""
        with self._scheduler.lock:
            task = self._task(job_id)
            nodes = self._scheduler.model.grant(task.submission.job, task.run).nodes if task.run else []
        return [
            Allocation(each.name, each.cpus, (*members(each.cores),), (*members(each.gpus),), each.memory)
            for each in nodes
        ]

    def reserve(
        self, name: str, nodes: str, *, begin: float = 0, duration: float = math.inf, partition: str | None = None
    ) -> None:
        """Keep nodes for the jobs that name the reservation. `begin` is seconds from now."""
        start = self.now + begin
        reservation = Reservation(name, self._nodes(nodes), start, start + duration, partition)
        with self._scheduler.changing() as controller:
            self._scheduler.model.reserve(reservation)
            controller.expect(reservation)

    def time_out(self, job_id: str) -> None:
        with self._scheduler.changing() as controller:
            controller.kill(self._running(job_id), "TIMEOUT")

    def out_of_memory(self, job_id: str) -> None:
        with self._scheduler.changing() as controller:
            controller.kill(self._running(job_id), "OUT_OF_MEMORY")

    def preempt(self, job_id: str, *, requeue: bool = False) -> None:
        """With `requeue`, as under PreemptMode=REQUEUE, it runs again unless it may not be requeued."""
        with self._scheduler.changing() as controller:
            controller.kill(self._running(job_id), "PREEMPTED", requeue=requeue)

    def fail_node(self, nodes: str, *, requeue: bool = False) -> None:
        """They stay down until `restore_node`. Their jobs end, or with `requeue` run again if they may."""
        failed = self._nodes(nodes)
        with self._scheduler.changing() as controller:
            controller.nodes.down |= failed
            for task in [task for number in members(failed) for task in controller.nodes.tasks_on[number]]:
                controller.kill(task, "NODE_FAIL", requeue=requeue)

    def restore_node(self, nodes: str) -> None:
        with self._scheduler.changing() as controller:
            controller.nodes.down &= ~self._nodes(nodes)

    @contextmanager
    def outage(self) -> Iterator[None]:
        """The controller neither answers nor starts jobs. Those that are running go on."""
        with self._scheduler.changing() as controller:
            controller.is_down = True
        try:
            yield
        finally:
            with self._scheduler.changing() as controller:
                controller.is_down = False

    def purge(self) -> None:
        """The controller forgets the jobs that have ended. Accounting keeps them, if the slurm.conf has it."""
        with self._scheduler.changing() as controller:
            controller.registry.purge(into_accounting=self._scheduler.model.cluster.has_accounting)

    def _need_virtual_clock(self, what: str) -> None:
        if not self._scheduler.is_virtual:
            raise InvalidArgumentException(f"{what} needs a virtual clock, and this cluster has virtual=False")

    def _task(self, job_id: str) -> SimTask:
        tasks = self._scheduler.controller.registry.tasks(JobId.parse(job_id))
        if len(tasks) != 1:
            raise InvalidJobException(f"job {job_id} is {'an array: name one of its tasks' if tasks else 'not known'}")
        return tasks[0]

    def _running(self, job_id: str) -> SimTask:
        if not (task := self._task(job_id)).run:
            raise InvalidJobException(f"job {job_id} is not running but {task.status.state}; has it a duration?")
        return task

    def _nodes(self, hosts: str) -> int:
        cluster = self._scheduler.model.cluster
        try:
            return cluster.nodes(read_hosts(hosts))
        except (KeyError, ValueError):
            every = cluster.hosts((1 << len(cluster.node_names)) - 1)
            raise InvalidArgumentException(f"{hosts!r} is not among the nodes, which are {every}") from None
