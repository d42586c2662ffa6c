"""How a job is divided among the nodes that were chosen for it: tasks, then cores, then gres and memory."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ..arithmetic import UNLIMITED
from ..demand import Demand, GresDemand
from .cores import pick_cores
from .offers import Offer
from .usable import Use


class NodeShare(NamedTuple):
    """What a job gets of one node, in counts."""

    use: Use
    cpus: int  # as the job is told
    charged_cpus: int  # with the threads that it may not use


@functools.lru_cache(maxsize=1 << 14)
def divide(demand: Demand, offers: tuple[Offer, ...], layout_cpus: tuple[int, ...]) -> tuple[NodeShare, ...] | None:
    """Return a job's share of each of its nodes, or None if they turn out not to have enough.

    `layout_cpus` are the CPUs that it may have on each. Check against Slurm's `dist_tasks`.
    """
    tasks = _lay_out_tasks(demand, offers, layout_cpus)
    cpus = []
    cores = []
    for offer, node_tasks, most_cpus in zip(offers, tasks, layout_cpus, strict=True):
        node_cpus = max(1, min(node_tasks * demand.tasks.cpus_per_task, most_cpus))
        node_cores = pick_cores(demand, offer, node_cpus)
        if not node_cores:
            return None
        cpus.append(node_cpus)
        cores.append(node_cores)

    units_by_gres = []
    for index, gres in enumerate(demand.gres):
        units = _spread_gres(demand, index, offers, tasks, cores)
        if sum(units) < gres.per_job:
            return None
        units_by_gres.append(units)

    shares = []
    for position, offer in enumerate(offers):
        node_units = [units[position] for units in units_by_gres]
        share = _share(demand, offer, cores[position], cpus[position], node_units)
        if not share:
            return None
        shares.append(share)
    return tuple(shares)


def _task_total(demand: Demand, nodes: int, layout_cpus: int) -> int:
    """Return how many tasks Slurm lays out: as many as claim the CPUs, which may be more than the job will run."""
    tasks = demand.tasks
    if tasks.overcommit and demand.ntasks:
        return min(layout_cpus, demand.ntasks)
    cpus = max(
        nodes * max(tasks.per_node, tasks.min_cpus),
        demand.min_cpus,
        demand.gres_cpus(nodes, demand.ntasks),
    )
    for gres in demand.gres:
        cpus = max(cpus, gres.tasks * gres.total(nodes, tasks.min_sockets, 0))
    if tasks.overcommit or tasks.cpus_per_task == 1:
        return cpus
    return tasks.per_node * nodes or cpus // tasks.cpus_per_task


def _task_limit(demand: Demand, offer: Offer, layout_cpus: int) -> int:
    """Return how many tasks a node has the CPUs and the generic resources for."""
    limit = min(layout_cpus // demand.tasks.cpus_per_task, demand.tasks.per_node or UNLIMITED)
    for gres, units in zip(demand.gres, offer.gres, strict=True):
        if gres.per_task:
            limit = min(limit, units // gres.per_task)
    return limit


def _lay_out_tasks(demand: Demand, offers: Sequence[Offer], layout_cpus: Sequence[int]) -> list[int]:
    """Return the tasks on each node. Nodes take turns, a core's worth of tasks at a time.

    Check against Slurm's `dist_tasks_compute_c_b` and `_compute_plane_dist`.
    """
    cpus_per_task = demand.tasks.cpus_per_task
    left = _task_total(demand, len(offers), sum(layout_cpus))
    tasks = [0] * len(offers)

    def add_round(turns: Sequence[int], limits: Sequence[int]) -> bool:
        """Give each node its turn's tasks, up to its limit. Return whether any node took one."""
        nonlocal left
        before = left
        for index, (turn, limit) in enumerate(zip(turns, limits, strict=True)):
            added = max(0, min(turn, left, limit - tasks[index]))
            tasks[index] += added
            left -= added
        return left != before

    limits = [_task_limit(demand, offer, cpus) for offer, cpus in zip(offers, layout_cpus, strict=True)]
    if demand.plane:
        turns = [demand.plane] * len(offers)
    else:
        turns = [max(1, offer.node.threads // cpus_per_task) for offer in offers]
        one_each = [1] * len(offers)
        add_round(one_each, one_each)
        add_round([cpus_per_task % offer.node.threads // cpus_per_task for offer in offers], limits)
    if not demand.tasks.overcommit or any(gres.per_task for gres in demand.gres):
        while add_round(turns, limits):
            pass
        while add_round(turns, [UNLIMITED] * len(offers)):
            pass
    return tasks


def _spread_gres(
    demand: Demand, index: int, offers: Sequence[Offer], tasks: Sequence[int], cores: Sequence[tuple[int, ...]]
) -> list[int]:
    """Return each node's units of `demand.gres[index]`. Check against `gres_select_filter_select_and_set`."""
    gres = demand.gres[index]
    if gres.per_node:
        return [gres.per_node] * len(offers)
    offered = [offer.gres[index] for offer in offers]
    if gres.per_socket:
        sockets = [len(node_cores) - node_cores.count(0) for node_cores in cores]
        return [min(most, count * gres.per_socket) for most, count in zip(offered, sockets, strict=True)]
    if gres.per_task and not demand.tasks.whole_node:
        return [min(most, count * gres.per_task) for most, count in zip(offered, tasks, strict=True)]
    cpus = [sum(node_cores) * offer.node.threads for offer, node_cores in zip(offers, cores, strict=True)]
    return _spread_job_total(gres, gres.cpus_for_unit(demand.tasks), offered, cpus)


def _spread_job_total(gres: GresDemand, cpus_per_unit: int, offered: Sequence[int], cpus: Sequence[int]) -> list[int]:
    """Give each node the units that its CPUs serve, leaving one for each later node. The rest go wherever they fit."""
    left = gres.per_job
    units = []
    for position, most in enumerate(offered):
        later_nodes = len(offered) - position - 1
        count = min(most, left - later_nodes)
        if cpus_per_unit:
            count = min(count, cpus[position] // cpus_per_unit)
        count = max(0, count)
        units.append(count)
        left -= count
    for position, most in enumerate(offered):
        more = min(left, most - units[position])
        units[position] += more
        left -= more
    return units


def _share(demand: Demand, offer: Offer, cores: tuple[int, ...], cpus: int, units: Sequence[int]) -> NodeShare | None:
    """Complete a node's share with its memory, or return None if too little is free."""
    node = offer.node
    tasks = demand.tasks
    consumable = demand.partition.consumable
    charged_cpus = cpus
    if tasks.whole_node or consumable.unit in ("core", "socket"):
        cpus = sum(cores) * min(node.threads, tasks.threads_per_core or node.threads)
        charged_cpus = sum(cores) * node.threads
    if consumable.unit == "socket":
        socket_cores = sum(total for total, count in zip(node.job_cores, cores, strict=True) if count)
        charged_cpus = socket_cores * node.threads

    gres, gres_memory = _take_gres(demand, offer, units)
    if not consumable.memory:
        memory = 0
    elif gres_memory:
        memory = gres_memory
    elif tasks.memory.per_cpu:
        memory = tasks.memory.size * cpus
    else:
        memory = tasks.memory.size or node.memory
    if memory > node.memory - offer.allocated.memory:
        return None
    return NodeShare(Use(cores, memory, gres), cpus, charged_cpus)


def _take_gres(demand: Demand, offer: Offer, units: Sequence[int]) -> tuple[tuple[int, ...], int]:
    """Return how many of each of the node's generic resources make up these units, and the MiB that go with them."""
    node = offer.node
    taken = [0] * len(node.gres)
    if demand.all_gres:
        taken = [installed.number for installed in node.gres]
    memory = 0
    for gres, missing in zip(demand.gres, units, strict=True):
        for index, installed in enumerate(node.gres):
            if not gres.matches(installed):
                continue
            if not demand.all_gres:
                more = min(missing, installed.number - offer.allocated.gres[index] - taken[index])
                taken[index] += more
                missing -= more
            memory += gres.memory * taken[index]
    return tuple(taken), memory
