"""The `rest` backend."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from signal import SIGCONT, SIGKILL, SIGSTOP

import attrs

from ...const import JobControlAction
from ...errors import AuthorizationException, DrmaaException, DrmCommunicationException, DrmsInitException
from ...model.descriptor import JobDescriptor
from ...model.job_id import JobId
from ...model.releases import ApiDifference
from ...model.site import Site
from ...model.status import UNREADABLE, USER_HOLD, JobStatus, most_telling
from ...slurm.error_file import error_pattern
from ...slurm.script import launcher_directory
from ..base import Backend, Statuses, Traits
from ..signals import await_state
from . import accounting, records, settings
from .address import read_address
from .api import Api, Json, reading
from .control import send_signal, set_hold
from .queue import JobQueue
from .records import Record
from .site import read_site
from .submission import submit

_ADMIN_HOLD = "JobHeldAdmin"
_MOST_CANCELLED = 100_000


def connect(argument: str) -> Backend:
    """Agree on a version of the API with slurmrestd, and return the backend."""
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
    """Reaches Slurm through slurmrestd."""

    has_token = True

    def __init__(self, api: Api) -> None:
        self.name = f"SLURM {api.release}"
        self._api = api
        self._queue = JobQueue(api)
        self._accounting = accounting.Accounting(api)
        self._traits: Traits | None = None
        self._held: set[JobId] = set()  # by us as an operator, whose holds Slurm takes for an administrator's
        self._cancelled: set[JobId] = set()  # tasks, which a list that is cut short would seem to include

    def close(self) -> None:
        self._api.close()

    def submit(self, job: JobDescriptor, tag: str) -> JobId:
        return submit(self._api, self._queue, job, tag)

    def query_afresh(self, ids: Collection[JobId]) -> Statuses:
        self._queue.forget({job_id.number for job_id in ids})
        return self.query(ids)

    def query(self, ids: Collection[JobId]) -> Statuses:
        if next(iter(ids)).cluster:
            return {}
        found = self._queue.records({job_id.number for job_id in ids})
        statuses = _statuses(found, ids)
        for record in found:
            if record.status.state == UNREADABLE:
                for job_id in ids:
                    if job_id.number == record.number:
                        statuses.setdefault(job_id, record.status)
            elif record.cut_short:
                statuses |= dict.fromkeys(self._unlisted_tasks(record, ids, statuses), record.status)
        return self._with_our_holds(statuses)

    def _unlisted_tasks(self, record: Record, ids: Collection[JobId], listed: Statuses) -> list[JobId]:
        """Return those of the ids that the end of a record's list, which slurmrestd cut off, must hold."""
        if str(record.number) in ids:
            raise DrmCommunicationException(
                f"slurmrestd lists only some of the waiting tasks of array {record.number}; ask for them one by one"
            )
        last_listed = record.tasks[-1] or 0
        unlisted = [job_id for job_id in ids if job_id.number == record.number and job_id not in listed]
        return [job_id for job_id in unlisted if (job_id.task or 0) > last_listed and job_id not in self._cancelled]

    def survey(self, cluster: str | None) -> Statuses | None:
        if cluster:
            return None
        found = self._queue.of_user(self._api.user())
        if found is None:
            return None
        return self._with_our_holds(_statuses(found, ()))

    def _with_our_holds(self, statuses: dict[JobId, JobStatus]) -> Statuses:
        for job_id in statuses.keys() & self._held:
            if statuses[job_id].reason == _ADMIN_HOLD:
                statuses[job_id] = attrs.evolve(statuses[job_id], reason=USER_HOLD)
        return statuses

    def control(self, action: str, ids: Collection[JobId]) -> None:
        if action == JobControlAction.HOLD:
            self._hold(ids)
        elif action == JobControlAction.RELEASE:
            set_hold(self._api, self._queue, ids, hold=False)
            self._held.difference_update(ids)
        elif action == JobControlAction.TERMINATE:
            self._terminate(ids)
        elif action == JobControlAction.SUSPEND:
            send_signal(self._api, self._queue, SIGSTOP, ids)
            await_state(self, ids, "STOPPED")
        else:
            self._resume(ids)

    def _hold(self, ids: Collection[JobId]) -> None:
        try:
            set_hold(self._api, self._queue, ids, hold=True)
        finally:  # some may be held in spite of an error
            with suppress(DrmaaException):
                found = self.query(ids)
                self._held |= {job_id for job_id in ids if job_id in found and found[job_id].reason == _ADMIN_HOLD}

    def _terminate(self, ids: Collection[JobId]) -> None:
        send_signal(self._api, self._queue, SIGKILL, ids)
        self._held.difference_update(ids)
        if self._queue.has_states():
            return
        if len(self._cancelled) > _MOST_CANCELLED:  # the tracker has long since taken them as ended
            self._cancelled = set()
        self._cancelled |= {job_id for job_id in ids if job_id.task is not None}

    def _resume(self, ids: Collection[JobId]) -> None:
        found = self.query(ids)
        suspended = {job_id for job_id in ids if job_id in found and found[job_id].state == "SUSPENDED"}
        stopped = [job_id for job_id in ids if job_id not in suspended]
        if stopped:
            send_signal(self._api, self._queue, SIGCONT, stopped)
            await_state(self, stopped, "RUNNING")
        if suspended:
            raise AuthorizationException(f"Slurm itself suspended job {min(suspended)}; only scontrol can resume it")

    def recall(self, ids: Collection[JobId], timeout: float) -> Statuses:
        if next(iter(ids)).cluster:
            return {}
        jobs = self._accounting.jobs({job_id.number for job_id in ids}, timeout)
        return accounting.read_statuses(jobs, ids)

    def find(self, job: JobDescriptor, tag: str, since: float) -> list[JobId]:
        with reading():
            queue = self._queue.everything()
            found = {records.number_of(each) for each in queue if records.tag_of(each) == tag}
            if not found and self._api.has(ApiDifference.ACCOUNTING_HAS_STDIN):
                recent = self._accounting.recent(since)
                found = {accounting.number_of(each) for each in recent if accounting.read_identity(each).tag == tag}
        return [JobId.of(number) for number in sorted(found)]

    def finds_forgotten(self, job: JobDescriptor, since: float) -> bool:
        """Where accounting lacks the tags, it can still show that no job like this one has been forgotten."""
        if not self.traits(None).has_accounting:
            return False
        with reading():
            alike = {accounting.number_of(each) for each in self._accounting.recent(since) if _may_be(each, job)}
            return not alike or alike <= {records.number_of(each) for each in self._queue.everything()}

    def tag_of(self, job_id: JobId) -> str | None:
        return ""  # the controller's record of a job that came through slurmrestd always shows it

    def error_file(self, job_id: JobId) -> str | None:
        if job_id.cluster:
            return None
        with reading():
            jobs = self._queue.one(job_id.number)
            if not jobs:
                return None
            job = next((each for each in jobs if records.number(each["array_task_id"]) == job_id.task), jobs[0])
            fields = ("job_id", "standard_error", "standard_output", "current_working_directory")
            return error_pattern(job_id, *(str(job[field] or "") for field in fields))

    def traits(self, cluster: str | None) -> Traits:
        if self._traits is None:
            self._traits = settings.traits(self._api)._replace(has_accounting=self._accounting.exists())
        if self._traits.min_job_age is None:
            return self._traits._replace(min_job_age=self._queue.min_job_age.seconds)
        return self._traits

    def site(self, cluster: str | None) -> Site:
        if cluster:
            return Site()
        return read_site(self._api)


def _may_be(record: Json, job: JobDescriptor) -> bool:
    """Tell whether one of accounting's records may be of the job, although no tag says so."""
    identity = accounting.read_identity(record)
    if identity.tag is not None:
        return False
    return identity.is_partial or (job.name in identity.name and record["working_directory"] == launcher_directory(job))


def _statuses(found: Iterable[Record], ids: Collection[JobId]) -> dict[JobId, JobStatus]:
    """Return a status for each job and task. A task also goes by its record's id, if that was asked for."""
    statuses: dict[JobId, JobStatus] = {}
    bare_ids = {job_id for job_id in ids if "_" not in job_id}
    # A task's own record comes last, and wins over the array's older list of waiting tasks.
    for record in sorted(found, key=lambda record: record.id != record.number):
        for task in record.tasks:
            job_id = JobId.of(record.number, task)
            if task is None:
                statuses[job_id] = most_telling(statuses.get(job_id), record.status)
            else:
                statuses[job_id] = record.status
        if record.id != record.number and str(record.id) in bare_ids:
            statuses[JobId.of(record.id)] = record.status
    return statuses
