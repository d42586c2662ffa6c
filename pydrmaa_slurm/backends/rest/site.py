"""What job_submit.lua would see of the cluster, as far as slurmrestd tells it."""

from typing import Any

from ...model.releases import ApiDifference
from ...model.site import PARTITION_STATES, Site
from .api import Api, Json, reading
from .records import number

# By Lua's name: the key in v0.0.38, and the path in later versions.
_PARTITION_PATHS = {
    "max_time": ("max_time_limit", "maximums/time"),
    "default_time": ("default_time_limit", "defaults/time"),
    "min_nodes": ("min nodes per job", "minimums/nodes"),
    "max_nodes": ("maximum_nodes_per_job", "maximums/nodes"),
    "max_cpus_per_node": ("maximum_cpus_per_node", "maximums/cpus_per_node"),
    "def_mem_per_cpu": ("default_memory_per_cpu", "defaults/partition_memory_per_cpu"),
    "def_mem_per_node": ("default_memory_per_node", "defaults/partition_memory_per_node"),
    "max_mem_per_cpu": ("maximum_memory_per_cpu", "maximums/partition_memory_per_cpu"),
    "max_mem_per_node": ("maximum_memory_per_node", "maximums/partition_memory_per_node"),
    "nodes": ("nodes", "nodes/configured"),
    "total_nodes": ("total_nodes", "nodes/total"),
    "total_cpus": ("total_cpus", "cpus/total"),
    "qos": ("qos", "qos/assigned"),
    "alternate": ("alternative", "alternate"),
    "allow_accounts": ("allowed_accounts", "accounts/allowed"),
    "deny_accounts": ("denied_accounts", "accounts/deny"),
    "allow_groups": ("allowed_groups", "groups/allowed"),
    "allow_qos": ("allowed_qos", "qos/allowed"),
    "deny_qos": ("denied_qos", "qos/deny"),
    "priority_tier": ("priority_tier", "priority/tier"),
    "priority_job_factor": ("priority_job_factor", "priority/job_factor"),
}
_FLAT_PARTITION_PATHS = {name: flat for name, (flat, _) in _PARTITION_PATHS.items()}
_NESTED_PARTITION_PATHS = {name: nested for name, (_, nested) in _PARTITION_PATHS.items()}

# By Lua's name: the key in every version.
_RESERVATION_PATHS = {
    "node_cnt": "node_count",
    "accounts": "accounts",
    "users": "users",
    "partition": "partition",
    "node_list": "node_list",
    "features": "features",
    "licenses": "licenses",
    "start_time": "start_time",
    "end_time": "end_time",
}


def read_site(api: Api) -> Site:
    """Ask slurmrestd for the cluster's partitions and reservations."""
    with reading():
        partitions = api.get("partitions")["partitions"]
        reservations = api.get("reservations")["reservations"]
        return Site(
            release=api.release.text,
            cluster_name=api.cluster_name or Site().cluster_name,
            partitions={entry["name"]: _partition(entry, api) for entry in partitions},
            reservations={entry["name"]: _reservation(entry) for entry in reservations},
        )


def _partition(entry: Json, api: Api) -> Json:
    if api.has(ApiDifference.NESTED_PARTITIONS):
        fields = _fields(entry, _NESTED_PARTITION_PATHS)
        state = entry["partition"]["state"][0]
    else:
        fields = _fields(entry, _FLAT_PARTITION_PATHS)
        state = entry["state"]
    flags = [flag.upper() for flag in entry.get("flags", ())]  # v0.0.40 to v0.0.44 do not tell
    fields["state_up"] = PARTITION_STATES.index(state)
    fields["flag_default"] = int("DEFAULT" in flags)
    return fields


def _reservation(entry: Json) -> Json:
    fields = _fields(entry, _RESERVATION_PATHS)
    fields["duration"] = (fields["end_time"] - fields["start_time"]) // 60
    return fields


def _fields(entry: Json, paths: dict[str, str]) -> Json:
    """Return the entry's values under Lua's names, except those that are unset or unlimited."""
    fields = {}
    for name, path in paths.items():
        value = _value_at(entry, path)
        is_unlimited_memory = "mem" in name and not value
        if value not in (None, "", -1) and not is_unlimited_memory:
            fields[name] = value
    return fields


def _value_at(entry: Json, path: str) -> Any:
    value: Any = entry
    for key in path.split("/"):
        if value:
            value = value.get(key)
    if isinstance(value, dict):  # a number, with flags for "set" and "infinite"
        return number(value)
    return value
