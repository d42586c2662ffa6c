"""From a descriptor to a Demand: the controller's defaults and adjustments."""

import re
from itertools import islice

import attrs

from ...model.descriptor import JobDescriptor
from ..arithmetic import UNLIMITED, bits_of, ceil_div, members
from ..cluster import Cluster, Memory, Partition, Shape
from ..conf.load import read_licenses
from ..demand import Demand, Tasks
from . import features
from .gres import gres_demands
from .refusal import BAD_NODE_COUNT, refusal


def demand_of(job: JobDescriptor, cluster: Cluster, partition: Partition) -> Demand:
    counts = job.counts
    required, excluded = _named_nodes(job, cluster)
    gres = gres_demands(job, counts, cluster, partition)
    per_node = counts.ntasks_per_node or 0
    ntasks = counts.ntasks or (counts.min_nodes or 1) * per_node
    cpus_per_task = max([counts.cpus_per_task or 1, *(each.per_task * each.cpus for each in gres)])
    for_tasks = cpus_per_task * (per_node if per_node and ntasks > 1 and not job.overcommit else 1)
    one_task_per_core = "one_task_per_core" in cluster.select_flags and not any(each.cpus for each in gres)
    tasks = Tasks(
        cpus_per_task=cpus_per_task,
        per_node=per_node,
        per_socket=counts.ntasks_per_socket or 0,
        per_core=job.ntasks_per_core or one_task_per_core,
        min_cpus=max(counts.min_cpus_per_node or 1, for_tasks),
        min_sockets=counts.sockets_per_node or 0,
        min_cores=counts.cores_per_socket or 0,
        threads_per_core=counts.threads_per_core or 0,
        memory=Memory(0, per_cpu=True) if any(each.memory for each in gres) else _memory(job, partition),
        overcommit=job.overcommit,
        whole_node=partition.exclusive or job.exclusive in (True, "exclusive"),
    )
    min_nodes = max(counts.min_nodes or 1, partition.min_nodes, required.bit_count())
    spread = "--spread-job" in job.other_options
    max_nodes = counts.max_nodes or (min(ntasks, len(cluster.node_names)) if spread else 0)
    if required.bit_count() > (max_nodes or UNLIMITED):
        raise refusal(BAD_NODE_COUNT, "--nodelist names more nodes than --nodes allows")
    min_cpus = max(counts.min_cpus, required.bit_count())
    if job.overcommit and min_cpus == min_nodes:
        min_cpus *= (tasks.min_sockets or 1) * (tasks.min_cores or 1) * (tasks.threads_per_core or 1)
    nodes = partition.nodes & ~excluded & (cluster.reservations[job.reservation].nodes if job.reservation else -1)
    nodes &= sum(some for shape, some in cluster.kinds.items() if _is_large_enough(shape, tasks, job))
    by_nodes, _, by_sockets = (job.distribution or "").partition(",")[0].partition(":")
    plane = int(found[1]) if (found := re.match(r"plane=([0-9]+)", by_nodes)) else 0
    demand = Demand(
        partition=partition,
        tasks=tasks,
        ntasks=ntasks,
        min_cpus=min_cpus,
        min_nodes=min_nodes,
        max_nodes=min(max_nodes or UNLIMITED, partition.max_nodes),
        asked_max_nodes=max_nodes,
        wanted_nodes=min_nodes if "--use-min-nodes" in job.other_options else max_nodes or min_nodes,
        gres=gres,
        licenses=_licenses(job, cluster),
        choices=(
            *(features.choices(job.prefer, cluster.features, nodes) if job.prefer else ()),
            *features.choices(job.constraint, cluster.features, nodes),
        ),
        required=required,
        contiguous=job.contiguous,
        spread=spread,
        block_cores=bool(plane)
        or by_sockets.startswith("block")
        or (not by_sockets and "core_default_dist_block" in cluster.select_flags),
        plane=plane,
        all_gres=tasks.whole_node and cluster.select != "linear",
    )
    return _with_cpus_for_memory(demand, cluster)


def _named_nodes(job: JobDescriptor, cluster: Cluster) -> tuple[int, int]:
    try:
        required, excluded = cluster.nodes(job.nodelist), cluster.nodes(job.exclude)
    except KeyError as error:
        raise refusal("Invalid node name specified", f"there is no node {error.args[0]}") from None
    if job.ntasks and required.bit_count() > job.ntasks:  # sbatch drops the nodes that would have no task
        required = bits_of(islice(members(required), job.ntasks))
    if required and job.contiguous:
        required = (1 << required.bit_length()) - (required & -required)
    if required & excluded:
        raise refusal(
            "Invalid node name specified", f"{cluster.hosts(required & excluded)} is both asked for and excluded"
        )
    return required, excluded


def _licenses(job: JobDescriptor, cluster: Cluster) -> dict[str, int]:
    try:
        asked = read_licenses(job.licenses or "")
    except ValueError:
        raise refusal("Invalid license specification", "expected NAME[:COUNT],...") from None
    for name, number in asked.items():
        if number > (total := cluster.licenses.get(name, 0)) or name not in cluster.licenses:
            raise refusal("Invalid license specification", f"the cluster has {total} of the licence {name}")
    return asked


def _memory(job: JobDescriptor, partition: Partition) -> Memory:
    if job.mem_per_cpu:
        return Memory(job.mem_per_cpu, per_cpu=True)
    return (
        partition.default_memory
        if (job.mem_per_cpu, job.mem_per_node) == (None, None)
        else Memory(job.mem_per_node or 0)
    )


def _is_large_enough(shape: Shape, tasks: Tasks, job: JobDescriptor) -> bool:
    """These hold even where memory is not handed out."""
    sizes = (
        (tasks.memory.size, shape.memory),
        (job.tmp_disk or 0, shape.tmp_disk),
        (tasks.threads_per_core, shape.threads),
    )
    return all(asked <= there for asked, there in sizes)


def _with_cpus_for_memory(demand: Demand, cluster: Cluster) -> Demand:
    """Under MaxMemPerCPU, a job that wants more memory gets more CPUs."""
    tasks, (limit, limit_per_cpu) = demand.tasks, demand.partition.max_memory
    size, per_cpu = tasks.memory
    if not (size or per_cpu):
        size = next(iter(cluster.shapes_of(demand.partition.nodes)), Shape()).memory
    if not limit_per_cpu or size <= limit:
        return demand
    factor = ceil_div(size, limit)
    if per_cpu:
        cpus = tasks.cpus_per_task * factor
        tasks = attrs.evolve(
            tasks, cpus_per_task=cpus, min_cpus=max(tasks.min_cpus, cpus), memory=Memory(ceil_div(size, factor), True)
        )
        return attrs.evolve(demand, tasks=tasks, min_cpus=demand.ntasks * cpus or demand.min_cpus)
    if factor > tasks.min_cpus:
        cpus = ceil_div(factor, tasks.per_node) if tasks.per_node else tasks.cpus_per_task
        tasks = attrs.evolve(tasks, min_cpus=factor, cpus_per_task=cpus)
    return attrs.evolve(demand, tasks=tasks)


def memory_problem(demand: Demand) -> str | None:
    """Whether the job is past MaxMemPerNode."""
    tasks, (limit, limit_per_cpu) = demand.tasks, demand.partition.max_memory
    most_tasks = max(tasks.per_node, ceil_div(demand.ntasks, demand.max_nodes), 1)
    size = tasks.memory.size * (max(most_tasks * tasks.cpus_per_task, tasks.min_cpus) if tasks.memory.per_cpu else 1)
    if (
        limit
        and not limit_per_cpu
        and (size > limit or not (size or tasks.memory.per_cpu or not demand.partition.consumable.memory))
    ):
        return f"a job in partition {demand.partition.name} can have at most {limit} MiB on a node"
    return None
