"""A slurm.conf, and the files beside it, as a Cluster."""

import os
import re
from collections import defaultdict
from typing import Literal

from ...errors import DrmsInitException
from ..cluster import Cluster, Partition
from . import unmodelled
from .nodes import NodeTable, with_defaults
from .partitions import read_partition, select_parameters, select_plugin
from .reservations import read_reservations
from .syntax import ConfEntries, ConfReader

# The keys that take the rest of their line, each with the keys that such a line may have.
_LINE_KEYS = {
    "nodename": "nodename nodehostname nodeaddr bcastaddr port boards sockets socketsperboard corespersocket"
    " threadspercore cpus procs corespeccount cpuspeclist cpubind realmemory memspeclimit tmpdisk feature features gres"
    " gresconf restrictedcorespergpu weight tresweights state reason suspendtime topology parameters",
    "partitionname": "partitionname nodes default state hidden alternate allocnodes allowaccounts allowgroups allowqos"
    " denyaccounts denyqos disablerootjobs rootonly reqresv qos cpubind defcpupergpu defmempercpu defmempergpu"
    " defmempernode maxmempercpu maxmempernode defaulttime maxtime gracetime overtimelimit minnodes maxnodes"
    " maxcpuspernode maxcpuspersocket exclusive exclusiveuser exclusivetopo oversubscribe shared lln preemptmode"
    " priority priorityjobfactor prioritytier selecttypeparameters powerdownonidle resumetimeout suspendtime"
    " suspendtimeout topology tresbillingweights",
    "nodeset": "nodeset nodes feature",
    "downnodes": "downnodes state reason",
}
_LICENSE = re.compile(r"(?P<name>[^:*=,;|]+)(?:[:*=](?P<count>[0-9]{1,9}))?")


def load_cluster(path: str) -> Cluster:
    """Read a slurm.conf, with gres.conf and reservations.conf beside it. Raises DrmsInitException."""
    reader = ConfReader()
    general = ConfEntries()
    lines: dict[str, list[ConfEntries]] = {kind: [] for kind in _LINE_KEYS}
    for line in reader.lines(path):
        _classify(line, general, lines)
    nodes = NodeTable(lines["nodename"], lines["nodeset"], lines["downnodes"])
    partition_lines = list(with_defaults(lines["partitionname"], "partitionname"))
    partitions = _partitions(partition_lines, general, nodes)
    if not nodes.names:
        raise DrmsInitException(f"{path} has no NodeName line")
    if not partitions:
        raise DrmsInitException(f"{path} has no PartitionName line")

    folder = os.path.dirname(path)
    gres_lines = _optional_file(reader, os.path.join(folder, "gres.conf"))
    reservation_lines = _optional_file(reader, os.path.join(folder, "reservations.conf"))
    enforce_part_limits = _enforce_part_limits(general)
    backfill_interval = _scheduler_parameter(general, "bf_interval", 30)
    return Cluster(
        name=general.text("clustername", "sim").lower(),
        node_names=nodes.names,
        shapes=nodes.shapes,
        features=dict(nodes.features),
        down=nodes.down,
        partitions=partitions,
        default_partition=_default_partition(partition_lines),
        reservations=read_reservations(reservation_lines, nodes),
        licenses=_licenses(general),
        gres_types=frozenset(general.words("grestypes")),
        select_flags=frozenset(select_parameters(general)),
        select_plugin=select_plugin(general),
        enforce_part_limits=enforce_part_limits,
        backfill=not general.text("schedulertype").lower().endswith("builtin") and backfill_interval > 0,
        backfill_window_minutes=_scheduler_parameter(general, "bf_window", 1440),
        backfill_interval_seconds=backfill_interval,
        max_array_size=_max_array_size(general),
        max_array_tasks=max(1, _scheduler_parameter(general, "max_array_tasks", _max_array_size(general))),
        job_requeue=general.flag("jobrequeue", True),
        binds_tasks="affinity" in general.text("taskplugin"),
        has_accounting="slurmdbd" in general.text("accountingstoragetype").lower(),
        lua_script=_lua_script(general, folder),
        unmodelled=(
            *unmodelled.warnings([general], unmodelled.CLUSTER),
            *unmodelled.warnings(nodes.lines, unmodelled.NODE),
            *unmodelled.warnings(partition_lines, unmodelled.PARTITION),
            *unmodelled.warnings(gres_lines, unmodelled.GRES),
            *unmodelled.warnings(reservation_lines, unmodelled.RESERVATION),
        ),
        source_hash=hash(tuple(reader.texts)),
    )


def read_licenses(text: str) -> dict[str, int]:
    """Parse NAME[:COUNT],... into a count for each name. Raises ValueError."""
    licenses: dict[str, int] = defaultdict(int)
    for word in filter(None, re.split("[,;]", text)):
        found = _LICENSE.fullmatch(word)
        if not found:
            raise ValueError
        licenses[found["name"]] += int(found["count"] or 1)
    return dict(licenses)


def _classify(line: ConfEntries, general: ConfEntries, lines: dict[str, list[ConfEntries]]) -> None:
    """Move a line's cluster-wide entries to `general`. NodeName and its like take the rest, which goes to `lines`."""
    for key in list(line):
        if key in _LINE_KEYS:
            _check_keys(line, key)
            lines[key].append(line)
            return
        general[key] = line.pop(key)


def _check_keys(line: ConfEntries, kind: str) -> None:
    """Refuse an unknown key. Slurm would not start, and a misspelt limit must not pass for no limit."""
    unknown = line.keys() - _LINE_KEYS[kind].split()
    if unknown:
        line[unknown.pop()].refuse(f"a {line[kind].key} line has no such key")


def _optional_file(reader: ConfReader, path: str) -> list[ConfEntries]:
    if not os.path.exists(path):
        return []
    return list(reader.lines(path))


def _partitions(lines: list[ConfEntries], general: ConfEntries, nodes: NodeTable) -> dict[str, Partition]:
    partitions: dict[str, Partition] = {}
    for line in lines:
        name = line.text("partitionname")
        if name in partitions:
            line["partitionname"].refuse("this partition is defined twice")
        partitions[name] = read_partition(line, general, nodes)
    return partitions


def _default_partition(lines: list[ConfEntries]) -> str | None:
    """Return the last partition with Default=YES."""
    for line in reversed(lines):
        if line.flag("default"):
            return line.text("partitionname")
    return None


def _licenses(general: ConfEntries) -> dict[str, int]:
    if "licenses" not in general:
        return {}
    return general["licenses"].read(read_licenses, "NAME[:COUNT],...")


def _enforce_part_limits(general: ConfEntries) -> Literal["NO", "ANY", "ALL"]:
    word = general.choice("enforcepartlimits", "NO", "ANY", "ALL", "YES", "UP", "TRUE", "1", "DOWN", "FALSE", "0")
    if word == "ALL":
        return "ALL"
    if word in ("NO", "DOWN", "FALSE", "0"):
        return "NO"
    return "ANY"


def _scheduler_parameter(general: ConfEntries, name: str, default: int) -> int:
    found = re.search(rf"\b{name}=(-?[0-9]{{1,9}})", general.text("schedulerparameters").lower())
    if not found:
        return default
    return int(found[1])


def _max_array_size(general: ConfEntries) -> int:
    return general.number("maxarraysize", 1001)


def _lua_script(general: ConfEntries, folder: str) -> str | None:
    plugins = [word.rpartition("/")[2] for word in general.words("jobsubmitplugins")]
    if "lua" not in plugins:
        return None
    return os.path.join(folder, "job_submit.lua")
