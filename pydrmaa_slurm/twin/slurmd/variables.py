"""The variables that Slurm gives a job."""

from native_spec_grammar import Binding

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...slurm.wire_names import FIELDS
from ..arithmetic import members
from ..layout import compress_counts, spread
from ..slurmctld.models import ClusterModel, JobResources
from ..slurmctld.records import SimTask

GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")

# Fields of a descriptor that go, as they are, into the variable of the same name.
_FROM_OPTIONS = (
    "ntasks_per_node",
    "ntasks_per_socket",
    "ntasks_per_core",
    "ntasks_per_gpu",
    "threads_per_core",
    "distribution",
    "gpus",
    "gpus_per_node",
    "gpus_per_socket",
    "gpus_per_task",
    "cpus_per_gpu",
    "mem_per_gpu",
)
_MAX_BINDING_ENTRIES = 4096  # no node has more tasks


def job_variables(task: SimTask, resources: JobResources, model: ClusterModel) -> dict[str, str]:
    """Return Slurm's variables for a task that starts. Check against Slurm's `env_array_for_batch_job`."""
    job = task.job.descriptor
    first_node = resources.nodes[0]
    node_count = len(resources.nodes)
    ntasks = job.ntasks or job.counts.ntasks or node_count * (job.ntasks_per_node or 0) or None
    memory_variable = "MEM_PER_CPU" if resources.memory.per_cpu else "MEM_PER_NODE"
    memory = resources.memory.size or None
    if not memory and not model.is_twin:
        memory = job.mem_per_node  # which may be the 0 of --mem=0
    assert task.job.inherited
    values: dict[str, object] = {
        "JOB_ID": task.number,
        "JOBID": task.number,
        "JOB_NODELIST": task.status.hosts,
        "NODELIST": task.status.hosts,
        "JOB_NUM_NODES": node_count,
        "NNODES": node_count,
        "NTASKS": ntasks,
        "NPROCS": ntasks,
        "PROCID": 0,
        "LOCALID": 0,
        "NODEID": 0,
        "GTIDS": 0,
        "CLUSTER_NAME": task.job.id.cluster or model.cluster.name,
        "JOB_NAME": job.name,
        "JOB_USER": patterns.user_name(job.context.uid),
        "JOB_UID": job.context.uid,
        "JOB_GID": job.context.gid,
        "JOB_PARTITION": task.status.partition,
        "JOB_ACCOUNT": job.account,
        "JOB_QOS": job.qos,
        "JOB_RESERVATION": job.reservation,
        "JOB_DEPENDENCY": job.dependency,
        "RESTART_COUNT": task.restarts or None,
        "SUBMIT_HOST": job.context.short_host,
        "SUBMIT_DIR": task.job.inherited.directory,
        "CPUS_ON_NODE": first_node.cpus,
        "JOB_CPUS_PER_NODE": compress_counts(node.cpus for node in resources.nodes),
        "TASKS_PER_NODE": compress_counts(_tasks_per_node(job, resources, model)),
        "CPUS_PER_TASK": job.cpus_per_task and resources.cpus_per_task,
        memory_variable: memory,
        "GPUS_ON_NODE": first_node.gpus.bit_count() or None,
        "MEM_BIND": job.mem_bind and _binding_text(job.mem_bind),
        **_array_values(task),
    }
    variables = slurm_variables(values)
    for field in _FROM_OPTIONS:
        variable = FIELDS[field].variable
        value = getattr(job, field)
        if variable and value is not None:
            variables[variable] = str(value)
    variables["SLURMD_NODENAME"] = first_node.name
    variables["ENVIRONMENT"] = "BATCH"
    if first_node.gpus and model.is_twin:
        for name in (*GPU_VARIABLES, "SLURM_JOB_GPUS"):
            variables[name] = gpu_list(first_node.gpus)
    return variables


def slurm_variables(values: dict[str, object]) -> dict[str, str]:
    """Put SLURM_ before each name, and leave out the values that are None."""
    return {f"SLURM_{name}": str(value) for name, value in values.items() if value is not None}


def gpu_list(gpus: int) -> str:
    """Write a set of GPUs as CUDA_VISIBLE_DEVICES has it, such as "0,1,3"."""
    return ",".join(map(str, members(gpus)))


def binding_entries(binding: Binding) -> list[int]:
    """Return the list of a --cpu-bind or --mem-bind, with its repeats written out."""
    entries: list[int] = []
    for entry, times in binding.entries:
        entries += [entry] * min(times, _MAX_BINDING_ENTRIES - len(entries))
    return entries


def binding_list(binding: Binding) -> str:
    """Write a binding's list as Slurm does: masks in hexadecimal, and maps in decimal."""
    is_mask = (binding.type or "").startswith("mask")
    notation = "x" if is_mask else "d"
    return ",".join(format(entry, notation) for entry in binding_entries(binding))


def _binding_text(binding: Binding) -> str:
    """Write a binding's flags and type in Slurm's words and order, and then its list."""
    words: list[str] = [word for word in ("verbose", "prefer", "sort") if word in binding.flags]
    if binding.type:
        words.append(binding.type)
    text = ",".join(words)
    if binding.entries:
        text += f":{binding_list(binding)}"
    return text


def _tasks_per_node(job: JobDescriptor, resources: JobResources, model: ClusterModel) -> list[int]:
    counts = job.counts
    node_count = len(resources.nodes)
    if not model.is_twin:
        tasks = counts.ntasks or node_count * (counts.ntasks_per_node or 1)
        return spread(tasks, [tasks] * node_count)
    if job.ntasks_per_node:  # even if that is more than --ntasks
        return [job.ntasks_per_node] * node_count
    capacities = [node.cpus // resources.cpus_per_task for node in resources.nodes]
    return spread(counts.ntasks or sum(capacities), capacities, pack="pack_nodes" in model.cluster.select_flags)


def _array_values(task: SimTask) -> dict[str, int]:
    """Return an array's variables. A bulk that was split into several arrays looks like one."""
    job = task.job.descriptor
    if not job.array:
        return {}
    ranges = job.array.ranges
    count = len(task.job.tasks)
    if job.bulk_part:
        ranges = (job.bulk_part.whole,)
        count = len(job.bulk_part.whole)
    return {
        "ARRAY_JOB_ID": task.job.number,
        "ARRAY_TASK_ID": job.index_of(task.index),
        "ARRAY_TASK_COUNT": count,
        "ARRAY_TASK_MIN": min(span[0] for span in ranges),
        "ARRAY_TASK_MAX": max(span[-1] for span in ranges),
        "ARRAY_TASK_STEP": ranges[0].step if len(ranges) == 1 else 1,
    }
