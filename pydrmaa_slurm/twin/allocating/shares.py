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
    use: Use
    cpus: int  # as the job is told
    charged_cpus: int  # with the threads that it may not use


@functools.lru_cache(maxsize=1 << 14)
def divide(demand: Demand, offers: tuple[Offer, ...], rooms: tuple[int, ...]) -> tuple[NodeShare, ...] | None:
    """None if these nodes turn out not to have enough."""
    tasks, cpus = _lay_out_tasks(demand, offers, rooms)
    picked = [pick_cores(demand, offer, wanted) for offer, wanted in zip(offers, cpus, strict=True)]
    cores = [each for each in picked if each]
    if len(cores) < len(offers):
        return None
    units = [_spread_gres(gres, index, demand, offers, tasks, cores) for index, gres in enumerate(demand.gres)]
    if any(sum(counts) < gres.per_job for gres, counts in zip(demand.gres, units, strict=True)):
        return None
    shares = [
        _share(demand, offer, cores[index], cpus[index], [counts[index] for counts in units])
        for index, offer in enumerate(offers)
    ]
    fitting = tuple(filter(None, shares))
    return fitting if len(fitting) == len(shares) else None


def _task_total(demand: Demand, nodes: int, room: int) -> int:
    """Slurm lays out as many tasks as it takes to claim the CPUs, which may be more than the job will run."""
    tasks = demand.tasks
    if tasks.overcommit and demand.ntasks:
        return min(room, demand.ntasks)
    for_gres = [gres.tasks * gres.total(nodes, tasks.min_sockets, 0) for gres in demand.gres]
    cpus = max(
        nodes * max(tasks.per_node, tasks.min_cpus), demand.min_cpus, demand.gres_cpus(nodes, demand.ntasks), *for_gres
    )
    if tasks.overcommit or tasks.cpus_per_task == 1:
        return cpus
    return tasks.per_node * nodes or cpus // tasks.cpus_per_task


def _lay_out_tasks(demand: Demand, offers: Sequence[Offer], rooms: Sequence[int]) -> tuple[list[int], list[int]]:
    """The tasks and the CPUs on each node. Nodes take turns, a core's worth of tasks at a time."""
    size, left = demand.tasks.cpus_per_task, _task_total(demand, len(offers), sum(rooms))
    per_task = [(index, gres.per_task) for index, gres in enumerate(demand.gres) if gres.per_task]
    limits = [
        min(
            room // size, demand.tasks.per_node or UNLIMITED, *(offer.gres[index] // units for index, units in per_task)
        )
        for offer, room in zip(offers, rooms, strict=True)
    ]
    tasks = [0] * len(offers)

    def deal(turns: Sequence[int], limits: Sequence[int]) -> int:
        nonlocal left
        before = left
        for index, (turn, limit) in enumerate(zip(turns, limits, strict=True)):
            dealt = max(0, min(turn, left, limit - tasks[index]))
            tasks[index] += dealt
            left -= dealt
        return before - left

    turns = [demand.plane or max(1, offer.node.threads // size) for offer in offers]
    if not demand.plane:
        deal([1] * len(offers), [1] * len(offers))
        deal([size % offer.node.threads // size for offer in offers], limits)
    if per_task or not demand.tasks.overcommit:
        while deal(turns, limits):
            pass
        while deal(turns, [UNLIMITED] * len(offers)):
            pass
    return tasks, [max(1, min(count * size, room)) for count, room in zip(tasks, rooms, strict=True)]


def _spread_gres(
    gres: GresDemand,
    index: int,
    demand: Demand,
    offers: Sequence[Offer],
    tasks: Sequence[int],
    cores: Sequence[tuple[int, ...]],
) -> list[int]:
    """Units on each node."""
    if gres.per_node:
        return [gres.per_node] * len(offers)
    if gres.per_socket:
        return [
            min(offer.gres[index], gres.per_socket * sum(map(bool, own)))
            for offer, own in zip(offers, cores, strict=True)
        ]
    if gres.per_task and not demand.tasks.whole_node:
        return [min(offer.gres[index], count * gres.per_task) for offer, count in zip(offers, tasks, strict=True)]
    per_unit = gres.cpus_for_unit(demand.tasks)
    units: list[int] = []
    left = gres.per_job
    for offer, own in zip(offers, cores, strict=True):  # as many as its CPUs serve, but leaving one for each later node
        served = sum(own) * offer.node.threads // per_unit if per_unit else left
        units.append(max(0, min(offer.gres[index], served, left - (len(offers) - len(units) - 1))))
        left -= units[-1]
    for place, offer in enumerate(offers):
        more = min(left, offer.gres[index] - units[place])
        units[place] += more
        left -= more
    return units


def _share(demand: Demand, offer: Offer, cores: tuple[int, ...], cpus: int, units: Sequence[int]) -> NodeShare | None:
    node, tasks, consumable = offer.node, demand.tasks, demand.partition.consumable
    threads = min(node.threads, tasks.threads_per_core or node.threads)
    charged = cpus
    if tasks.whole_node or consumable.unit in ("core", "socket"):
        cpus, charged = sum(cores) * threads, sum(cores) * node.threads
    if consumable.unit == "socket":
        charged = sum(total for total, some in zip(node.job_cores, cores, strict=True) if some) * node.threads
    gres = [stock.number if demand.all_gres else 0 for stock in node.gres]
    memory = 0
    for wanted, count in zip(demand.gres, units, strict=True):
        stocks = [index for index, stock in enumerate(node.gres) if wanted.matches(stock)]
        for index in () if demand.all_gres else stocks:
            taken = min(count, node.gres[index].number - offer.allocated.gres[index] - gres[index])
            gres[index] += taken
            count -= taken
        memory += wanted.memory * sum(gres[index] for index in stocks)
    size, per_cpu = tasks.memory
    memory = (memory or (size * cpus if per_cpu else size or node.memory)) if consumable.memory else 0
    if memory > node.memory - offer.allocated.memory:
        return None
    return NodeShare(Use(cores, memory, tuple(gres)), cpus, charged)
