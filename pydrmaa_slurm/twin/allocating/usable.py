"""How many of a node's CPUs a job can use."""

from typing import NamedTuple

from ..arithmetic import UNLIMITED, ceil_div
from ..cluster import Consumable, Shape
from ..demand import Tasks


class Use(NamedTuple):
    """What jobs hold of a node."""

    cores: tuple[int, ...]  # of each socket
    memory: int = 0
    gres: tuple[int, ...] = ()  # of each of the node's stocks

    @classmethod
    def nothing(cls, node: Shape) -> "Use":
        return cls((0,) * node.sockets, 0, (0,) * len(node.gres))


class Usable(NamedTuple):
    cpus: int = 0
    cores: tuple[int, ...] = ()  # of each socket: those from which the CPUs would come


def usable_cpus(node: Shape, allocated: Use, consumable: Consumable, tasks: Tasks, limit: int = UNLIMITED) -> Usable:
    """The most CPUs that one more job could have on a node, or none if the node cannot take its least share.

    1. A core is never shared, even where CPUs are the unit. Where sockets are, one busy core rules its socket out.
    2. A socket counts if it has `min_cores` free, and there must be `min_sockets` of those.
    3. A core gives as many CPUs as `threads_per_core` and `per_core` tasks allow; a socket, enough cores for
       `per_socket` tasks. With one task to a core, a task's last core is its own even if partly idle.
    4. `limit` is what is left of the partition's MaxCPUsPerNode.
    5. Where memory is handed out, memory for each node must be free. Memory for each CPU lowers the count, in whole
       units and then to whole tasks.
    """
    if tasks.whole_node and (any(allocated.cores) or any(allocated.gres) or limit < node.cpus):
        return Usable()
    cores = _free_cores(node, allocated, consumable, tasks)
    per_core, per_task = tasks.cpus_of_core(node.threads), tasks.cpus_per_task
    room_for_tasks = sum(min(free * per_core, tasks.per_socket or UNLIMITED) for free in cores)
    if (
        sum(map(bool, cores)) < tasks.min_sockets
        or sum(cores) * per_core < tasks.min_cpus
        or tasks.per_socket > node.cores * node.threads
        or (room_for_tasks < tasks.per_node and not tasks.overcommit)
    ):
        return Usable()
    if tasks.per_socket:
        cores = tuple(min(free, ceil_div(tasks.per_socket * per_task, per_core)) for free in cores)
    cpus = sum(cores) * per_core
    if tasks.per_core == 1 and per_task > per_core:
        whole_tasks, other_cores = divmod(sum(cores), ceil_div(per_task, per_core))
        cpus = whole_tasks * per_task + other_cores * per_core
    cpus = min(cpus, limit)
    if cpus < (tasks.per_node or 1) * per_task:
        return Usable()
    if consumable.memory:
        cpus = _within_memory(cpus, node, allocated.memory, consumable, tasks)
    return Usable(cpus, cores) if cpus else Usable()


def _free_cores(node: Shape, allocated: Use, consumable: Consumable, tasks: Tasks) -> tuple[int, ...]:
    return tuple(
        0 if total - busy < tasks.min_cores or (busy and consumable.unit == "socket") else total - busy
        for total, busy in zip(node.job_cores, allocated.cores, strict=True)
    )


def _within_memory(cpus: int, node: Shape, allocated: int, consumable: Consumable, tasks: Tasks) -> int:
    (size, per_cpu), free = tasks.memory, node.memory - allocated
    if not per_cpu:
        return cpus if (size or node.memory) <= free else 0
    if not size:
        return cpus
    if size * max(tasks.min_cpus, tasks.per_node) > free or (tasks.whole_node and size * cpus > free):
        return 0
    if consumable.unit != "cpu" and tasks.per_core == tasks.cpus_per_task == 1:
        cpus = min(cpus, free // (size * node.threads))  # the idle threads are charged too
    elif (excess := cpus - free // size) > 0:
        unit = {"core": node.threads, "socket": node.cores * node.threads}.get(consumable.unit or "", 1)
        if tasks.per_core or tasks.threads_per_core:
            unit = min(unit, tasks.cpus_of_core(node.threads))
        cpus = max(0, cpus - ceil_div(excess, unit) * unit)
    cpus -= cpus % tasks.cpus_per_task
    return cpus if cpus >= tasks.per_node else 0
