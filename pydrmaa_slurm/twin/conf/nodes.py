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
MAX_CPUS = 65_533
MAX_GPUS = 4096

_OUT_OF_SERVICE = ("DOWN", "DRAIN", "FAIL", "FAILING", "FUTURE")
_SYNONYMS = {"procs": "cpus", "feature": "features"}


def with_defaults(lines: Iterable[ConfEntries], key: str) -> Iterable[ConfEntries]:
    """A line named DEFAULT adds to the defaults of the lines after it."""
    defaults = ConfEntries()
    for line in lines:
        settings = ConfEntries(defaults | {_SYNONYMS.get(name, name): setting for name, setting in line.items()})
        if line.text(key).upper() == "DEFAULT":
            defaults = settings
        else:
            yield settings


class NodeTable:
    """Numbered in the natural order of their names, as the controller has them."""

    def __init__(self, lines: Sequence[ConfEntries], sets: Sequence[ConfEntries], down: Sequence[ConfEntries]) -> None:
        self.lines = list(with_defaults(lines, "nodename"))
        shapes: dict[str, Shape] = {}
        kinds: dict[object, Shape] = {}
        for line in self.lines:
            shape = _shape(line)
            shape = kinds.setdefault(attrs.astuple(shape, recurse=False), shape)
            for name in line.hosts("nodename") or line["nodename"].refuse("expected names such as n[1-4]"):
                if name in shapes:
                    line["nodename"].refuse(f"the node {name} is defined twice")
                shapes[name] = shape
            if len(shapes) > MAX_NODES:
                line["nodename"].refuse(f"this makes more than {MAX_NODES:,} nodes, which is the limit")
        self.names = tuple(sorted(shapes, key=_natural))
        self.shapes = tuple(shapes[name] for name in self.names)
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._sets: dict[str, int] = {}
        self.features: dict[str, int] = defaultdict(int)
        self.down = 0
        for line in self.lines:
            nodes = self.named(line, "nodename")
            for feature in line.words("features"):
                self.features[feature] |= nodes
            self.down |= nodes if _is_out_of_service(line, "UNKNOWN") else 0
        for line in sets:
            self._sets[line.text("nodeset")] = self.named(line, "nodes") | self.features.get(line.text("feature"), 0)
        for line in down:
            self.down |= self.named(line, "downnodes") if _is_out_of_service(line, "DOWN") else 0

    def named(self, line: ConfEntries, key: str) -> int:
        if line.text(key).upper() == "ALL":
            return (1 << len(self.names)) - 1
        names = line.hosts(key)
        nodes = bits_of(self._numbers[name] for name in names if name in self._numbers)
        for name in (name for name in names if name not in self._numbers):
            nodes |= self._sets[name] if name in self._sets else line[key].refuse(f"no NodeName line defines {name}")
        return nodes


def _natural(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def _is_out_of_service(line: ConfEntries, default: str) -> bool:
    return line.choice("state", default, "UNKNOWN", "IDLE", "CLOUD", "EXTERNAL", *_OUT_OF_SERVICE) in _OUT_OF_SERVICE


def _shape(line: ConfEntries) -> Shape:
    boards, cores, threads = (line.number(key) or 1 for key in ("boards", "corespersocket", "threadspercore"))
    cpus = line.number("cpus")
    implied = cpus // (cores * threads) if cpus % (cores * threads) == 0 else 0
    sockets = boards * line.number("socketsperboard") or line.number("sockets") or implied or boards
    if sockets * cores * threads > MAX_CPUS:
        line["nodename"].refuse(f"a node can have at most {MAX_CPUS:,} CPUs")
    if cpus in (sockets, sockets * cores):  # then a CPU is a whole socket or core; any other count is overruled
        cores, threads = cpus // sockets, 1
    memory, kept = line.number("realmemory", 1), line.number("memspeclimit")
    return Shape(
        sockets,
        cores,
        threads,
        memory - kept if kept < memory else memory,
        _stocks(line),
        line.number("tmpdisk"),
        line.number("weight", 1),
        _system_cores(line, sockets, cores, threads),
    )


def _system_cores(line: ConfEntries, sockets: int, cores: int, threads: int) -> int:
    if line.text("cpuspeclist"):
        cpus = line["cpuspeclist"].read(read_array, "CPU numbers such as 0-1,8").indices()
        return bits_of(cpu // threads for cpu in cpus if cpu < sockets * cores * threads)
    count = line.number("corespeccount")
    from_the_last = [socket * cores + core for core in range(cores) for socket in range(sockets)][::-1] if count else []
    return bits_of(from_the_last[: count if count < sockets * cores else 1])


def _stocks(line: ConfEntries) -> tuple[NodeGres, ...]:
    stocks = []
    for word in line.words("gres"):
        plain = re.sub(r"\(.*\)$|:no_consume", "", word)
        listed = line["gres"]._replace(text=plain).read(GRES.read, GRES.expects)
        for item in listed.items if isinstance(listed, GresList) else ():
            if item.name == "gpu" and item.count > MAX_GPUS:
                line["gres"].refuse(f"a node can have at most {MAX_GPUS:,} GPUs")
            stocks.append(NodeGres(item.name, item.type and item.type.lower(), item.count, ":no_consume" not in word))
    return tuple(stocks)
