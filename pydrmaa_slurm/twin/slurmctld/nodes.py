"""The simulated nodes over time: what runs on them, which are down or reserved, and when a job will fit."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from ..allocating.pool import Placement, Pool
from ..arithmetic import ALL_NODES, bits_of, ceil_div
from ..cluster import Cluster
from .admission import PartitionCandidate
from .clock import SimClock
from .records import SimTask, TaskRun

_MAX_FORECAST_JOBS = 256  # with more running jobs than this, a forecast looks only at the emptiest nodes


class BackfillPlan(NamedTuple):
    """Nodes that backfill keeps for a waiting job, and from when to when."""

    nodes: int
    start: float
    end: float


class NodeStates:
    """The pool of a running cluster, with the tasks on each node and the nodes that are down."""

    def __init__(self, cluster: Cluster, clock: SimClock) -> None:
        self.cluster = cluster
        self.pool = Pool(cluster)
        self.down = cluster.down
        self.tasks_on: dict[int, dict[SimTask, TaskRun]] = defaultdict(dict)  # by node
        self._clock = clock
        self._fits_when_idle = functools.lru_cache(maxsize=256)(Pool(cluster).place)

    def take(self, task: SimTask, candidate: PartitionCandidate, placement: Placement, limit_at: float) -> TaskRun:
        """Allocate a placement to a task that starts."""
        run = TaskRun(candidate, placement, self.pool.take(placement), limit_at)
        for number in placement.shares:
            self.tasks_on[number][task] = run
        return run

    def release(self, task: SimTask, run: TaskRun) -> None:
        """Free what a task had."""
        self.pool.release(run.placement, run.assigned)
        for number in run.placement.shares:
            del self.tasks_on[number][task]

    def in_reservation(self, name: str | None) -> int:
        """Return a reservation's nodes, or all nodes for a job without one."""
        if reservation := self.cluster.reservations.get(name or ""):
            return reservation.nodes
        return ALL_NODES

    def unavailable(self, candidate: PartitionCandidate, reservation: str | None, start: float) -> int:
        """Return the nodes on which a job may not start then: down, or reserved. Check against `job_test_resv`."""
        nodes = self.down
        for each in self.cluster.reservations.values():
            if each.name == reservation:
                if not each.start <= start < each.end:
                    nodes |= each.nodes
            elif not reservation:
                end = start + self._clock.seconds(candidate.minutes)
                if each.start < end and start < each.end:
                    nodes |= each.nodes
        return nodes

    def pending_reason(self, candidate: PartitionCandidate, reservation: str | None, now: float) -> str:
        """Return Slurm's reason why a job cannot start, or "" if it only waits for other jobs to leave the nodes."""
        demand = candidate.demand
        if not self.pool.has_licenses(demand):
            return "Licenses"
        unavailable = self.unavailable(candidate, reservation, now)
        if not unavailable or self._fits_when_idle(demand, unavailable):
            return ""
        if reservation and unavailable != self.down:
            return "Reservation"
        if self._fits_when_idle(demand, self.down):
            return "ReqNodeNotAvail, May be reserved for other job"
        down = self.down & (demand.required or demand.partition.nodes)
        return f"ReqNodeNotAvail, UnavailableNodes:{self.cluster.hosts(down)}"

    def planned(self, plans: Iterable[BackfillPlan | None], candidate: PartitionCandidate, start: float) -> int:
        """Return the nodes on which a job that started then would delay one of the plans."""
        end = start + self._clock.seconds(candidate.minutes)
        nodes = 0
        for plan in plans:
            if plan and plan.start < end and start < plan.end:
                nodes |= plan.nodes
        return nodes

    def forecast(
        self, candidate: PartitionCandidate, reservation: str | None, now: float, plans: Sequence[BackfillPlan | None]
    ) -> BackfillPlan | None:
        """Return when and where a job will start if every running one takes its whole time limit.

        It is None if that is beyond bf_window. Check against Slurm's `_will_run_test`.
        """
        considered = self._nodes_to_forecast(candidate, reservation, now)
        endings: dict[float, set[TaskRun]] = {}  # the times at which to try, with the runs that end then
        for plan in filter(None, plans):
            endings[now] = set()
            endings[plan.end] = set()
        for number, runs in self.tasks_on.items():
            if (considered >> number) & 1:
                for run in runs.values():
                    endings.setdefault(run.limit_at, set()).add(run)

        horizon = now + self.cluster.backfill_window_minutes * self._clock.minute
        future = self.pool.copy()
        for time in sorted(endings):
            if time > horizon:
                break
            for run in endings[time]:
                future.release(run.placement, run.assigned)
            avoid = ~considered | self.unavailable(candidate, reservation, time) | self.planned(plans, candidate, time)
            if placement := future.place(candidate.demand, avoid):
                return BackfillPlan(placement.nodes, time, time + self._clock.seconds(candidate.minutes))
        return None

    def _nodes_to_forecast(self, candidate: PartitionCandidate, reservation: str | None, now: float) -> int:
        if self.pool.jobs <= _MAX_FORECAST_JOBS:
            return ALL_NODES
        demand = candidate.demand
        smallest = min(shape.cpus for shape in self.cluster.shapes_of(demand.partition.nodes))
        needed = max(demand.min_nodes, ceil_div(demand.min_cpus, smallest))
        allowed = demand.feature_matches[-1].nodes & ~self.unavailable(candidate, reservation, now)
        return demand.required | bits_of(islice(self.pool.emptiest(allowed), needed + 2))
