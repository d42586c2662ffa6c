"""Read the controller's records of jobs, in the forms of every version."""

import time
from collections.abc import Sequence
from sys import intern
from typing import Any, NamedTuple

from native_spec_grammar.values.arrays import read_array

from ...model.outcome import read_wait_status
from ...model.status import FINAL_STATES, JobStatus
from ...slurm.job_desc import NO_VAL
from .api import Json

# In Slurm's own words a flag stands in for the state, and the first of these wins.
_FLAGS = (
    *("COMPLETING", "STAGE_OUT", "CONFIGURING", "EXPEDITING", "RESIZING", "REQUEUED", "REQUEUE_FED"),
    *("REQUEUE_HOLD", "SPECIAL_EXIT", "STOPPED", "REVOKED", "RESV_DEL_HOLD", "SIGNALING"),
)


class Record(NamedTuple):
    """A job, a task, or all of an array's tasks that have not yet been given records of their own."""

    id: int
    number: int  # the array's, or the same
    tasks: Sequence[int | None]  # None alone for a plain job
    status: JobStatus
    owner: str
    cut_short: bool = False  # it has further, higher tasks, which slurmrestd does not list


def number(value: Any) -> int | None:
    """Plain, null, or {"set": ..., "number": ...}."""
    if isinstance(value, dict):
        value = value["number"] if value["set"] and not value["infinite"] else None
    return None if value is None else int(value)


def moment(value: Any) -> int:
    seconds = number(value) or 0
    return seconds if seconds < NO_VAL else 0


def state(value: str | list[str]) -> str:
    if isinstance(value, str):
        return intern(value)
    return next((flag for flag in _FLAGS if flag in value), intern(value[0]))


def ending(value: int | Json) -> tuple[int, int, bool]:
    """The exit code, the signal and whether core was dumped."""
    if isinstance(value, int):
        return read_wait_status(value)
    signal = value.get("signal") or {}
    code = number(value["return_code"]) or 0
    return code if 0 <= code <= 0xFF else 0, number(signal.get("id", signal.get("signal_id"))) or 0, False


def number_of(job: Json) -> int:
    return number(job["array_job_id"]) or int(job["job_id"])


def read_record(job: Json) -> Record:
    task, listed = number(job["array_task_id"]), job["array_task_string"]
    if task is not None or not listed:
        return Record(job["job_id"], number_of(job), [task], _read_status(job), job["user_name"])
    listed = listed.partition("%")[0]
    cut_short = listed.endswith("...")  # at 64 bytes, unless slurmrestd runs with SLURM_BITSTR_LEN=0
    tasks = read_array(listed.rpartition(",")[0] if cut_short else listed).indices()
    return Record(job["job_id"], number_of(job), tasks, _read_status(job), job["user_name"], cut_short)


def _read_status(job: Json) -> JobStatus:
    name = state(job["job_state"])
    ended, hosts = name in FINAL_STATES, job["nodes"] or ""
    exit_code, signal, core_dumped = ending(job["exit_code"]) if ended else (0, 0, False)
    reason = job["state_description"] or job["state_reason"] or ""
    start = moment(job["start_time"]) if hosts else 0  # otherwise a forecast, or the time of cancelling
    end = moment(job["end_time"]) if ended else 0
    walltime = moment(job["pre_sus_time"])
    if start and name != "SUSPENDED":
        walltime += max(0, (end or int(time.time())) - (moment(job["suspend_time"]) or start))
    return JobStatus(
        state=name,
        reason="" if reason == "None" else intern(reason),
        held=number(job["priority"]) == 0,
        exit_code=exit_code,
        signal=signal,
        core_dumped=core_dumped,
        hosts=intern(hosts),
        partition=intern(job["partition"] or ""),
        account=intern(job["account"] or ""),
        submit_time=moment(job["submit_time"]),
        start_time=start,
        end_time=end,
        walltime=walltime,
    )
