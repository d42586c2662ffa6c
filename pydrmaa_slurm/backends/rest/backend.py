"""The `rest` backend."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from signal import SIGCONT, SIGKILL, SIGSTOP

import attrs

from ...const import JobControlAction
from ...errors import AuthorizationException, DrmaaException, DrmCommunicationException, DrmsInitException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.site import Site
from ...model.status import USER_HOLD, JobStatus
from ...slurm.script import launcher_directory
from ..base import Backend, Statuses, Traits
from ..commands.sbatch import tag_in as tag_in_command
from ..controller import await_state, error_pattern
from . import accounting, records, settings
from .address import read_address
from .api import Api, reading
from .control import send_signal, set_hold
from .marks import tag_in
from .queue import Queue
from .records import Record
from .site import read_site
from .submission import submit

_ADMIN_HOLD = "JobHeldAdmin"
_MOST_CANCELLED = 100_000
_SHORTEST_MEMORY = 2  # the least MinJobAge that Slurm's manual allows for


def connect(argument: str) -> Backend:
    api = Api(read_address(argument))
    try:
        api.discover()
    except BaseException as error:
        api.close()
        if isinstance(error, DrmCommunicationException):
            raise DrmsInitException(error.text) from None
        raise
    return RestBackend(api)


class RestBackend(Backend):
    has_token = True

    def __init__(self, api: Api) -> None:
        self.name = f"SLURM {api.release}"
        self._api, self._queue, self._accounting = api, Queue(api), accounting.Accounting(api)
        self._traits: Traits | None = None
        self._held: set[JobId] = set()  # by us as an operator, whose holds Slurm takes for an administrator's
        self._cancelled: set[JobId] = set()  # tasks, which a list that is cut short would seem to include

    def close(self) -> None:
        self._api.close()

    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        return submit(self._api, self._queue, job, tag)

    def query(self, ids: Collection[JobId]) -> Statuses:
        if next(iter(ids)).cluster:
            return {}
        found = self._queue.records({job.number for job in ids})
        statuses = _statuses(found, ids)
        for record in (each for each in found if each.cut_short):
            if str(record.number) in ids:
                raise DrmCommunicationException(
                    f"slurmrestd lists only some of the waiting tasks of array {record.number}; ask for them one by one"
                )
            unlisted = (job for job in ids if job.number == record.number and job not in statuses)
            listed = record.tasks[-1] or 0
            for job in [job for job in unlisted if (job.task or 0) > listed and job not in self._cancelled]:
                statuses[job] = record.status
        return self._with_our_holds(statuses)

    def survey(self, cluster: str | None) -> Statuses | None:
        found = None if cluster else self._queue.of_user(self._api.user())
        return None if found is None else self._with_our_holds(_statuses(found, ()))

    def _with_our_holds(self, statuses: dict[JobId, JobStatus]) -> Statuses:
        for job in self._held.intersection(statuses) if self._held else ():
            if statuses[job].reason == _ADMIN_HOLD:
                statuses[job] = attrs.evolve(statuses[job], reason=USER_HOLD)
        return statuses

    def control(self, action: str, ids: Collection[JobId]) -> None:
        if action == JobControlAction.HOLD:
            self._hold(ids)
        elif action == JobControlAction.RELEASE:
            set_hold(self._api, self._queue, False, ids)
            self._held.difference_update(ids)
        elif action == JobControlAction.TERMINATE:
            send_signal(self._api, self._queue, SIGKILL, ids)
            if not self._queue.has_states():
                self._note_cancelled(ids)
            self._held.difference_update(ids)
        elif action == JobControlAction.SUSPEND:
            send_signal(self._api, self._queue, SIGSTOP, ids)
            await_state(self, ids, "STOPPED")
        else:
            self._resume(ids)

    def _hold(self, ids: Collection[JobId]) -> None:
        try:
            set_hold(self._api, self._queue, True, ids)
        finally:  # some may be held in spite of an error
            with suppress(DrmaaException):
                states = self.query(ids)
                self._held |= {job for job in ids if job in states and states[job].reason == _ADMIN_HOLD}

    def _note_cancelled(self, ids: Collection[JobId]) -> None:
        if len(self._cancelled) > _MOST_CANCELLED:  # the tracker has long since taken them as ended
            self._cancelled = set()
        self._cancelled |= {job for job in ids if "_" in job}

    def _resume(self, ids: Collection[JobId]) -> None:
        states = self.query(ids)
        suspended = {job for job in ids if job in states and states[job].state == "SUSPENDED"}
        stopped = [job for job in ids if job not in suspended]
        if stopped:
            send_signal(self._api, self._queue, SIGCONT, stopped)
            await_state(self, stopped, "RUNNING")
        if suspended:
            raise AuthorizationException(f"Slurm itself suspended job {min(suspended)}; only scontrol can resume it")

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        if next(iter(ids)).cluster:
            return {}
        return accounting.read_statuses(self._accounting.jobs({job.number for job in ids}, timeout))

    def find(self, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        with reading():
            jobs = self._queue.everything()
            found = {records.number_of(each) for each in jobs if tag_in(each["standard_input"]) == tag}
            if not found and self._records_input():
                jobs = self._accounting.recent(since)
                found = {accounting.number_of(each) for each in jobs if tag_in(each["stdin"]) == tag}
        return [JobId.of(number) for number in sorted(found)]

    def finds_forgotten(self, job: JobDescriptor, since: float) -> bool:
        """Where accounting lacks the tag, it can still show that no job like this one has been forgotten."""
        if not self.traits(None).has_accounting or self._records_input():
            return self.traits(None).has_accounting
        with reading():
            likeness = (job.name, launcher_directory(job))
            alike = {
                accounting.number_of(each)
                for each in self._accounting.recent(since)
                if (each["name"], each["working_directory"]) == likeness
            }
            return alike <= {records.number_of(each) for each in self._queue.everything()}

    def _records_input(self) -> bool:
        return self._api.version > 40

    def tag_of(self, job_id: JobId) -> str | None:
        with reading():
            for job in self._queue.one(job_id.number):
                return tag_in(job["standard_input"]) or tag_in_command(job["command"] or "")
            for job in self._accounting.jobs([job_id.number]):
                return tag_in(job.get("stdin")) or tag_in_command(job.get("submit_line") or "")
        return None

    def error_file(self, job_id: JobId) -> str | None:
        with reading():
            jobs = [] if job_id.cluster else self._queue.one(job_id.number)
            for job in sorted(jobs, key=lambda job: records.number(job["array_task_id"]) != job_id.task):
                fields = ("job_id", "standard_error", "standard_output", "current_working_directory")
                return error_pattern(job_id, *(str(job[field] or "") for field in fields))
        return None

    def traits(self, cluster: str | None) -> Traits:
        if self._traits is None:
            self._traits = settings.traits(self._api)._replace(has_accounting=self._accounting.exists())
        if self._traits.min_job_age is None:
            return self._traits._replace(min_job_age=max(_SHORTEST_MEMORY, self._queue.memory))
        return self._traits

    def site(self, cluster: str | None) -> Site:
        return Site() if cluster else read_site(self._api)


def _statuses(found: Iterable[Record], ids: Collection[JobId]) -> dict[JobId, JobStatus]:
    """A task also goes by its record's id, if that was asked for."""
    statuses: dict[JobId, JobStatus] = {}
    bare = {job for job in ids if "_" not in job}
    for record in sorted(found, key=lambda record: record.id != record.number):
        statuses |= {JobId.of(record.number, task): record.status for task in record.tasks}
        if record.id != record.number and str(record.id) in bare:
            statuses[JobId.of(record.id)] = record.status
    return statuses
