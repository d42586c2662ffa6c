"""A private simulated cluster that a test can script, break and inspect. Its public home is `testing`."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from native_spec_grammar.values.hosts import read_hosts

from ..errors import InvalidArgumentException, InvalidJobException
from ..model.descriptor import JobDescriptor
from ..model.job_id import JobId
from ..model.status import JobStatus, Usage
from . import instances
from .arithmetic import members
from .cluster import Reservation
from .process_runner import ProcessRunner
from .scripted_runner import Duration, ScriptedRunner, ScriptRule
from .simulator import Simulator
from .slurmctld.records import SimTask
from .slurmctld.runner import Ending

START = 946_684_800  # the first second of 2000, so that any real start time or deadline is still to come
_SCRIPTED_STATES = ("TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "CANCELLED")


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
        self._rules: list[ScriptRule] = []
        model = instances.load_model(os.fspath(conf or ""))
        instances.log_unmodelled(model)
        if virtual:
            self._simulator = Simulator(model, lambda simulator: ScriptedRunner(simulator, self._rules, seed), START)
        else:
            self._simulator = Simulator(model, ProcessRunner)
        self.submitted: list[JobDescriptor] = []  # those that were accepted, in order; an array is one
        self._simulator.controller.table.on_add = self.submitted.append
        self._name = instances.register_private(self._simulator)
        self.contact = f"sim:{self._name}"

    def __enter__(self) -> "SimCluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill the cluster's jobs, and take no more connections."""
        instances.close_private(self._name)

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
        self._require_virtual_clock("script")
        bounds = duration if isinstance(duration, tuple) else (duration or 0,)
        if not all(bound >= 0 for bound in bounds) or not 0 <= chance <= 1:
            raise InvalidArgumentException("a duration cannot be negative, and a chance is from 0 to 1")
        ending = _scripted_ending(exit_code, signal, state)
        indices = None
        if tasks is not None:
            indices = frozenset(tasks)
        self._rules.append(ScriptRule(match, duration, ending, indices, chance))

    @property
    def now(self) -> float:
        """The cluster's time, in seconds since the epoch."""
        return self._simulator.clock.now()

    def advance(self, seconds: float) -> None:
        """Let so many seconds pass on the virtual clock."""
        self._require_virtual_clock("advance")
        if not 0 <= seconds < math.inf:
            raise InvalidArgumentException(f"time can pass only by a number of seconds, not by {seconds!r}")
        self._simulator.advance(self.now + seconds)

    def run(self) -> None:
        """Let time pass until nothing more can happen."""
        self._require_virtual_clock("run")
        self._simulator.advance(math.inf)

    def status(self, job_id: str) -> JobStatus:
        """Return a job's status in Slurm's terms: `state`, `reason`, `hosts`, `start_time` and so on."""
        with self._simulator.lock:
            return self._simulator.controller.status(self._task(job_id))

    def allocation(self, job_id: str) -> list[Allocation]:
        """Return what a job has on each of its nodes. The list is empty unless the job is running."""
        with self._simulator.lock:
            task = self._task(job_id)
            if not task.run:
                return []
            resources = self._simulator.model.resources(task.job.descriptor, task.run)
        return [
            Allocation(
                node=node.name,
                cpus=node.cpus,
                cores=tuple(members(node.cores)),
                gpus=tuple(members(node.gpus)),
                memory=node.memory,
            )
            for node in resources.nodes
        ]

    def reserve(
        self, name: str, nodes: str, *, begin: float = 0, duration: float = math.inf, partition: str | None = None
    ) -> None:
        """Keep nodes for the jobs that name the reservation. `begin` is seconds from now."""
        start = self.now + begin
        reservation = Reservation(name, self._nodes(nodes), start, start + duration, partition)
        with self._simulator.changing() as controller:
            self._simulator.model.reserve(reservation)
            controller.watch_reservation(reservation)

    def time_out(self, job_id: str) -> None:
        """End a running job as if it had reached its time limit."""
        with self._simulator.changing() as controller:
            controller.kill(self._running_task(job_id), "TIMEOUT")

    def out_of_memory(self, job_id: str) -> None:
        """End a running job as if it had used more memory than it was given."""
        with self._simulator.changing() as controller:
            controller.kill(self._running_task(job_id), "OUT_OF_MEMORY")

    def preempt(self, job_id: str, *, requeue: bool = False) -> None:
        """End a running job as PREEMPTED. With `requeue`, as under PreemptMode=REQUEUE, it runs again if it may."""
        with self._simulator.changing() as controller:
            controller.kill(self._running_task(job_id), "PREEMPTED", requeue=requeue)

    def fail_node(self, nodes: str, *, requeue: bool = False) -> None:
        """Take nodes down until `restore_node`. Their jobs end, or with `requeue` run again if they may."""
        failed = self._nodes(nodes)
        with self._simulator.changing() as controller:
            controller.nodes.down |= failed
            for number in members(failed):
                for task in list(controller.nodes.tasks_on[number]):
                    controller.kill(task, "NODE_FAIL", requeue=requeue)

    def restore_node(self, nodes: str) -> None:
        """Bring nodes back into service."""
        with self._simulator.changing() as controller:
            controller.nodes.down &= ~self._nodes(nodes)

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Take the controller down for a `with` block. It neither answers nor starts jobs; running ones go on."""
        with self._simulator.changing() as controller:
            controller.is_down = True
        try:
            yield
        finally:
            with self._simulator.changing() as controller:
                controller.is_down = False

    def purge(self) -> None:
        """Have the controller forget the jobs that have ended. Accounting keeps them, if the slurm.conf has it."""
        with self._simulator.changing() as controller:
            controller.table.purge(into_accounting=self._simulator.model.cluster.has_accounting)

    def _require_virtual_clock(self, method: str) -> None:
        if not self._simulator.is_virtual:
            raise InvalidArgumentException(f"{method} needs a virtual clock, and this cluster has virtual=False")

    def _task(self, job_id: str) -> SimTask:
        tasks = self._simulator.controller.table.tasks(JobId.parse(job_id))
        if not tasks:
            raise InvalidJobException(f"job {job_id} is not known")
        if len(tasks) > 1:
            raise InvalidJobException(f"job {job_id} is an array: name one of its tasks")
        return tasks[0]

    def _running_task(self, job_id: str) -> SimTask:
        task = self._task(job_id)
        if not task.run:
            raise InvalidJobException(f"job {job_id} is not running but {task.status.state}; has it a duration?")
        return task

    def _nodes(self, hosts: str) -> int:
        cluster = self._simulator.model.cluster
        try:
            return cluster.nodes(read_hosts(hosts))
        except (KeyError, ValueError):
            all_hosts = cluster.hosts((1 << len(cluster.node_names)) - 1)
            raise InvalidArgumentException(f"{hosts!r} is not among the nodes, which are {all_hosts}") from None


def _scripted_ending(exit_code: int | None, signal: int | None, state: str | None) -> Ending | None:
    """Check those of the arguments of `script` that say how a job ends. None if it has none of them."""
    if exit_code is None and signal is None and state is None:
        return None
    exit_code = exit_code or 0
    signal = signal or 0
    if not 0 <= exit_code <= 255 or not 0 <= signal <= 64 or (exit_code and signal):
        raise InvalidArgumentException("give an exit code from 0 to 255, or a signal from 1 to 64")
    if state is not None and state.upper() not in _SCRIPTED_STATES:
        raise InvalidArgumentException(f"the state must be one of {', '.join(_SCRIPTED_STATES)}, not {state!r}")
    return Ending(exit_code=exit_code, signal=int(signal), usage=Usage(), state=(state or "").upper())
