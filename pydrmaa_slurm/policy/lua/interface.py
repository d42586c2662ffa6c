"""The names and values that each release of Slurm gives a script."""

from ...model.site import Site
from ...slurm.job_desc import INFINITE, MAIL, MEM_PER_CPU, NICE_OFFSET, NO_VAL, NO_VAL16, NO_VAL64, gres_prefix
from ...slurm.passed_options import FLAGS
from .codes import named_codes


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The fields of job_desc that a script can write, by their type in C.
_TEXTS = _names("""
    account acctg_freq admin_comment array_inx batch_features burst_buffer clusters comment container cpus_per_tres
    dependency exc_nodes extra features licenses mail_user mcs_label mem_per_tres name partition prefer qos req_nodes
    reservation script selinux_context std_err std_in std_out tres_bind tres_freq tres_per_job tres_per_node
    tres_per_socket tres_per_task wckey work_dir
""")
_16_BITS = _names("""
    contiguous core_spec cores_per_socket cpus_per_task immediate mail_type ntasks_per_node ntasks_per_socket
    ntasks_per_tres pn_min_cpus power_flags reboot requeue segment_size shared sockets_per_node thread_spec
    threads_per_core
""")
_32_BITS = _names("""
    cpu_freq_gov cpu_freq_max cpu_freq_min delay_boot max_cpus max_nodes min_cpus min_nodes nice num_tasks
    pn_min_tmp_disk priority req_switch site_factor time_limit time_min wait4switch
""")
_64_BITS = _names("begin_time bitflags end_time min_mem_per_cpu min_mem_per_node pn_min_memory")
_WRITABLE = dict.fromkeys(_TEXTS, 0) | dict.fromkeys(_16_BITS, 2**16) | dict.fromkeys(_32_BITS, 2**32)
_WRITABLE |= dict.fromkeys(_64_BITS, 2**64)

_ALWAYS_0 = _names("boards_per_node ntasks_per_board sockets_per_board spank_job_env_size")
_READ_ONLY = _ALWAYS_0 | _names("""
    alloc_node argc argv assoc_qos cron_job default_account default_qos environment group_id het_job_offset network
    ntasks_per_core req_context user_id user_name
""")
_ALIASES = {"gres": "tres_per_node", "oversubscribe": "shared", "ntasks_per_gpu": "ntasks_per_tres"}
_ALIASES |= {"pack_job_offset": "het_job_offset"}

UNSET: dict[str, int] = dict.fromkeys(_16_BITS | {"ntasks_per_core"}, NO_VAL16) | dict.fromkeys(_32_BITS, NO_VAL)
UNSET |= dict.fromkeys(
    _ALWAYS_0 | _names("begin_time bitflags contiguous end_time immediate mail_type power_flags segment_size"), 0
)
UNSET |= {"pn_min_memory": NO_VAL64, "het_job_offset": NO_VAL, "argc": 1, "cron_job": False}

_CONSTANTS = {"SUCCESS": 0, "ERROR": -1, "FAILURE": -1, "ALLOC_SID_ADMIN_HOLD": 1, "ALLOC_SID_USER_HOLD": 2}
_CONSTANTS |= {"NO_VAL": NO_VAL, "NO_VAL8": 2**8 - 2, "NO_VAL16": NO_VAL16, "NO_VAL64": NO_VAL64, "SHARED_FORCE": 2**15}
_CONSTANTS |= {"INFINITE": INFINITE, "INFINITE64": 2**64 - 1, "MEM_PER_CPU": MEM_PER_CPU, "NICE_OFFSET": NICE_OFFSET}
_CONSTANTS |= {f"JOB_SHARED_{name}": value for value, name in enumerate(("NONE", "OK", "USER", "MCS"))}
_CONSTANTS |= {f"MAIL_JOB_{event}": MAIL[event] for event in ("BEGIN", "END", "FAIL", "REQUEUE", "STAGE_OUT")}
_CONSTANTS |= {"MAIL_JOB_TIME100": MAIL["TIME_LIMIT"], "MAIL_JOB_TIME890": MAIL["TIME_LIMIT_90"]}  # so Slurm spells it
_CONSTANTS |= {"MAIL_JOB_TIME80": MAIL["TIME_LIMIT_80"], "MAIL_JOB_TIME50": MAIL["TIME_LIMIT_50"]}
_CONSTANTS |= {"MAIL_INVALID_DEPEND": MAIL["INVALID_DEPEND"]}
_CONSTANTS |= {name: flag for name, flag in FLAGS.items() if not name.startswith("JOB_")}

_PARTITION = {"flag_default": 0, "flags": 0, "state_up": 3, "max_time": INFINITE, "default_time": NO_VAL}
_PARTITION |= {"min_nodes": 0, "max_nodes": INFINITE, "max_cpus_per_node": INFINITE, "max_cpus_per_socket": INFINITE}
_PARTITION |= {"max_share": 1, "priority_job_factor": 1, "priority_tier": 1, "total_cpus": 0, "total_nodes": 0}
_RESERVATION = {"flags": 0, "node_cnt": 0, "full_nodes": True, "flags_set_node": False}

# Fields and constants that the oldest release lacks.
_SINCE = {"max_cpus_per_socket": "23.02", "mcs_label": "23.11", "STEPMGR_ENABLED": "24.05", "assoc_qos": "24.11"}
_SINCE |= {name: "23.11" for name in FLAGS if name.endswith("_SHARING")}
_SINCE |= dict.fromkeys(("segment_size", "SPREAD_SEGMENTS", "CONSOLIDATE_SEGMENTS", "EXPEDITED_REQUEUE"), "25.11")
_SINCE |= {"core_spec": "26.05", "thread_spec": "26.05"}
_GONE = {"power_flags": "24.05"}


def _known(items: dict[str, int], release: str) -> dict[str, int]:
    return {name: value for name, value in items.items() if _SINCE.get(name, "") <= release < _GONE.get(name, "99")}


def interface(site: Site) -> dict[str, object]:
    release = site.release
    return {
        "constants": {**_known(_CONSTANTS, release), **named_codes(release), "CLUSTER_NAME": site.cluster_name},
        "names_every_error": release >= "23.02",
        "readable": _known(dict.fromkeys(_WRITABLE.keys() | _READ_ONLY, True), release),
        "writable": _known(_WRITABLE, release),  # how many values a number can take; 0 for text
        "unset": UNSET,
        "aliases": _ALIASES,
        "gres_prefix": gres_prefix(release),
    }


def surroundings(site: Site) -> dict[str, object]:
    """What can change while a script is loaded."""
    return {
        "partitions": {name: _partition(name, {**fields}, site.release) for name, fields in site.partitions.items()},
        "reservations": {name: {**_RESERVATION, **fields} for name, fields in site.reservations.items()},
        "default_account": site.default_account,
        "accounts": site.accounts,
        "qos_priorities": site.qos_priorities,
    }


def _partition(name: str, given: dict[str, object], release: str) -> dict[str, object]:
    fields = {**_known(_PARTITION, release), "name": name, **given}
    for bound in ("def", "max"):
        if f"{bound}_mem_per_cpu" not in fields:
            fields.setdefault(f"{bound}_mem_per_node", 0)
    same = {"max_oversubscribe": "max_share", "min_nodes_orig": "min_nodes", "max_nodes_orig": "max_nodes"}
    return {alias: fields[field] for alias, field in same.items()} | fields
