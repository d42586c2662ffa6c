"""How many of a node's CPUs a job can use."""

from typing import NamedTuple

from ..arithmetic import UNLIMITED, ceil_div
from ..cluster import Consumable, Shape
from ..demand import Tasks

__all__ = ["Usable", "Use", "usable_cpus"]  # the public names


class Use(NamedTuple):
    """What one job or all jobs hold of a node, in counts."""

    cores: tuple[int, ...]  # of each socket
    memory: int = 0  # MiB
    gres: tuple[int, ...] = ()  # of each of the node's generic resources

    @classmethod
    def nothing(cls, node: Shape) -> "Use":
        """Return the use of an idle node."""
        return cls(cores=(0,) * node.sockets, gres=(0,) * len(node.gres))


class Usable(NamedTuple):
    """The CPUs that a job could have on a node."""

    cpus: int = 0
    cores: tuple[int, ...] = ()  # of each socket: those from which the CPUs would come


def usable_cpus(node: Shape, allocated: Use, consumable: Consumable, tasks: Tasks, limit: int = UNLIMITED) -> Usable:
    """Return the most CPUs that one more job could have on a node, or none if it cannot take the job's least share.

    1. A core is never shared, even where CPUs are the unit. Where sockets are, one busy core rules its socket out.
    2. A socket counts if it has `min_cores` free, and there must be `min_sockets` of those.
    3. A core gives as many CPUs as `threads_per_core` and `per_core` tasks allow; a socket, enough cores for
       `per_socket` tasks. With one task to a core, a task's last core is its own even if partly idle.
    4. `limit` is what is left of the partition's MaxCPUsPerNode.
    5. Where memory is handed out, memory for each node must be free. Memory for each CPU lowers the count, in whole
       units and then to whole tasks.

    Check against Slurm's `_allocate_sc`, and for memory `can_job_run_on_node`.
    """
    if tasks.whole_node and (any(allocated.cores) or any(allocated.gres) or limit < node.cpus):
        return Usable()
    cores = _free_cores(node, allocated, consumable, tasks)
    per_core = tasks.cpus_of_core(node.threads)
    per_task = tasks.cpus_per_task
    most_tasks = sum(min(free * per_core, tasks.per_socket or UNLIMITED) for free in cores)
    free_sockets = len(cores) - cores.count(0)
    if (
        free_sockets < tasks.min_sockets
        or sum(cores) * per_core < tasks.min_cpus
        or tasks.per_socket > node.cores * node.threads
        or (most_tasks < tasks.per_node and not tasks.overcommit)
    ):
        return Usable()
    if tasks.per_socket:
        cores_per_socket = ceil_div(tasks.per_socket * per_task, per_core)
        cores = tuple(min(free, cores_per_socket) for free in cores)
    cpus = sum(cores) * per_core
    if tasks.per_core == 1 and per_task > per_core:
        whole_tasks, other_cores = divmod(sum(cores), ceil_div(per_task, per_core))
        cpus = whole_tasks * per_task + other_cores * per_core
    cpus = min(cpus, limit)
    if cpus < (tasks.per_node or 1) * per_task:
        return Usable()
    if consumable.memory:
        cpus = _within_memory(cpus, node, node.memory - allocated.memory, consumable, tasks)
    if not cpus:
        return Usable()
    return Usable(cpus, cores)


def _free_cores(node: Shape, allocated: Use, consumable: Consumable, tasks: Tasks) -> tuple[int, ...]:
    """Count each socket's free cores, with none for a socket that the job cannot use."""
    cores = []
    for total, busy in zip(node.job_cores, allocated.cores, strict=True):
        free = total - busy
        if free < tasks.min_cores or (busy and consumable.unit == "socket"):
            free = 0
        cores.append(free)
    return tuple(cores)


def _within_memory(cpus: int, node: Shape, free_memory: int, consumable: Consumable, tasks: Tasks) -> int:
    """Lower a count of CPUs to what the node's free memory allows."""
    size, per_cpu = tasks.memory
    if not per_cpu:
        if (size or node.memory) > free_memory:
            return 0
        return cpus
    if not size:
        return cpus
    if size * max(tasks.min_cpus, tasks.per_node) > free_memory:
        return 0
    if tasks.whole_node and size * cpus > free_memory:
        return 0
    excess = cpus - free_memory // size
    if consumable.unit != "cpu" and tasks.per_core == tasks.cpus_per_task == 1:
        cpus = min(cpus, free_memory // (size * node.threads))  # the idle threads are charged too
    elif excess > 0:
        unit = _cpus_in_unit(node, consumable, tasks)
        cpus = max(0, cpus - ceil_div(excess, unit) * unit)
    cpus -= cpus % tasks.cpus_per_task
    if cpus < tasks.per_node:
        return 0
    return cpus


def _cpus_in_unit(node: Shape, consumable: Consumable, tasks: Tasks) -> int:
    """Return how many CPUs a job gives up at a time when memory is short."""
    if consumable.unit == "socket":
        unit = node.cores * node.threads
    elif consumable.unit == "core":
        unit = node.threads
    else:
        unit = 1
    if tasks.per_core or tasks.threads_per_core:
        unit = min(unit, tasks.cpus_of_core(node.threads))
    return unit
