"""Which sockets a job's cores on a node come from."""

from ..arithmetic import ceil_div
from ..demand import Demand, Tasks
from .offers import Offer


def pick_cores(demand: Demand, offer: Offer, cpus: int) -> tuple[int, ...] | None:
    """Return how many cores of each socket give the job its CPUs, or None if they cannot in the way asked for."""
    node = offer.node
    tasks = demand.tasks
    unit = demand.partition.consumable.unit
    if tasks.whole_node:
        return node.job_cores
    is_block = demand.block_cores or unit not in ("core", "socket")
    per_core = tasks.cpus_of_core(node.threads)
    wanted = _cores_wanted(tasks, cpus, per_core, is_block)

    exhausted: set[int] = set()
    if is_block:
        cores = _pick_block(offer.cores, wanted)
    else:
        cores, exhausted = _pick_cyclic(offer.cores, wanted, cpus, per_core, tasks)
        if sum(cores) < wanted and not tasks.overcommit:
            return None
    if unit == "socket":  # round up to whole sockets, except that Slurm forgets those that ran out
        for socket, total in enumerate(node.job_cores):
            if cores[socket] and socket not in exhausted:
                cores[socket] = total
    return tuple(cores)


def _cores_wanted(tasks: Tasks, cpus: int, per_core: int, is_block: bool) -> int:
    if tasks.per_core != 1 or tasks.cpus_per_task <= per_core:
        return ceil_div(cpus, per_core)
    # No core serves two tasks.
    whole_tasks, other_cpus = divmod(cpus, tasks.cpus_per_task)
    cores = whole_tasks * ceil_div(tasks.cpus_per_task, per_core)
    if not is_block:
        cores += ceil_div(other_cpus, per_core)
    return max(1, cores)


def _pick_block(free: tuple[int, ...], wanted: int) -> list[int]:
    """Take the smallest socket that is enough; failing that the largest, and go on.

    Check against Slurm's `_block_sync_core_bitmap`.
    """
    cores = [0] * len(free)
    sockets = list(range(len(free)))
    while wanted and sockets:
        sufficient = [socket for socket in sockets if free[socket] >= wanted]
        if sufficient:
            best = min(sufficient, key=lambda socket: free[socket])
        else:
            best = max(sockets, key=lambda socket: free[socket])
        sockets.remove(best)
        cores[best] = min(wanted, free[best])
        wanted -= cores[best]
    return cores


def _pick_cyclic(
    offered: tuple[int, ...], wanted: int, cpus: int, per_core: int, tasks: Tasks
) -> tuple[list[int], set[int]]:
    """Take a core from each socket in turn, except that a task's CPUs stay together.

    Returns the cores of each socket, and the sockets that ran out. Check against Slurm's `_cyclic_sync_core_bitmap`.
    """
    free = list(offered)
    cores = [0] * len(offered)
    if tasks.per_socket:
        socket_cpus = [min(count * per_core, tasks.per_socket * tasks.cpus_per_task) for count in free]
        for socket in range(len(free)):  # the first sockets are left out if the others will do
            if sum(socket_cpus) - socket_cpus[socket] >= cpus:
                socket_cpus[socket] = 0
                free[socket] = 0
    elif tasks.cpus_per_task > 1:
        for socket, count in enumerate(free):
            whole_tasks = count * per_core // tasks.cpus_per_task
            cores[socket] = min(wanted - sum(cores), ceil_div(whole_tasks * tasks.cpus_per_task, per_core))

    missing = wanted - sum(cores)
    exhausted = set()
    while missing and cores != free:
        for socket, count in enumerate(free):
            if not missing:
                break
            if cores[socket] < count:
                cores[socket] += 1
                missing -= 1
            else:
                exhausted.add(socket)
    return cores, exhausted
