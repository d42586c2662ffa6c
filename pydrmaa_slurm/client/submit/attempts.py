"""Retry what is safe to retry, and never submit a job twice."""

import logging
import math
from contextlib import suppress

import attrs

from ...backends.base import Backend
from ...const import JobControlAction
from ...errors import (
    AuthorizationException,
    DrmaaException,
    DrmCommunicationException,
    NoActiveSessionException,
    ReplyLost,
    TryLaterException,
)
from ...model.descriptor import JobDescriptor
from ...model.identity import VERIFIED_SECONDS, ExpectedIdentity
from ...model.job_id import JobId
from ...model.submission import Submission
from ...retrying import Retrier
from ...slurm.job_ids import canonical
from ...slurm.tags import new_tag

log = logging.getLogger(__name__)

# Searches in a row, a second apart, that must miss the job: a controller that was stalled may not have got to the
# request yet, and one answer may leave a job out.
_MISSES = 3


class Attempts:
    """The requests for one job or array. They go on for the retrier's timeout, and as long again after a lost reply."""

    def __init__(self, backend: Backend, job: JobDescriptor, retrier: Retrier) -> None:
        self._backend = backend
        self._job = job
        self._retrier = retrier
        self._clock = retrier.clock
        self._tag = new_tag(job)
        self._began = self._clock.time()
        self._began_monotonic = self._clock.monotonic()
        self.submission: Submission | None = None
        self.is_in_doubt = False  # whether a job may exist whose id we have not been told
        self._lost_a_reply = False
        self._is_undecided = False  # the error will say that the job may exist

    def submit(self) -> Submission:
        """Submit the job. Raises DrmaaException if it was not submitted, or if the message says that it may be."""
        self.is_in_doubt = True
        try:
            job_id = self._submit_with_retries()
        except DrmaaException:
            if self._lost_a_reply and not self._is_undecided:  # that request may have arrived after our search
                self.cancel_extra_jobs()
            self.is_in_doubt = False
            raise
        self.submission = Submission(
            job_id=job_id,
            descriptor=self._job,
            identity=self._identity(),
            sent_at=self._began_monotonic,
            answered_at=self._clock.monotonic(),
        )
        if self._lost_a_reply:
            self.cancel_extra_jobs()
        self.is_in_doubt = False
        return self.submission

    def cancel(self) -> None:
        """Cancel the job whose id we were told, unless that id has since become another job's."""
        if self.submission is None:
            return
        job_id = self.submission.job_id
        try:
            is_fresh = self._clock.monotonic() - self.submission.answered_at < VERIFIED_SECONDS
            if is_fresh or not self._is_other_job(job_id):
                self._backend.control(JobControlAction.TERMINATE, [job_id])
        except DrmaaException as error:
            log.error("job %s is part of a failed submission, but could not be cancelled: %s", job_id, error.text)

    def cancel_extra_jobs(self) -> None:
        """Cancel the jobs with our tag whose ids we were not told, as when a request arrives after its retry."""
        with suppress(DrmaaException):
            for job_id in self._backend.find(self._job, self._tag, self._began):
                is_told = self.submission and canonical(job_id) == canonical(self.submission.job_id)
                if not is_told and not self._is_other_job(job_id):
                    log.warning("cancelling job %s, whose id was never handed out", job_id)
                    self._backend.control(JobControlAction.TERMINATE, [job_id])

    def _identity(self) -> ExpectedIdentity:
        now = int(self._clock.time())
        return ExpectedIdentity(tag=self._tag, name=self._job.name, sent_at=int(self._began), answered_at=now)

    def _is_other_job(self, job_id: JobId) -> bool:
        """Tell whether the controller has given an id of this submission's to another job."""
        first_task = self._job.array.indices()[0] if self._job.array else None
        found = self._backend.query_afresh([job_id.with_task(first_task)])
        seen = next((status.identity for each, status in found.items() if each.number == job_id.number), None)
        if seen is None:
            return False
        tag = seen.tag or self._backend.tag_of(job_id)
        if tag is None:
            return not self._identity().is_same_job(seen)
        return tag != self._tag

    def _submit_with_retries(self) -> JobId:
        for attempt in self._retrier.attempts():
            sent_at = self._clock.monotonic()
            try:
                return self._backend.submit(self._job, self._tag)
            except (DrmCommunicationException, TryLaterException) as error:
                failure = error
            if attempt == 1:
                log.warning("submission failed, and is being retried: %s", failure.text)
            if isinstance(failure, ReplyLost):
                self._lost_a_reply = True
                job_id = self._search(sent_at, failure)
                if job_id:
                    return job_id
                failure = DrmCommunicationException(f"{failure.text}\nThe job was not submitted.")
        self._check_open()
        raise failure

    def _search(self, sent_at: float, lost: ReplyLost) -> JobId | None:
        """Return the job whose reply was lost, or None once it is certain that there is none."""
        last_look = sent_at
        longest_gap = 0.0  # in which the job could have run and been purged unseen
        misses = 0
        failure: DrmaaException = DrmCommunicationException("the time ran out")
        # Time for the misses comes on top, however short the timeout is.
        retrier = attrs.evolve(self._retrier, timeout=self._retrier.timeout + _MISSES, first_pause=1, longest_pause=1)
        for _ in retrier.attempts():
            began = self._clock.monotonic()
            try:
                found = self._backend.find(self._job, self._tag, self._began)
                if found:
                    return found[0]
                longest_gap = max(longest_gap, self._clock.monotonic() - last_look)
                last_look = began
                misses += 1
                if misses == _MISSES and self._would_have_been_seen(longest_gap):
                    return None
            except DrmaaException as error:
                failure = error
                misses = 0
            if misses == _MISSES:
                cause = "it could have run and been forgotten, and accounting cannot tell"
                raise DrmCommunicationException(self._undecided(lost, cause))
        self._check_open()
        text = self._undecided(lost, f"Slurm could not be asked: {failure.text}")
        if isinstance(failure, AuthorizationException):
            raise AuthorizationException(text) from failure
        raise DrmCommunicationException(text) from failure

    def _would_have_been_seen(self, longest_gap: float) -> bool:
        min_job_age = self._backend.traits(self._job.cluster).min_job_age or math.inf
        return longest_gap < min_job_age or self._backend.finds_forgotten(self._job, self._began)

    def _undecided(self, lost: ReplyLost, cause: str) -> str:
        self._is_undecided = True
        return f"{lost.text}\nThe job may have been submitted, with the tag {self._tag}; {cause}"

    def _check_open(self) -> None:
        if self._retrier.is_closed():
            self._is_undecided = self._lost_a_reply
            doubt = "may have been" if self._lost_a_reply else "was not"
            raise NoActiveSessionException(f"the session was closed; the job {doubt} submitted")
