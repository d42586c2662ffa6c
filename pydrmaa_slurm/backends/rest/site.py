"""What job_submit.lua would see of the cluster, as far as slurmrestd tells it."""

from collections.abc import Iterator
from typing import Any

from ...model.site import PARTITION_STATES, Site
from .api import Api, Json, reading
from .records import number

_PARTITION = {  # by Lua's name: the key in v0.0.38, and the path in later versions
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
_RESERVATION = {"node_cnt": "node_count"} | {
    name: name
    for name in ("accounts", "users", "partition", "node_list", "features", "licenses", "start_time", "end_time")
}


def read_site(api: Api) -> Site:
    with reading():
        return Site(
            release=api.release,
            cluster_name=api.cluster_name or Site().cluster_name,
            partitions={each["name"]: _partition(each, api.version) for each in api.get("partitions")["partitions"]},
            reservations={each["name"]: _reservation(each) for each in api.get("reservations")["reservations"]},
        )


def _partition(entry: Json, version: int) -> Json:
    fields = dict(_fields(entry, {name: paths[version > 38] for name, paths in _PARTITION.items()}))
    state = entry["state"] if version == 38 else entry["partition"]["state"][0]
    is_default = "DEFAULT" in map(str.upper, entry.get("flags", ()))  # v0.0.40 to v0.0.44 do not tell
    return fields | {"state_up": PARTITION_STATES.index(state), "flag_default": int(is_default)}


def _reservation(entry: Json) -> Json:
    fields = dict(_fields(entry, _RESERVATION))
    return fields | {"duration": (fields["end_time"] - fields["start_time"]) // 60}


def _fields(entry: Json, paths: dict[str, str]) -> Iterator[tuple[str, Any]]:
    """Those that are set and not unlimited."""
    for name, path in paths.items():
        value: Any = entry
        for key in path.split("/"):
            value = value and value.get(key)
        value = number(value) if isinstance(value, dict) else value
        if value not in (None, "", -1) and (value or "mem" not in name):
            yield name, value
