"""The simulated controller: the life of every task, from submission to its end."""

import functools
import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import attrs

from ...const import JobControlAction
from ...forking import ForkSafe
from ...model.job_id import JobId
from ...model.status import USER_HOLD, JobStatus
from ...twin.admission import Way
from ...twin.allocating.pool import Placement
from ...twin.cluster import Reservation
from .clock import Clock
from .gate import Gate
from .models import Twin
from .nodes import Nodes
from .queue import Queue
from .records import Run, Submission, Task
from .registry import Registry
from .running.runner import Ending, Runner

_KILL_WAIT = 2  # seconds between SIGTERM and SIGKILL
_TICK = 0.2  # seconds between looks at the wall clock
_REASONS = {"TIMEOUT": "TimeLimit", "NODE_FAIL": "NodeDown", "OUT_OF_MEMORY": "OutOfMemory", "DEADLINE": "DeadLine"}


class Scheduler(ForkSafe):
    """Every call that changes something belongs inside `with scheduler.changing()`; any other needs `lock`."""

    def __init__(
        self, model: Twin, runner: Callable[["Scheduler"], Runner], virtual_start: float | None = None
    ) -> None:
        self.model, self._make_runner, self._virtual_start = model, runner, virtual_start
        self.listeners: list[Callable[[list[JobId]], None]] = []
        self.is_down = False
        self._start_empty()
        super().__init__()

    def _start_empty(self) -> None:
        self.clock, self.nodes, self.registry = Clock(self._virtual_start), Nodes(self.model.cluster), Registry()
        self._queue = Queue(self.nodes, self.clock)
        self._gate = Gate(self.clock, self._queue.arrivals.append, self._give_up)
        self.runner = self._make_runner(self)
        self.active: dict[int, Task] = {}  # by their own job numbers
        self._stopped: deque[tuple[Task, bool]] = deque()  # of which the gate has yet to hear
        self._changed: list[JobId] = []
        self.unfinished = self._suspended = 0
        self._ticking = self._closed = False
        # A random start keeps other runs' ids, and so their log files, apart from ours.
        self._last_number = 0 if self.is_virtual else 10_000_000 + int.from_bytes(os.urandom(4), "big") % 50_000_000
        for reservation in self.model.cluster.reservations.values():
            self._expect(reservation)

    @property
    def is_virtual(self) -> bool:
        return self._virtual_start is not None

    def set_minute(self, seconds: float) -> None:
        """So that tests of time limits need not take minutes."""
        self.nodes.minute = self._gate.minute = seconds

    def reserve(self, reservation: Reservation) -> None:
        self.model.reserve(reservation)
        self._expect(reservation)

    def _expect(self, reservation: Reservation) -> None:
        for when in filter(math.isfinite, (reservation.start, reservation.end)):
            self.clock.at(when, lambda: None)  # the queue is looked at after any timer

    def set_down(self, is_down: bool) -> None:
        """Not inside `changing`."""
        with self.changing():
            self.is_down = is_down

    def advance(self, until: float, *, one_step: bool = False) -> bool:
        """Move the virtual clock, not inside `changing`. Returns whether anything happened."""
        with self.lock:
            happened = False
            while (
                not (one_step and happened)
                and self.unfinished
                and (when := self.clock.next_time()) is not None
                and when <= until
            ):
                self.clock.virtual_now, happened = max(when, self.clock.now()), True
                self.settle()
            if until < math.inf:
                self.clock.virtual_now = until
        self._announce()
        return happened

    def after_fork(self) -> None:
        self.runner.disown()
        self._start_empty()

    def close(self) -> None:
        with self.lock:
            self._closed = True
        self.runner.close()

    @contextmanager
    def changing(self, *, only_adding: bool = False) -> Iterator[None]:
        """Afterwards, whatever can start has started, and the listeners have been told."""
        with self.lock:
            yield
            self.settle(only_adding)
        self._announce()

    def _announce(self) -> None:
        if self._changed and not self.is_down:
            with self.lock:
                changed, self._changed = self._changed, []
            for listener in list(self.listeners):
                listener(changed)

    def take_number(self) -> int:
        self._last_number += 1
        return self._last_number

    def add(self, submission: Submission) -> None:
        job, job_id = submission.job, submission.id
        status = JobStatus(
            "PENDING",
            reason=USER_HOLD if job.hold else "",
            held=job.hold,
            partition=self.model.partition(job, *submission.ways),
            account=job.account or "",
            submit_time=int(self.clock.now()),
        )
        if job.array:
            submission.tasks = {
                each: Task(submission, job_id.with_task(each), each, status) for each in job.array.indices()
            }
        else:
            submission.tasks = {None: Task(submission, job_id, None, status, submission.number)}
        submission.unfinished = len(submission.tasks)
        self.unfinished += submission.unfinished
        if submission.deadline:
            submission.timers.append(self.clock.at(submission.deadline, lambda: self._miss_deadline(submission)))
        self._gate.add(submission, self.registry.submissions)
        self.registry.add(submission)

    def status(self, task: Task) -> JobStatus:
        status, submission = task.status, task.submission
        if status.state == "PENDING" and not status.held:
            if task not in submission.ready:
                reason = self._gate.reason(task)
            elif not submission.queued_in and (obstacle := submission.ways[0].obstacle):
                reason = obstacle.reason
            else:
                reason = "JobArrayTaskLimit" if submission.is_throttled else submission.reason
            if reason != status.reason:
                task.status = status = _with_reason(status, reason)
        return status

    def control(self, action: str, task: Task) -> None:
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
            self.runner.signal(task, signal.SIGSTOP)
            self._disarm(run)
            run.suspended_at = self.clock.now()
            self._suspended += 1
            self._update(task, state="SUSPENDED")
        elif action == JobControlAction.RESUME and run and state == "SUSPENDED":
            self._resume(task, run)
            self._arm(task, run)
            self._update(task, state="RUNNING")

    def kill(self, task: Task, verdict: str, *, requeue: bool = False) -> None:
        if task.status.state == "PENDING":
            self._finish(task, Ending(state=verdict, reason=_REASONS.get(verdict, "")))
        elif (run := task.run) and run.verdict:
            run.requeue &= requeue  # a cancellation is final, even of a job that is being requeued
        elif run:
            allowed = task.submission.job.requeue
            run.verdict, run.requeue = (
                verdict,
                requeue and bool(self.model.cluster.requeues if allowed is None else allowed),
            )
            self._disarm(run)
            self.runner.signal(task, signal.SIGKILL if verdict in ("NODE_FAIL", "OUT_OF_MEMORY") else signal.SIGTERM)
            self._resume(task, run)
            run.timers.append(
                self.clock.at(self.clock.now() + _KILL_WAIT, lambda: self.runner.signal(task, signal.SIGKILL))
            )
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
            partition = self.model.partition(submission.job, *submission.ways)
            self._update(task, state="PENDING", reason="", hosts="", start_time=0, partition=partition)
            self._stopped.append((task, True))
            self._gate.admit(submission, [task])
        else:
            state = run.verdict or ending.state or ("FAILED" if ending.exit_code or ending.signal else "COMPLETED")
            failure = "RaisedSignal" if ending.signal else "NonZeroExitCode"
            reason = ending.reason or (failure if state == "FAILED" else _REASONS.get(state, ""))
            self._finish(task, ending._replace(state=state, reason=reason), was_running=True)
            if submission.ready:
                self._queue.arrivals.append(submission)  # its throttle has room again

    def settle(self, only_added: bool = False) -> None:
        """Do all that is due, and start all that can start."""
        if self._closed:
            return
        while True:
            only_added &= not (self.clock.run_due() or self._stopped)
            while self._stopped:  # a queue, because one end can bring down a chain of any length
                task, was_running = self._stopped.popleft()
                self._gate.on_stop(task, was_running)
            if self._has_room() and not self.is_down:
                for start in self._queue.starts(only_arrivals=only_added):
                    self._start(*start)
                    if not self._has_room():
                        break
            can_go_on = self._queue.arrivals and self._has_room() and not self.is_down
            if not (self._stopped or can_go_on or self.clock.is_due()):
                break
        self.runner.flush(self.unfinished)
        if not (self.is_virtual or self._ticking) and self.unfinished and self.clock.next_time() is not None:
            self._ticking = True
            threading.Thread(target=self._keep_time, name="pydrmaa-slurm-sim", daemon=True).start()

    def _has_room(self) -> bool:
        return self.is_virtual or len(self.active) - self._suspended < self.model.processes

    def _keep_time(self) -> None:
        while self._ticking:
            time.sleep(_TICK)
            with self.lock:
                when = self.clock.next_time()
                if self._closed or when is None or not self.unfinished:
                    self._ticking = False
                    return
            if when <= self.clock.now():
                with self.changing():
                    pass  # which runs the timers

    def _start(self, submission: Submission, way: Way, placement: Placement) -> None:
        job, now, nodes = submission.job, self.clock.now(), self.nodes
        task = next(iter(submission.ready))
        if submission.deadline and now + (job.time_min or job.time_limit or 0) * nodes.minute > submission.deadline:
            self.kill(task, "DEADLINE")
            return
        del submission.ready[task]
        submission.running += 1
        task.number = task.number or self.take_number()
        self.active[task.number] = task
        reserved_until = (
            nodes.cluster.reservations[job.reservation].end if job.reservation and self.model.enforces else math.inf
        )
        limit_at = min(now + nodes.seconds(way), submission.deadline or math.inf, reserved_until)
        task.run = run = nodes.take(task, way, placement, limit_at)
        task.status = JobStatus(
            "RUNNING",
            hosts=nodes.cluster.hosts(placement.nodes),
            partition=self.model.partition(job, way),
            account=task.status.account,
            submit_time=task.status.submit_time,
            start_time=int(now),
        )
        self._changed.append(task.id)
        self.runner.start(task, run)
        self._arm(task, run)
        self._gate.on_start(task)

    def _arm(self, task: Task, run: Run) -> None:
        if run.limit_at == math.inf:
            return
        run.timers.append(self.clock.at(run.limit_at, lambda: self.kill(task, "TIMEOUT")))
        if (warning := task.submission.job.signal) and not run.warned:

            def warn() -> None:
                run.warned = True
                self.runner.signal(task, warning.number, "command" if warning.batch_only else "steps")

            run.timers.append(self.clock.at(run.limit_at - warning.seconds * self.nodes.minute / 60, warn))

    def _disarm(self, run: Run) -> None:
        while run.timers:
            self.clock.cancel(run.timers.pop())

    def _resume(self, task: Task, run: Run) -> None:
        self.runner.signal(task, signal.SIGCONT)
        if run.suspended_at is not None:
            run.limit_at += self.clock.now() - run.suspended_at  # the pause does not count
            run.suspended_at = None
            self._suspended -= 1

    def _miss_deadline(self, submission: Submission) -> None:
        for task in submission.tasks.values():
            if task.status.state == "PENDING":
                self.kill(task, "DEADLINE")

    def _give_up(self, task: Task) -> None:
        self._finish(task, Ending(state="CANCELLED", reason="DependencyNeverSatisfied"))

    def _finish(self, task: Task, ending: Ending, was_running: bool = False) -> None:
        submission, before, now = task.submission, task.status, int(self.clock.now())
        submission.ready.pop(task, None)
        submission.unfinished -= 1
        self.unfinished -= 1
        task.status = JobStatus(
            *(ending.state, ending.reason, before.held, ending.exit_code, ending.signal, ending.core_dumped),
            *(before.hosts, before.partition, before.account, before.submit_time, before.start_time, now),
            walltime=now - (before.start_time or now),
            usage=ending.usage,
        )
        self._changed.append(task.id)
        self._stopped.append((task, was_running))
        if not submission.unfinished:
            submission.origin = submission.dependencies = None
            while submission.timers:
                self.clock.cancel(submission.timers.pop())

    def _update(self, task: Task, **changes: object) -> None:
        task.status = attrs.evolve(task.status, **changes)  # type: ignore[arg-type]
        self._changed.append(task.id)


@functools.lru_cache(maxsize=256)  # an array's tasks share one status
def _with_reason(status: JobStatus, reason: str) -> JobStatus:
    return attrs.evolve(status, reason=reason)
