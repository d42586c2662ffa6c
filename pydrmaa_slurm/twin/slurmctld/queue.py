"""Which ready task starts next: by priority, with backfill."""

import bisect
import heapq
from collections import defaultdict, deque
from collections.abc import Iterator

from ..allocating.pool import Placement
from ..cluster import Partition
from .admission import PartitionCandidate
from .clock import SimClock
from .nodes import BackfillPlan, NodeStates
from .records import SimJob

_DEPTH = 500  # waiting jobs looked at in one pass, as bf_max_job_test has it
_PLANS = 8  # waiting jobs whose start backfill may not delay
_CROWD = 256  # with more jobs than this, backfill runs only at intervals, and plans for one job

Entry = tuple[int, int, int, int, SimJob, PartitionCandidate]  # the numbers are its rank


class PendingQueue:
    def __init__(self, nodes: NodeStates, clock: SimClock) -> None:
        self._nodes, self._clock = nodes, clock
        self._lines: dict[Partition, deque[Entry]] = defaultdict(deque)
        self.arrivals: list[SimJob] = []
        self._blocked: set[Partition] = set()  # in the last pass
        self._next_backfill = float("-inf")
        self._will_wake = False  # by then

    def starts(self, *, only_arrivals: bool) -> Iterator[tuple[SimJob, PartitionCandidate, Placement]]:
        """One pass. The caller starts a task of each submission before it asks for the next.

        `only_arrivals` promises that nothing else has changed since the last pass.
        """
        is_behind = self._line_up()
        if not any(self._lines.values()):
            return
        now, nodes = self._clock.now(), self._nodes
        is_crowded = nodes.pool.jobs + sum(map(len, self._lines.values())) > _CROWD
        backfills = nodes.cluster.backfill and (not is_crowded or self._is_backfill_due(now))
        if only_arrivals and is_behind and not backfills:
            return
        passing = _Pass(nodes, now, backfills, 1 if is_crowded else _PLANS)
        self._blocked = passing.blocked
        heads = [(line[0], index, 0, line) for index, line in enumerate(self._lines.values()) if line]
        heapq.heapify(heads)
        for _ in range(_DEPTH):
            while heads:
                (_, _, _, order, submission, way), index, place, line = heapq.heappop(heads)
                while (is_ready := submission.ready and not submission.is_throttled) and (
                    placement := passing.place(submission, way)
                ):
                    yield submission, way, placement
                if is_ready:
                    place += 1
                else:
                    del line[place]
                    submission.queued_in ^= 1 << order
                if place < len(line) and (backfills or way.demand.partition not in passing.blocked):
                    heapq.heappush(heads, (line[place], index, place, line))
                if is_ready:
                    break
            else:
                return

    def _line_up(self) -> bool:
        """Whether all the arrivals went behind a job that holds up its partition."""
        is_behind = True
        for submission in self.arrivals:
            for order, way in enumerate(submission.ways):
                if not way.obstacle and not submission.queued_in >> order & 1:
                    submission.queued_in |= 1 << order
                    line = self._lines[way.demand.partition]
                    rank = -way.demand.partition.tier, submission.job.nice or 0, submission.number, order
                    if line and rank < line[-1]:
                        bisect.insort(line, (*rank, submission, way))
                        is_behind = False
                    else:
                        is_behind &= way.demand.partition in self._blocked
                        line.append((*rank, submission, way))
        self.arrivals.clear()
        return is_behind

    def _is_backfill_due(self, now: float) -> bool:
        interval = self._nodes.cluster.backfill_interval if self._clock.virtual_now is not None else 1
        if now >= self._next_backfill:
            self._next_backfill, self._will_wake = now + interval, False
            return True
        if not self._will_wake:
            self._clock.wake_at(self._next_backfill)
            self._will_wake = True
        return False


class _Pass:
    """Jobs are offered in order of priority. What one of them waits for, the later ones must leave alone."""

    def __init__(self, nodes: NodeStates, now: float, backfills: bool, plans: int) -> None:
        self._nodes, self._now, self._backfills, self._most_plans = nodes, now, backfills, plans
        self.blocked: set[Partition] = set()
        self._closed = 0  # the nodes of those partitions
        self._waiting: list[tuple[SimJob, PartitionCandidate]] = []
        self._plans: list[BackfillPlan | None] = []  # for as many of those as has been necessary
        self._hindrances: dict[tuple[PartitionCandidate, str | None], str] = {}

    def place(self, submission: SimJob, way: PartitionCandidate) -> Placement | None:
        """Failing that, it notes the reason."""
        key = way, submission.job.reservation
        if key not in self._hindrances:
            if placement := self._place(*key):
                return placement
            self._hindrances[key] = self._nodes.hindrance(*key, self._now)
        if not (reason := self._hindrances[key]):
            partition = way.demand.partition
            reason = "Priority" if partition in self.blocked else "Resources"
            self._waiting.append((submission, way))
            if not (way.demand.required or submission.job.reservation):  # these hold up no one else
                self.blocked.add(partition)
            self._closed |= way.demand.required or partition.nodes & self._nodes.within(submission.job.reservation)
        submission.reason = reason
        return None

    def _place(self, way: PartitionCandidate, reservation: str | None) -> Placement | None:
        nodes, now = self._nodes, self._now
        avoid = nodes.unavailable(way, reservation, now) | (0 if self._backfills else self._closed)
        if not nodes.pool.has_licenses(way.demand) or not (placement := nodes.pool.place(way.demand, avoid)):
            return None
        if not placement.nodes & self._closed:
            return placement
        for submission, waiting in self._waiting[len(self._plans) : self._most_plans]:
            self._plans.append(nodes.forecast(waiting, submission.job.reservation, now, self._plans))
        planned = nodes.planned(self._plans, way, now)
        return nodes.pool.place(way.demand, avoid | planned) if placement.nodes & planned else placement
