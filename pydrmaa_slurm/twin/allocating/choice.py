"""Which nodes a job gets."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from ..arithmetic import ceil_div, members
from ..demand import Demand
from .offers import Offer

Offers = Mapping[int, Offer]  # by node, in order


class _Selection:
    """The nodes taken so far, and what the job still lacks."""

    def __init__(self, demand: Demand, offers: Offers, required: int) -> None:
        self.demand, self.offers = demand, offers
        self.rooms: dict[int, int] = {}  # the CPUs that the job may have on each node that it has taken
        per_node = demand.tasks.per_node
        self.min_nodes = max(
            demand.min_nodes, required.bit_count(), ceil_div(demand.ntasks, per_node) if per_node else 0
        )
        self.max_nodes = min(demand.max_nodes, max(demand.ntasks or demand.max_nodes, self.min_nodes))
        self.gres = [gres.per_job for gres in demand.gres]
        self.wanted_nodes = (min if any(self.gres) else max)(self.min_nodes, demand.wanted_nodes)
        self.cpus = demand.min_cpus
        self._floor = max(demand.tasks.min_cpus, demand.gres_cpus_per_node())
        self._budget = max(
            demand.min_cpus,
            demand.gres_cpus_per_node() * self.wanted_nodes,
            demand.gres_cpus(demand.min_nodes, (per_node or 1) * demand.min_nodes),
        )

    def take(self, number: int) -> None:
        offer, demand = self.offers[number], self.demand
        cpus, room = offer.cpus, offer.room
        unit = demand.tasks.cpus_of_core(offer.node.threads)
        unit *= offer.node.cores if demand.partition.consumable.unit == "socket" else 1
        spare = self._budget - unit * max(0, self.min_nodes - len(self.rooms) - 1)  # each later node needs a unit
        if cpus > spare and not demand.tasks.whole_node:
            cpus = max(spare, self._floor)
            room = min(cpus, sum(offer.cores) * offer.node.threads) if demand.gres else cpus
        for_gres = 0
        for index, (gres, units) in enumerate(zip(demand.gres, offer.gres, strict=True)):
            if gres.per_job:
                units = min(units, cpus // gres.cpus) if gres.cpus else units
                self.gres[index] -= units
                for_gres = max(for_gres, units * gres.cpus)
        self.rooms[number] = room
        self.cpus -= for_gres or cpus
        self._budget -= for_gres or cpus

    def take_until_done(self, numbers: Iterable[int], *, last_must_suffice: bool = False) -> None:
        for number in numbers:
            if self.is_done:
                return
            is_last = len(self.rooms) + 1 == self.max_nodes
            if number not in self.rooms and not (
                last_must_suffice and is_last and self.offers[number].cpus < self.cpus
            ):
                self.take(number)

    def would_suffice(self, numbers: Sequence[int], nodes: int) -> bool:
        offers = [self.offers[number] for number in numbers]
        return (
            len(self.rooms) + len(offers) >= nodes
            and sum(offer.cpus for offer in offers) >= self.cpus
            and all(sum(offer.gres[index] for offer in offers) >= lack for index, lack in enumerate(self.gres))
        )

    @property
    def is_done(self) -> bool:
        return len(self.rooms) >= self.max_nodes or self.has_enough(self.wanted_nodes)

    def has_enough(self, nodes: int) -> bool:
        return len(self.rooms) >= nodes and self.cpus <= 0 and max(self.gres, default=0) <= 0


def choose(demand: Demand, offers: Offers, required: int) -> dict[int, int] | None:
    """The nodes, in order, each with the CPUs that the job may have there."""
    if any(number not in offers for number in members(required)) or len(offers) < demand.min_nodes:
        return None
    while True:
        tally = _Selection(demand, offers, required)
        for number in members(required):
            tally.take(number)
        if demand.spread or demand.partition.least_loaded:
            tally.take_until_done(sorted(offers, key=lambda number: _load(offers[number], demand)))
        else:
            _take_runs(tally, required)
        if tally.has_enough(tally.min_nodes) and len(tally.rooms) <= tally.max_nodes:
            return dict(sorted(tally.rooms.items()))
        # Small nodes may have used up the node count, so try again without the smallest.
        sizes = {number: offer.room + sum(offer.gres) for number, offer in offers.items() if not required >> number & 1}
        if len({*sizes.values()}) < 2 or len(offers) <= tally.min_nodes:
            return None
        smallest = min(sizes.values())
        dropped = {*[number for number, size in sizes.items() if size == smallest][: len(offers) - tally.min_nodes]}
        offers = {number: offer for number, offer in offers.items() if number not in dropped}


def _load(offer: Offer, demand: Demand) -> tuple[tuple[int, int], float]:
    return offer.rank, 0 if demand.spread else sum(offer.allocated.cores) / sum(offer.node.job_cores)


def _take_runs(tally: _Selection, required: int) -> None:
    """Of the runs of neighbouring nodes, take the smallest that is enough; failing that the largest, and go on."""
    offers, contiguous = tally.offers, tally.demand.contiguous
    grouped = groupby(enumerate(offers), lambda pair: (pair[1] - pair[0], contiguous or offers[pair[1]].rank))
    runs = [[number for _, number in group] for _, group in grouped]

    def merit(run: list[int]) -> tuple[object, ...]:
        spare = [number for number in run if number not in tally.rooms]
        cpus = sum(offers[number].cpus for number in spare)
        enough = tally.would_suffice(spare, min(tally.min_nodes, tally.wanted_nodes))
        return (
            len(spare) == len(run),
            contiguous and not enough,
            offers[run[0]].rank,
            not enough,
            cpus if enough else -cpus,
        )

    while runs and not tally.is_done:
        runs.remove(run := min(runs, key=merit) if runs[1:] else runs[0])
        if anchors := [index for index, number in enumerate(run) if required >> number & 1]:
            tally.take_until_done([*run[anchors[0] :], *reversed(run[: anchors[0]])])
        else:
            alone = len(tally.rooms) + 1 >= tally.wanted_nodes
            fitting = [number for number in run if tally.would_suffice([number], 0)] if alone else []
            best = [min(fitting, key=lambda number: offers[number].cpus)] if fitting else run
            tally.take_until_done(best, last_must_suffice=True)
        if contiguous:
            return
