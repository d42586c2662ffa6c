"""The thread that turns the ends of jobs, which the tracker sees, into the results of futures."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress

from ..client.client import Client
from ..client.track.job import Job
from ..client.track.tracker import by_cluster
from ..clock import Clock
from ..const import JobControlAction, JobState
from ..errors import AuthorizationException, DrmaaException, InternalException, NoActiveSessionException
from ..forking import ForkSafe
from ..model.descriptor import JobDescriptor
from .callbacks import Callbacks
from .dependencies import Dependents, has_failed, is_queued_task
from .future import JobFuture
from .outcomes import Outcomes

log = logging.getLogger(__name__)

CANCEL_TIMEOUT = 45  # seconds for a cancelled job to end; Slurm's default KillWait is 30
_PAUSE = 0.25  # seconds before what was put off is tried again, and between two looks for a signal
_LONG_PAUSE = 2  # seconds, after Slurm has failed us
_MOST_WATCHER_DEATHS = 3
_REAL_TIME = Clock()  # for pauses that must not move a simulated cluster's time


class FutureResolver(ForkSafe):
    """Owns an executor's futures. It never holds its lock while it calls the tracker or resolves a future."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self.contact = client.contact
        self.tracker = client.tracker
        self._clock = client.clock
        self._job_control = client.job_control
        self._outcomes = Outcomes(client)
        self._futures: dict[Job, JobFuture] = {}  # until the job has ended
        self._inherited: set[Job] = set()  # those that were the parent's when this process was forked
        self._is_dormant = False
        self._takes_jobs = True
        self._reset()
        self.tracker.add_listener(self._on_change)

    def _reset(self) -> None:
        self._idle = threading.Condition(self.lock)
        self._callbacks = Callbacks(self._idle)
        self._dependents = Dependents()
        self._changed: deque[Job] = deque()  # which the tracker appends to without our lock
        self._to_cancel: list[Job] = []  # because a job that they wait for has failed
        self._held: dict[Job, list[Job]] = {}  # by us, while the task that they wait for is missing
        self._cancel_requested: set[Job] = set()
        self._submitting: dict[object, int] = {}  # the thread of each call that is under way
        self._waits = 0  # calls of `wait` that are under way
        self._thread: threading.Thread | None = None

    def after_fork(self) -> None:
        """Leave the parent's jobs to the parent. Follow them only if the child asks for one of their futures."""
        self._reset()
        self._inherited = {*self._futures, *self.tracker.unreaped()}
        self._is_dormant = bool(self._futures)

    def wake_after_fork(self) -> None:
        """Start to resolve the futures that a forked child has inherited."""
        if self._is_dormant:
            with self.lock:
                self._start_thread()

    # Taking jobs on

    @contextmanager
    def submitting(self) -> Iterator[None]:
        """Go around a call that adds futures, so that a shutdown either waits for it or refuses it."""
        call = object()
        try:
            with self.lock:
                self.check_open()
                self._submitting[call] = threading.get_ident()
            yield
        finally:
            with self.lock:
                self._submitting.pop(call, None)
                self._idle.notify_all()

    def check_open(self) -> None:
        """Raise NoActiveSessionException if the executor takes no more jobs."""
        if not self._takes_jobs:
            raise NoActiveSessionException("the executor has been shut down")

    def refuse_jobs(self) -> None:
        """Take no more jobs. Calls that are under way go on."""
        with self.lock:
            self._takes_jobs = False

    def follow(
        self, jobs: list[Job], submission: JobDescriptor | None = None, after: Sequence[Job] = ()
    ) -> list[JobFuture]:
        """Return a future for each job. If one of `after` has already failed, cancel the jobs first."""
        with self.lock:
            self._start_thread()
            for job in jobs:
                if job not in self._futures:
                    self._futures[job] = JobFuture(self, job, submission)
            self._changed.extend(job for job in jobs if job.status.ended)
            futures = [self._futures[job] for job in jobs]
            self._dependents.add(jobs, [each for each in after if not each.status.succeeded])
            failed = [each for each in after if has_failed(each)]
            stranded = self._dependents.stranded_by(failed)
            for each in after:
                if each.status.ended and (each in failed or each.status.succeeded):
                    self._dependents.forget(each)
        self._cancel_stranded(stranded)  # here, because the script may exit before our thread gets to it
        if self._changed or self._to_cancel:
            self.tracker.wake()
        return futures

    def is_following(self, future: JobFuture) -> bool:
        """Tell whether a future is one of ours and is yet to be resolved."""
        return self._futures.get(future.job) is future

    def own_unfinished_jobs(self) -> list[Job]:
        """Return the jobs that this process has submitted or attached, and whose futures are not resolved."""
        with self.lock:
            return [job for job in self._futures if job not in self._inherited]

    def submitted_jobs(self) -> list[Job]:
        """Return the unfinished jobs that this process has submitted."""
        return [job for job in self.tracker.unreaped() if job not in self._inherited and not job.status.ended]

    # Waiting and cancelling

    def wait(self, timeout: float = math.inf, jobs: Sequence[Job] | None = None) -> None:
        """Wait for these jobs, or for all of this process's, and for every callback. Then take no more jobs."""
        deadline = self._clock.monotonic() + timeout
        with self.lock:
            while self._is_busy(jobs) and self._clock.monotonic() < deadline:
                self._waits += 1
                try:
                    self._idle.wait(_PAUSE)
                finally:
                    self._waits -= 1
            self._takes_jobs = False

    def _is_busy(self, jobs: Sequence[Job] | None) -> bool:
        other_submitters = set(self._submitting.values()) - {threading.get_ident()}  # Ctrl-C may have left ours in
        if other_submitters or self._callbacks.busy:
            return True
        if jobs is None:
            return any(job not in self._inherited for job in self._futures)
        return any(job in self._futures for job in jobs)

    def cancel(self, futures: Iterable[JobFuture]) -> None:
        """Cancel the futures' jobs, and wait for their ends: only those tell whether we came too late."""
        futures = [future for future in futures if not future.done()]
        jobs = [future.job for future in futures if not future.job.status.ended]
        self.request_cancel(jobs)
        with suppress(DrmaaException):  # the thread deals with the same error
            for group in by_cluster(task for job in jobs for task in job.unfinished()).values():
                self.tracker.poll(group)  # the watcher's next round may be a second away
            self.tracker.wait_for_all(jobs, self._clock.monotonic() + CANCEL_TIMEOUT)
        requested = set(jobs)
        for future in futures:
            if future.job in requested and _was_cancelled(future.job):
                Future.cancel(future)

    def request_cancel(self, jobs: Sequence[Job]) -> None:
        """Ask Slurm to cancel the jobs. Their futures are cancelled when the jobs have ended that way."""
        with self.lock:
            self._cancel_requested.update(job for job in jobs if job in self._futures)
            queued_tasks = [task for job in jobs for task in job.unfinished() if is_queued_task(task)]
            stranded = self._dependents.stranded_by(queued_tasks)
        try:
            self._terminate([*jobs, *stranded])
        except DrmaaException:
            with self.lock:
                self._cancel_requested.difference_update(jobs)
            raise

    def _terminate(self, jobs: Iterable[Job]) -> None:
        with self.lock:
            batches = self._dependents.in_safe_order(jobs)
        for batch in batches:
            self._job_control.control(batch, JobControlAction.TERMINATE)

    def _cancel_stranded(self, jobs: list[Job]) -> bool:
        """Cancel jobs whose dependency has failed. If Slurm does not answer, leave them to the thread."""
        if not jobs or self.tracker.closed:
            return True
        try:
            self._terminate(jobs)
        except DrmaaException as error:
            log.warning("cannot yet cancel job %s, whose dependency has failed: %s", jobs[0].handle, error.text)
            with self.lock:
                self._to_cancel += jobs
            return False
        return True

    def call_back(self, callback: Callable[[], object]) -> None:
        """Run a future's callback, but never on our own thread, which it might wait for."""
        if threading.current_thread() is self._thread:
            self._callbacks.put(callback)
        else:
            callback()

    # The thread

    def _on_change(self, job: Job) -> None:
        if self._thread:
            self._changed.append(job)

    def _start_thread(self) -> None:
        if self._thread and self._thread.is_alive():
            return
        self._thread = threading.Thread(target=self._run, name="pydrmaa-slurm-futures", daemon=True)
        self._thread.start()
        if self._is_dormant:
            self._is_dormant = False
            self._changed.extend(job for job in self._futures if job.status.ended)

    def _run(self) -> None:
        try:
            put_off: list[Job] = []
            while self._await_work(put_off):
                put_off = self._deal_with_changes()
        except BaseException as error:
            if not isinstance(error, DrmaaException):
                log.exception("the thread that resolves futures died")
            self._fail_all(error)

    def _await_work(self, put_off: list[Job]) -> bool:
        """Return True when there is something to do, and False when there are no futures left."""
        deadline = math.inf
        if put_off:
            deadline = self._clock.monotonic() + _PAUSE
        for deaths in range(1, _MOST_WATCHER_DEATHS + 1):
            if self._end_thread_if_idle():
                return False
            try:
                self.tracker.wait_until(lambda: self._changed or self._to_cancel, deadline, self._is_awaited)
                break
            except InternalException:  # the watcher died, and the next wait starts another
                if deaths == _MOST_WATCHER_DEATHS:
                    raise
                _REAL_TIME.sleep(_PAUSE)
            except AuthorizationException:  # the watcher has logged it, and a renewed token puts it right
                _REAL_TIME.sleep(_LONG_PAUSE)
                break
        self._changed.extend(put_off)
        return True

    def _end_thread_if_idle(self) -> bool:
        with self.lock:
            if self._futures:
                return False
            self._thread = None
            self._changed.clear()
            self._idle.notify_all()
            return True

    def _is_awaited(self) -> bool:
        with self.lock:
            if self._changed:  # an end that is yet to be passed on may be what everyone waits for
                return False
            return self._waits > 0 or self._clock.is_any_awaited(self._futures.values())

    def _deal_with_changes(self) -> list[Job]:
        """Deal with the jobs that have ended, and return those whose outcome is not ready."""
        with self.lock:
            changed = [self._changed.popleft() for _ in range(len(self._changed))]
            ended = deque(job for job in changed if job.status.ended)
            unfinished = {job: self._dependents.waiting_for(job) for job in set(changed).difference(ended)}
            stranded = self._to_cancel + self._dependents.stranded_by(filter(has_failed, ended))
            self._to_cancel = []
            for job in ended:
                self._dependents.forget(job)
        is_cancelled = self._cancel_stranded(stranded)
        for task, dependents in unfinished.items():
            self._hold_while_missing(task, dependents)
        put_off = []
        while ended:
            job = ended.popleft()
            self._release_held(job)
            if not self._resolve(job, ended):
                put_off.append(job)
        if not is_cancelled:
            _REAL_TIME.sleep(_LONG_PAUSE)
        return put_off

    def _hold_while_missing(self, task: Job, dependents: list[Job]) -> None:
        """Keep jobs from starting while it is in doubt whether the task that they wait for has been removed."""
        if not task.is_missing:
            self._release_held(task)
            return
        queued = [each for job in dependents for each in job.unfinished() if each.state == JobState.QUEUED_ACTIVE]
        with suppress(DrmaaException):
            self._held.setdefault(task, []).extend(self._job_control.control(queued, JobControlAction.HOLD))

    def _release_held(self, task: Job) -> None:
        held = self._held.pop(task, None)
        if not held or has_failed(task):
            return
        try:
            self._job_control.control(held, JobControlAction.RELEASE)
        except DrmaaException as error:
            log.error("job %s stays held, although job %s is back: %s", held[0].handle, task.handle, error.text)

    def _resolve(self, job: Job, next_jobs: Iterable[Job]) -> bool:
        future = self._futures.get(job)
        if future is None:
            return True
        if job in self._cancel_requested and _was_cancelled(job):
            Future.cancel(future)
        if not future.done():
            outcome = self._outcomes.of(job, future.submission, self._dependents.causes.get(job), next_jobs)
            if outcome is None:
                return False
            with suppress(InvalidStateError):  # cancelled meanwhile
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        self.tracker.reap(job)
        with self.lock:
            del self._futures[job]
            self._inherited.discard(job)
            self._cancel_requested.discard(job)
            self._dependents.causes.pop(job, None)
            if self._waits and len(self._futures) <= len(self._inherited):
                self._idle.notify_all()
        return True

    def _fail_all(self, error: BaseException) -> None:
        """Leave nobody waiting. Jobs that were not cancelled go on, and can be attached again."""
        if isinstance(error, NoActiveSessionException):
            error = NoActiveSessionException("the executor was closed before the job ended")
        while not self._end_thread_if_idle():
            with self.lock:
                _, future = self._futures.popitem()
            with suppress(InvalidStateError):
                future.set_exception(error)


def _was_cancelled(job: Job) -> bool:
    """Tell whether a job has ended, and a cancellation is what ended it or one of its tasks."""
    return job.status.ended and any(each.status.state == "CANCELLED" for each in job.tasks or [job])
