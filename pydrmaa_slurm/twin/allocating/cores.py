"""Which sockets a job's cores on a node come from."""

from ..demand import Demand, Tasks
from .offers import Offer


def pick_cores(demand: Demand, offer: Offer, cpus: int) -> tuple[int, ...] | None:
    """How many of each socket, or None if the node's sockets cannot give the CPUs in the way asked for."""
    node, tasks, unit = offer.node, demand.tasks, demand.partition.consumable.unit
    if tasks.whole_node:
        return node.job_cores
    per_core = tasks.cpus_of_core(node.threads)
    wanted = -(-cpus // per_core)
    if tasks.per_core == 1 and tasks.cpus_per_task > per_core:
        wanted = max(1, cpus // tasks.cpus_per_task) * -(-tasks.cpus_per_task // per_core)
    spent = [False] * node.sockets
    if demand.block_cores or unit not in ("core", "socket"):
        cores = _fewest_sockets(offer.cores, wanted)
    else:
        cores = _in_turn(offer.cores, wanted, cpus, per_core, tasks)
        if sum(cores) < wanted and not tasks.overcommit:
            return None
        # Slurm forgets to fill up a socket that ran out of offered cores while the others still took turns.
        spent = [
            some == offered and some < max(cores) and tasks.cpus_per_task == 1
            for some, offered in zip(cores, offer.cores, strict=True)
        ]
    if unit == "socket":
        return tuple(
            some if short or not some else total
            for total, some, short in zip(node.job_cores, cores, spent, strict=True)
        )
    return tuple(cores)


def _fewest_sockets(free: tuple[int, ...], wanted: int) -> list[int]:
    """The smallest socket that is enough; failing that the largest, and so on."""
    cores, sockets = [0] * len(free), list(range(len(free)))
    while wanted and sockets:
        best = min(sockets, key=lambda each: (0, free[each]) if free[each] >= wanted else (1, -free[each]))
        sockets.remove(best)
        cores[best] = min(wanted, free[best])
        wanted -= cores[best]
    return cores


def _in_turn(offered: tuple[int, ...], wanted: int, cpus: int, per_core: int, tasks: Tasks) -> list[int]:
    """A core from each socket in turn, except that a task's CPUs stay together."""
    free, cores = list(offered), [0] * len(offered)
    if tasks.per_socket:
        sizes = [min(each * per_core, tasks.per_socket * tasks.cpus_per_task) for each in free]
        for socket, size in enumerate(sizes):  # the first sockets are left out if the others will do
            if sum(sizes) - size >= cpus:
                sizes[socket] = free[socket] = 0
    elif tasks.cpus_per_task > 1:
        for socket, each in enumerate(free):
            for_whole_tasks = each * per_core // tasks.cpus_per_task * tasks.cpus_per_task
            cores[socket] = min(wanted - sum(cores), -(-for_whole_tasks // per_core))
    lacking = wanted - sum(cores)
    while lacking and cores != free:
        for socket, each in enumerate(free):
            if lacking and cores[socket] < each:
                cores[socket] += 1
                lacking -= 1
    return cores
