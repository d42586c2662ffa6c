"""What one node can give a job, counting its generic resources."""

import functools
from typing import NamedTuple

from ..arithmetic import UNLIMITED, ceil_div
from ..cluster import Shape
from ..demand import Demand, GresDemand
from .usable import Use, usable_cpus


class Offer(NamedTuple):
    """The most that a job could have of one node."""

    node: Shape
    allocated: Use  # by other jobs
    cpus: int  # that count towards the job's total
    layout_cpus: int  # on which its tasks can be laid out
    cores: tuple[int, ...]  # of each socket
    gres: tuple[int, ...]  # units for each of the job's GresDemands
    rank: tuple[int, int]  # lower is tried first


@functools.lru_cache(maxsize=1 << 15)
def node_offer(demand: Demand, node: Shape, allocated: Use, limit: int = UNLIMITED) -> Offer | None:
    """Return what a node can give a job, or None if that is too little. `limit` is as for `usable_cpus`.

    Check against Slurm's `can_job_run_on_node` and `gres_select_filter_sock_core`.
    """
    tasks = demand.tasks
    usable, cores = usable_cpus(node, allocated, demand.partition.consumable, tasks, limit)
    min_tasks, max_tasks = _task_range(demand, node)
    if not tasks.overcommit:
        max_tasks = min(max_tasks, usable // tasks.cpus_per_task)
    if not usable or max_tasks < min_tasks:
        return None
    must_hold_all_tasks = demand.asked_max_nodes == 1 and not (tasks.per_node or tasks.overcommit)
    if must_hold_all_tasks and usable < demand.ntasks * tasks.cpus_per_task:
        return None

    cpus = usable
    offered_units = []
    gpus = 0
    for gres in demand.gres:
        free_units, min_units = _unit_range(demand, gres, node, allocated)
        cpus_per_unit = gres.cpus_for_unit(tasks)
        wanted_units = free_units
        if not tasks.whole_node:
            wanted_units = gres.per_node or gres.per_job or free_units
        usable_units = free_units
        if cpus_per_unit:
            usable_units = min(free_units, wanted_units, cpus // cpus_per_unit)
        if gres.per_task:
            max_tasks = min(max_tasks, usable_units // gres.per_task)
        max_tasks -= max_tasks % min_tasks
        if usable_units < max(1, min_units) or not max_tasks:
            return None
        if max_tasks < UNLIMITED // 2:  # offer only the cores that go with the units
            needed_cores = _cores_needed(demand, gres, node, max_tasks, usable_units, sum(cores))
            if needed_cores > sum(cores):
                return None
            cores = _trim_cores(cores, needed_cores)
            cpus = min(cpus, needed_cores * node.threads)
        if cpus_per_unit:
            offered_units.append(min(free_units, cpus // cpus_per_unit))
        else:
            offered_units.append(free_units)
        if gres.name == "gpu":
            gpus += min(usable_units, wanted_units)
    if demand.gres and not any(gres.cpus for gres in demand.gres):
        cpus = min(cpus, max_tasks * tasks.cpus_per_task)
    return Offer(
        node=node,
        allocated=allocated,
        cpus=cpus,
        layout_cpus=min(usable, sum(cores) * node.threads),
        cores=cores,
        gres=tuple(offered_units),
        rank=(node.weight, -gpus),
    )


def _unit_range(demand: Demand, gres: GresDemand, node: Shape, allocated: Use) -> tuple[int, int]:
    """Return how many units are free and have memory to go with them, and how few would do."""
    idle = 0
    for installed, busy in zip(node.gres, allocated.gres, strict=True):
        if gres.matches(installed):
            idle += installed.number - busy
    free = idle
    if gres.memory and demand.partition.consumable.memory:
        free = min(idle, (node.memory - allocated.memory) // gres.memory)
    if demand.tasks.whole_node and (gres.cpus or gres.memory):  # it gets them all, so all must be provided for
        return free, idle
    return free, max(gres.per_node, gres.per_socket * demand.tasks.min_sockets)


def _task_range(demand: Demand, node: Shape) -> tuple[int, int]:
    """Return how many tasks the node must take, and how many it can if it has the CPUs."""
    tasks = demand.tasks
    ntasks = demand.ntasks
    if tasks.per_node:
        return tasks.per_node, tasks.per_node
    if tasks.per_socket:
        return tasks.per_socket, tasks.per_socket * node.sockets
    if tasks.per_core:
        return tasks.per_core, tasks.per_core * sum(node.job_cores)
    if any(gres.tasks for gres in demand.gres):
        even_share = max(1, ntasks // demand.min_nodes)
        return even_share, even_share
    if demand.asked_max_nodes == 1 and ntasks:
        return ntasks, ntasks
    if ntasks == 1 or ntasks == demand.min_nodes == demand.asked_max_nodes:
        return 1, 1
    return 1, UNLIMITED


def _cores_needed(demand: Demand, gres: GresDemand, node: Shape, tasks: int, units: int, free_cores: int) -> int:
    """Return the cores that it takes to serve both so many tasks and so many units of a generic resource."""
    threads = min(node.threads, demand.tasks.threads_per_core or node.threads)
    cpus_per_task = demand.tasks.cpus_per_task
    if demand.tasks.per_core == 1:
        cpus_per_task = ceil_div(cpus_per_task, threads) * threads
    tasks = min(tasks, free_cores * threads // cpus_per_task)
    units = gres.per_node or gres.per_socket * node.sockets or gres.per_task * tasks or units
    for_tasks = ceil_div(tasks * cpus_per_task, threads)
    for_units = ceil_div(units * gres.cpus_for_unit(demand.tasks), node.threads)
    return max(1, for_tasks, for_units)


def _trim_cores(cores: tuple[int, ...], total: int) -> tuple[int, ...]:
    """Take a core from the socket that has most, again and again, until `total` are left."""
    left = list(cores)
    for _ in range(sum(cores) - total):
        left[left.index(max(left))] -= 1
    return tuple(left)
