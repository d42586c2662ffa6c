"""Slurm's states and exit codes, in DRMAA's terms."""

from signal import NSIG, SIGKILL, SIGRTMIN, SIGTERM, Signals
from typing import NamedTuple

from ..const import JobState
from .status import QUEUED_STATES, USER_HOLD, JobStatus, Usage

STREAM_ERROR = 53  # what is left of Slurm's error 4021 when it is read as a wait status
_KILLED_WITH = {"CANCELLED": SIGTERM, "TIMEOUT": SIGTERM, "DEADLINE": SIGTERM, "PREEMPTED": SIGTERM}


class JobInfo(NamedTuple):
    jobId: str
    hasExited: bool
    hasSignal: bool
    terminatedSignal: str
    hasCoreDump: bool
    wasAborted: bool
    exitStatus: int
    resourceUsage: dict[str, str]


def drmaa_state(status: JobStatus, *, suspended_by_us: bool = False) -> str:
    if status.ended:
        return JobState.DONE if status.succeeded else JobState.FAILED
    if status.state in QUEUED_STATES:
        if not status.held:
            return JobState.QUEUED_ACTIVE
        return JobState.USER_ON_HOLD if status.reason == USER_HOLD else JobState.SYSTEM_ON_HOLD
    if status.state == "SUSPENDED":
        return JobState.USER_SUSPENDED if suspended_by_us else JobState.SYSTEM_SUSPENDED
    return JobState.USER_SUSPENDED if status.state == "STOPPED" else JobState.RUNNING


def signal_name(number: int) -> str:
    return f"SIGRTMIN{number - SIGRTMIN:+}" if number > Signals.SIGSYS else Signals(number).name


def signal_number(name: str) -> int:
    return next(number for number in range(1, NSIG) if signal_name(number) == name)


def read_wait_status(status: int) -> tuple[int, int, bool]:
    """The exit code, the signal and whether core was dumped. Slurm also keeps its own error numbers here."""
    if status < 0 or status > 0xFFFF or (status > 0xFF and status & 0xFF):
        return 0, STREAM_ERROR if status & 0x7F == STREAM_ERROR else 0, False
    return status >> 8, status & 0x7F, bool(status & 0x80)


def _ending(status: JobStatus) -> tuple[int | None, int]:
    """The command's exit code (None if it did not exit) and the signal that ended it (0 if none did)."""
    if status.succeeded:
        return 0, 0
    if status.state == "OUT_OF_MEMORY":
        return None, SIGKILL
    if not status.hosts or status.state in ("NODE_FAIL", "BOOT_FAIL") or status.signal == STREAM_ERROR:
        return None, 0
    if 0 < status.signal < NSIG:
        return None, status.signal
    if status.state in _KILLED_WITH:
        # Even if it caught the signal and exited: the code would pass for its own verdict.
        return None, _KILLED_WITH[status.state]
    return status.exit_code or None, 0


def job_info(job_id: str, status: JobStatus) -> JobInfo:
    """Every end but success has an exit status, a signal or wasAborted."""
    code, signal = _ending(status)
    return JobInfo(
        jobId=str(job_id),
        hasExited=code is not None,
        hasSignal=bool(signal),
        terminatedSignal=signal_name(signal) if signal else "",
        hasCoreDump=status.core_dumped and signal == status.signal != 0,
        wasAborted=code is None and not signal,
        exitStatus=code or 0,
        resourceUsage=_resource_usage(status),
    )


def _resource_usage(status: JobStatus) -> dict[str, str]:
    usage = status.usage or Usage()
    reason = status.reason or "None"
    if status.signal == STREAM_ERROR:
        reason += ": the job's input, output or error file could not be opened"
    values = {
        "state": status.state,
        "reason": reason,
        "submission_time": status.submit_time,
        "start_time": status.start_time,
        "end_time": status.end_time,
        "walltime": status.walltime,
        "cpu": round(usage.cpu_seconds),  # whole numbers, as programs written for slurm-drmaa expect
        "mem": usage.memory_bytes,
        "vmem": usage.virtual_memory_bytes,
        "hosts": status.hosts,
        "queue": status.partition,
        "project": status.account,
    }
    return {key: str(value) for key, value in values.items()}
