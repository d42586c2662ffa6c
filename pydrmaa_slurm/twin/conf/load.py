"""A slurm.conf, and the files beside it, as a Cluster."""

import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator

from native_spec_grammar import Moment
from native_spec_grammar.values.moments import MOMENT

from ...errors import DrmsInitException
from ..arithmetic import UNLIMITED
from ..cluster import Cluster, Partition, Reservation
from . import unmodelled
from .nodes import NodeTable, with_defaults
from .partitions import read_partition, select_parameters, select_plugin
from .syntax import ConfEntries, ConfReader

_KEYS = {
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
_LICENSE = re.compile(r"([^:*=,;|]+)(?:[:*=]([0-9]{1,9}))?")


def read_licenses(text: str) -> dict[str, int]:
    """Raises ValueError."""
    licenses: dict[str, int] = defaultdict(int)
    for word in filter(None, re.split("[,;]", text)):
        if not (found := _LICENSE.fullmatch(word)):
            raise ValueError
        licenses[found[1]] += int(found[2] or 1)
    return dict(licenses)


def load_cluster(path: str) -> Cluster:
    """Raises DrmsInitException, with file and line."""
    reader, general = ConfReader(), ConfEntries()
    lines: dict[str, list[ConfEntries]] = {kind: [] for kind in _KEYS}
    for line in reader.lines(path):
        _sort_out(line, general, lines)
    nodes = NodeTable(lines["nodename"], lines["nodeset"], lines["downnodes"])
    partition_lines = list(with_defaults(lines["partitionname"], "partitionname"))
    partitions: dict[str, Partition] = {}
    for line in partition_lines:
        if line.text("partitionname") in partitions:
            line["partitionname"].refuse("this partition is defined twice")
        partitions[line.text("partitionname")] = read_partition(line, general, nodes)
    if not nodes.names or not partitions:
        raise DrmsInitException(f"{path} has no {'PartitionName' if nodes.names else 'NodeName'} line")

    def beside(name: str) -> list[ConfEntries]:
        other = os.path.join(os.path.dirname(path), name)
        return list(reader.lines(other)) if os.path.exists(other) else []

    gres_lines, reservation_lines = beside("gres.conf"), beside("reservations.conf")
    scheduling = general.text("schedulerparameters").lower()

    def parameter(name: str, default: int) -> int:
        return int(found[1]) if (found := re.search(rf"\b{name}=(-?[0-9]{{1,9}})", scheduling)) else default

    enforce = general.choice("enforcepartlimits", "NO", "ANY", "ALL", "YES", "UP", "TRUE", "1", "DOWN", "FALSE", "0")
    uses_lua = "lua" in [word.rpartition("/")[2] for word in general.words("jobsubmitplugins")]
    return Cluster(
        name=general.text("clustername", "sim").lower(),
        node_names=nodes.names,
        shapes=nodes.shapes,
        features=dict(nodes.features),
        down=nodes.down,
        partitions=partitions,
        default_partition=next(
            (each.text("partitionname") for each in partition_lines[::-1] if each.flag("default")), None
        ),
        reservations={each.name: each for each in _reservations(reservation_lines, nodes)},
        licenses=general["licenses"].read(read_licenses, "NAME[:COUNT],...") if "licenses" in general else {},
        gres_types=frozenset(general.words("grestypes")),
        select_flags=frozenset(select_parameters(general)),
        select=select_plugin(general),
        enforce_limits="ALL" if enforce == "ALL" else "NO" if enforce in ("NO", "DOWN", "FALSE", "0") else "ANY",
        backfill=not general.text("schedulertype").lower().endswith("builtin") and parameter("bf_interval", 30) > 0,
        backfill_window=parameter("bf_window", 1440),
        backfill_interval=parameter("bf_interval", 30),
        array_size=general.number("maxarraysize", 1001),
        array_tasks=max(1, parameter("max_array_tasks", general.number("maxarraysize", 1001))),
        requeues=general.flag("jobrequeue", True),
        binds_tasks="affinity" in general.text("taskplugin"),
        has_accounting="slurmdbd" in general.text("accountingstoragetype").lower(),
        lua_script=os.path.join(os.path.dirname(path), "job_submit.lua") if uses_lua else None,
        unmodelled=(
            *unmodelled.unmodelled([general], unmodelled.CLUSTER),
            *unmodelled.unmodelled(nodes.lines, unmodelled.NODE),
            *unmodelled.unmodelled(partition_lines, unmodelled.PARTITION),
            *unmodelled.unmodelled(gres_lines, unmodelled.GRES),
            *unmodelled.unmodelled(reservation_lines, unmodelled.RESERVATION),
        ),
        source=hash(tuple(reader.texts)),
    )


def _sort_out(line: ConfEntries, general: ConfEntries, lines: dict[str, list[ConfEntries]]) -> None:
    """NodeName and its like take the rest of their line."""
    keys = list(line)
    first = next((index for index, key in enumerate(keys) if key in _KEYS), len(keys))
    general.update({key: line.pop(key) for key in keys[:first]})
    if line:
        kind = keys[first]
        # Slurm would not start, and a misspelt limit must not pass for no limit.
        for key in line.keys() - _KEYS[kind].split():
            line[key].refuse(f"a {line[kind].key} line has no such key")
        lines[kind].append(line)


def _reservations(lines: list[ConfEntries], nodes: NodeTable) -> Iterator[Reservation]:
    """As `scontrol show reservation` prints them, on one line each or on several."""
    records: list[ConfEntries] = []
    for line in lines:
        if "reservationname" in line:
            records.append(ConfEntries())
        elif not records:
            next(iter(line.values())).refuse("expected ReservationName first")
        records[-1].update({key: setting for key, setting in line.items() if setting.text != "(null)"})
    for record in records:
        start, duration = _moment(record, "starttime") or 0, record.minutes("duration") or UNLIMITED
        end = _moment(record, "endtime") or (
            math.inf if duration == UNLIMITED else (start or time.time()) + duration * 60
        )
        partition = record.text("partitionname") or None
        texts = {key: record.text(key) for key in ("users", "accounts", "features", "licenses") if key in record}
        yield Reservation(record.text("reservationname"), nodes.named(record, "nodes"), start, end, partition, texts)


def _moment(record: ConfEntries, key: str) -> float | None:
    moment = record[key].read(MOMENT.read, MOMENT.expects) if key in record else None
    return moment.epoch(time.time()) if isinstance(moment, Moment) else None
