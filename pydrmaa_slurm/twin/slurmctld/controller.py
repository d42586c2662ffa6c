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

_KILL_WAIT = 2  # seconds between SIGTERM and SIGKILL
_REASONS = {"TIMEOUT": "TimeLimit", "NODE_FAIL": "NodeDown", "OUT_OF_MEMORY": "OutOfMemory", "DEADLINE": "DeadLine"}


class Slurmctld:
    """Changes take full effect in `settle`."""

    def __init__(self, model: ClusterModel, clock: SimClock, runner: Runner) -> None:
        self._model, self._clock, self._runner = model, clock, runner
        self.nodes, self.registry = NodeStates(model.cluster, clock), JobTable()
        self._queue = PendingQueue(self.nodes, clock)
        self._gate = Eligibility(clock, self._queue.arrivals.append, self._give_up)
        self.active: dict[int, SimTask] = {}  # by their own job numbers
        self.changed: list[JobId] = []  # since the listeners were last told
        self._stopped: deque[tuple[SimTask, bool]] = deque()  # of which the gate has yet to hear
        self.unfinished = self._suspended = 0
        self.is_down = False
        is_virtual = clock.virtual_now is not None
        self._most_active = math.inf if is_virtual else model.processes
        # A random start keeps other runs' ids, and so their log files, apart from ours.
        self.last_number = 0 if is_virtual else 10_000_000 + int.from_bytes(os.urandom(4), "big") % 50_000_000
        for reservation in model.cluster.reservations.values():
            self.expect(reservation)

    def take_number(self) -> int:
        self.last_number += 1
        return self.last_number

    def expect(self, reservation: Reservation) -> None:
        for when in filter(math.isfinite, (reservation.start, reservation.end)):
            self._clock.wake_at(when)

    def add(self, submission: SimJob) -> None:
        job, job_id = submission.job, submission.id
        partition = self._model.partition(job, *submission.ways)
        status = _pending(job.hold, partition, job.account or "", int(self._clock.now()))
        if job.array:
            indices = job.array.indices()
            submission.tasks = {each: SimTask(submission, job_id.with_task(each), each, status) for each in indices}
        else:
            submission.tasks = {None: SimTask(submission, job_id, None, status, submission.number)}
        submission.unfinished = len(submission.tasks)
        self.unfinished += submission.unfinished
        if submission.deadline:
            submission.timers += (self._clock.at(submission.deadline, self._miss_deadline, submission),)
        self._gate.add(submission, self.registry.submissions)
        self.registry.add(submission)

    def status(self, task: SimTask) -> JobStatus:
        status, submission = task.status, task.submission
        if status.state == "PENDING" and not status.held:
            if task not in submission.ready:
                reason = self._gate.reason(task)
            elif not submission.queued_in and (obstacle := submission.ways[0].obstacle):
                reason = obstacle.reason
            else:
                reason = "JobArrayTaskLimit" if submission.is_throttled else submission.reason
            if reason != status.reason:
                task.status = status = _pending(False, status.partition, status.account, status.submit_time, reason)
        return status

    def control(self, action: str, task: SimTask) -> None:
        state, run = task.status.state, task.run
        if action == JobControlAction.TERMINATE:
            self.kill(task, "CANCELLED")
        elif action == JobControlAction.HOLD and state == "PENDING":
            task.submission.ready.pop(task, None)
            self._update(task, held=True, reason=USER_HOLD)
        elif action == JobControlAction.RELEASE and task.status.held and state == "PENDING":
            self._update(task, held=False, reason="")
            self._gate.admit(task.submission, [task])
        elif action == JobControlAction.SUSPEND and run and state == "RUNNING":
            self._runner.signal(task, signal.SIGSTOP)
            self._disarm(run)
            run.suspended_at = self._clock.now()
            self._suspended += 1
            self._update(task, state="SUSPENDED")
        elif action == JobControlAction.RESUME and run and state == "SUSPENDED":
            self._resume(task, run)
            self._arm(task, run)
            self._update(task, state="RUNNING")

    def kill(self, task: SimTask, verdict: str = "TIMEOUT", *, requeue: bool = False) -> None:
        if task.status.state == "PENDING":
            self._finish(task, Ending(), verdict, _REASONS.get(verdict, ""))
        elif (run := task.run) and run.verdict:
            run.requeue &= requeue  # a cancellation is final, even of a job that is being requeued
        elif run:
            run.verdict, run.requeue = verdict, requeue and self._model.may_requeue(task.submission.job)
            self._disarm(run)
            self._runner.signal(task, signal.SIGKILL if verdict in ("NODE_FAIL", "OUT_OF_MEMORY") else signal.SIGTERM)
            self._resume(task, run)
            run.timers = (self._clock.at(self._clock.now() + _KILL_WAIT, self._kill_outright, task),)
            self._update(task, state="COMPLETING", reason=_REASONS.get(verdict, ""))

    def on_end(self, number: int, ending: Ending) -> None:
        task = self.active.pop(number)
        run, submission, task.run = task.run, task.submission, None
        assert run
        self._disarm(run)
        self.nodes.release(task, run)
        self._suspended -= run.suspended_at is not None
        submission.running -= 1
        if run.requeue:
            task.restarts += 1
            partition = self._model.partition(submission.job, *submission.ways)
            self._update(task, state="PENDING", reason="", hosts="", start_time=0, partition=partition)
            self._stopped.append((task, True))
            self._gate.admit(submission, [task])
            return
        state = run.verdict or ending.state or ("FAILED" if ending.exit_code or ending.signal else "COMPLETED")
        failure = "RaisedSignal" if ending.signal else "NonZeroExitCode"
        self._finish(task, ending, state, ending.reason or (failure if state == "FAILED" else _REASONS.get(state, "")))
        if submission.ready:
            self._queue.arrivals.append(submission)  # its throttle has room again

    def settle(self, only_added: bool = False) -> None:
        """Do all that is due, and start all that can start."""
        while True:
            only_added &= not (self._clock.run_due() or self._stopped)
            while self._stopped:  # a queue, because one end can bring down a chain of any length
                self._gate.on_stop(*self._stopped.popleft())
            for start in self._queue.starts(only_arrivals=only_added) if self._can_start() else ():
                self._start(*start)
                if not self._can_start():
                    break
            if not (self._stopped or (self._queue.arrivals and self._can_start()) or self._clock.is_due()):
                return

    def _can_start(self) -> bool:
        return not self.is_down and len(self.active) - self._suspended < self._most_active

    def _start(self, submission: SimJob, way: PartitionCandidate, placement: Placement) -> None:
        job, now, nodes = submission.job, self._clock.now(), self.nodes
        task = next(iter(submission.ready))
        if (
            submission.deadline
            and now + (job.time_min or job.time_limit or 0) * self._clock.minute > submission.deadline
        ):
            self.kill(task, "DEADLINE")
            return
        del submission.ready[task]
        submission.running += 1
        task.number = task.number or self.take_number()
        self.active[task.number] = task
        reservation = nodes.cluster.reservations.get(job.reservation or "")
        ends = (now + self._clock.seconds(way.minutes), submission.deadline, reservation.end if reservation else None)
        task.run = run = nodes.take(task, way, placement, min(filter(None, ends)))
        task.status = JobStatus(
            "RUNNING",
            hosts=nodes.cluster.hosts(placement.nodes),
            partition=self._model.partition(job, way),
            account=task.status.account,
            submit_time=task.status.submit_time,
            start_time=int(now),
        )
        self.changed.append(task.id)
        self._runner.start(task, run)
        self._arm(task, run)
        self._gate.on_start(task)

    def _arm(self, task: SimTask, run: TaskRun) -> None:
        if run.limit_at < math.inf:
            run.timers = (self._clock.at(run.limit_at, self.kill, task),)
            if (warning := task.submission.job.signal) and not run.warned:
                run.timers += (
                    self._clock.at(run.limit_at - warning.seconds * self._clock.minute / 60, self._warn, task),
                )

    def _disarm(self, run: TaskRun) -> None:
        self._clock.cancel(*run.timers)
        run.timers = ()

    def _warn(self, task: SimTask) -> None:
        if task.run and (warning := task.submission.job.signal):
            task.run.warned = True
            self._runner.signal(task, warning.number, "command" if warning.batch_only else "steps")

    def _kill_outright(self, task: SimTask) -> None:
        self._runner.signal(task, signal.SIGKILL)

    def _resume(self, task: SimTask, run: TaskRun) -> None:
        self._runner.signal(task, signal.SIGCONT)
        if run.suspended_at is not None:
            run.limit_at += self._clock.now() - run.suspended_at  # the pause does not count
            run.suspended_at = None
            self._suspended -= 1

    def _miss_deadline(self, submission: SimJob) -> None:
        for task in submission.tasks.values():
            if task.status.state == "PENDING":
                self.kill(task, "DEADLINE")

    def _give_up(self, task: SimTask) -> None:
        self._finish(task, Ending(), "CANCELLED", "DependencyNeverSatisfied")

    def _finish(self, task: SimTask, ending: Ending, state: str, reason: str) -> None:
        submission, before, now = task.submission, task.status, int(self._clock.now())
        submission.ready.pop(task, None)
        submission.unfinished -= 1
        self.unfinished -= 1
        task.status = JobStatus(  # attrs.evolve takes several times as long
            *(state, reason, before.held, ending.exit_code, ending.signal, ending.core_dumped),
            *(before.hosts, before.partition, before.account, before.submit_time, before.start_time, now),
            walltime=now - (before.start_time or now),
            usage=ending.usage,
        )
        self.changed.append(task.id)
        self._stopped.append((task, before.state != "PENDING"))
        if not submission.unfinished:
            self._clock.cancel(*submission.timers)
            submission.origin, submission.dependencies, submission.timers = None, None, ()

    def _update(self, task: SimTask, **changes: object) -> None:
        task.status = attrs.evolve(task.status, **changes)  # type: ignore[arg-type]
        self.changed.append(task.id)


@functools.lru_cache(maxsize=256)  # jobs that were submitted together share one
def _pending(held: bool, partition: str, account: str, submit_time: int, reason: str = "") -> JobStatus:
    reason = USER_HOLD if held else reason
    return JobStatus("PENDING", reason, held, partition=partition, account=account, submit_time=submit_time)
