"""Read the controller's records of jobs, in the forms of every version of the API."""

import time
from collections.abc import Sequence
from sys import intern
from typing import Any, NamedTuple

from native_spec_grammar.values.arrays import read_array

from ...model.identity import Identity
from ...model.outcome import read_wait_status
from ...model.status import FINAL_STATES, UNREADABLE, JobStatus
from ...slurm import submit_line, tags
from ...slurm.constants import NO_VAL
from ...slurm.job_ids import FIRST_FEDERATED_NUMBER
from .api import Json

# In Slurm's own words a flag stands in for the state, and the first of these wins (job_state_string).
_FLAGS = (
    *("COMPLETING", "STAGE_OUT", "CONFIGURING", "EXPEDITING", "RESIZING", "REQUEUED", "REQUEUE_FED"),
    *("REQUEUE_HOLD", "SPECIAL_EXIT", "STOPPED", "REVOKED", "RESV_DEL_HOLD", "SIGNALING"),
)
MALFORMED = (LookupError, TypeError, ValueError, AttributeError)  # what reading an unexpected record raises


class Record(NamedTuple):
    """A job, a task, or all of an array's tasks that have not yet been given records of their own."""

    id: int
    number: int  # the array's, or the same
    tasks: Sequence[int | None]  # None alone for a plain job
    status: JobStatus
    owner: str
    cut_short: bool = False  # it has further, higher tasks, which slurmrestd does not list


def number(value: Any) -> int | None:
    """Read a number that is plain, null, or {"set": ..., "number": ...}."""
    if isinstance(value, dict):
        if not value["set"] or value["infinite"]:
            return None
        value = value["number"]
    if value is None:
        return None
    return int(value)


def moment(value: Any) -> int:
    """Read a time in seconds since the epoch. One that is not set gives 0."""
    seconds = number(value) or 0
    if seconds >= NO_VAL:
        return 0
    return seconds


def state(value: str | list[str]) -> str:
    """Return the state as Slurm's commands print it."""
    if isinstance(value, str):
        return intern(value)
    return next((flag for flag in _FLAGS if flag in value), intern(value[0]))


def ending(value: int | Json) -> tuple[int, int, bool]:
    """Return the exit code, the signal and whether core was dumped."""
    if isinstance(value, int):
        return read_wait_status(value)
    code = number(value["return_code"]) or 0
    if not 0 <= code <= 0xFF:
        code = 0
    signal = value.get("signal") or {}
    signal_number = number(signal.get("id", signal.get("signal_id"))) or 0
    return code, signal_number, False


def number_of(job: Json) -> int:
    """Return the number of the job, or of its array."""
    return number(job["array_job_id"]) or int(job["job_id"])


def tag_of(job: Json) -> str:
    """Return the job's tag, whether it came through slurmrestd or through sbatch, or an empty string."""
    return tags.tag_in_input(job["standard_input"] or "") or tags.tag_in_command(job["command"] or "")


def read_record(job: Json) -> Record:
    """Read one record. If only its ids make sense, it is a placeholder for the whole job or array."""
    try:
        return _read_record(job)
    except MALFORMED as error:
        status = JobStatus(UNREADABLE, reason=f"cannot read slurmrestd's record of job {job['job_id']}: {error!r:.200}")
        return Record(job["job_id"], number_of(job), [None], status, owner="")


def _read_record(job: Json) -> Record:
    task = number(job["array_task_id"])
    record = Record(job["job_id"], number_of(job), [task], _read_status(job), job["user_name"])
    if task is not None or not job["array_task_string"]:
        return record
    listed = job["array_task_string"].partition("%")[0]
    cut_short = listed.endswith("...")  # at 64 bytes, unless slurmrestd runs with SLURM_BITSTR_LEN=0
    if cut_short:
        listed = listed.rpartition(",")[0]
    return record._replace(tasks=read_array(listed).indices(), cut_short=cut_short)


def _read_status(job: Json) -> JobStatus:
    name = state(job["job_state"])
    hosts = job["nodes"] or ""
    exit_code = signal = 0
    core_dumped = False
    start = end = 0
    if hosts:  # otherwise the start is a forecast, or the time of cancelling
        start = moment(job["start_time"])
    if name in FINAL_STATES:
        exit_code, signal, core_dumped = ending(job["exit_code"])
        end = moment(job["end_time"])
    walltime = moment(job["pre_sus_time"])
    if start and name != "SUSPENDED":
        resumed = moment(job["suspend_time"]) or start
        walltime += max(0, (end or int(time.time())) - resumed)
    reason = job["state_description"] or job["state_reason"] or ""
    if reason == "None":
        reason = ""
    return JobStatus(
        state=name,
        reason=intern(reason),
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
        identity=_read_identity(job),
    )


def _read_identity(job: Json) -> Identity:
    tag = tag_of(job)
    return Identity(
        tag=tag,
        name=intern(job["name"] or ""),
        owner=intern(job["user_name"] or ""),
        submit_times=(moment(job["submit_time"]),),
        restarts=number(job["restart_cnt"]) or 0,
        array_size=tags.task_count(tag) or submit_line.array_size(job.get("submit_line") or ""),
        is_federated=job["job_id"] >= FIRST_FEDERATED_NUMBER,
    )
