"""The nodes with what jobs hold of them."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import add, sub
from typing import NamedTuple

import attrs

from ..cluster import UNLIMITED, Cluster, Partition, bits_of, members
from ..demand import Choice, Demand
from .choice import Offers, choose
from .offers import Offer, offer
from .shares import Share, divide
from .usable import Use

FEW_NODES = 16  # with more to choose from, a busy cluster offers a job only those that fit best
_REMEMBERED = 128


class Placement(NamedTuple):
    demand: Demand
    nodes: int
    shares: Mapping[int, Share]  # by node, in order


class Holding(NamedTuple):
    """A share, as sets of cores and GPUs."""

    cores: int
    gpus: int


class Pool:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        nothing = {shape: Use.nothing(shape) for shape in cluster.kinds}
        self.uses = [nothing[shape] for shape in cluster.shapes]
        self.held = [Holding(shape.system_cores, 0) for shape in cluster.shapes]
        self.licenses: Counter[str] = Counter()
        self.jobs = 0
        self.free_cpus = sum(shape.cpus for shape in cluster.shapes)
        self._by_partition: Counter[tuple[Partition, int]] = Counter()  # CPUs, where MaxCPUsPerNode limits them
        self._by_free_cpus: dict[int, int] = defaultdict(int)
        self._by_weight: dict[int, int] = defaultdict(int)
        for shape, nodes in sorted(cluster.kinds.items(), key=lambda pair: pair[0].weight):
            self._by_free_cpus[shape.cpus] |= nodes
            self._by_weight[shape.weight] |= nodes
        self._useless: dict[Demand, int] = {}  # nodes that had nothing to offer, and have freed nothing since

    def copy(self) -> "Pool":
        other = copy.copy(self)
        for name in ("uses", "held", "licenses", "_by_partition", "_by_free_cpus"):
            setattr(other, name, copy.copy(getattr(self, name)))
        other._useless = {}
        return other

    def has_licenses(self, demand: Demand) -> bool:
        return all(
            self.licenses[name] + number <= self.cluster.licenses[name] for name, number in demand.licenses.items()
        )

    def place(self, demand: Demand, avoid: int = 0) -> Placement | None:
        """Where the job would go now. Changes nothing."""
        if self.free_cpus < demand.min_cpus:
            return None
        for offers, rooms in self._selections(demand, avoid):
            if shares := divide(demand, tuple(offers[number] for number in rooms), tuple(rooms.values())):
                return Placement(demand, bits_of(rooms), dict(zip(rooms, shares, strict=True)))
        return None

    def could_ever_hold(self, demand: Demand) -> bool:
        """Slurm's test at submission stops short of dividing the job among the nodes."""
        return any(self._selections(demand, 0))

    def take(self, placement: Placement) -> dict[int, Holding]:
        """The lowest free cores of each socket, and the lowest free GPUs of each type."""
        holdings = {}
        for number, share in placement.shares.items():
            shape, held = self.cluster.shapes[number], self.held[number]
            cores = gpus = first = 0
            for socket, count in enumerate(share.use.cores):
                cores |= _lowest(shape.socket(socket) & ~held.cores, count) if count else 0
            for stock, count in zip(shape.gres, share.use.gres, strict=True):
                if stock.name == "gpu":
                    gpus |= _lowest(((1 << stock.number) - 1) << first & ~held.gpus, count)
                    first += stock.number
            holdings[number] = Holding(cores, gpus)
        self._change(placement, holdings, 1)
        return holdings

    def release(self, placement: Placement, holdings: Mapping[int, Holding]) -> None:
        self._change(placement, holdings, -1)
        still_useless = ~placement.nodes
        self._useless = {demand: nodes & still_useless for demand, nodes in self._useless.items()}

    def emptiest(self, nodes: int) -> Iterator[int]:
        return self._in_order(nodes, 0, emptiest=True)

    def _change(self, placement: Placement, holdings: Mapping[int, Holding], sign: int) -> None:
        demand, combine = placement.demand, add if sign > 0 else sub
        partition = demand.partition
        takes_cores = partition.consumable.unit or demand.tasks.whole_node
        self.jobs += sign
        for name, count in demand.licenses.items():
            self.licenses[name] += sign * count
        for number, share in placement.shares.items():
            shape, before, held, own = (
                self.cluster.shapes[number],
                self.uses[number],
                self.held[number],
                holdings[number],
            )
            cores = tuple(map(combine, before.cores, share.use.cores)) if takes_cores else before.cores
            gres = before.gres and tuple(
                busy + sign * count * stock.consumed
                for stock, busy, count in zip(shape.gres, before.gres, share.use.gres, strict=True)
            )
            self.uses[number] = Use(cores, before.memory + sign * share.use.memory, gres)
            self.held[number] = Holding(held.cores ^ own.cores if takes_cores else held.cores, held.gpus ^ own.gpus)
            was_free, is_free = (shape.cpus - sum(busy) * shape.threads for busy in (before.cores, cores))
            self._by_free_cpus[was_free] ^= 1 << number
            self._by_free_cpus[is_free] ^= 1 << number
            self.free_cpus += is_free - was_free
            if partition.max_cpus_per_node < UNLIMITED:
                self._by_partition[partition, number] += sign * sum(share.use.cores) * shape.threads

    def _selections(self, demand: Demand, avoid: int) -> Iterator[tuple[Offers, dict[int, int]]]:
        for choice in demand.choices:
            nodes = choice.nodes & ~(avoid | self._useless.get(demand, 0))
            if nodes.bit_count() < demand.min_nodes:
                continue
            for offers in self._shortlists(demand, choice, nodes):
                required = _required(demand, choice, offers)
                if required is not None and (rooms := choose(demand, offers, required)):
                    yield offers, rooms

    def _shortlists(self, demand: Demand, choice: Choice, nodes: int) -> Iterator[Offers]:
        """Weighing every node is too slow for a large busy cluster, so the likeliest come first."""
        is_plain = not (demand.required or demand.contiguous or choice.counted)
        is_crowded = is_plain and self.jobs and nodes.bit_count() > FEW_NODES
        order = members(nodes)
        if is_crowded:
            is_small = demand.wanted_nodes == 1 and not demand.partition.least_loaded
            order = self._in_order(nodes, demand.min_cpus if is_small else 0, emptiest=not is_small)
        offered = ((number, each) for number in order if (each := self._offer(demand, number)))
        offers: dict[int, Offer] = {}
        while more := dict(islice(offered, (len(offers) or demand.wanted_nodes) if is_crowded else None)):
            offers = dict(sorted((offers | more).items())) if offers or len(more) > 1 else more
            yield offers

    def _in_order(self, nodes: int, cpus: int, *, emptiest: bool) -> Iterator[int]:
        """By weight, then by free CPUs: rising from `cpus`, and then falling."""
        sizes = sorted(self._by_free_cpus, reverse=True)
        if not emptiest:
            sizes = [size for size in reversed(sizes) if size >= cpus] + [size for size in sizes if size < cpus]
        for weighted in self._by_weight.values():
            for size in sizes if (some := nodes & weighted) else ():
                if found := some & self._by_free_cpus[size]:
                    yield from members(found)

    def _offer(self, demand: Demand, number: int) -> Offer | None:
        limit = demand.partition.max_cpus_per_node
        limit -= self._by_partition[demand.partition, number] if limit < UNLIMITED else 0
        found = offer(demand, self.cluster.shapes[number], self.uses[number], limit)
        if not found:
            if len(self._useless) >= _REMEMBERED:
                self._useless.clear()
            self._useless[demand] = self._useless.get(demand, 0) | 1 << number
        return found


def _lowest(bits: int, count: int) -> int:
    rest = bits
    for _ in range(count):
        rest &= rest - 1
    return bits ^ rest


def _required(demand: Demand, choice: Choice, offers: Offers) -> int | None:
    """The nodes named, and those that make up the counts in the constraint."""
    required, counted = demand.required, 0
    for nodes, count in choice.counted:
        part = attrs.evolve(demand, ntasks=0, min_cpus=1, min_nodes=count, wanted_nodes=count, max_nodes=count)
        having = {number: each for number, each in offers.items() if (nodes & ~counted) >> number & 1}
        if not (rooms := choose(part, having, 0)):
            return None
        counted |= bits_of(rooms)
    return required | counted
