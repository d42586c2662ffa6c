"""Which eligible task starts next: by priority, with backfill."""

import bisect
import heapq
import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from ..allocating.pool import Placement
from ..cluster import Partition
from .admission import PartitionCandidate
from .clock import SimClock
from .nodes import BackfillPlan, NodeStates
from .records import SimJob

_MAX_JOBS_TESTED = 500  # waiting jobs looked at in one pass, as bf_max_job_test has it
_MAX_PLANS = 8  # waiting jobs whose start backfill may not delay
_BUSY_JOBS = 256  # with more jobs than this, backfill runs only at intervals, and plans for one job
_WALL_CLOCK_BACKFILL_SECONDS = 1  # in place of bf_interval


class _QueueEntry(NamedTuple):
    """A job in one partition's queue. The first four fields sort by priority, and no two entries share them."""

    negated_tier: int
    nice: int
    number: int
    candidate_index: int
    job: SimJob
    candidate: PartitionCandidate


class PendingQueue:
    """The jobs with eligible tasks, in a queue for each partition."""

    def __init__(self, nodes: NodeStates, clock: SimClock) -> None:
        self.arrivals: list[SimJob] = []  # to be queued by the next pass
        self._nodes = nodes
        self._clock = clock
        self._queues: dict[Partition, deque[_QueueEntry]] = defaultdict(deque)
        self._blocked: set[Partition] = set()  # in the last pass
        self._next_backfill = -math.inf
        self._has_backfill_timer = False

    def starts(self, *, only_arrivals: bool) -> Iterator[tuple[SimJob, PartitionCandidate, Placement]]:
        """Make one pass over the queues, and yield each start. Check against Slurm's `_schedule`.

        The caller starts one of the job's tasks before it asks for the next. `only_arrivals` promises that nothing
        else has changed since the last pass.
        """
        arrivals_are_blocked = self._enqueue_arrivals()
        if not any(self._queues.values()):
            return
        now = self._clock.now()
        queued = sum(map(len, self._queues.values()))
        is_busy = self._nodes.pool.jobs + queued > _BUSY_JOBS
        backfills = self._nodes.cluster.backfill and (not is_busy or self._is_backfill_due(now))
        if only_arrivals and arrivals_are_blocked and not backfills:
            return
        this_pass = _SchedulingPass(self._nodes, now, backfills, max_plans=1 if is_busy else _MAX_PLANS)
        self._blocked = this_pass.blocked

        # The next entry of each queue, with its position there.
        heads = [(queue[0], 0, queue) for queue in self._queues.values() if queue]
        heapq.heapify(heads)
        tested = 0
        while heads and tested < _MAX_JOBS_TESTED:
            entry, position, queue = heapq.heappop(heads)
            job = entry.job
            must_wait = False
            while job.eligible and not job.is_throttled:
                placement = this_pass.place(job, entry.candidate)
                if not placement:
                    must_wait = True
                    break
                yield job, entry.candidate, placement
            if must_wait:
                position += 1
                tested += 1
            else:
                del queue[position]
                job.queued_in &= ~(1 << entry.candidate_index)
            if position < len(queue) and (backfills or entry.candidate.demand.partition not in this_pass.blocked):
                heapq.heappush(heads, (queue[position], position, queue))

    def _enqueue_arrivals(self) -> bool:
        """Queue the arrivals, and return whether each went behind a job that holds up its partition."""
        all_blocked = True
        for job in self.arrivals:
            for index, candidate in enumerate(job.candidates):
                if candidate.obstacle or job.queued_in & (1 << index):
                    continue
                job.queued_in |= 1 << index
                partition = candidate.demand.partition
                queue = self._queues[partition]
                entry = _QueueEntry(-partition.tier, job.descriptor.nice or 0, job.number, index, job, candidate)
                if queue and entry < queue[-1]:
                    bisect.insort(queue, entry)
                    all_blocked = False
                else:
                    queue.append(entry)
                    if partition not in self._blocked:
                        all_blocked = False
        self.arrivals.clear()
        return all_blocked

    def _is_backfill_due(self, now: float) -> bool:
        """Return whether a busy cluster backfills in this pass. If not, make sure that a later pass will."""
        if now >= self._next_backfill:
            if self._clock.virtual_now is None:
                self._next_backfill = now + _WALL_CLOCK_BACKFILL_SECONDS
            else:
                self._next_backfill = now + self._nodes.cluster.backfill_interval_seconds
            self._has_backfill_timer = False
            return True
        if not self._has_backfill_timer:
            self._clock.wake_at(self._next_backfill)
            self._has_backfill_timer = True
        return False


class _SchedulingPass:
    """Places jobs in order of priority. The nodes that one of them waits for, the later ones must leave alone.

    With backfill, a later job may have them if it will end in time. Check against Slurm's `_attempt_backfill`.
    """

    def __init__(self, nodes: NodeStates, now: float, backfills: bool, max_plans: int) -> None:
        self.blocked: set[Partition] = set()  # those in which a job waits for resources
        self._nodes = nodes
        self._now = now
        self._backfills = backfills
        self._max_plans = max_plans
        self._waiting: list[tuple[SimJob, PartitionCandidate]] = []
        self._awaited_nodes = 0  # those that the waiting jobs could use
        self._plans: list[BackfillPlan | None] = []  # for as many of the waiting jobs as has been necessary
        self._failed: dict[tuple[PartitionCandidate, str | None], str] = {}  # requests that did not fit, with why

    def place(self, job: SimJob, candidate: PartitionCandidate) -> Placement | None:
        """Return where one of a job's tasks can start now. If nowhere, set the job's reason."""
        reservation = job.descriptor.reservation
        request = (candidate, reservation)
        if request not in self._failed:
            if placement := self._find_placement(candidate, reservation):
                return placement
            self._failed[request] = self._nodes.pending_reason(candidate, reservation, self._now)
        if reason := self._failed[request]:
            job.reason = reason
            return None

        partition = candidate.demand.partition
        required = candidate.demand.required
        job.reason = "Priority" if partition in self.blocked else "Resources"
        self._waiting.append((job, candidate))
        if not (required or reservation):  # a job that waits for particular nodes holds up no other
            self.blocked.add(partition)
        self._awaited_nodes |= required or (partition.nodes & self._nodes.in_reservation(reservation))
        return None

    def _find_placement(self, candidate: PartitionCandidate, reservation: str | None) -> Placement | None:
        nodes = self._nodes
        if not nodes.pool.has_licenses(candidate.demand):
            return None
        avoid = nodes.unavailable(candidate, reservation, self._now)
        if not self._backfills:
            avoid |= self._awaited_nodes
        placement = nodes.pool.place(candidate.demand, avoid)
        if not placement or not placement.nodes & self._awaited_nodes:
            return placement

        unplanned = self._waiting[len(self._plans) : self._max_plans]
        for job, its_candidate in unplanned:
            self._plans.append(nodes.forecast(its_candidate, job.descriptor.reservation, self._now, self._plans))
        planned = nodes.planned(self._plans, candidate, self._now)
        if placement.nodes & planned:
            return nodes.pool.place(candidate.demand, avoid | planned)
        return placement
