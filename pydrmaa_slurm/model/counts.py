"""The counts that sbatch derives before it sends a job, by the rules of Slurm 22.05."""

import math
from typing import TYPE_CHECKING

import attrs

from native_spec_grammar import GresList, Topology

if TYPE_CHECKING:
    from .descriptor import JobDescriptor


@attrs.define
class Counts:
    """None means that sbatch leaves the count to the controller."""

    min_cpus: int = 1
    min_cpus_factors: tuple[tuple[int, str], ...] = ()
    ntasks: int | None = None
    cpus_per_task: int | None = None
    min_cpus_per_node: int | None = None
    min_nodes: int | None = None
    max_nodes: int | None = None
    ntasks_per_node: int | None = None
    ntasks_per_socket: int | None = None
    sockets_per_node: int | None = None
    cores_per_socket: int | None = None
    threads_per_core: int | None = None


def derive_counts(job: "JobDescriptor") -> Counts:
    shape = _shape(job)
    counts = Counts(
        ntasks=job.ntasks,
        cpus_per_task=job.cpus_per_task,
        min_cpus_per_node=max(job.min_cpus_per_node or 0, job.cpus_per_task or 0) or None,
        ntasks_per_node=job.ntasks_per_node,
        ntasks_per_socket=job.ntasks_per_socket,
        sockets_per_node=shape[0],
        cores_per_socket=shape[1],
        threads_per_core=shape[2],
    )
    tasks = _settle_nodes_and_tasks(job, counts, [size for size in shape if size is not None])
    if job.overcommit:
        counts.min_cpus_factors = ((counts.min_nodes or 1, "nodes (overcommitted)"),)
    elif counts.min_nodes == 0 and not job.cpus_per_task:
        counts.min_cpus_factors = ((0, "nodes"),)
    else:
        counts.min_cpus_factors = ((tasks, "tasks"), (job.cpus_per_task or 1, "CPUs per task"))
    counts.min_cpus = math.prod(factor for factor, _ in counts.min_cpus_factors)
    if not job.clusters:  # sbatch leaves another cluster's GPUs to that cluster
        _settle_gpus(job, counts)
    return counts


def _shape(job: "JobDescriptor") -> tuple[int | None, int | None, int | None]:
    if job.hint and not (job.topology or job.ntasks_per_core or job.threads_per_core):  # these cancel a hint
        cores = threads = None
        for hint in filter(None, job.hint.split(",")):
            cores = {"memory_bound": 1, "compute_bound": None}.get(hint, cores)
            threads = None if hint == "multithread" else 1
        return None, cores, threads
    topology = job.topology or Topology("")
    return (
        job.sockets_per_node or topology.sockets,
        job.cores_per_socket or topology.cores,
        job.threads_per_core or topology.threads,
    )


def _settle_nodes_and_tasks(job: "JobDescriptor", counts: Counts, shape: list[int]) -> int:
    """Returns the number of tasks that CPUs are reckoned for, which may not be sent."""
    low, high = (job.nodes.minimum, job.nodes.maximum) if job.nodes else (1, 0)
    hosts = list(job.nodelist.names()) if job.nodelist else []
    low = max(low, len(set(hosts)))
    nodes_given, fixed = bool(job.nodes or hosts), high in (0, low)
    if job.ntasks_per_node and counts.ntasks is None and fixed:
        counts.ntasks = low * job.ntasks_per_node
    tasks = 1 if counts.ntasks is None else counts.ntasks
    if counts.ntasks is None and fixed and (nodes_given or job.topology):
        tasks = max(low, 1) * math.prod(shape)
        counts.ntasks = tasks if shape else None
    elif counts.ntasks is not None and nodes_given:
        low, high = (tasks, tasks) if tasks < low else (low, min(high, tasks))
    if hosts and counts.ntasks is None and (job.distribution or "").startswith("arbitrary"):
        counts.ntasks = tasks = len(hosts)
    if nodes_given:
        counts.min_nodes, counts.max_nodes = low, high or None
    return tasks


def _gpus(*requests: GresList | None) -> int:
    """A later request for the same type of GPU replaces an earlier one."""
    items = (item for request in requests if request for item in request.items)
    return sum({item.type: item.count for item in items if item.name == "gpu"}.values())


def _settle_gpus(job: "JobDescriptor", counts: Counts) -> None:
    total, per_node = _gpus(job.gpus), _gpus(job.gpus_per_node, job.gres)
    per_socket, per_task = _gpus(job.gpus_per_socket), _gpus(job.gpus_per_task)
    nodes = counts.min_nodes
    if counts.ntasks is None and nodes and nodes == counts.max_nodes:
        if job.ntasks_per_gpu:
            counts.ntasks = nodes * job.ntasks_per_gpu
        elif per_task and not job.cpus_per_task:
            counts.ntasks = nodes
    if job.ntasks_per_gpu and (total or per_node):
        counts.ntasks = max(total, per_node * (nodes or 1)) * job.ntasks_per_gpu
    elif job.ntasks_per_gpu and counts.ntasks:
        total = counts.ntasks // job.ntasks_per_gpu
    if total and per_node:
        counts.min_nodes = counts.max_nodes = total // per_node
    if per_task:
        counts.ntasks = counts.ntasks or total // per_task or None
        total = total or per_task * (counts.ntasks or 0)
        counts.ntasks_per_node = counts.ntasks_per_node or per_node // per_task or None
        counts.ntasks_per_socket = counts.ntasks_per_socket or per_socket // per_task or None
        counts.cpus_per_task = counts.cpus_per_task or per_task * (job.cpus_per_gpu or 0) or None
    if total and counts.max_nodes:
        counts.max_nodes = min(counts.max_nodes, total)
