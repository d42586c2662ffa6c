"""A job for v0.0.40 and later, which take the controller's own fields and derive nothing.

The keys are those of the JOB_DESC_MSG parser in Slurm's data_parser plugins.
"""

from typing import Any

from native_spec_grammar import Binding

from ...model.counts import passed_on
from ...model.descriptor import JobDescriptor
from ...model.releases import ApiDifference, Release
from ...slurm.constants import (
    CORE_SPEC_THREAD,
    JOB_FLAGS,
    KILL_JOB_BATCH,
    KILL_JOB_RESV,
    MAIL_FLAGS,
    MEM_PER_CPU,
    NICE_OFFSET,
    NO_VAL16,
    OPEN_MODE_APPEND,
    OPEN_MODE_TRUNCATE,
)
from ...slurm.job_desc import controller_request
from ...slurm.passed_options import untranslated
from ...slurm.wire_names import DERIVED_REST_KEYS, FIELDS, FLAG, PASSED_OPTIONS
from .api import Json
from .refusals import Inexpressible

# The key for each field and passed option.
_KEY_OF = {name: row.rest for name, row in (FIELDS | PASSED_OPTIONS).items() if row.rest}

# Tables by the member of job_desc: its key, and then its type where JSON's differs from C's.
_ROWS = [*FIELDS.values(), *PASSED_OPTIONS.values()]
_KEYS = {row.job_desc: row.rest for row in _ROWS if row.job_desc and row.rest} | DERIVED_REST_KEYS
_BOOLEANS = {row.job_desc for row in _ROWS if row.encoding is FLAG} | {"requeue", "kill_on_node_fail", "wait_all_nodes"}
_STRINGS = {"user_id", "group_id", "warn_signal"}
_LISTS = {"req_nodes", "exc_nodes"}
_CHOICES = {
    "shared": {0: "none", 1: "oversubscribe", 2: "user", 3: "mcs", 4: "topo"},
    "open_mode": {OPEN_MODE_APPEND: "APPEND", OPEN_MODE_TRUNCATE: "TRUNCATE"},
}
_BITS = {
    "bitflags": JOB_FLAGS,
    "mail_type": MAIL_FLAGS,
    "warn_flags": {"BATCH_JOB": KILL_JOB_BATCH, "RESERVATION_JOB": KILL_JOB_RESV},
}

# The API's names for the flags that it renames.
_FLAG_NAMES = {
    "KILL_INV_DEP": "KILL_INVALID_DEPENDENCY",
    "NO_KILL_INV_DEP": "NO_KILL_INVALID_DEPENDENCY",
    "GRES_ENFORCE_BIND": "GRES_BINDING_ENFORCED",
    "GRES_DISABLE_BIND": "GRES_BINDING_DISABLED",
    "GRES_MULT_TASKS_PER_SHARING": "GRES_MULTIPLE_TASKS_PER_SHARING",
    "USE_MIN_NODES": "PREFER_MINIMUM_NODE_COUNT",
    "JOB_NTASKS_SET": "EXACT_TASK_COUNT_REQUESTED",
    "JOB_CPUS_SET": "EXACT_CPU_COUNT_REQUESTED",
    "INVALID_DEPEND": "INVALID_DEPENDENCY",
    "TIME_LIMIT": "TIME=100%",
    "TIME_LIMIT_90": "TIME=90%",
    "TIME_LIMIT_80": "TIME=80%",
    "TIME_LIMIT_50": "TIME=50%",
}

# The keys that some versions lack, and would pass over with a warning, each with the option that needs it.
_KEYS_OF_SOME_VERSIONS = {
    "cores_per_socket": ("--cores-per-socket", ApiDifference.CORES_PER_SOCKET_KEY),
    "distribution": ("--distribution", ApiDifference.DISTRIBUTION_KEY),
    "segment_size": ("--segment", ApiDifference.SEGMENT_SIZE_KEY),
    "oom_kill_step": ("--oom-kill-step", ApiDifference.OOM_KILL_STEP_KEY),
    "container_type": ("--container-type", ApiDifference.CONTAINER_TYPE_KEY),
}

# `controller_request` leaves these out, but they get a key here, or a variable.
_SENT_OTHERWISE = ("--get-user-env", "--cpu-freq", "--profile")

# The variables in which srun finds members of job_desc.
_SRUN_VARIABLES = {"tres_per_task": "SLURM_TRES_PER_TASK", "tres_bind": "SLURM_TRES_BIND"}


def job_v40(job: JobDescriptor, release: Release, variables: dict[str, str], version: int) -> Json:
    """Return the `job` object of a submission in v0.0.`version`. Raises Inexpressible."""
    left_out = [option for option in untranslated(job) if option not in _SENT_OTHERWISE]
    if left_out:
        raise Inexpressible(*left_out)
    request = controller_request(job, release)
    body = dict(_key_and_value(name, value) for name, value in request.items())
    body.update(_keys_beyond_request(job))
    _check_keys_exist(body, version)
    if ApiDifference.OOM_KILL_STEP_KEY.is_in(version):
        body.setdefault("oom_kill_step", NO_VAL16)  # or slurmrestd would send 0, overriding the site's default

    environment = dict(variables)
    for name, variable in _SRUN_VARIABLES.items():
        if name in request:
            environment[variable] = str(request[name])
    body["environment"] = [f"{name}={value}" for name, value in environment.items()]
    return body


def _key_and_value(name: str, value: Any) -> tuple[str, object]:
    """Translate one member of job_desc. Three of them hold either of two things, for which the API has two keys."""
    match name:
        case "pn_min_memory" if value & MEM_PER_CPU:
            return _KEY_OF["mem_per_cpu"], value & ~MEM_PER_CPU
        case "pn_min_memory":
            return _KEY_OF["mem_per_node"], value
        case "core_spec" if value & CORE_SPEC_THREAD:
            return _KEY_OF["thread-spec"], value & ~CORE_SPEC_THREAD
        case "core_spec":
            return _KEY_OF["core-spec"], value
        case "priority" if value == 0:
            return _KEY_OF["hold"], True
        case "priority":
            return _KEY_OF["priority"], value
    if name not in _KEYS:
        raise Inexpressible(name)
    return _KEYS[name], _json_value(name, value)


def _json_value(name: str, value: Any) -> object:
    if name in _BOOLEANS:
        return bool(value)
    if name in _STRINGS:
        return str(value)
    if name in _LISTS:
        return [value]
    if name in _CHOICES:
        return [_CHOICES[name][value]]
    if name in _BITS:
        return [_FLAG_NAMES.get(flag, flag) for flag, bit in _BITS[name].items() if value & bit]
    if name == "nice":
        return value - NICE_OFFSET
    return value


def _keys_beyond_request(job: JobDescriptor) -> Json:
    """Return the keys for what `controller_request` leaves out."""
    body: Json = {}
    if job.distribution:
        body[_KEY_OF["distribution"]] = job.distribution
    if job.mem_bind:
        body.update(_memory_binding(job.mem_bind))
    options = passed_on(job)
    if "cpu-freq" in options:
        body[_KEY_OF["cpu-freq"]] = options["cpu-freq"]
    if "profile" in options:
        kinds = options["profile"].upper().replace("ALL", "ENERGY,LUSTRE,NETWORK,TASK")
        body[_KEY_OF["profile"]] = kinds.split(",")
    return body


def _memory_binding(binding: Binding) -> Json:
    kind = (binding.type or "").removesuffix("_mem").upper()
    words = [flag.upper() for flag in binding.flags - {"quiet", "nosort"}]
    if kind:
        words.insert(0, kind)
    body: Json = {"memory_binding_type": words}

    entries = []
    for number, repeats in binding.entries:
        entry = hex(number) if kind == "MASK" else str(number)
        if repeats > 1:
            entry += f"*{repeats}"
        entries.append(entry)
    if entries:
        body[_KEY_OF["mem_bind"]] = ",".join(entries)
    return body


def _check_keys_exist(body: Json, version: int) -> None:
    options = []
    for key, (option, difference) in _KEYS_OF_SOME_VERSIONS.items():
        if key in body and not difference.is_in(version):
            options.append(option)
    if options:
        raise Inexpressible(*options)
