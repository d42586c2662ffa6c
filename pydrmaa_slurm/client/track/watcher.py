"""The thread that polls one cluster."""

import logging
import math
import threading
from collections.abc import Callable, Sequence

from ...clock import Clock
from ...errors import AuthorizationException, DrmaaException
from .job import Job
from .poller import Poller
from .schedule import SLOWEST, STEADY, PollSchedule
from .states import JobStates

log = logging.getLogger(__name__)

REFRESH_TIMEOUT = 1.5  # seconds that a caller waits for the controller before taking the last known state
_LINGER = 1  # seconds for which an idle thread waits for the next job


class Watcher:
    """Polls while there are unfinished jobs, in rounds, which go by the monotonic time at which they began.

    Hold `lock` for every call. Take it directly: taken through a condition, Ctrl-C can leave it held.
    """

    def __init__(
        self,
        *,
        poller: Poller,
        states: JobStates,
        schedule: PollSchedule,
        clock: Clock,
        lock: "threading.RLock",
        changed: threading.Condition,
        max_age: float,
        backend_pushes: bool,
        has_token: Callable[[], bool],
    ) -> None:
        self.poller = poller
        self.states = states
        self.waiters = 0
        self.failure: BaseException | None = None  # what killed the last thread
        self.token_refusal: str | None = None  # if the last round's token was refused, in what words
        self._schedule = schedule
        self._clock = clock
        self._lock = lock
        self._changed = changed
        self._max_age = max_age
        self._backend_pushes = backend_pushes
        self._has_token = has_token
        self._wake = threading.Condition(lock)
        self._is_running = False
        self._is_closed = False
        self._in_outage = False
        self._poll_requested = False
        self._knows_traits = False
        self._last_begun = -math.inf
        self._last_finished = -math.inf
        self._needed_after = -math.inf  # a caller waits for a round that begins after this
        self._acted_at = -math.inf

    def note_new_jobs(self, *, was_idle: bool) -> None:
        """Make sure that jobs which were just added are polled."""
        now = self._clock.monotonic()
        is_on_time = self._backend_pushes or (not was_idle and self._schedule.recently_active(now))
        if was_idle:
            self._schedule.restart(now)
        self._schedule.note_activity(now)
        if not (is_on_time and self._is_running):  # waking the thread for nothing would slow the next submission
            self.wake()

    def note_action(self, jobs: Sequence[Job]) -> None:
        """Distrust what is known of jobs that were just acted on, and poll soon."""
        now = self._clock.monotonic()
        self._acted_at = now
        for job in (*jobs, *self.states.arrays_of(jobs)):
            job.acted_at = now
            job.fresh_until = 0
        self._schedule.note_activity(now, ending=True)
        self._wake.notify()

    def request_poll(self) -> None:
        """Poll soon, because the backend has reported a change."""
        self._poll_requested = True
        self._wake.notify()

    def wake(self) -> None:
        """Have the thread reconsider its schedule, starting it if there is none."""
        if self._is_running:
            self._wake.notify()
        elif not (self.states.is_idle or self._is_closed):
            threading.Thread(target=self._run, name="pydrmaa-slurm-watcher", daemon=True).start()
            self._is_running = True
            self.failure = None

    def refresh(self, job: Job | None = None) -> None:
        """Return when the state of one job, or of all, is fresh, or when the controller is slow or down."""
        asked_at = self._clock.monotonic()
        acted_at = job.acted_at if job else self._acted_at
        since = max(acted_at, asked_at - self._max_age)
        if self.token_refusal:  # the token may have been renewed since
            since = asked_at
        if not self._is_down():
            self._needed_after = max(self._needed_after, since)
        self.wake()
        while self._last_finished < since and self._can_answer():
            waiting_since = asked_at
            if self._last_begun > self._last_finished:  # a round is under way
                waiting_since = self._last_begun
            left = waiting_since + REFRESH_TIMEOUT + 2 * self._schedule.duration - self._clock.monotonic()
            if left <= 0:
                return
            self._clock.wait(self._changed, left)

    def check_token(self) -> None:
        """Raise AuthorizationException if jobs cannot be followed until the caller renews the token."""
        if self.token_refusal and not self.states.is_idle:
            raise AuthorizationException(self.token_refusal)

    def close(self) -> None:
        """Let the thread end."""
        self._is_closed = True
        self._wake.notify()

    def _is_down(self) -> bool:
        return self._in_outage and not self.token_refusal

    def _can_answer(self) -> bool:
        return self._is_running and not (self.states.is_idle or self._is_down() or self._is_closed)

    def _run(self) -> None:
        try:
            while self._await_round():
                self._round()
        except BaseException as error:
            log.exception("the job watcher died")
            with self._lock:
                self._is_running = False
                self.failure = error
                self._last_begun = self._last_finished
                self._changed.notify_all()

    def _await_round(self) -> bool:
        """Return True when a round is due, and False when the thread is to end."""
        with self._lock:
            while self._await_jobs():
                now = self._clock.monotonic()
                delay = self._due(now) - now
                if self._needed_after > self._last_begun or delay <= 0:
                    self._last_begun = now
                    self._poll_requested = False
                    self._schedule.note_query(now)
                    return True
                self._clock.wait(self._wake, delay)
            self._is_running = False
            self._changed.notify_all()
            return False

    def _await_jobs(self) -> bool:
        if self.states.is_idle and not self._is_closed:
            self._clock.wait(self._wake, _LINGER)
        return not (self.states.is_idle or self._is_closed)

    def _due(self, now: float) -> float:
        if not self._backend_pushes:
            return self._schedule.due(now, waited_for=self.waiters > 0 and not self._in_outage)
        if self._poll_requested:
            return self._schedule.due_on_request()
        return self._last_begun + SLOWEST

    def _round(self) -> None:
        with self._lock:
            jobs = list(self.states.live)
        try:
            self.poller.poll(jobs)
            duration = self._clock.monotonic() - self._last_begun
            if not self._schedule.recently_active(self._clock.monotonic()):
                self._learn_traits()
        except DrmaaException as error:
            self._note_outage(error)
        else:
            self._note_answer(duration)

    def _note_outage(self, error: DrmaaException) -> None:
        if not self._in_outage:
            log.warning("Slurm does not answer; jobs keep their last known state: %s", error.text)
        with self._lock:
            self._schedule.note_activity(self._clock.monotonic())
            self.token_refusal = None
            if self._has_token() and isinstance(error, AuthorizationException):
                self.token_refusal = error.text
            self._in_outage = True
            self.states.record_outage()
            self._finish_round()

    def _note_answer(self, duration: float) -> None:
        if self._in_outage:
            log.info("Slurm answers again")
        with self._lock:
            if not self._in_outage:
                self._schedule.note_duration(duration)
            self.token_refusal = None
            self._in_outage = False
            self._finish_round()

    def _finish_round(self) -> None:
        self._last_finished = self._last_begun
        self._changed.notify_all()

    def _learn_traits(self) -> None:
        """Poll often enough to see every end, where one that we miss is lost for good."""
        if self._knows_traits:
            return
        self._schedule.bucket.spend(self._clock.monotonic())
        traits = self.poller.traits()
        self._knows_traits = True
        if traits.min_job_age and not traits.has_accounting:
            self._schedule.slowest = min(SLOWEST, max(STEADY, 0.75 * traits.min_job_age))
