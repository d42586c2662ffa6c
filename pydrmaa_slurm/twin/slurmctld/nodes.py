"""The simulated nodes over time: what runs on them, which are down or reserved, and when a job will fit."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from ..allocating.pool import Placement, Pool
from ..arithmetic import bits_of, ceil_div
from ..cluster import Cluster
from .admission import PartitionCandidate
from .clock import SimClock
from .records import SimTask, TaskRun

_REPLAYED = 256  # with more running jobs than this, a forecast looks only at the emptiest nodes


class BackfillPlan(NamedTuple):
    """NodeStates that backfill keeps for a waiting job."""

    nodes: int
    start: float
    end: float


class NodeStates:
    def __init__(self, cluster: Cluster, clock: SimClock) -> None:
        self._clock = clock
        self.cluster, self.pool, self.down = cluster, Pool(cluster), cluster.down
        self.tasks_on: dict[int, dict[SimTask, TaskRun]] = defaultdict(dict)
        self._fits_when_idle = functools.lru_cache(maxsize=256)(Pool(cluster).place)

    def take(self, task: SimTask, way: PartitionCandidate, placement: Placement, limit_at: float) -> TaskRun:
        run = TaskRun(way, placement, self.pool.take(placement), limit_at)
        for number in placement.shares:
            self.tasks_on[number][task] = run
        return run

    def release(self, task: SimTask, run: TaskRun) -> None:
        self.pool.release(run.placement, run.holdings)
        for number in run.placement.shares:
            del self.tasks_on[number][task]

    def within(self, reservation: str | None) -> int:
        found = self.cluster.reservations.get(reservation or "")
        return found.nodes if found else -1

    def unavailable(self, way: PartitionCandidate, reservation: str | None, start: float) -> int:
        """The nodes on which a job may not start then."""
        nodes = self.down
        for each in self.cluster.reservations.values():
            if each.name == reservation:
                nodes |= 0 if each.start <= start < each.end else each.nodes
            elif each.start < start + self._clock.seconds(way.minutes) and start < each.end and not reservation:
                nodes |= each.nodes
        return nodes

    def hindrance(self, way: PartitionCandidate, reservation: str | None, now: float) -> str:
        """Slurm's reason, if it is not other jobs' use of the nodes that keeps a job waiting."""
        if not self.pool.has_licenses(way.demand):
            return "Licenses"
        unavailable = self.unavailable(way, reservation, now)
        if not unavailable or self._fits_when_idle(way.demand, unavailable):
            return ""
        if reservation and unavailable != self.down:
            return "Reservation"
        if self._fits_when_idle(way.demand, self.down):
            return "ReqNodeNotAvail, May be reserved for other job"
        down = self.down & (way.demand.required or way.demand.partition.nodes)
        return f"ReqNodeNotAvail, UnavailableNodes:{self.cluster.hosts(down)}"

    def planned(self, plans: Iterable[BackfillPlan | None], way: PartitionCandidate, start: float) -> int:
        """The nodes on which a job that started then would be in the way."""
        end, nodes = start + self._clock.seconds(way.minutes), 0
        for plan in filter(None, plans):
            nodes |= plan.nodes if plan.start < end and start < plan.end else 0
        return nodes

    def forecast(
        self, way: PartitionCandidate, reservation: str | None, now: float, plans: Sequence[BackfillPlan | None]
    ) -> BackfillPlan | None:
        """When and where a job will start if every running one takes its whole time limit, within bf_window."""
        demand, among = way.demand, -1
        if self.pool.jobs > _REPLAYED:
            smallest = min(shape.cpus for shape in self.cluster.shapes_of(demand.partition.nodes))
            count = 2 + max(demand.min_nodes, ceil_div(demand.min_cpus, smallest))
            allowed = demand.choices[-1].nodes & ~self.unavailable(way, reservation, now)
            among = demand.required | bits_of(islice(self.pool.emptiest(allowed), count))
        horizon = now + self.cluster.backfill_window * self._clock.minute
        ends: dict[float, set[TaskRun]] = {time: set() for plan in filter(None, plans) for time in (now, plan.end)}
        for number, runs in self.tasks_on.items():
            for run in runs.values() if among >> number & 1 else ():
                ends.setdefault(run.limit_at, set()).add(run)
        future = self.pool.copy()
        for time in sorted(time for time in ends if time <= horizon):
            for run in ends[time]:
                future.release(run.placement, run.holdings)
            avoid = ~among | self.unavailable(way, reservation, time) | self.planned(plans, way, time)
            if placement := future.place(demand, avoid):
                return BackfillPlan(placement.nodes, time, time + self._clock.seconds(way.minutes))
        return None
