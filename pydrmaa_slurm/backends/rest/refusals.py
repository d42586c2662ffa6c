"""Refuse jobs that slurmrestd cannot be told of, and those that only sbatch would have found fault with."""

from native_spec_grammar import GresList

from ...errors import DeniedByDrmException
from ...model.counts import counts_before_gpus, derive_counts, passed_on
from ...model.descriptor import JobDescriptor
from ...model.releases import Difference, Release


class Inexpressible(Exception):
    """The API has no way to ask for some options. They are the arguments, as sbatch spells them."""


def check_consistency(job: JobDescriptor, release: Release) -> None:
    """Raise DeniedByDrmException for options that contradict each other, as sbatch would.

    The controller would take the job, and quietly pass over one side.
    """
    options = passed_on(job)
    if "core-spec" in options and "thread-spec" in options:  # Slurm's _validate_spec_cores_options
        raise DeniedByDrmException("--core-spec and --thread-spec exclude each other")
    if job.nodelist and job.nodes and not release.has(Difference.NODELIST_MAY_EXCEED_NODES):
        hosts = set(job.nodelist.names())
        if 0 < job.nodes.maximum < len(hosts):
            raise DeniedByDrmException(f"--nodelist names more nodes than --nodes={job.nodes} allows")
    if job.ntasks_per_gpu or job.cpus_per_gpu or job.gpus or job.gpus_per_node:
        _check_gpu_options(job, release)
        _check_gpu_counts(job, release)


def _check_gpu_options(job: JobDescriptor, release: Release) -> None:
    """Refuse options that exclude each other. See Slurm's _validate_cpus_per_tres and _validate_ntasks_per_gpu."""
    is_exclusive = release.has(Difference.CPUS_PER_GPU_EXCLUDES_CPUS_PER_TASK)
    if is_exclusive and job.cpus_per_gpu and counts_before_gpus(job, release).cpus_per_task:
        raise DeniedByDrmException("--cpus-per-gpu and --cpus-per-task exclude each other")
    if job.gpus_per_node and _gpus(job.gres) and release.has(Difference.GPUS_PER_NODE_EXCLUDES_GRES):
        raise DeniedByDrmException("--gpus-per-node and --gres=gpu exclude each other")
    has_per_task = _gpus(job.gpus_per_task) or "tres-per-task" in passed_on(job)
    if job.ntasks_per_gpu and (has_per_task or job.gpus_per_socket or job.ntasks_per_node):
        raise DeniedByDrmException(
            "--ntasks-per-gpu excludes --gpus-per-task, --gpus-per-socket, --ntasks-per-node and --tres-per-task"
        )


def _check_gpu_counts(job: JobDescriptor, release: Release) -> None:
    """Refuse numbers of GPUs, tasks and nodes that do not fit together, as Slurm's _test_gres_cnt does."""
    asked = counts_before_gpus(job, release)
    derived = derive_counts(job, release)
    if job.ntasks_per_gpu and not derived.ntasks:
        raise DeniedByDrmException("--ntasks-per-gpu needs a number of GPUs or of tasks")
    total = _gpus(job.gpus)
    per_task = _gpus(job.gpus_per_task)
    if total and per_task and derived.ntasks and total != per_task * derived.ntasks:
        raise DeniedByDrmException(
            f"{derived.ntasks} tasks with --gpus-per-task={job.gpus_per_task} do not make --gpus={job.gpus}"
        )
    nodes = derived.min_nodes
    if nodes and asked.min_nodes and not asked.min_nodes <= nodes <= (asked.max_nodes or nodes):
        raise DeniedByDrmException(
            f"--gpus={job.gpus} and the GPUs for each node make {nodes} nodes, which is not the number asked for"
        )


def _gpus(request: GresList | None) -> int:
    if request is None:
        return 0
    return request.count("gpu")
