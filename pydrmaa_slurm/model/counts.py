"""The counts that sbatch derives before it sends a job. A release is "YY.MM", maybe with a patch level."""

import math
import re
from contextlib import suppress
from typing import TYPE_CHECKING

import attrs

from native_spec_grammar import GresList, Topology
from native_spec_grammar.options import OLDEST_RELEASE
from native_spec_grammar.values.gres import GPUS

if TYPE_CHECKING:
    from .descriptor import JobDescriptor

_ANY_SHAPE = Topology("")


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


def derive_counts(job: "JobDescriptor", release: str = OLDEST_RELEASE) -> Counts:
    return with_gpus(job, counts_before_gpus(job, release), release)


def counts_before_gpus(job: "JobDescriptor", release: str) -> Counts:
    """What Slurm takes the user to have asked for: it is free to derive the rest again."""
    shape = _shape(job, release)
    cpus = job.cpus_per_task or _cpus_in(tres_per_task(job, release))
    counts = Counts(
        ntasks=job.ntasks,
        cpus_per_task=cpus,
        min_cpus_per_node=max(job.min_cpus_per_node or 0, cpus or 0) or None,
        ntasks_per_node=job.ntasks_per_node,
        ntasks_per_socket=job.ntasks_per_socket,
        sockets_per_node=shape[0],
        cores_per_socket=shape[1],
        threads_per_core=shape[2],
    )
    tasks = _settle_nodes_and_tasks(job, counts, [size for size in shape if size is not None], release)
    if job.overcommit:
        _reckon(counts, (counts.min_nodes or 1, "nodes (overcommitted)"))
    elif counts.min_nodes == 0 and not cpus:
        _reckon(counts, (0, "nodes"))
    else:
        _reckon(counts, (tasks, "tasks"), (cpus or 1, "CPUs per task"))
    if release >= "23.11" and counts.min_nodes is None and counts.ntasks and job.ntasks_per_node:
        counts.min_nodes = -(-counts.ntasks // job.ntasks_per_node)
    return counts


def passed_on(job: "JobDescriptor") -> dict[str, str]:
    """The options that have no field in a descriptor, by name, each with its last value."""
    return {name: value for name, _, value in (word[2:].partition("=") for word in job.other_options)}


def tres_per_task(job: "JobDescriptor", release: str) -> str:
    return passed_on(job).get("tres-per-task", "") if job.other_options and release >= "23.02" else ""


def _cpus_in(tres: str) -> int | None:
    found = tres and re.search(r"(?<![^,])cpu[:=]([0-9]{1,5})", tres)
    return int(found[1]) if found else None


def _gpus_in(tres: str) -> GresList | None:
    with suppress(ValueError):  # sbatch will refuse it
        counts = ",".join(each[1:] or "1" for each in re.findall(r"gres[:/]gpu((?:[:=][^,]*)?)(?![^,])", tres))
        return gpus if isinstance(gpus := GPUS.read(counts), GresList) else None
    return None


def _reckon(counts: Counts, *factors: tuple[int, str]) -> None:
    counts.min_cpus_factors, counts.min_cpus = factors, math.prod(factor for factor, _ in factors)


def hints(job: "JobDescriptor", release: str) -> list[str]:
    """Those that are not cancelled by another option."""
    if not job.hint or job.topology or job.ntasks_per_core or job.threads_per_core:
        return []
    if release >= "25.11" and (job.sockets_per_node or job.cores_per_socket):
        return []
    return [hint for hint in job.hint.split(",") if hint]


def _shape(job: "JobDescriptor", release: str) -> tuple[int | None, int | None, int | None]:
    if given := hints(job, release):
        cores = threads = None
        for hint in given:
            cores = {"memory_bound": 1, "compute_bound": None}.get(hint, cores)
            threads = None if hint == "multithread" else 1
        return None, cores, threads
    topology = job.topology or _ANY_SHAPE
    return (
        job.sockets_per_node or topology.sockets,
        job.cores_per_socket or topology.cores,
        job.threads_per_core or topology.threads,
    )


def _settle_nodes_and_tasks(job: "JobDescriptor", counts: Counts, shape: list[int], release: str) -> int:
    """Returns the number of tasks that CPUs are reckoned for, which may not be sent."""
    low, high = (job.nodes.minimum, job.nodes.maximum) if job.nodes else (1, 0)
    hosts = list(job.nodelist.names()) if job.nodelist else []
    if release < "23.02" or not job.nodes:
        low = max(low, len(set(hosts)))
    nodes_given, fixed = bool(job.nodes or hosts), high in (0, low)
    tasks = 1 if counts.ntasks is None else counts.ntasks
    by_node = job.ntasks_per_node if counts.ntasks is None and fixed else None
    if by_node:
        tasks = low * by_node
        counts.ntasks = tasks if release < "23.02" else None
    elif counts.ntasks is None and fixed and (nodes_given or job.topology):
        tasks = max(low, 1) * math.prod(shape)
        counts.ntasks = tasks if shape else None
    elif counts.ntasks is not None and nodes_given:
        low, high = (tasks, tasks) if tasks < low else (low, min(high, tasks))
    if hosts and counts.ntasks is None and is_arbitrary(job):
        counts.ntasks = tasks = len(hosts)
    if nodes_given:
        counts.min_nodes, counts.max_nodes = low, high or None
    return tasks


def is_arbitrary(job: "JobDescriptor") -> bool:
    return (job.distribution or "").startswith("arbitrary")


def _gpus(*requests: GresList | None) -> int:
    """A later request for the same type of GPU replaces an earlier one."""
    if not any(requests):
        return 0
    items = (item for request in requests if request for item in request.items)
    return sum({item.type: item.count for item in items if item.name == "gpu"}.values())


def with_gpus(job: "JobDescriptor", counts: Counts, release: str) -> Counts:
    """Completes `counts` as sbatch's check of generic resources does."""
    if job.clusters:  # sbatch leaves another cluster's GPUs to that cluster
        return counts
    tres = tres_per_task(job, release)
    total, per_node = _gpus(job.gpus), _gpus(job.gpus_per_node, job.gres)
    per_socket, per_task = _gpus(job.gpus_per_socket), _gpus(job.gpus_per_task, _gpus_in(tres) if tres else None)
    nodes = counts.min_nodes
    if counts.ntasks is None and nodes and nodes == counts.max_nodes:
        anything_per_task = per_task or tres or (counts.cpus_per_task and release >= "23.11")
        if job.ntasks_per_gpu:
            counts.ntasks = nodes * job.ntasks_per_gpu
        elif anything_per_task and (job.ntasks_per_node or not counts.cpus_per_task):
            counts.ntasks = nodes * (job.ntasks_per_node or 1)
    sockets = (nodes or 1) * (counts.sockets_per_node or 1)
    if nodes is None and counts.ntasks and counts.ntasks_per_socket:
        sockets = -(-counts.ntasks // counts.ntasks_per_socket)
    gpus = max(total, per_node * (1 if nodes is None else nodes), per_socket * sockets, per_task * (counts.ntasks or 1))
    if job.ntasks_per_gpu and (total or per_node):
        counts.ntasks = gpus * job.ntasks_per_gpu
    elif job.ntasks_per_gpu and counts.ntasks:
        gpus = total = counts.ntasks // job.ntasks_per_gpu
    if total and per_node:
        counts.min_nodes = counts.max_nodes = total // per_node
    if per_task:
        if counts.ntasks is None:
            counts.ntasks = total // per_task or None
        total = total or per_task * (counts.ntasks or 0)
        counts.ntasks_per_node = counts.ntasks_per_node or per_node // per_task or None
        counts.ntasks_per_socket = counts.ntasks_per_socket or per_socket // per_task or None
        counts.cpus_per_task = counts.cpus_per_task or per_task * (job.cpus_per_gpu or 0) or None
    if total and counts.max_nodes:
        counts.max_nodes = min(counts.max_nodes, total)
    if release >= "24.05" and job.cpus_per_gpu and gpus * job.cpus_per_gpu > counts.min_cpus:
        _reckon(counts, (gpus, "GPUs"), (job.cpus_per_gpu, "CPUs per GPU"))
    tasks, cpus = counts.ntasks or 0, counts.cpus_per_task or 0
    if release >= "25.05" and (gpus or (job.gres and job.gres.items)) and tasks * cpus > counts.min_cpus:
        _reckon(counts, (tasks, "tasks"), (cpus, "CPUs per task"))
    return counts
