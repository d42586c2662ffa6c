"""A job for v0.0.38, which takes sbatch's options under other names but derives few of its counts.

Check it against _fill_job_desc_from_opts and the table of parameters in Slurm's plugins/openapi/v0.0.38/jobs.c.
"""

import time
from typing import Any

from native_spec_grammar import render

from ...model.counts import counts_before_gpus, derive_counts, hints, passed_on
from ...model.descriptor import JobDescriptor
from ...model.releases import Release
from ...slurm.constants import INFINITE16
from ...slurm.job_desc import controller_request, slurm_pattern
from ...slurm.wire_names import COUNT, FIELDS, PASSED_OPTIONS, PATTERN, SBATCH_ONLY_OPTIONS
from .api import Json
from .refusals import Inexpressible

# The API has keys for three more options, which the table of names leaves out on purpose.
# It ignores that for --distribution, and those for --batch and --profile make slurmrestd read stray memory.
_FIELD_KEYS = {field: row.v38 for field, row in FIELDS.items() if row.v38 and row.encoding is not COUNT}
_COUNT_KEYS = {field: row.v38 for field, row in FIELDS.items() if row.v38 and row.encoding is COUNT}
_OPTION_KEYS = {option: row.v38 for option, row in PASSED_OPTIONS.items() if row.v38}

# What reaches the job through the environment or the counts. Anything else without a key is refused.
_FIELDS_SENT_OTHERWISE = {
    "export",
    "export_file",
    "cpu_bind",
    "other_options",
    "nodes",
    "nodelist",
    "topology",
    "hint",
    *_COUNT_KEYS,
}
_OPTIONS_WITHOUT_KEY = {"get-user-env", *SBATCH_ONLY_OPTIONS}

# Shell code that forgets the number of tasks, and turns CPUs such as 8(x2),4 into tasks such as 4(x2),2.
_UNSET_NTASKS = (
    "unset SLURM_NTASKS SLURM_NPROCS; SLURM_TASKS_PER_NODE=$(comma=; for run in ${SLURM_JOB_CPUS_PER_NODE//,/ };"
    ' do cpus=${run%%[!0-9]*}; printf %s "$comma$((cpus / CPUS_PER_TASK))${run#$cpus}"; comma=,; done)'
)


def job_v38(job: JobDescriptor, release: Release, variables: dict[str, str]) -> Json:
    """Return the `job` object of a submission in v0.0.38. Raises Inexpressible."""
    body: Json = {}
    for field, value in job.fields().items():
        if field in _FIELD_KEYS:
            key, json_value = _key_and_value(field, value, job)
            body[key] = json_value
        elif field not in _FIELDS_SENT_OTHERWISE:
            _refuse(field, value)
    for option, text in passed_on(job).items():
        if option in _OPTION_KEYS:
            body[_OPTION_KEYS[option]] = text or None
        elif option not in _OPTIONS_WITHOUT_KEY:
            raise Inexpressible(f"--{option}")
    _add_counts(body, job, release)
    body["environment"] = variables
    return body


def unset_ntasks_line(job: JobDescriptor, release: Release) -> str | None:
    """Return a line for the script that hides a number of tasks which was sent only for slurmrestd's sake.

    After it, srun and mpirun are again free to fill the nodes. None means that no line is needed.
    """
    if job.ntasks_per_node or job.gpus_per_task or not _implied_tasks(job, release):
        return None
    return _UNSET_NTASKS.replace("CPUS_PER_TASK", str(job.cpus_per_task or 1))


def _key_and_value(field: str, value: Any, job: JobDescriptor) -> tuple[str, object]:
    key = _FIELD_KEYS[field]
    match field:
        case "begin" | "deadline":
            return key, f"uts{int(value.epoch(time.time()))}"
        case "signal" if value.batch_only:  # only sbatch may say B:
            _refuse(field, value)
        case "exclusive" if value not in ("user", "mcs", "topo", "oversubscribe"):
            return key, "exclusive"
        case "requeue" if value is False:
            return "no_requeue", True  # slurmrestd looks only at the key
        case "requeue" if value is not True:
            _refuse(field, value)
        case "kill_on_invalid_dep":
            return key, value == "yes"
    if FIELDS[field].encoding is PATTERN:
        return key, slurm_pattern(value, job)
    if isinstance(value, int):
        return key, value
    return key, str(value)


def _refuse(field: str, value: object) -> None:
    """Raise Inexpressible if an option sets the field. The script and the environment carry the other fields."""
    options = render({field: value})
    if options:
        raise Inexpressible(*options)


def _add_counts(body: Json, job: JobDescriptor, release: Release) -> None:
    counts = counts_before_gpus(job, release)  # slurmrestd does what sbatch does about GPUs
    for field, key in _COUNT_KEYS.items():
        if (count := getattr(counts, field)) is not None:
            body[key] = count
    if job.nodes and job.nodes.lists_sizes:
        raise Inexpressible(f"--nodes={job.nodes}")
    if counts.min_nodes is not None:
        body["nodes"] = f"{counts.min_nodes}-{counts.max_nodes or 0}"
    if job.nodelist:
        body["nodelist"] = controller_request(job, release)["req_nodes"]
    if tasks := _implied_tasks(job, release):
        body["ntasks"] = tasks
    if "multithread" in hints(job, release):
        body["ntasks_per_core"] = INFINITE16


def _implied_tasks(job: JobDescriptor, release: Release) -> int | None:
    """Return the number of tasks to send, though the job names none, so that it gets the CPUs that sbatch asks for.

    slurmrestd derives min_cpus for one task unless it is told of more; sbatch allows for one on each node.
    """
    if job.ntasks is not None or not (job.nodes or job.nodelist or job.ntasks_per_node):
        return None
    asked = counts_before_gpus(job, release)
    tasks = asked.min_cpus // (asked.cpus_per_task or 1)
    if asked.ntasks is not None or tasks < 2 or job.ntasks_per_gpu:
        return None
    derived = derive_counts(job, release)  # GPUs may call for other counts, which the tasks must not contradict
    gpus_leave_tasks_open = not (derived.ntasks or job.gpus_per_task) and derived.min_nodes == asked.min_nodes
    if gpus_leave_tasks_open or derived.ntasks == tasks:
        return tasks
    return None
