"""NodeName, NodeSet and DownNodes lines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from native_spec_grammar.values.arrays import read_array
from native_spec_grammar.values.gres import GRES, GresList

from ..arithmetic import bits_of
from ..cluster import NodeGres, Shape
from .syntax import ConfEntries

MAX_NODES = 65_536  # as in Slurm
MAX_CPUS = 65_533  # of a node
MAX_GPUS = 4096  # of a node

_OUT_OF_SERVICE = ("DOWN", "DRAIN", "FAIL", "FAILING", "FUTURE")
_SYNONYMS = {"procs": "cpus", "feature": "features"}


def with_defaults(lines: Iterable[ConfEntries], key: str) -> Iterable[ConfEntries]:
    """Yield the lines with their defaults filled in. A line whose `key` is DEFAULT adds to those of later lines."""
    defaults = ConfEntries()
    for line in lines:
        entries = ConfEntries(defaults)
        for name, entry in line.items():
            entries[_SYNONYMS.get(name, name)] = entry
        if line.text(key).upper() == "DEFAULT":
            defaults = entries
        else:
            yield entries


class NodeTable:
    """The nodes of a slurm.conf, numbered in the natural order of their names as the controller has them."""

    def __init__(
        self, node_lines: Sequence[ConfEntries], set_lines: Sequence[ConfEntries], down_lines: Sequence[ConfEntries]
    ) -> None:
        self.lines = list(with_defaults(node_lines, "nodename"))
        shapes = _shapes_by_name(self.lines)
        self.names = tuple(sorted(shapes, key=_natural_order))
        self.shapes = tuple(shapes[name] for name in self.names)
        self.features: dict[str, int] = defaultdict(int)
        self.down = 0
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._sets: dict[str, int] = {}

        for line in self.lines:
            nodes = self.named(line, "nodename")
            for feature in line.words("features"):
                self.features[feature] |= nodes
            if _is_out_of_service(line, "UNKNOWN"):
                self.down |= nodes
        for line in set_lines:
            with_feature = self.features.get(line.text("feature"), 0)
            self._sets[line.text("nodeset")] = self.named(line, "nodes") | with_feature
        for line in down_lines:
            if _is_out_of_service(line, "DOWN"):
                self.down |= self.named(line, "downnodes")

    def named(self, line: ConfEntries, key: str) -> int:
        """Return the set of nodes that an entry names: ALL, or a list of nodes and NodeSets."""
        if line.text(key).upper() == "ALL":
            return (1 << len(self.names)) - 1
        nodes = 0
        for name in line.hosts(key):
            if name in self._numbers:
                nodes |= 1 << self._numbers[name]
            elif name in self._sets:
                nodes |= self._sets[name]
            else:
                line[key].refuse(f"no NodeName line defines {name}")
        return nodes


def _shapes_by_name(lines: Sequence[ConfEntries]) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    distinct: dict[object, Shape] = {}  # shapes compare by identity, so equal ones must be one object
    for line in lines:
        shape = _shape(line)
        shape = distinct.setdefault(attrs.astuple(shape, recurse=False), shape)
        names = line.hosts("nodename")
        if not names:
            line["nodename"].refuse("expected names such as n[1-4]")
        for name in names:
            if name in shapes:
                line["nodename"].refuse(f"the node {name} is defined twice")
            shapes[name] = shape
        if len(shapes) > MAX_NODES:
            line["nodename"].refuse(f"this makes more than {MAX_NODES:,} nodes, which is the limit")
    return shapes


def _natural_order(name: str) -> list[str | int]:
    """Return a sort key that puts n9 before n10."""
    parts: list[str | int] = list(re.split("([0-9]+)", name))
    parts[1::2] = map(int, parts[1::2])
    return parts


def _is_out_of_service(line: ConfEntries, default_state: str) -> bool:
    state = line.choice("state", default_state, "UNKNOWN", "IDLE", "CLOUD", "EXTERNAL", *_OUT_OF_SERVICE)
    return state in _OUT_OF_SERVICE


def _shape(line: ConfEntries) -> Shape:
    """Read a node's hardware, filling in missing counts as Slurm's `_parse_nodename` does."""
    boards = line.number("boards") or 1
    cores = line.number("corespersocket") or 1
    threads = line.number("threadspercore") or 1
    cpus = line.number("cpus")
    implied_sockets = 0
    if cpus % (cores * threads) == 0:
        implied_sockets = cpus // (cores * threads)
    sockets = boards * line.number("socketsperboard") or line.number("sockets") or implied_sockets or boards
    if sockets * cores * threads > MAX_CPUS:
        line["nodename"].refuse(f"a node can have at most {MAX_CPUS:,} CPUs")
    if cpus in (sockets, sockets * cores):  # then a CPU is a whole socket or core; any other count is overruled
        cores = cpus // sockets
        threads = 1
    memory = line.number("realmemory", 1)
    system_memory = line.number("memspeclimit")
    if system_memory < memory:
        memory -= system_memory
    return Shape(
        sockets=sockets,
        cores=cores,
        threads=threads,
        memory=memory,
        gres=_gres(line),
        tmp_disk=line.number("tmpdisk"),
        weight=line.number("weight", 1),
        system_cores=_system_cores(line, sockets, cores, threads),
    )


def _system_cores(line: ConfEntries, sockets: int, cores: int, threads: int) -> int:
    """Return the set of cores that CpuSpecList or CoreSpecCount keeps from jobs. Check against `_core_spec_init`."""
    if line.text("cpuspeclist"):
        cpus = line["cpuspeclist"].read(read_array, "CPU numbers such as 0-1,8").indices()
        return bits_of(cpu // threads for cpu in cpus if cpu < sockets * cores * threads)
    count = line.number("corespeccount")
    if not count:
        return 0
    if count >= sockets * cores:
        count = 1
    from_the_last: list[int] = []  # the last core of each socket, then the one before it, and so on
    for core in reversed(range(cores)):
        from_the_last.extend(socket * cores + core for socket in reversed(range(sockets)))
    return bits_of(from_the_last[:count])


def _gres(line: ConfEntries) -> tuple[NodeGres, ...]:
    resources = []
    for word in line.words("gres"):
        plain = re.sub(r"\(.*\)$|:no_consume", "", word)
        listed = line["gres"]._replace(text=plain).read(GRES.read, GRES.expects)
        if not isinstance(listed, GresList):
            continue
        for item in listed.items:
            if item.name == "gpu" and item.count > MAX_GPUS:
                line["gres"].refuse(f"a node can have at most {MAX_GPUS:,} GPUs")
            gres_type = item.type and item.type.lower()
            resources.append(NodeGres(item.name, gres_type, item.count, consumed=":no_consume" not in word))
    return tuple(resources)
