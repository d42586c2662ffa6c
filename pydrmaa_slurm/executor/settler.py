"""The thread that turns the ends of jobs, which the tracker sees, into the results of futures."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress

from ..client.client import Client
from ..client.track.job import Job
from ..const import JobControlAction
from ..errors import AuthorizationException, DrmaaException, InternalException, NoActiveSessionException
from ..model.descriptor import JobDescriptor
from .callbacks import Callbacks
from .dependencies import Dependents, has_failed
from .future import JobFuture
from .outcomes import Outcomes

log = logging.getLogger(__name__)

_PAUSE = 0.25  # seconds before what was put off is tried again, and between two looks for a signal
_LONG_PAUSE = 2  # after Slurm has failed us
_WATCHER_LIVES = 3


class Settler:
    """Its state is under the tracker's lock, and no future is resolved while that is held."""

    def __init__(self, client: Client) -> None:
        self.contact, self.tracker = client.contact, client.tracker
        self._controller = client.controller
        self._outcomes, self._dependents = Outcomes(client), Dependents()
        self._idle = threading.Condition(self.tracker.lock)
        self._callbacks = Callbacks(self._idle)
        self._futures: dict[Job, JobFuture] = {}  # until the job has ended, even if the future is cancelled
        self._ended: deque[Job] = deque()
        self._doomed: list[Job] = []  # to be cancelled, because a job that they wait for has failed
        self._unwanted: set[Job] = set()  # by `cancel`
        self._submitters: set[int] = set()  # threads
        self._waits = 0  # under way
        self._awaited: JobFuture | None = None
        self._thread: threading.Thread | None = None
        self.tracker.ledger.listener = self._on_end

    def follow(
        self, jobs: list[Job], submission: JobDescriptor | None = None, after: Sequence[Job] = ()
    ) -> list[JobFuture]:
        with self.tracker.lock:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="pydrmaa-slurm-futures", daemon=True)
                self._thread.start()
            for job in jobs:
                if job not in self._futures:
                    self._futures[job] = JobFuture(self, job, submission)
                    if job.status.ended:
                        self._ended.append(job)
            failed = next(filter(has_failed, after), None)
            self._dependents.add(jobs, [failed] if failed else [each for each in after if not each.status.ended])
            if failed:
                self._doom(failed)
            if self._ended or self._doomed:
                self.tracker.wake()
            return [self._futures[job] for job in jobs]

    @contextmanager
    def submitting(self) -> Iterator[None]:
        """`wait` counts a submission that another thread has begun."""
        thread = threading.get_ident()
        try:
            with self.tracker.lock:
                self._submitters.add(thread)
            yield
        finally:
            with self.tracker.lock:
                self._submitters.discard(thread)
                self._idle.notify_all()

    def wait(self, timeout: float = math.inf, jobs: Sequence[Job] | None = None) -> None:
        """Until these jobs, or all, have ended, and every callback has run."""
        deadline = time.monotonic() + timeout
        with self.tracker.lock:
            while time.monotonic() < deadline and (
                self._submitters - {threading.get_ident()}  # Ctrl-C may have left this one in
                or self._callbacks.busy
                or (self._futures if jobs is None else any(job in self._futures for job in jobs))
            ):
                self._waits += 1
                try:
                    self._idle.wait(_PAUSE)
                finally:
                    self._waits -= 1

    def owns(self, future: JobFuture) -> bool:
        return future.done() or self._futures.get(future.job) is future

    def cancel(self, futures: Iterable[JobFuture]) -> None:
        self.cancel_jobs([future.job for future in futures if not (future.done() or future.status.ended)])

    def cancel_jobs(self, jobs: Sequence[Job]) -> None:
        with self.tracker.lock:
            futures = [self._futures[job] for job in jobs if job in self._futures and not job.status.ended]
            self._unwanted.update(future.job for future in futures)  # first, or the end could pass for a failure
            doomed = self._dependents.doomed_by(jobs)
        try:
            self._terminate([*jobs, *doomed])
        except BaseException:
            with self.tracker.lock:
                self._unwanted.difference_update(jobs)
            raise
        for future in futures:
            Future.cancel(future)

    def call_back(self, callback: Callable[[JobFuture], object], future: JobFuture) -> None:
        if threading.current_thread() is self._thread:
            self._callbacks.put(lambda: callback(future))
        else:
            callback(future)

    def _terminate(self, jobs: Iterable[Job]) -> None:
        with self.tracker.lock:
            batches = self._dependents.in_safe_order(jobs)
        for batch in batches:
            self._controller.control(batch, JobControlAction.TERMINATE)

    def _on_end(self, job: Job) -> None:
        if not job.status.succeeded:
            self._doom(job)
        self._dependents.forget(job)
        if job in self._futures:
            self._ended.append(job)

    def _doom(self, failed: Job) -> None:
        self._doomed += self._dependents.doomed_by([failed])
        self._dependents.forget(failed)

    def _run(self) -> None:
        try:
            self._serve()
        except BaseException as error:
            if not isinstance(error, DrmaaException):
                log.exception("the thread that resolves futures died")
            self._abandon(error)

    def _serve(self) -> None:
        put_off: list[Job] = []
        while self._await_work(put_off):
            self._cancel_doomed()
            put_off = []
            while self._ended:
                if not self._settle(job := self._ended.popleft()):
                    put_off.append(job)

    def _await_work(self, put_off: list[Job]) -> bool:
        deadline = time.monotonic() + _PAUSE if put_off else math.inf
        deaths = 0
        while True:
            with self.tracker.lock:
                if not self._futures:
                    self._thread = None
                    self._idle.notify_all()
                    return False
            try:
                self.tracker.wait_until(lambda: self._ended or self._doomed, deadline, self._is_awaited)
                break
            except InternalException:  # the watcher died, and the next wait starts another
                if (deaths := deaths + 1) == _WATCHER_LIVES:
                    raise
                time.sleep(_PAUSE)
            except AuthorizationException:  # the watcher has logged it, and a renewed token puts it right
                time.sleep(_LONG_PAUSE)
                break
        self._ended.extend(put_off)
        return True

    def _is_awaited(self) -> bool:
        if not (self._waits or (self._awaited and self._awaited.is_awaited())):
            self._awaited = next(filter(JobFuture.is_awaited, self._futures.values()), None)
        return bool(self._waits or self._awaited)

    def _cancel_doomed(self) -> None:
        with self.tracker.lock:
            doomed, self._doomed = [] if self.tracker.closed else self._doomed, []
        try:
            self._terminate(doomed)
        except DrmaaException as error:
            log.warning("cannot yet cancel job %s, whose dependency has failed: %s", doomed[0].id, error.text)
            with self.tracker.lock:
                self._doomed += doomed
            time.sleep(_LONG_PAUSE)

    def _settle(self, job: Job) -> bool:
        future = self._futures[job]
        if job in self._unwanted and not job.status.succeeded:
            Future.cancel(future)
        if not future.done():
            if (outcome := self._outcomes.of(future, self._dependents.causes.get(job), self._ended)) is None:
                return False
            with suppress(InvalidStateError):  # cancelled meanwhile
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        with self.tracker.lock:
            del self._futures[job]
            self._unwanted.discard(job)
            self._dependents.causes.pop(job, None)
            self.tracker.ledger.reap(job)
        return True

    def _abandon(self, error: BaseException) -> None:
        """Nobody must be left waiting. The jobs go on, and can be attached again."""
        if isinstance(error, NoActiveSessionException):
            error = NoActiveSessionException("the executor was closed before the job ended")
        while True:
            with self.tracker.lock:
                if not self._futures:
                    self._thread = None
                    self._ended.clear()
                    self._idle.notify_all()
                    return
                future = self._futures.popitem()[1]
            with suppress(InvalidStateError):
                future.set_exception(error)
