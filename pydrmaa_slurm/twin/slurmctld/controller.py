"""The simulated controller: the life of every task, from submission to its end."""

import functools
import math
import os
import signal
from collections import deque

import attrs

from ...const import JobControlAction
from ...model.job_id import JobId
from ...model.status import USER_HOLD, JobStatus
from ..allocating.pool import Placement
from ..cluster import Reservation
from .admission import PartitionCandidate
from .clock import SimClock
from .eligibility import Eligibility
from .job_table import JobTable
from .models import ClusterModel
from .nodes import NodeStates
from .queue import PendingQueue
from .records import SimJob, SimTask, TaskRun
from .runner import Ending, Runner

_KILL_WAIT_SECONDS = 2  # between SIGTERM and SIGKILL

# The reason that Slurm gives with a final state.
_REASONS = {"TIMEOUT": "TimeLimit", "NODE_FAIL": "NodeDown", "OUT_OF_MEMORY": "OutOfMemory", "DEADLINE": "DeadLine"}


class Slurmctld:
    """Holds every simulated job and changes its state. A change takes full effect only in the next `schedule`."""

    def __init__(self, model: ClusterModel, clock: SimClock, runner: Runner) -> None:
        self.nodes = NodeStates(model.cluster, clock)
        self.table = JobTable()
        self.active: dict[int, SimTask] = {}  # the tasks that hold nodes, by their own job numbers
        self.changed: list[JobId] = []  # since the listeners were last told
        self.unfinished = 0  # tasks
        self.is_down = False
        self._model = model
        self._clock = clock
        self._runner = runner
        self._queue = PendingQueue(self.nodes, clock)
        self._eligibility = Eligibility(clock, self._queue.arrivals.append, self._cancel_for_dependency)
        self._stopped: deque[tuple[SimTask, bool]] = deque()  # for Eligibility.on_stop, with whether each had run
        self._suspended = 0  # tasks
        self._max_running = math.inf
        self.last_number = 0
        if clock.virtual_now is None:
            self._max_running = model.max_running
            # A random start keeps other runs' ids, and so their log files, apart from ours.
            self.last_number = 10_000_000 + int.from_bytes(os.urandom(4), "big") % 50_000_000
        for reservation in model.cluster.reservations.values():
            self.watch_reservation(reservation)

    def take_number(self) -> int:
        """Return the next job number."""
        self.last_number += 1
        return self.last_number

    def watch_reservation(self, reservation: Reservation) -> None:
        """Have the queue looked at when a reservation starts and when it ends."""
        for when in (reservation.start, reservation.end):
            if math.isfinite(when):
                self._clock.wake_at(when)

    def add(self, job: SimJob) -> None:
        """Take on an accepted job, and make its tasks."""
        descriptor = job.descriptor
        partition = self._model.partition_names(descriptor, job.candidates)
        status = _pending_status(descriptor.hold, partition, descriptor.account or "", int(self._clock.now()))
        if descriptor.array:
            for index in descriptor.array.indices():
                job.tasks[index] = SimTask(job, job.id.with_task(index), index, status)
        else:
            job.tasks[None] = SimTask(job, job.id, None, status, number=job.number)
        job.unfinished = len(job.tasks)
        self.unfinished += job.unfinished
        if job.deadline:
            job.timers += (self._clock.at(job.deadline, self._on_deadline, job),)
        self._eligibility.add(job, self.table.jobs)
        self.table.add(job)

    def status(self, task: SimTask) -> JobStatus:
        """Return a task's status. The reason of a pending task is worked out only here, when it is asked for."""
        status = task.status
        if status.state == "PENDING" and not status.held:
            reason = self._pending_reason(task)
            if reason != status.reason:
                task.status = _pending_status(status.held, status.partition, status.account, status.submit_time, reason)
        return task.status

    def control(self, action: str, task: SimTask) -> None:
        """Carry out a JobControlAction, if the task is in a state for it."""
        state = task.status.state
        run = task.run
        if action == JobControlAction.TERMINATE:
            self.kill(task, "CANCELLED")
        elif action == JobControlAction.HOLD and state == "PENDING":
            task.job.eligible.pop(task, None)
            self._update(task, held=True, reason=USER_HOLD)
        elif action == JobControlAction.RELEASE and task.status.held and state == "PENDING":
            self._update(task, held=False, reason="")
            self._eligibility.update(task.job, [task])
        elif action == JobControlAction.SUSPEND and run and state == "RUNNING":
            self._runner.signal(task, signal.SIGSTOP)
            self._cancel_timers(run)
            run.suspended_at = self._clock.now()
            self._suspended += 1
            self._update(task, state="SUSPENDED")
        elif action == JobControlAction.RESUME and run and state == "SUSPENDED":
            self._resume(task, run)
            self._set_limit_timers(task, run)
            self._update(task, state="RUNNING")

    def kill(self, task: SimTask, end_state: str, *, requeue: bool = False) -> None:
        """End a task in this state: at once if it is pending, and otherwise when its processes have gone."""
        reason = _REASONS.get(end_state, "")
        if task.status.state == "PENDING":
            self._finish(task, Ending(), end_state, reason)
            return
        run = task.run
        if not run:
            return
        if run.end_state:  # it is being killed already
            if not requeue:  # a cancellation is final, even of a job that is being requeued
                run.requeue = False
            return
        run.end_state = end_state
        run.requeue = requeue and self._model.may_requeue(task.job.descriptor)
        self._cancel_timers(run)
        if end_state in ("NODE_FAIL", "OUT_OF_MEMORY"):
            self._runner.signal(task, signal.SIGKILL)
        else:
            self._runner.signal(task, signal.SIGTERM)
        self._resume(task, run)
        run.timers = (self._clock.at(self._clock.now() + _KILL_WAIT_SECONDS, self._send_sigkill, task),)
        self._update(task, state="COMPLETING", reason=reason)

    def on_end(self, number: int, ending: Ending) -> None:
        """Free the nodes of the task with this job number, whose command has ended, and finish or requeue it."""
        task = self.active.pop(number)
        job = task.job
        run = task.run
        assert run
        task.run = None
        self._cancel_timers(run)
        self.nodes.release(task, run)
        if run.suspended_at is not None:
            self._suspended -= 1
        job.running -= 1
        if run.requeue:
            self._requeue(task)
            return

        state = run.end_state or ending.state
        if not state:
            state = "FAILED" if ending.exit_code or ending.signal else "COMPLETED"
        if ending.reason:
            reason = ending.reason
        elif state != "FAILED":
            reason = _REASONS.get(state, "")
        elif ending.signal:
            reason = "RaisedSignal"
        else:
            reason = "NonZeroExitCode"
        self._finish(task, ending, state, reason)
        if job.eligible:
            self._queue.arrivals.append(job)  # its throttle has room again

    def schedule(self, only_added: bool = False) -> None:
        """Run the timers that are due and start all that can start, until nothing more changes.

        `only_added` promises that nothing but `add` was called since the last time, which can save a pass.
        """
        while True:
            ran_timers = self._clock.run_due()
            if ran_timers or self._stopped:
                only_added = False
            while self._stopped:  # not by recursion, because one end can bring down a chain of any length
                task, was_running = self._stopped.popleft()
                self._eligibility.on_stop(task, was_running)
            if self._can_start():
                for job, candidate, placement in self._queue.starts(only_arrivals=only_added):
                    self._start(job, candidate, placement)
                    if not self._can_start():
                        break
            has_arrivals = self._queue.arrivals and self._can_start()
            if not (self._stopped or has_arrivals or self._clock.is_due()):
                return

    def _pending_reason(self, task: SimTask) -> str:
        job = task.job
        if task not in job.eligible:
            return self._eligibility.reason(task)
        obstacle = job.candidates[0].obstacle
        if obstacle and not job.queued_in:
            return obstacle.reason
        if job.is_throttled:
            return "JobArrayTaskLimit"
        return job.reason

    def _can_start(self) -> bool:
        return not self.is_down and len(self.active) - self._suspended < self._max_running

    def _start(self, job: SimJob, candidate: PartitionCandidate, placement: Placement) -> None:
        """Start a job's first eligible task, unless it can no longer meet its deadline."""
        descriptor = job.descriptor
        now = self._clock.now()
        task = next(iter(job.eligible))
        limit_at = now + self._clock.seconds(candidate.minutes)
        if job.deadline:
            least_minutes = descriptor.time_min or descriptor.time_limit or 0
            if now + least_minutes * self._clock.minute > job.deadline:
                self.kill(task, "DEADLINE")
                return
            limit_at = min(limit_at, job.deadline)
        if reservation := self.nodes.cluster.reservations.get(descriptor.reservation or ""):
            limit_at = min(limit_at, reservation.end)

        del job.eligible[task]
        job.running += 1
        task.number = task.number or self.take_number()
        self.active[task.number] = task
        run = self.nodes.take(task, candidate, placement, limit_at)
        task.run = run
        task.status = JobStatus(
            state="RUNNING",
            hosts=self.nodes.cluster.hosts(placement.nodes),
            partition=self._model.partition_names(descriptor, [candidate]),
            account=task.status.account,
            submit_time=task.status.submit_time,
            start_time=int(now),
        )
        self.changed.append(task.id)
        self._runner.start(task, run)
        self._set_limit_timers(task, run)
        self._eligibility.on_start(task)

    def _set_limit_timers(self, task: SimTask, run: TaskRun) -> None:
        """Set the timers for the time limit and for --signal. Check against Slurm's `job_time_limit`."""
        if run.limit_at == math.inf:
            return
        run.timers = (self._clock.at(run.limit_at, self._on_time_limit, task),)
        warning = task.job.descriptor.signal
        if warning and not run.warned:
            warn_at = run.limit_at - warning.seconds * self._clock.minute / 60
            run.timers += (self._clock.at(warn_at, self._send_warning, task),)

    def _cancel_timers(self, run: TaskRun) -> None:
        self._clock.cancel(*run.timers)
        run.timers = ()

    def _on_time_limit(self, task: SimTask) -> None:
        self.kill(task, "TIMEOUT")

    def _on_deadline(self, job: SimJob) -> None:
        for task in job.tasks.values():
            if task.status.state == "PENDING":
                self.kill(task, "DEADLINE")

    def _send_warning(self, task: SimTask) -> None:
        warning = task.job.descriptor.signal
        if task.run and warning:
            task.run.warned = True
            self._runner.signal(task, warning.number, "command" if warning.batch_only else "steps")

    def _send_sigkill(self, task: SimTask) -> None:
        self._runner.signal(task, signal.SIGKILL)

    def _resume(self, task: SimTask, run: TaskRun) -> None:
        self._runner.signal(task, signal.SIGCONT)
        if run.suspended_at is not None:
            run.limit_at += self._clock.now() - run.suspended_at  # the pause does not count
            run.suspended_at = None
            self._suspended -= 1

    def _requeue(self, task: SimTask) -> None:
        job = task.job
        task.restarts += 1
        partition = self._model.partition_names(job.descriptor, job.candidates)
        self._update(task, state="PENDING", reason="", hosts="", start_time=0, partition=partition)
        self._stopped.append((task, True))
        self._eligibility.update(job, [task])

    def _cancel_for_dependency(self, task: SimTask) -> None:
        self._finish(task, Ending(), "CANCELLED", "DependencyNeverSatisfied")

    def _finish(self, task: SimTask, ending: Ending, state: str, reason: str) -> None:
        """Give a task its final status."""
        job = task.job
        before = task.status
        now = int(self._clock.now())
        job.eligible.pop(task, None)
        job.unfinished -= 1
        self.unfinished -= 1
        task.status = JobStatus(
            state=state,
            reason=reason,
            held=before.held,
            exit_code=ending.exit_code,
            signal=ending.signal,
            core_dumped=ending.core_dumped,
            hosts=before.hosts,
            partition=before.partition,
            account=before.account,
            submit_time=before.submit_time,
            start_time=before.start_time,
            end_time=now,
            walltime=now - (before.start_time or now),
            usage=ending.usage,
        )
        self.changed.append(task.id)
        was_running = before.state != "PENDING"
        self._stopped.append((task, was_running))
        if not job.unfinished:
            self._clock.cancel(*job.timers)
            self._eligibility.drop_dependencies(job)
            job.timers = ()
            job.inherited = None

    def _update(self, task: SimTask, **changes: object) -> None:
        task.status = attrs.evolve(task.status, **changes)  # type: ignore[arg-type]
        self.changed.append(task.id)


@functools.lru_cache(maxsize=256)  # jobs that were submitted together share one
def _pending_status(held: bool, partition: str, account: str, submit_time: int, reason: str = "") -> JobStatus:
    if held:
        reason = USER_HOLD
    return JobStatus(
        state="PENDING", reason=reason, held=held, partition=partition, account=account, submit_time=submit_time
    )
