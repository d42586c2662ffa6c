"""What slurmrestd cannot be told, and what only sbatch would have noticed."""

from collections.abc import Iterator

from native_spec_grammar import GresList

from ...errors import DeniedByDrmException
from ...model.counts import counts_before_gpus, derive_counts, passed_on
from ...model.descriptor import JobDescriptor


class Inexpressible(Exception):
    """Its arguments are the options, as sbatch spells them."""


def check_consistency(job: JobDescriptor, release: str) -> None:
    """The controller would take these contradictions, and quietly pass over one side."""
    for contradiction in _contradictions(job, release):
        raise DeniedByDrmException(contradiction)


def _contradictions(job: JobDescriptor, release: str) -> Iterator[str]:
    options = passed_on(job)
    if options.keys() >= {"core-spec", "thread-spec"}:
        yield "--core-spec and --thread-spec exclude each other"
    if release < "23.02" and job.nodelist and job.nodes and 0 < job.nodes.maximum < len(set(job.nodelist.names())):
        yield f"--nodelist names more nodes than --nodes={job.nodes} allows"
    if not (job.ntasks_per_gpu or job.cpus_per_gpu or job.gpus or job.gpus_per_node):
        return
    asked, derived = counts_before_gpus(job, release), derive_counts(job, release)
    total, per_task = _gpus(job.gpus), _gpus(job.gpus_per_task)
    if job.cpus_per_gpu and asked.cpus_per_task and release >= "23.11":
        yield "--cpus-per-gpu and --cpus-per-task exclude each other"
    if job.gpus_per_node and _gpus(job.gres) and release >= "26.05":
        yield "--gpus-per-node and --gres=gpu exclude each other"
    if job.ntasks_per_gpu and (per_task or job.gpus_per_socket or job.ntasks_per_node or "tres-per-task" in options):
        yield "--ntasks-per-gpu excludes --gpus-per-task, --gpus-per-socket, --ntasks-per-node and --tres-per-task"
    if job.ntasks_per_gpu and not derived.ntasks:
        yield "--ntasks-per-gpu needs a number of GPUs or of tasks"
    if total and per_task and derived.ntasks and total != per_task * derived.ntasks:
        yield f"{derived.ntasks} tasks with --gpus-per-task={job.gpus_per_task} do not make --gpus={job.gpus}"
    nodes = derived.min_nodes
    if nodes and asked.min_nodes and not asked.min_nodes <= nodes <= (asked.max_nodes or nodes):
        yield f"--gpus={job.gpus} and the GPUs for each node make {nodes} nodes, which is not the number asked for"


def _gpus(request: GresList | None) -> int:
    return request.count("gpu") if request else 0
