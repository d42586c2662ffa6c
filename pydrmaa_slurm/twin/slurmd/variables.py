"""The variables that Slurm gives a job."""

import os
from itertools import islice

from native_spec_grammar import Binding

from ...model import patterns
from ...model.descriptor import JobDescriptor
from ..arithmetic import members
from ..layout import repeats, spread
from ..slurmctld.models import HOST, ClusterModel, JobResources
from ..slurmctld.records import SimTask

GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
_FROM_OPTIONS = (
    *("ntasks_per_node", "ntasks_per_socket", "ntasks_per_core", "ntasks_per_gpu", "threads_per_core", "distribution"),
    *("gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task", "cpus_per_gpu", "mem_per_gpu"),
)


def prefixed(values: dict[str, object]) -> dict[str, str]:
    return {f"SLURM_{name}": str(value) for name, value in values.items() if value is not None}


def listed(bits: int) -> str:
    return ",".join(map(str, members(bits)))


def tasks_per_node(job: JobDescriptor, grant: JobResources, model: ClusterModel) -> list[int]:
    counts = job.counts
    if job.ntasks_per_node and model.enforces:  # even if that is more than --ntasks
        return [job.ntasks_per_node] * len(grant.nodes)
    capacities = [node.cpus // grant.cpus_per_task for node in grant.nodes]
    if not model.enforces:
        tasks = counts.ntasks or len(capacities) * (counts.ntasks_per_node or 1)
        return spread(tasks, [tasks] * len(capacities))
    return spread(counts.ntasks or sum(capacities), capacities, pack="pack_nodes" in model.cluster.select_flags)


def job_variables(task: SimTask, grant: JobResources, model: ClusterModel) -> dict[str, str]:
    submission, job, first = task.submission, task.submission.job, grant.nodes[0]
    size, per_cpu = grant.memory
    assert submission.origin
    values = {
        "JOB_ID": task.number,
        "JOBID": task.number,
        **dict.fromkeys(("JOB_NODELIST", "NODELIST"), task.status.hosts),
        **dict.fromkeys(("JOB_NUM_NODES", "NNODES"), len(grant.nodes)),
        **dict.fromkeys(
            ("NTASKS", "NPROCS"),
            job.ntasks or job.counts.ntasks or len(grant.nodes) * (job.ntasks_per_node or 0) or None,
        ),
        **dict.fromkeys(("PROCID", "LOCALID", "NODEID", "GTIDS"), 0),
        "CLUSTER_NAME": submission.id.cluster or model.cluster.name,
        "JOB_NAME": job.name,
        "JOB_USER": patterns.user_name(os.getuid()),
        "JOB_UID": os.getuid(),
        "JOB_GID": os.getgid(),
        "JOB_PARTITION": task.status.partition,
        "JOB_ACCOUNT": job.account,
        "JOB_QOS": job.qos,
        "JOB_RESERVATION": job.reservation,
        "JOB_DEPENDENCY": job.dependency,
        "RESTART_COUNT": task.restarts or None,
        "SUBMIT_HOST": HOST,
        "SUBMIT_DIR": submission.origin.directory,
        "CPUS_ON_NODE": first.cpus,
        "JOB_CPUS_PER_NODE": repeats(node.cpus for node in grant.nodes),
        "TASKS_PER_NODE": repeats(tasks_per_node(job, grant, model)),
        "CPUS_PER_TASK": job.cpus_per_task and grant.cpus_per_task,
        "MEM_PER_CPU" if per_cpu else "MEM_PER_NODE": size or (None if model.enforces else job.mem_per_node),
        "GPUS_ON_NODE": first.gpus.bit_count() or None,
        "MEM_BIND": job.mem_bind and binding_words(job.mem_bind),
        **{name.upper(): getattr(job, name) for name in _FROM_OPTIONS},
    }
    if job.array:
        ranges = (job.bulk_part.whole,) if job.bulk_part else job.array.ranges
        values |= {
            "ARRAY_JOB_ID": submission.number,
            "ARRAY_TASK_ID": job.index_of(task.index),
            "ARRAY_TASK_COUNT": len(job.bulk_part.whole if job.bulk_part else submission.tasks),
            "ARRAY_TASK_MIN": min(span[0] for span in ranges),
            "ARRAY_TASK_MAX": max(span[-1] for span in ranges),
            "ARRAY_TASK_STEP": ranges[0].step if len(ranges) == 1 else 1,
        }
    variables = prefixed(values) | {"SLURMD_NODENAME": first.name, "ENVIRONMENT": "BATCH"}
    if first.gpus and model.enforces:
        variables |= dict.fromkeys((*GPU_VARIABLES, "SLURM_JOB_GPUS"), listed(first.gpus))
    return variables


def binding_words(binding: Binding) -> str:
    """Its flags and type in Slurm's words and order, and its list with the repeats written out."""
    words = [word for word in ("verbose", "prefer", "sort") if word in binding.flags] + [binding.type or ""]
    return ",".join(filter(None, words)) + (f":{binding_list(binding)}" if binding.entries else "")


def binding_list(binding: Binding) -> str:
    return ",".join(
        format(entry, "x" if (binding.type or "").startswith("mask") else "d") for entry in entries_of(binding)
    )


def entries_of(binding: Binding) -> list[int]:
    """No node has more tasks than this reaches."""
    return list(islice((entry for entry, times in binding.entries for _ in range(times)), 4096))
