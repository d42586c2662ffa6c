"""The numbers of nodes, tasks and CPUs that sbatch derives before it sends a job."""

import math
import re
from typing import NamedTuple

import attrs

from native_spec_grammar import GresList, Topology
from native_spec_grammar.values.gres import read_gpus
from native_spec_grammar.values.scalars import ceil_div

from .job_fields import JobFields
from .releases import OLDEST, Difference, Release

_NO_TOPOLOGY = Topology("")
_CPUS_IN_TRES = re.compile(r"(?<![^,])cpu[:=]([0-9]{1,5})")
_GPUS_IN_TRES = re.compile(r"gres[:/]gpu((?:[:=][^,]*)?)(?![^,])")


@attrs.define
class Counts:
    """The counts in a job's request. None means that sbatch leaves the count to the controller."""

    min_cpus: int = 1
    min_cpus_factors: tuple[tuple[int, str], ...] = ()  # what min_cpus is the product of, each with its label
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


def derive_counts(job: JobFields, release: Release = OLDEST) -> Counts:
    """Return the counts that this release's sbatch would send."""
    counts = counts_before_gpus(job, release)
    apply_gpus(job, counts, release)
    return counts


def counts_before_gpus(job: JobFields, release: Release) -> Counts:
    """Return the counts that Slurm takes the user to have asked for. It is free to derive the others again.

    This follows _opt_verify in sbatch/opt.c and slurm_opt_create_job_desc in common/slurm_opt.c.
    """
    cpus_per_task = job.cpus_per_task or _cpus_in(tres_per_task(job, release))
    counts = Counts(
        ntasks=job.ntasks,
        cpus_per_task=cpus_per_task,
        min_cpus_per_node=max(job.min_cpus_per_node or 0, cpus_per_task or 0) or None,
        ntasks_per_node=job.ntasks_per_node,
        ntasks_per_socket=job.ntasks_per_socket,
    )
    _derive_node_shape(job, counts, release)
    tasks = _derive_nodes_and_tasks(job, counts, release)
    if job.overcommit:
        _set_min_cpus(counts, (counts.min_nodes or 1, "nodes (overcommitted)"))
    elif counts.min_nodes == 0 and not cpus_per_task:
        _set_min_cpus(counts, (0, "nodes"))
    else:
        _set_min_cpus(counts, (tasks, "tasks"), (cpus_per_task or 1, "CPUs per task"))
    nodes_are_open = counts.min_nodes is None
    if nodes_are_open and counts.ntasks and job.ntasks_per_node and release.has(Difference.NODES_FROM_NTASKS_PER_NODE):
        counts.min_nodes = ceil_div(counts.ntasks, job.ntasks_per_node)
    return counts


def passed_on(job: JobFields) -> dict[str, str]:
    """Return the options that have no field in a descriptor, by name, each with its last value."""
    options = {}
    for word in job.other_options:
        name, _, value = word[2:].partition("=")
        options[name] = value
    return options


def tres_per_task(job: JobFields, release: Release) -> str:
    """Return the value of --tres-per-task, or "" if the job or the release lacks it."""
    if job.other_options and release.has(Difference.TRES_PER_TASK_OPTION):
        return passed_on(job).get("tres-per-task", "")
    return ""


def hints(job: JobFields, release: Release) -> list[str]:
    """Return the words of --hint, unless another option cancels it, as in Slurm's validate_hint_option."""
    if not job.hint or job.topology or job.ntasks_per_core or job.threads_per_core:
        return []
    if (job.sockets_per_node or job.cores_per_socket) and release.has(Difference.NODE_SHAPE_CANCELS_HINT):
        return []
    return [hint for hint in job.hint.split(",") if hint]


def is_arbitrary(job: JobFields) -> bool:
    """Whether the job has --distribution=arbitrary, which puts a task on each entry of --nodelist."""
    return (job.distribution or "").startswith("arbitrary")


def _cpus_in(tres: str) -> int | None:
    found = _CPUS_IN_TRES.search(tres)
    if found is None:
        return None
    return int(found[1])


def _set_min_cpus(counts: Counts, *factors: tuple[int, str]) -> None:
    counts.min_cpus_factors = factors
    counts.min_cpus = 1
    for number, _label in factors:
        counts.min_cpus *= number


def _derive_node_shape(job: JobFields, counts: Counts, release: Release) -> None:
    """Set the sockets, cores and threads that a node must have. For hints, this follows Slurm's verify_hint."""
    given_hints = hints(job, release)
    if not given_hints:
        topology = job.topology or _NO_TOPOLOGY
        counts.sockets_per_node = job.sockets_per_node or topology.sockets
        counts.cores_per_socket = job.cores_per_socket or topology.cores
        counts.threads_per_core = job.threads_per_core or topology.threads
    for hint in given_hints:
        if hint == "memory_bound":
            counts.cores_per_socket = 1
        elif hint == "compute_bound":
            counts.cores_per_socket = None
        counts.threads_per_core = None if hint == "multithread" else 1


def _derive_nodes_and_tasks(job: JobFields, counts: Counts, release: Release) -> int:
    """Set the numbers of nodes and tasks. Return the tasks that min_cpus allows for, even if they are not sent."""
    min_nodes = 1
    max_nodes = 0  # no maximum
    if job.nodes:
        min_nodes = job.nodes.minimum
        max_nodes = job.nodes.maximum
    hosts = []
    if job.nodelist:
        hosts = list(job.nodelist.names())
        if not (job.nodes and release.has(Difference.NODELIST_MAY_EXCEED_NODES)):
            min_nodes = max(min_nodes, len(set(hosts)))
    nodes_are_given = bool(job.nodes or hosts)
    nodes_are_fixed = max_nodes in (0, min_nodes)

    tasks = 1
    if job.ntasks is not None:
        tasks = job.ntasks
        if nodes_are_given and tasks < min_nodes:
            min_nodes = max_nodes = tasks
        else:
            max_nodes = min(max_nodes, tasks)
    elif nodes_are_fixed and job.ntasks_per_node:
        tasks = min_nodes * job.ntasks_per_node
        if not release.has(Difference.NTASKS_PER_NODE_LEAVES_NTASKS):
            counts.ntasks = tasks
    elif nodes_are_fixed and (nodes_are_given or job.topology):
        shape = (counts.sockets_per_node, counts.cores_per_socket, counts.threads_per_core)
        given_sizes = [size for size in shape if size is not None]
        tasks = max(min_nodes, 1) * math.prod(given_sizes)
        if given_sizes:
            counts.ntasks = tasks

    if hosts and counts.ntasks is None and is_arbitrary(job):
        tasks = len(hosts)
        counts.ntasks = tasks
    if nodes_are_given:
        counts.min_nodes = min_nodes
        counts.max_nodes = max_nodes or None
    return tasks


class _GpuCounts(NamedTuple):
    """The GPUs that a job asks for in each way; 0 is none."""

    per_job: int
    per_node: int
    per_socket: int
    per_task: int


def apply_gpus(job: JobFields, counts: Counts, release: Release) -> None:
    """Complete `counts` in place with what the job's GPUs imply.

    This follows gres_job_state_validate and _test_gres_cnt in Slurm's gres.c, which sbatch calls.
    """
    if job.clusters:  # sbatch leaves another cluster's GPUs to that cluster
        return
    tres = tres_per_task(job, release)
    asks_for_gres = job.gres or job.gpus or job.gpus_per_node or job.gpus_per_socket or job.gpus_per_task or tres
    if not (asks_for_gres or job.ntasks_per_gpu or (counts.cpus_per_task and job.ntasks_per_node)):
        return
    gpus = _GpuCounts(
        per_job=_count_gpus(job.gpus),
        per_node=_count_gpus(job.gpus_per_node, job.gres),
        per_socket=_count_gpus(job.gpus_per_socket),
        per_task=_count_gpus(job.gpus_per_task, _gpus_in(tres)),
    )
    cpus_are_tres = counts.cpus_per_task and release.has(Difference.CPUS_IN_TRES_PER_TASK)
    _derive_tasks_on_fixed_nodes(job, counts, has_tres_per_task=bool(gpus.per_task or tres or cpus_are_tres))

    least_gpus = _least_gpus(gpus, counts)
    if job.ntasks_per_gpu and (gpus.per_job or gpus.per_node):
        counts.ntasks = least_gpus * job.ntasks_per_gpu
    elif job.ntasks_per_gpu and counts.ntasks:
        least_gpus = counts.ntasks // job.ntasks_per_gpu
        gpus = gpus._replace(per_job=least_gpus)
    _derive_from_gpu_ratios(job, counts, gpus)
    _raise_min_cpus(job, counts, least_gpus, release)


def _gpus_in(tres: str) -> GresList | None:
    """Return the GPUs in the value of --tres-per-task."""
    if not tres:
        return None
    requests = [suffix[1:] or "1" for suffix in _GPUS_IN_TRES.findall(tres)]
    try:
        return read_gpus(",".join(requests))
    except ValueError:  # sbatch will refuse it
        return None


def _count_gpus(*requests: GresList | None) -> int:
    """Add up the GPUs of all types. A later request for the same type replaces an earlier one."""
    by_type = {}
    for request in requests:
        if request is None:
            continue
        for item in request.items:
            if item.name == "gpu":
                by_type[item.type] = item.count
    return sum(by_type.values())


def _derive_tasks_on_fixed_nodes(job: JobFields, counts: Counts, *, has_tres_per_task: bool) -> None:
    nodes = counts.min_nodes
    if counts.ntasks is not None or not nodes or nodes != counts.max_nodes:
        return
    if job.ntasks_per_gpu:
        counts.ntasks = nodes * job.ntasks_per_gpu
    elif has_tres_per_task and (job.ntasks_per_node or not counts.cpus_per_task):
        counts.ntasks = nodes * (job.ntasks_per_node or 1)


def _least_gpus(gpus: _GpuCounts, counts: Counts) -> int:
    """Return the fewest GPUs that satisfy every way in which they were asked for."""
    nodes = 1 if counts.min_nodes is None else counts.min_nodes
    if counts.min_nodes is None and counts.ntasks and counts.ntasks_per_socket:
        sockets = ceil_div(counts.ntasks, counts.ntasks_per_socket)
    else:
        sockets = (nodes or 1) * (counts.sockets_per_node or 1)
    tasks = counts.ntasks or 1
    return max(gpus.per_job, gpus.per_node * nodes, gpus.per_socket * sockets, gpus.per_task * tasks)


def _derive_from_gpu_ratios(job: JobFields, counts: Counts, gpus: _GpuCounts) -> None:
    """Set the counts that follow from two ways of asking for GPUs: 4 in all and 2 per node make 2 nodes."""
    total = gpus.per_job
    if total and gpus.per_node:
        counts.min_nodes = counts.max_nodes = total // gpus.per_node
    if gpus.per_task:
        if counts.ntasks is None:
            counts.ntasks = total // gpus.per_task or None
        if not counts.ntasks_per_node:
            counts.ntasks_per_node = gpus.per_node // gpus.per_task or None
        if not counts.ntasks_per_socket:
            counts.ntasks_per_socket = gpus.per_socket // gpus.per_task or None
        if not counts.cpus_per_task:
            counts.cpus_per_task = gpus.per_task * (job.cpus_per_gpu or 0) or None
        if not total:
            total = gpus.per_task * (counts.ntasks or 0)
    if total and counts.max_nodes:
        counts.max_nodes = min(counts.max_nodes, total)


def _raise_min_cpus(job: JobFields, counts: Counts, gpus: int, release: Release) -> None:
    cpus_per_gpu = job.cpus_per_gpu or 0
    if gpus * cpus_per_gpu > counts.min_cpus and release.has(Difference.CPUS_PER_GPU_RAISES_MIN_CPUS):
        _set_min_cpus(counts, (gpus, "GPUs"), (cpus_per_gpu, "CPUs per GPU"))
    tasks = counts.ntasks or 0
    cpus_per_task = counts.cpus_per_task or 0
    has_gres = gpus or (job.gres and job.gres.items)
    if has_gres and tasks * cpus_per_task > counts.min_cpus and release.has(Difference.GRES_TASKS_RAISE_MIN_CPUS):
        _set_min_cpus(counts, (tasks, "tasks"), (cpus_per_task, "CPUs per task"))
