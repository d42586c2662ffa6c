"""The nodes with what jobs hold of them."""

import copy
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs

from ..arithmetic import UNLIMITED, bits_of, members
from ..cluster import Cluster, Partition
from ..demand import Demand, FeatureMatch
from .choice import Offers, choose_nodes
from .offers import Offer, node_offer
from .shares import NodeShare, divide
from .usable import Use

FEW_NODES = 16  # with more that suit a job, a busy cluster offers it only those that fit best
_MAX_CACHED_DEMANDS = 128


class Placement(NamedTuple):
    """Where a job goes: its nodes and its share of each."""

    demand: Demand
    nodes: int
    shares: Mapping[int, NodeShare]  # by node, in order


class CoresAndGpus(NamedTuple):
    """A set of a node's cores and a set of its GPUs."""

    cores: int
    gpus: int


class Pool:
    """Keeps the account of what is in use on each node, and finds a place for one more job."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        idle = {shape: Use.nothing(shape) for shape in cluster.kinds}
        self.uses = [idle[shape] for shape in cluster.shapes]  # by node
        self.held = [CoresAndGpus(shape.system_cores, 0) for shape in cluster.shapes]  # by node
        self.licenses: Counter[str] = Counter()  # in use
        self.jobs = 0
        self.free_cpus = sum(shape.cpus for shape in cluster.shapes)
        self._partition_cpus: Counter[tuple[Partition, int]] = Counter()  # in use on a node, under MaxCPUsPerNode
        self._full_nodes: dict[Demand, int] = {}  # that had nothing to offer, and have freed nothing since

        self._max_node_cpus = max(shape.cpus for shape in cluster.kinds)
        self._nodes_by_free_cpus = [0] * (self._max_node_cpus + 1)
        self._nodes_by_weight: dict[int, int] = defaultdict(int)  # lightest first
        for shape in sorted(cluster.kinds, key=lambda shape: shape.weight):
            self._nodes_by_free_cpus[shape.cpus] |= cluster.kinds[shape]
            self._nodes_by_weight[shape.weight] |= cluster.kinds[shape]

    def copy(self) -> "Pool":
        """Return a pool in the same state, which can be changed apart from this one."""
        other = copy.copy(self)
        other.uses = self.uses.copy()
        other.held = self.held.copy()
        other.licenses = self.licenses.copy()
        other._partition_cpus = self._partition_cpus.copy()
        other._nodes_by_free_cpus = self._nodes_by_free_cpus.copy()
        other._full_nodes = {}
        return other

    def has_licenses(self, demand: Demand) -> bool:
        """Return whether the licences that a job needs are free."""
        if not demand.licenses:
            return True
        totals = self.cluster.licenses
        return all(self.licenses[name] + count <= totals[name] for name, count in demand.licenses.items())

    def place(self, demand: Demand, avoid: int = 0) -> Placement | None:
        """Return where a job would go now, without the nodes to `avoid`, or None. Nothing is taken."""
        if self.free_cpus < demand.min_cpus:
            return None
        for offers, required in self._offer_sets(demand, avoid):
            if len(offers) == 1 and not required:
                [(number, offer)] = offers.items()
                if share := _share_of_one_node(demand, offer):
                    return Placement(demand, 1 << number, {number: share})
            elif chosen := choose_nodes(demand, offers, required):
                shares = divide(demand, tuple(offers[number] for number in chosen), tuple(chosen.values()))
                if shares:
                    return Placement(demand, bits_of(chosen), dict(zip(chosen, shares, strict=True)))
        return None

    def could_ever_hold(self, demand: Demand) -> bool:
        """Return whether a job passes Slurm's test at submission, which stops short of dividing it among the nodes."""
        return any(choose_nodes(demand, offers, required) for offers, required in self._offer_sets(demand, 0))

    def take(self, placement: Placement) -> dict[int, CoresAndGpus]:
        """Allocate a placement, and return its cores and GPUs on each node.

        They are the lowest free cores of each socket, and the lowest free GPUs of each type.
        """
        assigned = {}
        for number, share in placement.shares.items():
            shape = self.cluster.shapes[number]
            held = self.held[number]
            cores = 0
            for socket, count in enumerate(share.use.cores):
                if count:
                    cores |= _lowest(shape.socket(socket) & ~held.cores, count)
            gpus = 0
            first_gpu = 0
            for gres, count in zip(shape.gres, share.use.gres, strict=True):
                if gres.name == "gpu":
                    of_this_type = ((1 << gres.number) - 1) << first_gpu
                    gpus |= _lowest(of_this_type & ~held.gpus, count)
                    first_gpu += gres.number
            assigned[number] = CoresAndGpus(cores, gpus)
        self._account(placement, assigned, 1)
        return assigned

    def release(self, placement: Placement, assigned: Mapping[int, CoresAndGpus]) -> None:
        """Free what `take` allocated."""
        self._account(placement, assigned, -1)
        other_nodes = ~placement.nodes
        self._full_nodes = {demand: nodes & other_nodes for demand, nodes in self._full_nodes.items()}

    def emptiest(self, nodes: int) -> Iterator[int]:
        """Yield these nodes by weight, and then with the most free CPUs first."""
        return self._best_fit_first(nodes, UNLIMITED)

    def _account(self, placement: Placement, assigned: Mapping[int, CoresAndGpus], sign: int) -> None:
        """Add a job to the account with a `sign` of 1, or remove it with -1."""
        demand = placement.demand
        partition = demand.partition
        takes_cores = partition.consumable.unit or demand.tasks.whole_node
        self.jobs += sign
        for name, count in demand.licenses.items():
            self.licenses[name] += sign * count
        for number, share in placement.shares.items():
            shape = self.cluster.shapes[number]
            cores, memory, gres = self.uses[number]
            held_cores, held_gpus = self.held[number]
            added_cpus = sign * sum(share.use.cores) * shape.threads
            if takes_cores:
                was_free = shape.cpus - sum(cores) * shape.threads
                self._nodes_by_free_cpus[was_free] ^= 1 << number
                self._nodes_by_free_cpus[was_free - added_cpus] ^= 1 << number
                self.free_cpus -= added_cpus
                cores = tuple([busy + sign * count for busy, count in zip(cores, share.use.cores, strict=True)])
                held_cores ^= assigned[number].cores
            if gres:
                counts = list(gres)
                for index, installed in enumerate(shape.gres):
                    if installed.consumed:
                        counts[index] += sign * share.use.gres[index]
                gres = tuple(counts)
            self.uses[number] = Use(cores, memory + sign * share.use.memory, gres)
            self.held[number] = CoresAndGpus(held_cores, held_gpus ^ assigned[number].gpus)
            if partition.max_cpus_per_node < UNLIMITED:
                self._partition_cpus[partition, number] += added_cpus

    def _offer_sets(self, demand: Demand, avoid: int) -> Iterator[tuple[Offers, int]]:
        """Yield sets of offers to choose from, each with the nodes that must be chosen."""
        for match in demand.feature_matches:
            nodes = match.nodes & ~(avoid | self._full_nodes.get(demand, 0))
            if nodes.bit_count() < demand.min_nodes:
                continue
            is_large_and_busy = self.jobs and match.nodes.bit_count() > FEW_NODES
            needs_every_offer = demand.required or demand.contiguous or match.counted
            if is_large_and_busy and not needs_every_offer:
                yield from self._growing_offer_sets(demand, nodes)
                continue
            offers = {}
            for number in members(nodes):
                if offer := self._offer(demand, number):
                    offers[number] = offer
            required = _required_nodes(demand, match, offers)
            if required is not None:
                yield offers, required

    def _growing_offer_sets(self, demand: Demand, nodes: int) -> Iterator[tuple[Offers, int]]:
        """Yield the likeliest nodes' offers, then twice as many, and so on. Weighing every node would be too slow."""
        best_free_cpus = UNLIMITED
        if demand.wanted_nodes == 1 and not demand.partition.least_loaded:
            best_free_cpus = demand.min_cpus
        offers = {}
        next_size = demand.wanted_nodes
        last_size = 0
        for number in self._best_fit_first(nodes, best_free_cpus):
            if offer := self._offer(demand, number):
                offers[number] = offer
                if len(offers) == next_size:
                    yield dict(sorted(offers.items())), 0
                    last_size = next_size
                    next_size *= 2
        if len(offers) > last_size:
            yield dict(sorted(offers.items())), 0

    def _best_fit_first(self, nodes: int, cpus: int) -> Iterator[int]:
        """Yield nodes by weight, and then by free CPUs: rising from `cpus`, and then falling."""
        order = _rising_then_falling(cpus, self._max_node_cpus)
        for of_one_weight in self._nodes_by_weight.values():
            candidates = nodes & of_one_weight
            if not candidates:
                continue
            for free_cpus in order:
                if found := candidates & self._nodes_by_free_cpus[free_cpus]:
                    yield from members(found)

    def _offer(self, demand: Demand, number: int) -> Offer | None:
        limit = demand.partition.max_cpus_per_node
        if limit < UNLIMITED:
            limit -= self._partition_cpus[demand.partition, number]
        offer = node_offer(demand, self.cluster.shapes[number], self.uses[number], limit)
        if not offer:
            if len(self._full_nodes) >= _MAX_CACHED_DEMANDS:
                self._full_nodes.clear()
            self._full_nodes[demand] = self._full_nodes.get(demand, 0) | (1 << number)
        return offer


@functools.lru_cache(maxsize=256)
def _rising_then_falling(first: int, largest: int) -> tuple[int, ...]:
    """Return the numbers from `first` up to `largest`, and then those below `first` down to 0."""
    rising = range(first, largest + 1)
    falling = reversed(range(min(first, largest + 1)))
    return (*rising, *falling)


@functools.lru_cache(maxsize=1 << 14)
def _share_of_one_node(demand: Demand, offer: Offer) -> NodeShare | None:
    """Fit a whole job on one node. This is the common case, and is cached whichever node it is."""
    chosen = choose_nodes(demand, {0: offer}, 0)
    if not chosen:
        return None
    shares = divide(demand, (offer,), (chosen[0],))
    if not shares:
        return None
    return shares[0]


def _lowest(bits: int, count: int) -> int:
    """Return the lowest `count` members of a set."""
    rest = bits
    for _ in range(count):
        rest &= rest - 1  # drops the lowest
    return bits ^ rest


def _required_nodes(demand: Demand, match: FeatureMatch, offers: Offers) -> int | None:
    """Return the nodes of --nodelist and those that make up the constraint's counts, or None if there are too few.

    Check against Slurm's `_get_req_features`.
    """
    counted = 0
    for nodes, count in match.counted:
        part = attrs.evolve(demand, ntasks=0, min_cpus=1, min_nodes=count, wanted_nodes=count, max_nodes=count)
        candidates = nodes & ~counted
        with_feature = {number: offer for number, offer in offers.items() if candidates & (1 << number)}
        chosen = choose_nodes(part, with_feature, 0)
        if not chosen:
            return None
        counted |= bits_of(chosen)
    return demand.required | counted
