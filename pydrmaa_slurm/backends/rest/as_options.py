"""A job for v0.0.38, which takes sbatch's options under other names but derives few of its counts."""

import time
from collections.abc import Iterator

from native_spec_grammar import render

from ...model.counts import counts_before_gpus, derive_counts, hints, passed_on
from ...model.descriptor import JobDescriptor
from ...slurm.job_desc import INFINITE16, controller_request, slurm_pattern
from .api import Json
from .refusals import Inexpressible

_KEYS = {  # by the descriptor's field
    **{name: name for name in ("name", "account", "partition", "qos", "reservation", "comment", "wckey", "licenses")},
    **{name: name for name in ("gres", "gpus", "gpus_per_node", "gpus_per_socket", "gpus_per_task", "cpus_per_gpu")},
    **{name: name for name in ("constraint", "prefer", "dependency", "array", "open_mode")},
    **{name: name for name in ("ntasks_per_core", "ntasks_per_gpu", "nice", "hold", "oversubscribe", "mail_user")},
    **{f"mem_per_{unit}": f"memory_per_{unit}" for unit in ("node", "cpu", "gpu")},
    "working_directory": "current_working_directory",
    "mem_bind": "memory_binding",
    "tmp_disk": "temporary_disk_per_node",
    "exclude": "exclude_nodes",
    "time_limit": "time_limit",
    "time_min": "time_minimum",
    "mail_types": "mail_type",
}
_STREAMS = {"stdin": "standard_input", "stdout": "standard_output", "stderr": "standard_error"}
_COUNTS = {"min_cpus_per_node": "minimum_cpus_per_node"} | {
    name: name
    for name in (
        *("ntasks", "cpus_per_task", "ntasks_per_node", "ntasks_per_socket"),
        *("sockets_per_node", "cores_per_socket", "threads_per_core"),
    )
}
_ELSEWHERE = {  # in the environment or the counts
    *("export", "export_file", "cpu_bind", "other_options", "nodes", "nodelist", "topology", "hint"),
    *_COUNTS,
}
_PASSED_ON = {  # by option. --batch and --profile have keys too, which make slurmrestd read stray memory.
    **{name: name.replace("-", "_") for name in ("cluster-constraint", "container", "delay-boot", "gres-flags")},
    **{name: name.replace("-", "_") for name in ("mcs-label", "no-kill", "priority", "spread-job")},
    "acctg-freq": "account_gather_frequency",
    "bb": "burst_buffer",
    "core-spec": "core_specification",
    "cpu-freq": "cpu_frequency",
    "gpu-bind": "gpu_binding",
    "gpu-freq": "gpu_frequency",
    "thread-spec": "thread_specification",
    "use-min-nodes": "minimum_nodes",
    "wait-all-nodes": "wait_all_nodes",
}
_NEED_NO_KEY = ("get-user-env", "parsable", "verbose", "ignore-pbs")
_FILL_NODES = (  # from CPUs such as 8(x2),4 to tasks such as 4(x2),2
    "unset SLURM_NTASKS SLURM_NPROCS; SLURM_TASKS_PER_NODE=$(comma=; for run in ${SLURM_JOB_CPUS_PER_NODE//,/ };"
    ' do cpus=${run%%[!0-9]*}; printf %s "$comma$((cpus / CPUS_PER_TASK))${run#$cpus}"; comma=,; done)'
)


def as_options(job: JobDescriptor, release: str, variables: dict[str, str]) -> Json:
    body = dict(_fields(job))
    for name, text in passed_on(job).items():
        if name in _PASSED_ON:
            body[_PASSED_ON[name]] = text or None
        elif name not in _NEED_NO_KEY:
            raise Inexpressible(f"--{name}")
    counts = counts_before_gpus(job, release)  # slurmrestd does what sbatch does about GPUs
    body |= {key: count for field, key in _COUNTS.items() if (count := getattr(counts, field)) is not None}
    if counts.min_nodes is not None:
        if job.nodes and ("," in job.nodes.text or ":" in job.nodes.text):
            raise Inexpressible(f"--nodes={job.nodes}")
        body["nodes"] = f"{counts.min_nodes}-{counts.max_nodes or 0}"
    if job.nodelist:
        body["nodelist"] = controller_request(job, release)["req_nodes"]
    if tasks := _implied_tasks(job, release):
        body["ntasks"] = tasks
    if "multithread" in hints(job, release):
        body["ntasks_per_core"] = INFINITE16
    return body | {"environment": variables}


def _implied_tasks(job: JobDescriptor, release: str) -> int | None:
    """slurmrestd reckons min_cpus for one task unless it is told of more; sbatch reckons with one on each node."""
    if not (job.nodes or job.nodelist or job.ntasks_per_node) or job.ntasks is not None:
        return None
    asked = counts_before_gpus(job, release)
    tasks = asked.min_cpus // (asked.cpus_per_task or 1)
    if asked.ntasks is not None or tasks < 2 or job.ntasks_per_gpu:
        return None
    derived = derive_counts(job, release)  # GPUs may call for other counts, which the tasks must not contradict
    is_free = not (derived.ntasks or job.gpus_per_task) and derived.min_nodes == asked.min_nodes
    return tasks if is_free or derived.ntasks == tasks else None


def unsay_tasks(job: JobDescriptor, release: str) -> str | None:
    """A line for the script, after which srun and mpirun are again free to fill the nodes."""
    if job.ntasks_per_node or job.gpus_per_task or not _implied_tasks(job, release):
        return None
    return _FILL_NODES.replace("CPUS_PER_TASK", str(job.cpus_per_task or 1))


def _fields(job: JobDescriptor) -> Iterator[tuple[str, object]]:
    for field, value in job.fields().items():
        match field:
            case _ if field in _KEYS:
                yield _KEYS[field], value if isinstance(value, int) else str(value)
            case _ if field in _STREAMS:
                yield _STREAMS[field], slurm_pattern(value, job)
            case "begin" | "deadline":
                yield "begin_time" if field == "begin" else field, f"uts{int(value.epoch(time.time()))}"
            case "signal" if not value.batch_only:  # only sbatch may say B:
                yield field, str(value)
            case "exclusive":
                yield field, value if value in ("user", "mcs", "topo", "oversubscribe") else "exclusive"
            case "requeue" if isinstance(value, bool):
                yield "requeue" if value else "no_requeue", True  # the value is not looked at
            case "kill_on_invalid_dep":
                yield "kill_on_invalid_dependency", value == "yes"
            case _ if field not in _ELSEWHERE and (options := render({field: value})):
                raise Inexpressible(*options)  # --distribution too: it has a key, which is then ignored
