"""From a descriptor to a Demand: the controller's defaults and adjustments."""

import re
from itertools import islice

import attrs

from ...model.counts import Counts
from ...model.descriptor import JobDescriptor
from ..arithmetic import UNLIMITED, bits_of, ceil_div, members
from ..cluster import Cluster, Memory, Partition, Shape
from ..conf.load import read_licenses
from ..demand import Demand, FeatureMatch, GresDemand, Tasks
from .features import match_features
from .gres import gres_demands
from .refusal import BAD_LICENSES, BAD_NODE_COUNT, BAD_NODE_NAME, refusal


def demand_of(job: JobDescriptor, cluster: Cluster, partition: Partition) -> Demand:
    """Work out what a job asks of one partition. Raises DeniedByDrmException for a request that makes no sense."""
    counts = job.counts
    required, excluded = _named_nodes(job, cluster)
    gres = gres_demands(job, counts, cluster, partition)
    ntasks = counts.ntasks or (counts.min_nodes or 1) * (counts.ntasks_per_node or 0)
    tasks = _tasks(job, counts, ntasks, gres, cluster, partition)

    min_nodes = max(counts.min_nodes or 1, partition.min_nodes, required.bit_count())
    max_nodes = counts.max_nodes or 0
    spread = "--spread-job" in job.other_options
    if spread and not max_nodes:
        max_nodes = min(ntasks, len(cluster.node_names))
    if required.bit_count() > (max_nodes or UNLIMITED):
        raise refusal(BAD_NODE_COUNT, "--nodelist names more nodes than --nodes allows")
    wanted_nodes = max_nodes or min_nodes
    if "--use-min-nodes" in job.other_options:
        wanted_nodes = min_nodes

    min_cpus = max(counts.min_cpus, required.bit_count())
    if job.overcommit and min_cpus == min_nodes:
        min_cpus *= (tasks.min_sockets or 1) * (tasks.min_cores or 1) * (tasks.threads_per_core or 1)

    allowed = partition.nodes & ~excluded & _large_enough_nodes(job, tasks, cluster)
    if job.reservation:
        allowed &= cluster.reservations[job.reservation].nodes
    plane, block_cores = _distribution(job, cluster)
    demand = Demand(
        partition=partition,
        tasks=tasks,
        ntasks=ntasks,
        min_cpus=min_cpus,
        min_nodes=min_nodes,
        max_nodes=min(max_nodes or UNLIMITED, partition.max_nodes),
        asked_max_nodes=max_nodes,
        wanted_nodes=wanted_nodes,
        gres=gres,
        licenses=_licenses(job, cluster),
        feature_matches=_feature_matches(job, cluster, allowed),
        required=required,
        contiguous=job.contiguous,
        spread=spread,
        block_cores=block_cores,
        plane=plane,
        all_gres=tasks.whole_node and cluster.select_plugin != "linear",
    )
    return _apply_max_mem_per_cpu(demand, cluster)


def exceeds_max_mem_per_node(demand: Demand) -> bool:
    """Return whether a job is past its partition's MaxMemPerNode. Check against Slurm's `_valid_pn_min_mem`."""
    limit = demand.partition.max_memory
    if not limit.size or limit.per_cpu:
        return False
    tasks = demand.tasks
    if tasks.memory.per_cpu:
        most_tasks = max(tasks.per_node, ceil_div(demand.ntasks, demand.max_nodes), 1)
        cpus = max(most_tasks * tasks.cpus_per_task, tasks.min_cpus)
        return tasks.memory.size * cpus > limit.size
    if not tasks.memory.size:  # all of a node's memory
        return demand.partition.consumable.memory
    return tasks.memory.size > limit.size


def _tasks(
    job: JobDescriptor,
    counts: Counts,
    ntasks: int,
    gres: tuple[GresDemand, ...],
    cluster: Cluster,
    partition: Partition,
) -> Tasks:
    per_node = counts.ntasks_per_node or 0
    cpus_per_task = counts.cpus_per_task or 1
    for each in gres:
        cpus_per_task = max(cpus_per_task, each.per_task * each.cpus)
    cpus_for_tasks = cpus_per_task
    if per_node and ntasks > 1 and not job.overcommit:
        cpus_for_tasks *= per_node
    per_core = job.ntasks_per_core or 0
    if not per_core and "one_task_per_core" in cluster.select_flags and not any(each.cpus for each in gres):
        per_core = 1
    return Tasks(
        cpus_per_task=cpus_per_task,
        per_node=per_node,
        per_socket=counts.ntasks_per_socket or 0,
        per_core=per_core,
        min_cpus=max(counts.min_cpus_per_node or 1, cpus_for_tasks),
        min_sockets=counts.sockets_per_node or 0,
        min_cores=counts.cores_per_socket or 0,
        threads_per_core=counts.threads_per_core or 0,
        memory=_memory(job, gres, partition),
        overcommit=job.overcommit,
        whole_node=partition.exclusive or job.exclusive in (True, "exclusive"),
    )


def _memory(job: JobDescriptor, gres: tuple[GresDemand, ...], partition: Partition) -> Memory:
    if any(each.memory for each in gres):  # the memory comes with the GPUs instead
        return Memory(0, per_cpu=True)
    if job.mem_per_cpu:
        return Memory(job.mem_per_cpu, per_cpu=True)
    if job.mem_per_cpu is None and job.mem_per_node is None:
        return partition.default_memory
    return Memory(job.mem_per_node or 0)


def _named_nodes(job: JobDescriptor, cluster: Cluster) -> tuple[int, int]:
    """Return the sets of nodes that a job requires and excludes."""
    try:
        required = cluster.nodes(job.nodelist)
        excluded = cluster.nodes(job.exclude)
    except KeyError as error:
        raise refusal(BAD_NODE_NAME, f"there is no node {error.args[0]}") from None
    if job.ntasks and required.bit_count() > job.ntasks:  # sbatch drops the nodes that would have no task
        required = bits_of(islice(members(required), job.ntasks))
    if required and job.contiguous:  # the nodes in between are required too
        required = bits_of(range(min(members(required)), required.bit_length()))
    if required & excluded:
        raise refusal(BAD_NODE_NAME, f"{cluster.hosts(required & excluded)} is both asked for and excluded")
    return required, excluded


def _large_enough_nodes(job: JobDescriptor, tasks: Tasks, cluster: Cluster) -> int:
    """Return the nodes with the job's memory, disk and threads, even where memory is not handed out.

    Check against Slurm's `_build_node_list`.
    """
    nodes = 0
    for shape, alike in cluster.kinds.items():
        if (
            tasks.memory.size <= shape.memory
            and (job.tmp_disk or 0) <= shape.tmp_disk
            and tasks.threads_per_core <= shape.threads
        ):
            nodes |= alike
    return nodes


def _distribution(job: JobDescriptor, cluster: Cluster) -> tuple[int, bool]:
    """Read --distribution: the size of a plane, if any, and whether one socket is filled before the next."""
    methods = (job.distribution or "").partition(",")[0]
    over_nodes, _, over_sockets = methods.partition(":")
    plane = 0
    if found := re.match(r"plane=([0-9]+)", over_nodes):
        plane = int(found[1])
    if plane:
        return plane, True
    if over_sockets:
        return 0, over_sockets.startswith("block")
    return 0, "core_default_dist_block" in cluster.select_flags


def _licenses(job: JobDescriptor, cluster: Cluster) -> dict[str, int]:
    try:
        asked = read_licenses(job.licenses or "")
    except ValueError:
        raise refusal(BAD_LICENSES, "expected NAME[:COUNT],...") from None
    for name, count in asked.items():
        total = cluster.licenses.get(name, 0)
        if name not in cluster.licenses or count > total:
            raise refusal(BAD_LICENSES, f"the cluster has {total} of the licence {name}")
    return asked


def _feature_matches(job: JobDescriptor, cluster: Cluster, allowed: int) -> tuple[FeatureMatch, ...]:
    """Return the sets of nodes that meet --prefer, and then those that meet --constraint."""
    matches = []
    if job.prefer:
        matches += match_features(job.prefer, cluster.features, allowed)
    matches += match_features(job.constraint, cluster.features, allowed)
    return tuple(matches)


def _apply_max_mem_per_cpu(demand: Demand, cluster: Cluster) -> Demand:
    """Give more CPUs to a job that wants more memory than MaxMemPerCPU. Check against `_valid_pn_min_mem`."""
    limit = demand.partition.max_memory
    if not limit.per_cpu:
        return demand
    tasks = demand.tasks
    size, per_cpu = tasks.memory
    if not size and not per_cpu:  # all of a node's memory, for which the first kind of node stands
        shapes = cluster.shapes_of(demand.partition.nodes)
        size = next(iter(shapes), Shape()).memory
    if size <= limit.size:
        return demand
    factor = ceil_div(size, limit.size)
    if per_cpu:
        cpus_per_task = tasks.cpus_per_task * factor
        tasks = attrs.evolve(
            tasks,
            cpus_per_task=cpus_per_task,
            min_cpus=max(tasks.min_cpus, cpus_per_task),
            memory=Memory(ceil_div(size, factor), per_cpu=True),
        )
        return attrs.evolve(demand, tasks=tasks, min_cpus=demand.ntasks * cpus_per_task or demand.min_cpus)
    if factor > tasks.min_cpus:
        tasks = attrs.evolve(tasks, min_cpus=factor)
        if tasks.per_node:
            tasks = attrs.evolve(tasks, cpus_per_task=ceil_div(factor, tasks.per_node))
    return attrs.evolve(demand, tasks=tasks)
