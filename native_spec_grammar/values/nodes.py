"""Node counts, node shapes and how tasks are laid out on them."""

import re

import attrs

from .base import NUMBER, RANGE, Kind, Spelled
from .scalars import INT32_MAX, UINT16_MAX, matching

_NODE_RANGE = re.compile(rf"({NUMBER})([km]?)(?:-({NUMBER})([km]?))?", re.IGNORECASE | re.ASCII)
_SIZES = re.compile(RANGE)
_TOPOLOGY_PART = re.compile(rf"\*?|(?P<minimum>{NUMBER})(?:-{NUMBER})?")
_MULTIPLIERS = {"": 1, "k": 2**10, "m": 2**20}


@attrs.frozen
class NodeRange(Spelled):
    """The value of --nodes."""

    minimum: int
    maximum: int  # 0 is no maximum

    @property
    def lists_sizes(self) -> bool:
        """Whether it allows only some sizes between the two, as 2,4,8 and 2-8:2 do."""
        return "," in self.text or ":" in self.text


@attrs.frozen
class Topology(Spelled):
    """The value of --extra-node-info: the least that a node must have. None is any."""

    sockets: int | None = None
    cores: int | None = None
    threads: int | None = None


def _read_nodes(text: str) -> NodeRange:
    """Read a node count, a range or a list of sizes, as Slurm's verify_node_count does."""
    if found := _NODE_RANGE.fullmatch(text):
        low, low_suffix, high, high_suffix = found.groups()
        minimum = maximum = int(low) * _MULTIPLIERS[low_suffix.lower()]
        if high:
            maximum = int(high) * _MULTIPLIERS[high_suffix.lower()]
    else:
        ranges = [_read_sizes(item) for item in text.split(",")]
        minimum = min(sizes[0] for sizes in ranges)
        maximum = max(sizes[-1] for sizes in ranges)
    if 0 < maximum < minimum:
        raise ValueError("the maximum is below the minimum")
    if max(minimum, maximum) > INT32_MAX:
        raise ValueError("too many nodes")
    return NodeRange(text, minimum, maximum)


def _read_sizes(item: str) -> range:
    found = _SIZES.fullmatch(item)
    if found is None:
        raise ValueError
    first = int(found["first"])
    last = int(found["last"] or first)
    step = int(found["step"] or 1)
    sizes = range(first, last + 1, step or -1)  # with a step of 0, a rising range is empty
    if not sizes:
        raise ValueError
    return sizes


def _read_topology(text: str) -> Topology:
    """Read SOCKETS[:CORES[:THREADS]], as Slurm's verify_socket_core_thread_count does."""
    minimums = [_read_minimum(part) for part in text.split(":", 2)]
    return Topology(text, *minimums)


def _read_minimum(part: str) -> int | None:
    found = _TOPOLOGY_PART.fullmatch(part)
    if found is None:
        raise ValueError
    if not found["minimum"]:
        return None
    minimum = int(found["minimum"])
    if minimum > UINT16_MAX:
        raise ValueError
    return minimum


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
