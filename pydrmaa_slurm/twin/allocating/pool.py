"""The nodes with what jobs hold of them."""

import copy
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from operator import add, sub
from typing import NamedTuple

import attrs

from ..arithmetic import UNLIMITED, bits_of, members
from ..cluster import Cluster, Partition
from ..demand import Demand, FeatureMatch
from .choice import Offers, choose
from .offers import Offer, offer
from .shares import NodeShare, divide
from .usable import Use

FEW_NODES = 16  # with more that suit a job, a busy cluster offers it only those that fit best
_REMEMBERED = 128


class Placement(NamedTuple):
    demand: Demand
    nodes: int
    shares: Mapping[int, NodeShare]  # by node, in order


class CoresAndGpus(NamedTuple):
    """A share, as sets of cores and GPUs."""

    cores: int
    gpus: int


class Pool:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        nothing = {shape: Use.nothing(shape) for shape in cluster.kinds}
        self.uses = [nothing[shape] for shape in cluster.shapes]
        self.held = [CoresAndGpus(shape.system_cores, 0) for shape in cluster.shapes]
        self.licenses: Counter[str] = Counter()
        self.jobs = 0
        self.free_cpus = sum(shape.cpus for shape in cluster.shapes)
        self._by_partition: Counter[tuple[Partition, int]] = Counter()  # CPUs, where MaxCPUsPerNode limits them
        self._largest = max(shape.cpus for shape in cluster.kinds)
        self._by_free_cpus = [0] * (self._largest + 1)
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
        return not demand.licenses or all(
            self.licenses[name] + number <= self.cluster.licenses[name] for name, number in demand.licenses.items()
        )

    def place(self, demand: Demand, avoid: int = 0) -> Placement | None:
        """Where the job would go now. Changes nothing."""
        if self.free_cpus < demand.min_cpus:
            return None
        for offers, required in self._candidates(demand, avoid):
            if len(offers) == 1 and not required:
                [(number, only)] = offers.items()
                if share := _alone(demand, only):
                    return Placement(demand, 1 << number, {number: share})
            elif (rooms := choose(demand, offers, required)) and (
                shares := divide(demand, tuple(offers[number] for number in rooms), tuple(rooms.values()))
            ):
                return Placement(demand, bits_of(rooms), dict(zip(rooms, shares, strict=True)))
        return None

    def could_ever_hold(self, demand: Demand) -> bool:
        """Slurm's test at submission stops short of dividing the job among the nodes."""
        return any(choose(demand, offers, required) for offers, required in self._candidates(demand, 0))

    def take(self, placement: Placement) -> dict[int, CoresAndGpus]:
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
            holdings[number] = CoresAndGpus(cores, gpus)
        self._change(placement, holdings, 1)
        return holdings

    def release(self, placement: Placement, holdings: Mapping[int, CoresAndGpus]) -> None:
        self._change(placement, holdings, -1)
        still_useless = ~placement.nodes
        self._useless = {demand: nodes & still_useless for demand, nodes in self._useless.items()}

    def emptiest(self, nodes: int) -> Iterator[int]:
        return self._in_order(nodes, UNLIMITED)

    def _change(self, placement: Placement, holdings: Mapping[int, CoresAndGpus], sign: int) -> None:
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
            self.held[number] = CoresAndGpus(
                held.cores ^ own.cores if takes_cores else held.cores, held.gpus ^ own.gpus
            )
            was_free = shape.cpus - sum(before.cores) * shape.threads
            is_free = shape.cpus - sum(cores) * shape.threads
            self._by_free_cpus[was_free] ^= 1 << number
            self._by_free_cpus[is_free] ^= 1 << number
            self.free_cpus += is_free - was_free
            if partition.max_cpus_per_node < UNLIMITED:
                self._by_partition[partition, number] += sign * sum(share.use.cores) * shape.threads

    def _candidates(self, demand: Demand, avoid: int) -> Iterator[tuple[Offers, int]]:
        """Sets of offers to choose from, each with the nodes that must be chosen.

        Weighing every node is too slow for a large busy cluster, so there the likeliest come first.
        """
        for choice in demand.choices:
            nodes = choice.nodes & ~(avoid | self._useless.get(demand, 0))
            if nodes.bit_count() < demand.min_nodes:
                continue
            if (
                not self.jobs
                or choice.nodes.bit_count() <= FEW_NODES
                or demand.required
                or demand.contiguous
                or choice.counted
            ):
                offers = {number: each for number in members(nodes) if (each := self._offer(demand, number))}
                if (required := _required(demand, choice, offers)) is not None:
                    yield offers, required
                continue
            is_small = demand.wanted_nodes == 1 and not demand.partition.least_loaded
            offers, enough = {}, demand.wanted_nodes
            for number in self._in_order(nodes, demand.min_cpus if is_small else UNLIMITED):
                if each := self._offer(demand, number):
                    offers[number] = each
                    if len(offers) == enough:
                        yield dict(sorted(offers.items())) if enough > 1 else offers, 0
                        enough *= 2
            if offers and (2 * len(offers) != enough or len(offers) < demand.wanted_nodes):
                yield dict(sorted(offers.items())), 0

    def _in_order(self, nodes: int, cpus: int) -> Iterator[int]:
        """By weight, then by free CPUs: rising from `cpus`, and then falling."""
        sizes = _sizes(self._largest, cpus)
        for weighted in self._by_weight.values():
            if some := nodes & weighted:
                for size in sizes:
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


@functools.lru_cache(maxsize=256)
def _sizes(largest: int, first: int) -> tuple[int, ...]:
    return (*range(first, largest + 1), *reversed(range(min(first, largest + 1))))


@functools.lru_cache(maxsize=1 << 14)
def _alone(demand: Demand, only: Offer) -> NodeShare | None:
    rooms = choose(demand, {0: only}, 0)
    shares = rooms and divide(demand, (only,), (rooms[0],))
    return shares[0] if shares else None


def _lowest(bits: int, count: int) -> int:
    rest = bits
    for _ in range(count):
        rest &= rest - 1
    return bits ^ rest


def _required(demand: Demand, choice: FeatureMatch, offers: Offers) -> int | None:
    """The nodes named, and those that make up the counts in the constraint."""
    required, counted = demand.required, 0
    for nodes, count in choice.counted:
        part = attrs.evolve(demand, ntasks=0, min_cpus=1, min_nodes=count, wanted_nodes=count, max_nodes=count)
        having = {number: each for number, each in offers.items() if (nodes & ~counted) >> number & 1}
        if not (rooms := choose(part, having, 0)):
            return None
        counted |= bits_of(rooms)
    return required | counted
