"""Ask accounting about jobs, where slurmrestd serves it."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from urllib.parse import urlencode

from ...errors import AuthorizationException, DrmCommunicationException
from ...model.job_id import JobId
from ...model.status import CLOCK_SKEW, JobStatus, Usage, with_steps
from . import records
from .api import Api, Json, reading

_BATCH = 400  # numbers in a URL


class Accounting:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._absent = api.lacks_database

    def exists(self) -> bool:
        """Even if it is down."""
        try:
            self.jobs([1], 5)
        except DrmCommunicationException:
            self._api.check_contact()
        return not self._absent

    def jobs(self, numbers: Collection[int], timeout: float | None = None) -> list[Json]:
        ordered, found = sorted(numbers), []
        for start in range(0, len(ordered), _BATCH):
            batch = ordered[start : start + _BATCH]
            found += self._search({"step": ",".join(map(str, batch)) if self._api.version == 38 else batch}, timeout)
        return found

    def recent(self, since: float) -> list[Json]:
        query: Json = {"start_time": f"now-{int(time.time() - since) + CLOCK_SKEW}", "skip_steps": "true"}
        if self._api.version >= 40 and (user := self._api.user()):
            query["users"] = user
        return self._search(query, None)

    def _search(self, query: Json, timeout: float | None) -> list[Json]:
        for is_last_try in () if self._absent else (False, True):
            with suppress(AuthorizationException):
                reply = self._api.call("GET", f"jobs?{urlencode(query, True)}", service="slurmdb", timeout=timeout)
                if not reply.not_served:
                    with reading():
                        return list(self._api.answer(reply)["jobs"])
            self._api.check_contact()  # so it is neither the token nor a gateway: accounting is not served to us
            self._absent = is_last_try
        return []


def number_of(job: Json) -> int:
    return int(job["array"]["job_id"] or job["job_id"])


def read_statuses(jobs: list[Json]) -> dict[JobId, JobStatus]:
    """A job has a record for each of its runs, and the last one counts."""
    found: dict[JobId, JobStatus] = {}
    with reading():
        for job in sorted(jobs, key=lambda job: (not job["array"]["task"], job["time"]["submission"])):
            status = _read_status(job)
            found |= {JobId.of(number_of(job), task): status for task in _tasks(job["array"])}
    return found


def _tasks(array: Json) -> Iterator[int | None]:
    task = records.number(array["task_id"])
    if task is None and array["task"]:  # those that never got records of their own, as a hexadecimal mask
        yield from (index for index, bit in enumerate(reversed(f"{int(array['task'], 16):b}")) if bit == "1")
    else:
        yield task


def _read_status(job: Json) -> JobStatus:
    steps = {step["step"]["id"]: _read_step(step) for step in job["steps"] or ()}
    hosts = "" if job["nodes"] in (None, "None assigned") else job["nodes"]
    state, times = records.state(job["state"]["current"]), job["time"]
    exit_code, signal, _ = records.ending(job["exit_code"])
    reason = f"CANCELLED by {job['kill_request_user']}" if state == "CANCELLED" and job["kill_request_user"] else ""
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
        start_time=records.moment(times["start"]) if hosts else 0,
        end_time=records.moment(times["end"]),
        walltime=times["elapsed"],
        usage=Usage(sum(step.usage.cpu_seconds for step in steps.values() if step.usage)),
    )
    return with_steps(status, {str(name).rpartition(".")[2]: step for name, step in steps.items()})


def _read_step(step: Json) -> JobStatus:
    peaks = {each["type"]: each["count"] or 0 for each in step["tres"]["requested"]["max"] or ()}
    cpu = step["time"]["total"]
    return JobStatus(
        state=records.state(step["state"]),
        signal=records.ending(step["exit_code"])[1],
        usage=Usage(cpu["seconds"] + cpu["microseconds"] / 1e6, peaks.get("mem", 0), peaks.get("vmem", 0)),
    )
