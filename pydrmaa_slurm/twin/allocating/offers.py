"""What one node can give a job, counting its generic resources."""

import functools
from typing import NamedTuple

from ..arithmetic import UNLIMITED, ceil_div
from ..cluster import Shape
from ..demand import Demand, GresDemand
from .usable import Use, usable_cpus


class Offer(NamedTuple):
    node: Shape
    allocated: Use
    cpus: int  # that count towards the job's total
    room: int  # CPUs on which its tasks can be laid out
    cores: tuple[int, ...]  # of each socket
    gres: tuple[int, ...]  # units for each of the job's demands
    rank: tuple[int, int]  # lower is tried first


@functools.lru_cache(maxsize=1 << 15)
def offer(demand: Demand, node: Shape, allocated: Use, limit: int = UNLIMITED) -> Offer | None:
    tasks = demand.tasks
    room, cores = usable_cpus(node, allocated, demand.partition.consumable, tasks, limit)
    fewest, most = _task_range(demand, node)
    if not tasks.overcommit:
        most = min(most, room // tasks.cpus_per_task)
    takes_all = demand.asked_max_nodes == 1 and not (tasks.per_node or tasks.overcommit)
    if not room or most < fewest or (takes_all and room < demand.ntasks * tasks.cpus_per_task):
        return None
    cpus, units, gpus = room, [], 0
    for gres in demand.gres:
        free, least = _units(demand, gres, node, allocated)
        per_unit = gres.cpus_for_unit(tasks)
        wanted = free if tasks.whole_node else gres.per_node or gres.per_job or free
        usable = min(free, wanted, cpus // per_unit) if per_unit else free
        most = min(most, usable // gres.per_task if gres.per_task else most) // fewest * fewest
        if usable < max(1, least) or not most:
            return None
        if most < UNLIMITED // 2:  # offer only the cores that go with the units
            if (needed := _cores_needed(demand, gres, node, most, usable, sum(cores))) > sum(cores):
                return None
            cores, cpus = _trimmed(cores, needed), min(cpus, needed * node.threads)
        units.append(min(free, cpus // per_unit) if per_unit else free)
        gpus += min(usable, wanted) if gres.name == "gpu" else 0
    if demand.gres and not any(gres.cpus for gres in demand.gres):
        cpus = min(cpus, most * tasks.cpus_per_task)
    return Offer(node, allocated, cpus, min(room, sum(cores) * node.threads), cores, tuple(units), (node.weight, -gpus))


def _units(demand: Demand, gres: GresDemand, node: Shape, allocated: Use) -> tuple[int, int]:
    """How many are free and have memory to go with them, and how few would do."""
    stocks = zip(node.gres, allocated.gres, strict=True)
    idle = free = sum(stock.number - busy for stock, busy in stocks if gres.matches(stock))
    if gres.memory and demand.partition.consumable.memory:
        free = min(idle, (node.memory - allocated.memory) // gres.memory)
    if demand.tasks.whole_node and (gres.cpus or gres.memory):  # it gets them all, so all must be provided for
        return free, idle
    return free, max(gres.per_node, gres.per_socket * demand.tasks.min_sockets)


def _task_range(demand: Demand, node: Shape) -> tuple[int, int]:
    """How many tasks the node must and can take, if it has the CPUs."""
    tasks, ntasks = demand.tasks, demand.ntasks
    if tasks.per_node:
        return tasks.per_node, tasks.per_node
    if tasks.per_socket:
        return tasks.per_socket, tasks.per_socket * node.sockets
    if tasks.per_core:
        return tasks.per_core, tasks.per_core * sum(node.job_cores)
    if any(gres.tasks for gres in demand.gres):
        return (max(1, ntasks // demand.min_nodes),) * 2
    if demand.asked_max_nodes == 1 and ntasks:
        return ntasks, ntasks
    return (1, 1) if ntasks == 1 or ntasks == demand.min_nodes == demand.asked_max_nodes else (1, UNLIMITED)


def _cores_needed(demand: Demand, gres: GresDemand, node: Shape, tasks: int, units: int, free: int) -> int:
    threads = min(node.threads, demand.tasks.threads_per_core or node.threads)
    per_task = demand.tasks.cpus_per_task
    if demand.tasks.per_core == 1:
        per_task = ceil_div(per_task, threads) * threads
    tasks = min(tasks, free * threads // per_task)
    units = gres.per_node or gres.per_socket * node.sockets or gres.per_task * tasks or units
    per_unit = gres.cpus_for_unit(demand.tasks)
    return max(1, ceil_div(tasks * per_task, threads), ceil_div(units * per_unit, node.threads))


def _trimmed(cores: tuple[int, ...], total: int) -> tuple[int, ...]:
    """The fullest socket gives up a core, again and again."""
    left = list(cores)
    for _ in range(sum(cores) - total):
        left[left.index(max(left))] -= 1
    return tuple(left)
