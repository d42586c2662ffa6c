"""The names and values that each release of Slurm gives a script.

Check them against _get_job_req_field, _set_job_req_field, _part_rec_field and _resv_field in Slurm's job_submit_lua.c,
and _register_slurm_output_functions in its slurm_lua.c.
"""

from collections.abc import Mapping

from ...model.releases import Difference, Release
from ...model.site import Site
from ...slurm.constants import (
    INFINITE,
    INFINITE64,
    JOB_FLAGS,
    MAIL_FLAGS,
    MEM_PER_CPU,
    NICE_OFFSET,
    NO_VAL,
    NO_VAL8,
    NO_VAL16,
    NO_VAL64,
    SHARED,
)
from ...slurm.tres import gres_prefix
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
# For each writable field: how many values its number can take, or 0 for text.
_WRITABLE = {
    **dict.fromkeys(_TEXTS, 0),
    **dict.fromkeys(_16_BITS, 2**16),
    **dict.fromkeys(_32_BITS, 2**32),
    **dict.fromkeys(_64_BITS, 2**64),
}

_ALWAYS_0 = _names("boards_per_node ntasks_per_board sockets_per_board spank_job_env_size")
_READ_ONLY = _ALWAYS_0 | _names("""
    alloc_node argc argv assoc_qos cron_job default_account default_qos environment group_id het_job_offset network
    ntasks_per_core req_context user_id user_name
""")
_READABLE = dict.fromkeys(_WRITABLE.keys() | _READ_ONLY, True)
_ALIASES = {
    "gres": "tres_per_node",
    "ntasks_per_gpu": "ntasks_per_tres",
    "oversubscribe": "shared",
    "pack_job_offset": "het_job_offset",
}

_0_IF_UNSET = _names("begin_time bitflags contiguous end_time immediate mail_type power_flags segment_size")
# What a script reads from a numeric field that the job does not set. Later entries override earlier ones.
UNSET: dict[str, int] = {
    **dict.fromkeys(_16_BITS, NO_VAL16),
    **dict.fromkeys(_32_BITS, NO_VAL),
    **dict.fromkeys(_ALWAYS_0 | _0_IF_UNSET, 0),
    "argc": 1,
    "cron_job": False,
    "het_job_offset": NO_VAL,
    "ntasks_per_core": NO_VAL16,
    "pn_min_memory": NO_VAL64,
}

# The constants in the table `slurm`, apart from the error codes.
_CONSTANTS = {
    "SUCCESS": 0,
    "ERROR": -1,
    "FAILURE": -1,
    "ALLOC_SID_ADMIN_HOLD": 1,
    "ALLOC_SID_USER_HOLD": 2,
    "NO_VAL": NO_VAL,
    "NO_VAL8": NO_VAL8,
    "NO_VAL16": NO_VAL16,
    "NO_VAL64": NO_VAL64,
    "INFINITE": INFINITE,
    "INFINITE64": INFINITE64,
    "MEM_PER_CPU": MEM_PER_CPU,
    "NICE_OFFSET": NICE_OFFSET,
    "SHARED_FORCE": 2**15,
    "JOB_SHARED_NONE": SHARED[True],
    "JOB_SHARED_OK": SHARED["oversubscribe"],
    "JOB_SHARED_USER": SHARED["user"],
    "JOB_SHARED_MCS": SHARED["mcs"],
    "MAIL_JOB_BEGIN": MAIL_FLAGS["BEGIN"],
    "MAIL_JOB_END": MAIL_FLAGS["END"],
    "MAIL_JOB_FAIL": MAIL_FLAGS["FAIL"],
    "MAIL_JOB_REQUEUE": MAIL_FLAGS["REQUEUE"],
    "MAIL_JOB_STAGE_OUT": MAIL_FLAGS["STAGE_OUT"],
    "MAIL_JOB_TIME100": MAIL_FLAGS["TIME_LIMIT"],
    "MAIL_JOB_TIME890": MAIL_FLAGS["TIME_LIMIT_90"],  # so Slurm spells it
    "MAIL_JOB_TIME80": MAIL_FLAGS["TIME_LIMIT_80"],
    "MAIL_JOB_TIME50": MAIL_FLAGS["TIME_LIMIT_50"],
    "MAIL_INVALID_DEPEND": MAIL_FLAGS["INVALID_DEPEND"],
    **{name: flag for name, flag in JOB_FLAGS.items() if name not in ("JOB_NTASKS_SET", "JOB_CPUS_SET")},
}

_PARTITION_DEFAULTS = {
    "default_time": NO_VAL,
    "flag_default": 0,
    "flags": 0,
    "max_cpus_per_node": INFINITE,
    "max_cpus_per_socket": INFINITE,
    "max_nodes": INFINITE,
    "max_share": 1,
    "max_time": INFINITE,
    "min_nodes": 0,
    "priority_job_factor": 1,
    "priority_tier": 1,
    "state_up": 3,
    "total_cpus": 0,
    "total_nodes": 0,
}
_PARTITION_ALIASES = {"max_oversubscribe": "max_share", "min_nodes_orig": "min_nodes", "max_nodes_orig": "max_nodes"}
_RESERVATION_DEFAULTS = {"flags": 0, "node_cnt": 0, "full_nodes": True, "flags_set_node": False}

# The fields and constants that not every release has.
_ADDED_BY = {
    "max_cpus_per_socket": Difference.LUA_MAX_CPUS_PER_SOCKET,
    "mcs_label": Difference.LUA_MCS_LABEL,
    "GRES_ALLOW_TASK_SHARING": Difference.LUA_GRES_SHARING_FLAGS,
    "GRES_MULT_TASKS_PER_SHARING": Difference.LUA_GRES_SHARING_FLAGS,
    "GRES_ONE_TASK_PER_SHARING": Difference.LUA_GRES_SHARING_FLAGS,
    "STEPMGR_ENABLED": Difference.LUA_STEPMGR_FLAG,
    "assoc_qos": Difference.LUA_ASSOC_QOS,
    "segment_size": Difference.LUA_SEGMENTS,
    "CONSOLIDATE_SEGMENTS": Difference.LUA_SEGMENTS,
    "SPREAD_SEGMENTS": Difference.LUA_SEGMENTS,
    "EXPEDITED_REQUEUE": Difference.LUA_EXPEDITED_REQUEUE_FLAG,
    "core_spec": Difference.LUA_CORE_SPEC,
    "thread_spec": Difference.LUA_CORE_SPEC,
}
_REMOVED_BY = {"power_flags": Difference.LUA_LACKS_POWER_FLAGS}


def interface(site: Site) -> dict[str, object]:
    """Return what slurm.lua needs to know for as long as a script is loaded."""
    release = Release.parse(site.release)
    return {
        "constants": {**_in_release(_CONSTANTS, release), **named_codes(release), "CLUSTER_NAME": site.cluster_name},
        "names_every_error": release.has(Difference.LUA_NAMES_EVERY_ERROR),
        "readable": _in_release(_READABLE, release),
        "writable": _in_release(_WRITABLE, release),
        "unset": UNSET,
        "aliases": _ALIASES,
        "gres_prefix": gres_prefix(release),
    }


def site_tables(site: Site) -> dict[str, object]:
    """Return the partitions, reservations and accounts, which can change while a script is loaded."""
    release = Release.parse(site.release)
    return {
        "partitions": {name: _partition(name, fields, release) for name, fields in site.partitions.items()},
        "reservations": {name: {**_RESERVATION_DEFAULTS, **fields} for name, fields in site.reservations.items()},
        "default_account": site.default_account,
        "accounts": site.accounts,
        "qos_priorities": site.qos_priorities,
    }


def _in_release(table: Mapping[str, int], release: Release) -> dict[str, int]:
    """Return the table without the names that this release lacks."""
    not_yet_added = {name for name, difference in _ADDED_BY.items() if not release.has(difference)}
    removed = {name for name, difference in _REMOVED_BY.items() if release.has(difference)}
    return {name: value for name, value in table.items() if name not in not_yet_added and name not in removed}


def _partition(name: str, given: Mapping[str, object], release: Release) -> dict[str, object]:
    fields = {**_in_release(_PARTITION_DEFAULTS, release), "name": name, **given}
    # Slurm keeps one number for each memory limit. Unless that is per CPU, it reads as per node.
    if "def_mem_per_cpu" not in fields:
        fields.setdefault("def_mem_per_node", 0)
    if "max_mem_per_cpu" not in fields:
        fields.setdefault("max_mem_per_node", 0)
    for alias, field in _PARTITION_ALIASES.items():
        fields.setdefault(alias, fields[field])
    return fields
