"""Which sockets a job's cores on a node come from."""

from ..arithmetic import ceil_div
from ..demand import Demand, Tasks
from .offers import Offer


def pick_cores(demand: Demand, offer: Offer, cpus: int) -> tuple[int, ...] | None:
    """How many of each socket, or None if the node's sockets cannot give the CPUs in the way asked for."""
    node, tasks, unit = offer.node, demand.tasks, demand.partition.consumable.unit
    if tasks.whole_node:
        return node.job_cores
    per_core = tasks.cpus_of_core(node.threads)
    wanted = ceil_div(cpus, per_core)
    is_block = demand.block_cores or unit not in ("core", "socket")
    if tasks.per_core == 1 and tasks.cpus_per_task > per_core:  # then no core serves two tasks
        whole, rest = divmod(cpus, tasks.cpus_per_task)
        wanted = max(1, whole * ceil_div(tasks.cpus_per_task, per_core) + (0 if is_block else ceil_div(rest, per_core)))
    if is_block:
        cores, ran_out = _fewest_sockets(offer.cores, wanted), set[int]()
    else:
        cores, ran_out = _in_turn(offer.cores, wanted, cpus, per_core, tasks)
        if sum(cores) < wanted and not tasks.overcommit:
            return None
    if unit == "socket":  # whole ones, except that Slurm forgets those that ran out
        return tuple(
            some if index in ran_out or not some else node.job_cores[index] for index, some in enumerate(cores)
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


def _in_turn(
    offered: tuple[int, ...], wanted: int, cpus: int, per_core: int, tasks: Tasks
) -> tuple[list[int], set[int]]:
    """A core from each socket in turn, except that a task's CPUs stay together. Also the sockets that ran out."""
    free, cores = list(offered), [0] * len(offered)
    if tasks.per_socket:
        sizes = [min(each * per_core, tasks.per_socket * tasks.cpus_per_task) for each in free]
        for socket, size in enumerate(sizes):  # the first sockets are left out if the others will do
            if sum(sizes) - size >= cpus:
                sizes[socket] = free[socket] = 0
    elif tasks.cpus_per_task > 1:
        for socket, each in enumerate(free):
            for_whole_tasks = each * per_core // tasks.cpus_per_task * tasks.cpus_per_task
            cores[socket] = min(wanted - sum(cores), ceil_div(for_whole_tasks, per_core))
    lacking, ran_out = wanted - sum(cores), set()
    while lacking and cores != free:
        for socket, each in enumerate(free):
            if lacking and cores[socket] < each:
                cores[socket] += 1
                lacking -= 1
            elif lacking:
                ran_out.add(socket)
    return cores, ran_out
