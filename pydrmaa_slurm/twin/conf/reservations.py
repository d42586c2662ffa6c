"""reservations.conf, which holds what `scontrol show reservation` prints."""

import math
import time

from native_spec_grammar import Moment
from native_spec_grammar.values.moments import MOMENT

from ..arithmetic import UNLIMITED
from ..cluster import Reservation
from .nodes import NodeTable
from .syntax import ConfEntries

_POLICY_TEXTS = ("users", "accounts", "features", "licenses")  # fields that job_submit.lua sees


def read_reservations(lines: list[ConfEntries], nodes: NodeTable) -> dict[str, Reservation]:
    """Return the reservations by name. Each may be on one line or on several."""
    records: list[ConfEntries] = []
    for line in lines:
        if "reservationname" in line:
            records.append(ConfEntries())
        elif not records:
            first_entry = next(iter(line.values()))
            first_entry.refuse("expected ReservationName first")
        records[-1].update({key: entry for key, entry in line.items() if entry.text != "(null)"})
    return {record.text("reservationname"): _reservation(record, nodes) for record in records}


def _reservation(record: ConfEntries, nodes: NodeTable) -> Reservation:
    start = _epoch(record, "starttime") or 0
    minutes = record.minutes("duration") or UNLIMITED
    end = _epoch(record, "endtime")
    if not end and minutes != UNLIMITED:
        end = (start or time.time()) + minutes * 60
    return Reservation(
        name=record.text("reservationname"),
        nodes=nodes.named(record, "nodes"),
        start=start,
        end=end or math.inf,
        partition=record.text("partitionname") or None,
        for_policies={key: record.text(key) for key in _POLICY_TEXTS if key in record},
    )


def _epoch(record: ConfEntries, key: str) -> float | None:
    if key not in record:
        return None
    moment = record[key].read(MOMENT.read, MOMENT.expects)
    if not isinstance(moment, Moment):
        return None
    return moment.epoch(time.time())
