"""The only code that changes a job's state. Hold the tracker's lock for every call."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs

from ...const import JobControlAction
from ...model.job_id import JobId
from ...model.outcome import drmaa_state
from ...model.status import PAUSED_STATES, PLACEHOLDER_STATES, UNREADABLE, JobStatus, Usage, of_array
from .answer import Answer
from .arrays import ArrayCheck
from .job import Absence, Job
from .ledger import Ledger
from .schedule import PollSchedule, expiry

log = logging.getLogger(__name__)

Listener = Callable[[Job], None]


class JobStates:
    """The jobs of one cluster that have not ended."""

    def __init__(self, ledger: Ledger, listeners: Sequence[Listener], schedule: PollSchedule, max_age: float) -> None:
        self._ledger = ledger
        self._listeners = listeners
        self._schedule = schedule
        self._max_age = max_age
        self.live: dict[Job, Job | None] = {}  # each job or task with its array, if that is tracked too
        self.unchecked_arrays: dict[Job, None] = {}  # whose known tasks have ended, and that may have more

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to ask about."""
        return not (self.live or self.unchecked_arrays)

    def add(self, job: Job, now: float) -> None:
        """Start to follow a job, or an array whose tasks have been added."""
        self._ledger.jobs[job.handle] = job
        if job.tasks:
            unfinished = job.unfinished()
            self.live.update(dict.fromkeys(unfinished, job))
            job.tasks_left = len(unfinished)
            self._sum_up(job, now)
        elif job.status.ended:
            self._announce_end(job)
        else:
            job.fresh_until = job.known_at + self._max_age
            self.live[job] = None

    def record_answer(self, jobs: Sequence[Job], answer: Answer, *, sum_up: bool) -> None:
        """Take in what the controller said. Without `sum_up`, a running array is summed up when it is asked for."""
        fresh_until = expiry(answer.began, answer.ended, self._max_age)
        arrays = self.arrays_of(jobs)
        for job in jobs:
            status = answer.status_of(job)
            if status and status.state != UNREADABLE:
                job.verified_at = answer.ended
            is_outdated = answer.began < max(job.acted_at, job.known_at) and not (status and status.ended)
            if job.status.ended or is_outdated:
                continue
            if status is None:
                self._note_absence(job, answer)
            elif status.state in PLACEHOLDER_STATES:
                self._note_placeholder(job, status, answer)
            else:
                job.known_at = answer.began
                was_missing = job.is_missing
                job.absence = None
                self._confirm(job, status, answer.ended)
                if was_missing and not status.ended:
                    self._tell_listeners(job)
            if not job.status.ended:
                job.fresh_until = fresh_until  # after the state, which is read without the lock
        for array in arrays:
            if sum_up or not array.tasks_left:
                self._sum_up(array, answer.ended)
            else:
                array.acted_at = answer.ended
                array.fresh_until = 0

    def record_history(self, statuses: Mapping[Job, JobStatus], now: float) -> None:
        """Take in what was decided for missing jobs, unless the controller has shown them since."""
        arrays = self.arrays_of(statuses)
        for job, status in statuses.items():
            if job.absence and not job.status.ended:
                self._set(job, status, now)
        for array in arrays:
            self._sum_up(array, now)

    def record_array_check(self, array: Job, check: ArrayCheck, now: float) -> None:
        """Take in an array's further tasks and, if it is known, its end."""
        if array not in self.unchecked_arrays or array.open_array is None:
            return
        array.open_array.remainder = check.remainder
        known = {task.id for task in array.tasks or ()}
        new_tasks = [
            self.adopt(job_id, status, now) for job_id, status in check.new_tasks.items() if job_id not in known
        ]
        array.tasks = sorted([*(array.tasks or ()), *new_tasks], key=lambda task: task.id.task or 0)
        if check.end and not array.unfinished():
            del self.unchecked_arrays[array]
            array.open_array = None
            self._set(array, check.end, now)
        else:
            self.add(array, now)

    def record_action(self, jobs: Sequence[Job], action: str) -> None:
        """Remember what Slurm's states do not show: that it was we who suspended or cancelled the jobs."""
        for job in jobs:
            job.suspended_by_us = action == JobControlAction.SUSPEND
            job.cancelled_by_us |= action == JobControlAction.TERMINATE
            job.state = drmaa_state(job.status, suspended_by_us=job.suspended_by_us)

    def record_usage(self, job: Job, usage: Usage | None) -> None:
        """Add what an ended job has used."""
        job.status = attrs.evolve(job.status, usage=usage)

    def record_outage(self) -> None:
        """Stop the count of each missing job's seconds: the time in which the controller is down tells nothing."""
        for job in self.live:
            if job.absence:
                job.absence.last_at = None

    def adopt(self, job_id: JobId, status: JobStatus, seen_at: float) -> Job:
        """Return the record of a job that Slurm has shown, making one unless it is already followed."""
        job = self._ledger.jobs.get(job_id)
        if job is None or not job.is_shown_by(status):
            job = Job.from_status(job_id, status, seen_at, self._ledger.handle_prefix([job_id]))
            self.add(job, seen_at)
        return job

    def arrays_of(self, jobs: Iterable[Job]) -> list[Job]:
        """Return the arrays of those jobs that are unfinished tasks."""
        return list(filter(None, dict.fromkeys(map(self.live.get, jobs))))

    def _note_absence(self, job: Job, answer: Answer) -> None:
        if job.absence is None or not job.absence.answers:
            job.absence = Absence(since=answer.ended)
            self._schedule.note_activity(answer.ended)
        if job.absence.last_at is not None:
            job.absence.seconds += answer.ended - job.absence.last_at
        job.absence.last_at = answer.ended
        job.absence.answers += 1
        job.absence.other_job = answer.other_job(job) or job.absence.other_job
        if job.absence.other_job:
            job.verified_at = 0
        if answer.shows_array_of(job):
            job.absence.array_shown += 1
            if job.absence.array_shown == 1:
                self._tell_listeners(job)
        else:
            job.absence.array_shown = 0

    def _note_placeholder(self, job: Job, status: JobStatus, answer: Answer) -> None:
        if job.absence is None or job.absence.answers:
            job.absence = Absence(since=answer.ended)
            if status.state == UNREADABLE:
                log.warning("job %s keeps its last known state: %s", job.handle, status.reason)
        job.known_at = answer.began

    def _confirm(self, job: Job, status: JobStatus, now: float) -> None:
        job.confirmed = True
        if job.identity and status.identity and status is not job.status:
            job.identity = job.identity.updated(status.identity)
        self._set(job, status, now)

    def _sum_up(self, array: Job, now: float) -> None:
        unfinished = array.unfinished()
        array.suspended_by_us = any(task.suspended_by_us for task in unfinished)
        status = of_array([task.status for task in unfinished or array.tasks or ()])
        if array.open_array and unfinished:
            array.open_array.ended_since = None
            self.unchecked_arrays.pop(array, None)
        elif array.open_array:
            array.open_array.ended_since = array.open_array.ended_since or now
            self.unchecked_arrays[array] = None
            status = attrs.evolve(status, state="COMPLETING", reason="")
        self._set(array, status, now)
        array.fresh_until = min((task.fresh_until for task in unfinished), default=0)

    def _set(self, job: Job, status: JobStatus, now: float) -> None:
        if status is job.status:
            return
        if status.state != job.status.state:
            self._schedule.note_activity(now, ending=status.state == "COMPLETING")
        job.suspended_by_us &= status.state in PAUSED_STATES
        job.state = drmaa_state(status, suspended_by_us=job.suspended_by_us)
        job.status = status
        if status.ended:
            job.fresh_until = 0  # so that the tracker learns when the end is first reported
            array = self.live.pop(job, None)
            if array:
                array.tasks_left -= 1
            self._announce_end(job)

    def _announce_end(self, job: Job) -> None:
        self._ledger.note_end(job)
        self._tell_listeners(job)

    def _tell_listeners(self, job: Job) -> None:
        for listener in self._listeners:
            listener(job)
