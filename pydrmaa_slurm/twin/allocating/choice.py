"""Which nodes a job gets."""

from collections.abc import Iterable, Mapping, Sequence

from ..arithmetic import ceil_div, members
from ..demand import Demand
from .offers import Offer

Offers = Mapping[int, Offer]  # by node, in order


def choose_nodes(demand: Demand, offers: Offers, required: int) -> dict[int, int] | None:
    """Return a job's nodes in order, each with the CPUs that the job may have there, or None if they are too few.

    The `required` nodes are always among them. Check against Slurm's `choose_nodes`.
    """
    if len(offers) < demand.min_nodes or any(number not in offers for number in members(required)):
        return None
    while True:
        selection = _Selection(demand, offers, required)
        for number in members(required):
            selection.take(number)
        if demand.spread:  # as in _eval_nodes_spread
            selection.take_until_done(sorted(offers, key=lambda number: offers[number].rank))
        elif demand.partition.least_loaded:  # as in _eval_nodes_lln
            selection.take_until_done(sorted(offers, key=lambda number: _rank_and_load(offers[number])))
        else:
            _take_neighbours(selection, required)
        if selection.has_enough(selection.min_nodes) and len(selection.taken) <= selection.max_nodes:
            return dict(sorted(selection.taken.items()))
        # Small nodes may have used up the node count, so try again without the smallest.
        dropped = _smallest_nodes(offers, required, most=len(offers) - selection.min_nodes)
        if not dropped:
            return None
        offers = {number: offer for number, offer in offers.items() if number not in dropped}


class _Selection:
    """The nodes taken so far, and what the job still lacks."""

    def __init__(self, demand: Demand, offers: Offers, required: int) -> None:
        self.demand = demand
        self.offers = offers
        self.taken: dict[int, int] = {}  # the CPUs that the job may have on each node
        self._missing_cpus = demand.min_cpus
        self._missing_gres = [gres.per_job for gres in demand.gres]

        tasks_per_node = demand.tasks.per_node
        self.min_nodes = max(demand.min_nodes, required.bit_count())
        if tasks_per_node:
            self.min_nodes = max(self.min_nodes, ceil_div(demand.ntasks, tasks_per_node))
        self.max_nodes = min(demand.max_nodes, max(demand.ntasks or demand.max_nodes, self.min_nodes))
        has_gres_per_job = any(self._missing_gres)
        if has_gres_per_job:
            self.wanted_nodes = min(self.min_nodes, demand.wanted_nodes)
        else:
            self.wanted_nodes = max(self.min_nodes, demand.wanted_nodes)

        gres_cpus_per_node = demand.gres_cpus_per_node()
        self._min_cpus_per_node = max(demand.tasks.min_cpus, gres_cpus_per_node)
        self._max_cpus_left = max(  # the most that the nodes still to be taken should give together
            demand.min_cpus,
            gres_cpus_per_node * self.wanted_nodes,
            demand.gres_cpus(demand.min_nodes, (tasks_per_node or 1) * demand.min_nodes),
        )

    @property
    def is_done(self) -> bool:
        """Whether the job needs no more nodes, or may have no more."""
        return len(self.taken) >= self.max_nodes or self.has_enough(self.wanted_nodes)

    def has_enough(self, nodes: int) -> bool:
        """Return whether the job has its CPUs and generic resources, on at least so many nodes."""
        return len(self.taken) >= nodes and self._missing_cpus <= 0 and max(self._missing_gres, default=0) <= 0

    def would_suffice(self, numbers: Sequence[int], nodes: int) -> bool:
        """Return whether `has_enough(nodes)` would hold with all that these nodes offer."""
        offers = [self.offers[number] for number in numbers]
        if len(self.taken) + len(offers) < nodes:
            return False
        if sum(offer.cpus for offer in offers) < self._missing_cpus:
            return False
        for index, missing in enumerate(self._missing_gres):
            if sum(offer.gres[index] for offer in offers) < missing:
                return False
        return True

    def take(self, number: int) -> None:
        """Add a node, with no more of its CPUs than the job can use. Check against Slurm's `_cpus_to_use`."""
        demand = self.demand
        offer = self.offers[number]
        cpus_in_unit = demand.tasks.cpus_of_core(offer.node.threads)
        if demand.partition.consumable.unit == "socket":
            cpus_in_unit *= offer.node.cores
        later_nodes = max(0, self.min_nodes - len(self.taken) - 1)
        max_cpus = self._max_cpus_left - later_nodes * cpus_in_unit  # each later node needs a unit

        cpus = offer.cpus
        layout_cpus = offer.layout_cpus
        if cpus > max_cpus and not demand.tasks.whole_node:
            cpus = max(max_cpus, self._min_cpus_per_node)
            layout_cpus = cpus
            if demand.gres:
                layout_cpus = min(cpus, sum(offer.cores) * offer.node.threads)
        self.taken[number] = layout_cpus

        gres_cpus = 0
        for index, gres in enumerate(demand.gres):
            if gres.per_job:
                units = offer.gres[index]
                if gres.cpus:
                    units = min(units, cpus // gres.cpus)
                self._missing_gres[index] -= units
                gres_cpus = max(gres_cpus, units * gres.cpus)
        self._missing_cpus -= gres_cpus or cpus
        self._max_cpus_left -= gres_cpus or cpus

    def take_until_done(self, numbers: Iterable[int], *, last_must_suffice: bool = False) -> None:
        """Add nodes in this order. With `last_must_suffice`, the last that the job may have must complete its CPUs."""
        for number in numbers:
            if self.is_done:
                return
            if number in self.taken:
                continue
            is_last = len(self.taken) + 1 == self.max_nodes
            if last_must_suffice and is_last and self.offers[number].cpus < self._missing_cpus:
                continue
            self.take(number)


def _rank_and_load(offer: Offer) -> tuple[tuple[int, int], float]:
    return offer.rank, sum(offer.allocated.cores) / sum(offer.node.job_cores)


def _smallest_nodes(offers: Offers, required: int, most: int) -> set[int]:
    """Return up to `most` of the smallest nodes that are not required, or none if all are of one size."""
    sizes = {}
    for number, offer in offers.items():
        if not required & (1 << number):
            sizes[number] = offer.layout_cpus + sum(offer.gres)
    if most <= 0 or len(set(sizes.values())) < 2:
        return set()
    least = min(sizes.values())
    smallest = [number for number, size in sizes.items() if size == least]
    return set(smallest[:most])


def _take_neighbours(selection: _Selection, required: int) -> None:
    """Take the smallest group of neighbouring nodes that is enough; failing that the largest, and go on.

    Check against Slurm's `_eval_nodes`.
    """
    contiguous = selection.demand.contiguous
    groups = _neighbour_groups(selection.offers, contiguous)
    while groups and not selection.is_done:
        best = groups[0]
        if len(groups) > 1:
            best = min(groups, key=lambda group: _group_order(selection, group))
        groups.remove(best)
        _take_from_group(selection, best, required)
        if contiguous:
            return


def _neighbour_groups(offers: Offers, contiguous: bool) -> list[list[int]]:
    """Split the nodes where a number is missing and, unless the job is --contiguous, where the rank changes."""
    groups: list[list[int]] = []
    for number, offer in offers.items():
        previous = offers.get(number - 1)
        if previous and (contiguous or previous.rank == offer.rank):
            groups[-1].append(number)
        else:
            groups.append([number])
    return groups


def _group_order(selection: _Selection, group: list[int]) -> tuple[object, ...]:
    """Return a sort key that puts the best group first."""
    offers = selection.offers
    untaken = [number for number in group if number not in selection.taken]
    lacks_required_node = len(untaken) == len(group)
    is_too_small = not selection.would_suffice(untaken, min(selection.min_nodes, selection.wanted_nodes))
    is_useless = selection.demand.contiguous and is_too_small
    size = sum(offers[number].cpus for number in untaken)
    if is_too_small:
        size = -size  # the largest first
    return lacks_required_node, is_useless, offers[group[0]].rank, is_too_small, size


def _take_from_group(selection: _Selection, group: list[int], required: int) -> None:
    for index, number in enumerate(group):
        if required & (1 << number):  # go upwards from the first required node, and then downwards
            selection.take_until_done([*group[index:], *reversed(group[:index])])
            return
    if len(selection.taken) + 1 >= selection.wanted_nodes:  # one more node may do, so prefer the smallest that does
        sufficient = [number for number in group if selection.would_suffice([number], 0)]
        if sufficient:
            group = [min(sufficient, key=lambda number: selection.offers[number].cpus)]
    selection.take_until_done(group, last_must_suffice=True)
