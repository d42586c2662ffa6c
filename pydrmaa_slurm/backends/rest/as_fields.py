"""A job for v0.0.40 and later, which take the controller's own fields and derive nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

from native_spec_grammar import Binding

from ...model.counts import passed_on
from ...model.descriptor import JobDescriptor
from ...slurm.job_desc import MAIL, MEM_PER_CPU, NICE_OFFSET, NO_VAL16, controller_request
from ...slurm.passed_options import FLAGS, THREAD_SPEC, untranslated
from .api import Json
from .refusals import Inexpressible

_KEYS = {  # by the controller's name
    **{name: name for name in ("name", "account", "partition", "qos", "reservation", "comment", "wckey", "licenses")},
    **{name: name for name in ("mail_user", "prefer", "dependency", "deadline", "begin_time", "time_limit")},
    **{name: name for name in ("cpus_per_task", "sockets_per_node", "cores_per_socket", "threads_per_core")},
    **{name: name for name in ("tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task", "tres_bind")},
    **{name: name for name in ("tres_freq", "cpus_per_tres", "ntasks_per_tres", "batch_features", "burst_buffer")},
    **{name: name for name in ("container", "container_id", "container_type", "extra", "mcs_label", "network")},
    **{name: name for name in ("delay_boot", "segment_size", "oom_kill_step")},
    **{f"ntasks_per_{unit}": f"tasks_per_{unit}" for unit in ("node", "socket", "core")},
    "min_cpus": "minimum_cpus",
    "num_tasks": "tasks",
    "min_nodes": "minimum_nodes",
    "max_nodes": "maximum_nodes",
    "job_size_str": "nodes",
    "pn_min_cpus": "minimum_cpus_per_node",
    "pn_min_tmp_disk": "temporary_disk_per_node",
    "mem_per_tres": "memory_per_tres",
    "features": "constraints",
    "cluster_features": "cluster_constraint",
    "array_inx": "array",
    "time_min": "time_minimum",
    "warn_time": "kill_warning_delay",
    "work_dir": "current_working_directory",
    "std_in": "standard_input",
    "std_out": "standard_output",
    "std_err": "standard_error",
    "acctg_freq": "account_gather_frequency",
    "req_context": "selinux_context",
    "req_switch": "required_switches",
    "wait4switch": "wait_for_switch",
}
_SWITCHES = ("contiguous", "overcommit", "requeue", "reboot", "kill_on_node_fail", "wait_all_nodes")
_TEXTS = {"user_id": "user_id", "group_id": "group_id", "warn_signal": "kill_warning_signal"}
_LISTS = {"req_nodes": "required_nodes", "exc_nodes": "excluded_nodes"}
_CHOICES = {"shared": ("none", "oversubscribe", "user", "mcs", "topo"), "open_mode": ("", "APPEND", "TRUNCATE")}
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
    **{f"TIME_LIMIT_{share}": f"TIME={share}%" for share in (90, 80, 50)},
}
_BITS: Mapping[str, tuple[str, Mapping[str, int]]] = {
    "bitflags": ("flags", FLAGS),
    "mail_type": ("mail_type", MAIL),
    "warn_flags": ("kill_warning_flags", {"BATCH_JOB": 1, "RESERVATION_JOB": 256}),
}
# The keys that some versions lack, and would pass over with a warning: the option, and the versions that have it.
_UNEVEN = {
    "cores_per_socket": ("--cores-per-socket", (40, 45)),
    "distribution": ("--distribution", range(41, 46)),
    "segment_size": ("--segment", range(41, 46)),
    "oom_kill_step": ("--oom-kill-step", range(42, 46)),
    "container_type": ("--container-type", (45,)),
}
_NEED_NO_FIELD = ("--get-user-env", "--cpu-freq", "--profile")


def as_fields(job: JobDescriptor, release: str, variables: dict[str, str], version: int) -> Json:
    if options := [option for option in untranslated(job) if option not in _NEED_NO_FIELD]:
        raise Inexpressible(*options)
    request: Json = controller_request(job, release)
    body = dict(_encoded(name, value) for name, value in request.items())
    body.update(_left_out(job))
    if options := [option for key, (option, versions) in _UNEVEN.items() if key in body and version not in versions]:
        raise Inexpressible(*options)
    if version in _UNEVEN["oom_kill_step"][1]:
        body.setdefault("oom_kill_step", NO_VAL16)  # or slurmrestd would send 0, overriding the site's default
    for_srun = {f"SLURM_{name.upper()}": request[name] for name in ("tres_per_task", "tres_bind") if name in request}
    return body | {"environment": [f"{name}={value}" for name, value in (variables | for_srun).items()]}


def _encoded(name: str, value: Any) -> tuple[str, object]:
    match name:
        case _ if name in _KEYS:
            return _KEYS[name], value
        case _ if name in _SWITCHES:
            return name, bool(value)
        case _ if name in _TEXTS:
            return _TEXTS[name], str(value)
        case _ if name in _LISTS:
            return _LISTS[name], [value]
        case _ if name in _CHOICES:
            return name, [_CHOICES[name][value]]
        case _ if name in _BITS:
            key, bits = _BITS[name]
            return key, [_FLAG_NAMES.get(flag, flag) for flag, bit in bits.items() if value & bit]
        case "pn_min_memory":
            return "memory_per_cpu" if value & MEM_PER_CPU else "memory_per_node", value & ~MEM_PER_CPU
        case "core_spec":
            return "thread_specification" if value & THREAD_SPEC else "core_specification", value & ~THREAD_SPEC
        case "priority":
            return (name, value) if value else ("hold", True)
        case "nice":
            return name, value - NICE_OFFSET
    raise Inexpressible(name)


def _left_out(job: JobDescriptor) -> Iterator[tuple[str, object]]:
    if job.distribution:
        yield "distribution", job.distribution
    if job.mem_bind:
        yield from _memory_binding(job.mem_bind)
    options = passed_on(job)
    if "cpu-freq" in options:
        yield "cpu_frequency", options["cpu-freq"]
    if "profile" in options:
        kinds = options["profile"].upper().replace("ALL", "ENERGY,LUSTRE,NETWORK,TASK")
        yield "profile", kinds.split(",")


def _memory_binding(binding: Binding) -> Iterator[tuple[str, object]]:
    kind = (binding.type or "").removesuffix("_mem").upper()
    yield "memory_binding_type", [*filter(None, [kind]), *map(str.upper, binding.flags - {"quiet", "nosort"})]
    if binding.entries:
        spell = hex if kind == "MASK" else str
        yield "memory_binding", ",".join(spell(entry) + f"*{times}" * (times > 1) for entry, times in binding.entries)
