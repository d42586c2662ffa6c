"""Retry what is safe to retry, and never submit a job twice."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ...backends.base import Backend, ReplyLost
from ...const import JobControlAction
from ...errors import (
    AuthorizationException,
    DrmaaException,
    DrmCommunicationException,
    NoActiveSessionException,
    TryLaterException,
)
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from .tags import new_tag

log = logging.getLogger(__name__)

SETTLE = 1.0  # seconds between two searches: a controller that was stalled may not have got to the request yet
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5
_CLEANUP_PATIENCE = 2


class Attempts:
    """One submission. It goes on for `patience` seconds, and as long again to learn the fate of a lost reply."""

    def __init__(self, backend: Backend, job: JobDescriptor, patience: float, is_closed: Callable[[], bool]) -> None:
        self._backend, self._job, self._patience, self._is_closed = backend, job, patience, is_closed
        self._tag = new_tag(job)
        self._began = time.time()
        self._doubted = False
        self._skipped = 0.0  # seconds that passed on a virtual clock

    def submit(self) -> JobId:
        try:
            job_id = self._retry()
        except BaseException as error:
            if not isinstance(error, DrmaaException):  # Ctrl-C: the caller will never learn the id
                cleanup = threading.Thread(target=self._cancel_all_but, args=(None,), daemon=True)
                cleanup.start()
                cleanup.join(_CLEANUP_PATIENCE)
            raise
        if self._doubted:
            self._cancel_all_but(job_id)
        return job_id

    def _retry(self) -> JobId:
        deadline, pause = self._now() + self._patience, _FIRST_PAUSE
        while True:
            attempted = self._now()
            try:
                return self._backend.submit(self._job, self._tag)
            except (DrmCommunicationException, TryLaterException) as error:
                failure = error
            if pause == _FIRST_PAUSE:
                log.warning("submission failed, and is being retried: %s", failure.text)
            if isinstance(failure, ReplyLost):
                self._doubted = True
                if job_id := self._search(attempted, failure):
                    return job_id
                failure = DrmCommunicationException(f"{failure.text}\nThe job was not submitted.")
            if self._now() + pause > deadline:
                raise failure
            self._sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _search(self, attempted: float, lost: ReplyLost) -> JobId | None:
        """The job, or None once it is certain that there is none."""
        deadline = self._now() + self._patience
        covered_until, blind_for, misses = attempted, 0.0, 0
        while True:
            began = self._now()
            try:
                if found := self._backend.find(self._job, self._tag, self._began):
                    return found[0]
                blind_for, covered_until = max(blind_for, self._now() - covered_until), began
                remembered = blind_for < (self._backend.traits(self._job.cluster).min_job_age or float("inf"))
                certain = remembered or self._backend.finds_forgotten(self._job, self._began)
            except DrmaaException as error:
                if self._now() > deadline:
                    kind = type(error) if isinstance(error, AuthorizationException) else DrmCommunicationException
                    raise kind(self._undecided(lost, f"Slurm could not be asked: {error.text}")) from error
                misses = 0
            else:
                if (misses := misses + 1) == 2:
                    if certain:
                        return None
                    cause = "it could have run and been forgotten, and accounting cannot tell"
                    raise DrmCommunicationException(self._undecided(lost, cause))
            self._sleep(SETTLE)

    def _undecided(self, lost: ReplyLost, cause: str) -> str:
        return f"{lost.text}\nThe job may have been submitted, with the tag {self._tag}; {cause}"

    def _cancel_all_but(self, keep: JobId | None) -> None:
        with suppress(DrmaaException):
            for extra in self._backend.find(self._job, self._tag, self._began):
                if extra != keep:
                    log.warning("cancelling job %s, whose id was never handed out", extra)
                    self._backend.control(JobControlAction.TERMINATE, [extra])

    def _now(self) -> float:
        return time.monotonic() + self._skipped

    def _sleep(self, seconds: float) -> None:
        if self._backend.pass_time(seconds):
            self._skipped += seconds
            return
        deadline = self._now() + seconds
        while (left := deadline - self._now()) > 0:
            if self._is_closed():
                doubt = "may have been" if self._doubted else "was not"
                raise NoActiveSessionException(f"the session was closed; the job {doubt} submitted")
            time.sleep(min(left, 0.1))
