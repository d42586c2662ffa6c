"""Node counts, node shapes and how tasks are laid out on them."""

import re

import attrs

from .base import NUMBER, Kind, Spelled
from .scalars import INT32_MAX, UINT16_MAX, matching

_NODE_RANGE = re.compile(rf"({NUMBER})([km]?)(?:-({NUMBER})([km]?))?", re.IGNORECASE | re.ASCII)
_SIZES = re.compile(rf"({NUMBER})(?:-({NUMBER})(?::({NUMBER}))?)?")
_SHAPE = re.compile(rf"\*?|({NUMBER})(?:-{NUMBER})?")
_MULTIPLE = {"": 1, "k": 2**10, "m": 2**20}


@attrs.frozen
class NodeRange(Spelled):
    minimum: int
    maximum: int  # 0 is no maximum


@attrs.frozen
class Topology(Spelled):
    """The least that a node must have; None is any."""

    sockets: int | None = None
    cores: int | None = None
    threads: int | None = None


def _read_nodes(text: str) -> NodeRange:
    if found := _NODE_RANGE.fullmatch(text):
        low = int(found[1]) * _MULTIPLE[found[2].lower()]
        high = int(found[3]) * _MULTIPLE[found[4].lower()] if found[3] else low
    else:
        sizes = [_read_sizes(item) for item in text.split(",")]
        low, high = min(each[0] for each in sizes), max(each[-1] for each in sizes)
    if 0 < high < low:
        raise ValueError("the maximum is below the minimum")
    if max(low, high) > INT32_MAX:
        raise ValueError("too many nodes")
    return NodeRange(text, low, high)


def _read_sizes(item: str) -> range:
    found = _SIZES.fullmatch(item)
    if not found or not (sizes := range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1) or -1)):
        raise ValueError
    return sizes


def _read_topology(text: str) -> Topology:
    counts = []
    for field in text.split(":", 2):
        if not (found := _SHAPE.fullmatch(field)) or int(found[1] or 0) > UINT16_MAX:
            raise ValueError
        counts.append(int(found[1]) if found[1] else None)
    return Topology(text, *counts)


NODES = Kind("a node count, MIN-MAX, or a list of sizes such as 2,4,8", _read_nodes)
TOPOLOGY = Kind("SOCKETS[:CORES[:THREADS]], each a number or *", _read_topology)
HINT = matching(
    "compute_bound, memory_bound, multithread or nomultithread",
    r"(?:(?:compute_bound|memory_bound|(?:no)?multithread)(?:,|\Z))+",
)
DISTRIBUTION = matching(
    "block, cyclic, arbitrary, plane=SIZE or *, then optional :SOCKETS, :CORES and ,Pack or ,NoPack",
    rf"(?:(?:\*|block|f?cyclic|arbitrary|hostfile|plane(?:={NUMBER})?|(?:no)?pack)(?:[:,]|\Z))+",
)
