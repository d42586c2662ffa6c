"""Ask accounting about jobs, where slurmrestd serves it."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from urllib.parse import urlencode

from ...errors import AuthorizationException, DrmCommunicationException
from ...model.identity import CLOCK_SKEW, Identity
from ...model.job_id import JobId
from ...model.releases import ApiDifference
from ...model.status import UNREADABLE, JobStatus, Usage
from ...slurm import submit_line, tags
from ...slurm.accounting import Run, latest_runs, with_steps
from ...slurm.job_ids import FIRST_FEDERATED_NUMBER
from . import records
from .api import Api, Json, reading

_BATCH = 400  # numbers in a URL
_PROBE_TIMEOUT = 5  # seconds


class Accounting:
    """slurmdbd's records. Where they are not served, every answer is empty."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._is_absent = api.lacks_database

    def exists(self) -> bool:
        """Tell whether the cluster has accounting, even if slurmdbd is down now."""
        try:
            self.jobs([1], _PROBE_TIMEOUT)
        except DrmCommunicationException:
            self._api.check_contact()
        return not self._is_absent

    def jobs(self, numbers: Collection[int], timeout: float | None = None) -> list[Json]:
        """Return a record for each run of each job that has had one of these numbers."""
        ordered = sorted(numbers)
        query: Json = {}
        if self._api.has(ApiDifference.ACCOUNTING_HIDES_DUPLICATES):
            query["show_duplicates"] = "true"
        if ordered[-1] >= FIRST_FEDERATED_NUMBER:  # the record is with the sibling that ran the job
            query["cluster"] = self._list([each["name"] for each in self._get("clusters", {}, timeout)])
        found = []
        for start in range(0, len(ordered), _BATCH):
            query["step"] = self._list(ordered[start : start + _BATCH])
            found += self._get("jobs", query, timeout)
        return found

    def recent(self, since: float) -> list[Json]:
        """Return the records of the jobs that may have been submitted since a time."""
        query: Json = {"start_time": f"now-{int(time.time() - since) + CLOCK_SKEW}", "skip_steps": "true"}
        user = self._api.user()
        if user and self._api.has(ApiDifference.ACCOUNTING_FILTERS_USERS):
            query["users"] = user
        return self._get("jobs", query, None)

    def _list(self, values: Collection[object]) -> object:
        if not self._api.has(ApiDifference.ACCOUNTING_REPEATS_STEP):
            return ",".join(map(str, values))
        return values

    def _get(self, subject: str, query: Json, timeout: float | None) -> list[Json]:
        if self._is_absent:
            return []
        path = f"{subject}?{urlencode(query, doseq=True)}"
        for _ in range(2):  # the first refusal may have had a cause that has just passed
            with suppress(AuthorizationException):
                reply = self._api.call("GET", path, service="slurmdb", timeout=timeout)
                if not reply.not_served:
                    with reading():
                        return list(self._api.answer(reply)[subject])
            self._api.check_contact()  # so it is neither the token nor a gateway: accounting is not served to us
        self._is_absent = True
        return []


def number_of(job: Json) -> int:
    """Return the number of the job, or of its array."""
    return int(job["array"]["job_id"] or job["job_id"])


def read_identity(job: Json) -> Identity:
    """Read who submitted a job. Its input, and so a tag there, is missing up to v0.0.40 and under `no_stdio`."""
    stdin = job.get("stdin") or ""
    line = job.get("submit_line") or ""
    tag = None
    if stdin or line:
        tag = tags.tag_in_input(stdin) or tags.tag_in_command(line)
    return Identity(
        tag=tag,
        name=job["name"] or "",
        owner=job["user"] or "",
        submit_times=(records.moment(job["time"]["submission"]),),
        array_size=tags.task_count(tag) or submit_line.array_size(line),
        is_partial=not job["partition"],
        is_federated=job["job_id"] >= FIRST_FEDERATED_NUMBER,
    )


def read_statuses(jobs: Iterable[Json], wanted: Collection[JobId] = ()) -> dict[JobId, JobStatus]:
    """Return the last run of each job. One of `wanted` whose record cannot be read gets a placeholder."""
    runs = []
    unreadable = {}
    with reading():
        for job in jobs:
            try:
                runs += _read_runs(job)
            except records.MALFORMED as error:
                reason = f"cannot read accounting's record of job {job['job_id']}: {error!r:.200}"
                unreadable[number_of(job)] = JobStatus(UNREADABLE, reason=reason)
    placeholders = {job_id: unreadable[job_id.number] for job_id in wanted if job_id.number in unreadable}
    return latest_runs(runs) | placeholders


def _read_runs(job: Json) -> list[Run]:
    status = _read_status(job)
    task = records.number(job["array"]["task_id"])
    mask = job["array"]["task"]  # in hexadecimal: the tasks that never got records of their own
    if task is not None or not mask:
        return [Run(JobId.of(number_of(job), task), status, is_own_record=True)]
    bits = reversed(f"{int(mask, 16):b}")
    tasks = [index for index, bit in enumerate(bits) if bit == "1"]
    return [Run(JobId.of(number_of(job), index), status, is_own_record=False) for index in tasks]


def _read_status(job: Json) -> JobStatus:
    steps = {str(step["step"]["id"]).rpartition(".")[2]: _read_step(step) for step in job["steps"] or ()}
    state = records.state(job["state"]["current"])
    times = job["time"]
    hosts = ""
    start_time = 0
    if job["nodes"] not in (None, "", "None assigned"):
        hosts = job["nodes"]
        start_time = records.moment(times["start"])
    exit_code, signal, _ = records.ending(job["exit_code"])
    reason = ""
    if state == "CANCELLED" and job["kill_request_user"]:
        reason = f"CANCELLED by {job['kill_request_user']}"
    if state == "FAILED" and hosts and not (exit_code or signal):  # v0.0.38 shows every exit code as 0
        reason = "outcome unknown: the job failed, but slurmrestd does not give its exit code from accounting"
    status = JobStatus(
        state=state,
        reason=reason,
        exit_code=exit_code,
        signal=signal,
        hosts=hosts,
        partition=job["partition"] or "",
        account=job["account"] or "",
        submit_time=records.moment(times["submission"]),
        start_time=start_time,
        end_time=records.moment(times["end"]),
        walltime=times["elapsed"],
        usage=Usage(cpu_seconds=sum(step.usage.cpu_seconds for step in steps.values() if step.usage)),
        identity=read_identity(job),
    )
    return with_steps(status, steps)


def _read_step(step: Json) -> JobStatus:
    peaks = {each["type"]: each["count"] or 0 for each in step["tres"]["requested"]["max"] or ()}
    cpu = step["time"]["total"]
    _, signal, _ = records.ending(step["exit_code"])
    return JobStatus(
        state=records.state(step["state"]),
        signal=signal,
        usage=Usage(
            cpu_seconds=cpu["seconds"] + cpu["microseconds"] / 1e6,
            memory_bytes=peaks.get("mem", 0),
            virtual_memory_bytes=peaks.get("vmem", 0),
        ),
    )
