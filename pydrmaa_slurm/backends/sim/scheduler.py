"""The simulator's queue: first come, first served, a fixed number of jobs at a time."""

import atexit
import os
import signal
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable

import attrs

from ...const import JobControlAction
from ...forking import ForkSafe
from ...model.job_id import JobId
from ...model.outcome import STREAM_ERROR
from ...model.status import USER_HOLD, JobStatus, Usage
from . import launch
from .dependencies import Verdict, by_task, judge, link, waits_only_for_ends
from .host import Event, Host
from .records import Submission, Task

_KILL_WAIT = 2  # seconds between SIGTERM and SIGKILL
_TICK = 0.2  # seconds between looks at the clock
_REMEMBERED = 1_000  # ended submissions kept once they have been reported


class Scheduler(ForkSafe):
    """Hold `lock` for every call, and call `settle` after releasing it."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.minute = 60.0  # seconds; tests shorten it
        self.listeners: list[Callable[[], None]] = []
        self._host: Host | None = None
        self._start_empty()
        super().__init__()
        atexit.register(self.close)

    def _start_empty(self) -> None:
        self.known: dict[int, Submission] = {}
        self._queue: OrderedDict[Submission, None] = OrderedDict()  # those with tasks that might start
        self._woken: list[Submission] = []  # to be queued again, because a job that they depend on has ended
        self._with_deadline: set[Submission] = set()
        self._reported: OrderedDict[Submission, None] = OrderedDict()
        self._active: dict[int, Task] = {}
        self._unfinished = self._counted = 0
        self._ticking = self._changed = self._closed = False
        # A random start keeps other runs' ids, and so their log files, apart from ours.
        self._next_number = 10_000_000 + int.from_bytes(os.urandom(4), "big") % 50_000_000

    def after_fork(self) -> None:
        if self._host:
            self._host.disown()
        self._host = None
        self._start_empty()

    def close(self) -> None:
        with self.lock:
            host, self._closed = self._host, True
        if host:
            host.close()

    def take_number(self) -> int:
        self._next_number += 1
        return self._next_number

    def add(self, submission: Submission) -> None:
        job = submission.job
        self._connect()
        status = JobStatus(
            "PENDING", partition=launch.partition_of(job), account=job.account or "", submit_time=int(time.time())
        )
        if job.hold:
            status = attrs.evolve(status, held=True, reason=USER_HOLD)
        indices: Iterable[int | None] = job.array.indices() if job.array else [None]
        submission.tasks = {index: Task(submission, index, status) for index in indices}
        submission.unfinished = len(submission.tasks)
        self._unfinished += submission.unfinished
        link(submission, self.known)
        self.known[submission.id.number] = submission
        if submission.deadline:
            self._with_deadline.add(submission)
        if not job.hold:
            submission.eligible = OrderedDict.fromkeys(submission.tasks.values())
            self._queue[submission] = None

    def tasks(self, job_id: JobId) -> list[Task]:
        submission, index = self.known.get(job_id.number), job_id.task
        if submission is None or submission.id.cluster != job_id.cluster:
            return []
        if index is None:
            return list(submission.tasks.values())
        return [submission.tasks[index]] if index in submission.tasks else []

    def report(self, task: Task) -> JobStatus:
        submission = task.submission
        if not submission.unfinished:
            self._reported[submission] = None
            if len(self._reported) > _REMEMBERED:
                oldest, _ = self._reported.popitem(last=False)
                self.known.pop(oldest.id.number, None)
                oldest.tasks = {}  # they point back at it, and the cycle would wait for the collector
        if task in submission.eligible:
            return attrs.evolve(task.status, reason=submission.reason or "Priority")
        return task.status

    def control(self, action: str, task: Task) -> None:
        state, submission, now = task.status.state, task.submission, time.time()
        if action == JobControlAction.TERMINATE:
            self._kill(task, "CANCELLED")
        elif action == JobControlAction.HOLD and state == "PENDING":
            submission.eligible.pop(task, None)
            self._update(task, held=True, reason=USER_HOLD)
        elif action == JobControlAction.RELEASE and task.status.held and state == "PENDING":
            submission.eligible[task] = self._queue[submission] = None
            self._update(task, held=False, reason="")
        elif action == JobControlAction.SUSPEND and state == "RUNNING":
            self._connect().signal(task.number, signal.SIGSTOP)
            task.suspended_at = now
            self._update(task, state="SUSPENDED")
        elif action == JobControlAction.RESUME and task.suspended_at and state == "SUSPENDED":
            self._connect().signal(task.number, signal.SIGCONT)
            pause, task.suspended_at = now - task.suspended_at, None  # which does not count towards the limit
            task.limit_at, task.warn_at = (moment and moment + pause for moment in (task.limit_at, task.warn_at))
            self._update(task, state="RUNNING")

    def settle(self) -> None:
        """Start what can start, and tell the listeners."""
        with self.lock:
            if self._closed:
                return
            self._schedule(time.time())
            while self._woken:
                self._queue.update(dict.fromkeys(self._woken))
                self._woken.clear()
                self._schedule(time.time())
            if self._host and self._counted != self._unfinished:
                self._counted = self._unfinished
                self._host.count(self._unfinished)
            if self._unfinished and not self._ticking:
                self._ticking = True
                threading.Thread(target=self._keep_time, name="pydrmaa-slurm-sim", daemon=True).start()
            changed, self._changed = self._changed, False
        for listener in list(self.listeners) if changed else ():
            listener()

    def _schedule(self, now: float) -> None:
        free = self.slots - sum(task.suspended_at is None for task in self._active.values())
        idle = []
        for submission in self._queue:
            if free <= 0:
                break
            free -= self._start_tasks(submission, free, now)
            if not submission.eligible or (
                submission.reason.startswith("Dependency") and waits_only_for_ends(submission)
            ):
                idle.append(submission)
        for submission in idle:
            del self._queue[submission]

    def _start_tasks(self, submission: Submission, free: int, now: float) -> int:
        job = submission.job
        if now < submission.begin:
            submission.reason = "BeginTime"
            return 0
        submission.reason = "Resources"
        if job.array and job.array.throttle and job.array.throttle - submission.running < free:
            free, submission.reason = job.array.throttle - submission.running, "JobArrayTaskLimit"
        ready: list[Task] = []
        hopeless = []
        for task in submission.eligible:
            if len(ready) >= free:
                break
            verdict = judge(task, self.known, now, self.minute)
            if verdict is Verdict.MET:
                ready.append(task)
                continue
            submission.reason = "Dependency" if verdict is Verdict.LATER else "DependencyNeverSatisfied"
            if verdict is Verdict.NEVER and job.kill_on_invalid_dep == "yes":
                hopeless.append(task)
            elif not by_task(submission):
                break
        for task in hopeless:
            self._end(task, state="CANCELLED", reason="DependencyNeverSatisfied")
        for task in ready:
            self._start(task, now)
        return len(ready)

    def _start(self, task: Task, now: float) -> None:
        submission, job = task.submission, task.submission.job
        if submission.deadline and now + (job.time_min or job.time_limit or 0) * self.minute > submission.deadline:
            self._end(task, state="DEADLINE", reason="DeadLine")
            return
        del submission.eligible[task]
        submission.running += 1
        task.number = submission.id.number if task.index is None else self.take_number()
        self._active[task.number] = task
        limits = (job.time_limit and now + job.time_limit * self.minute, submission.deadline)
        task.limit_at = min(filter(None, limits), default=None)
        # Without B:, Slurm signals only srun's steps, and there are none here.
        if task.limit_at and job.signal and job.signal.batch_only:
            task.warn_at = task.limit_at - job.signal.seconds * self.minute / 60
        self._update(task, state="RUNNING", hosts=launch.HOST, start_time=int(now))
        self._connect().start(task.number, launch.prelude(task), submission.script, launch.variables(task))

    def _kill(self, task: Task, verdict: str) -> None:
        if task.status.state == "PENDING":
            self._end(task, state=verdict, reason="")
        elif not task.status.ended and not task.verdict:
            task.verdict, task.kill_at = verdict, time.time() + _KILL_WAIT
            for number in (signal.SIGTERM, signal.SIGCONT):
                self._connect().signal(task.number, number)
            self._update(task, state="COMPLETING", reason="TimeLimit" if verdict == "TIMEOUT" else "")

    def _keep_time(self) -> None:
        while True:
            time.sleep(_TICK)
            with self.lock:
                if self._closed or not self._unfinished:
                    self._ticking = False
                    return
                self._enforce_limits(time.time())
            self.settle()

    def _enforce_limits(self, now: float) -> None:
        for task in self._active.values():
            warning = task.submission.job.signal
            if task.kill_at and now >= task.kill_at:
                self._connect().signal(task.number, signal.SIGKILL)
            elif task.suspended_at:
                continue
            elif warning and task.warn_at and now >= task.warn_at:
                task.warn_at = None
                self._connect().signal(task.number, warning.number, leader_only=True)
            elif task.limit_at and now >= task.limit_at:
                self._kill(task, "TIMEOUT")
        for submission in [each for each in self._with_deadline if each.deadline and now >= each.deadline]:
            self._with_deadline.remove(submission)
            for task in submission.tasks.values():
                if task.status.state == "PENDING":
                    self._end(task, state="DEADLINE", reason="DeadLine")

    def _connect(self) -> Host:
        self._host = self._host or Host(self._on_end)
        return self._host

    def _on_end(self, event: Event | None) -> None:
        with self.lock:
            if event:
                task = self._active[event["job"]]
                self._end(task, **_ending(task, event))
            else:
                self._host, self._counted = None, 0
                for task in list(self._active.values()):
                    self._end(task, state="NODE_FAIL", reason="the simulator's helper process died")
        self.settle()

    def _end(self, task: Task, **ending: object) -> None:
        submission, now = task.submission, int(time.time())
        submission.eligible.pop(task, None)
        submission.running -= bool(self._active.pop(task.number, None))
        submission.unfinished -= 1
        self._unfinished -= 1
        if not submission.unfinished:
            self._woken += submission.dependants
            submission.script, submission.environment, submission.targets, submission.dependants = "", {}, {}, []
            self._with_deadline.discard(submission)
        self._update(task, end_time=now, walltime=now - (task.status.start_time or now), **ending)

    def _update(self, task: Task, **changes: object) -> None:
        task.status = attrs.evolve(task.status, **changes)  # type: ignore[arg-type]
        self._changed = True


def _ending(task: Task, event: Event) -> dict[str, object]:
    if event["failure"]:
        return {"state": "FAILED", "reason": f"JobLaunchFailure ({event['failure']})", "signal": STREAM_ERROR}
    status = event["status"]
    code, number = (os.WEXITSTATUS(status), 0) if os.WIFEXITED(status) else (0, os.WTERMSIG(status))
    ending = {"exit_code": code, "signal": number, "core_dumped": os.WCOREDUMP(status)}
    state, reason = ("FAILED", "RaisedSignal" if number else "NonZeroExitCode") if status else ("COMPLETED", "")
    if task.verdict:
        state, reason = task.verdict, task.status.reason
    return {**ending, "state": state, "reason": reason, "usage": Usage(event["cpu"], event["memory"])}
