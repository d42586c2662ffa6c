"""Translate Slurm's states and exit codes into DRMAA's job states and JobInfo."""

from signal import NSIG, SIGKILL, SIGRTMIN, SIGTERM, Signals
from typing import NamedTuple

from ..const import JobState
from .status import QUEUED_STATES, USER_HOLD, JobStatus, Usage

# The "signal" of a job whose streams could not be opened: Slurm's ESLURMD_IO_ERROR, 4021, read as a wait status.
STREAM_ERROR = 53

# A wait status holds either an exit code in its high byte, or these in its low byte.
_SIGNAL_MASK = 0x7F
_CORE_DUMPED = 0x80

_TERMINATED_STATES = ("CANCELLED", "TIMEOUT", "DEADLINE", "PREEMPTED")  # Slurm ends these jobs with SIGTERM


class JobInfo(NamedTuple):
    """How a job ended, as Session.wait returns it. Exactly one of hasExited, hasSignal and wasAborted is true.

    jobId               the job's id
    hasExited           the command exited by itself
    exitStatus          its exit code if so, and otherwise 0
    hasSignal           a signal killed it, or Slurm did: on cancellation, at a limit or by preemption
    terminatedSignal    the signal's name if so, such as "SIGTERM"
    hasCoreDump         it dumped core
    wasAborted          it never ran, a stream could not be opened, its node failed, or the outcome is unknown
    resourceUsage       strings under the keys state, reason, submission_time, start_time, end_time, walltime, cpu,
                        mem, vmem, hosts, queue and project; times are in seconds, and sizes in bytes
    """

    jobId: str
    hasExited: bool
    hasSignal: bool
    terminatedSignal: str
    hasCoreDump: bool
    wasAborted: bool
    exitStatus: int
    resourceUsage: dict[str, str]


def drmaa_state(status: JobStatus, *, suspended_by_us: bool = False) -> str:
    """Return the JobState for a status. A state of Slurm's that we do not know counts as running."""
    if status.ended:
        if status.succeeded:
            return JobState.DONE
        return JobState.FAILED
    if status.state in QUEUED_STATES:
        if not status.held:
            return JobState.QUEUED_ACTIVE
        if status.reason == USER_HOLD:
            return JobState.USER_ON_HOLD
        return JobState.SYSTEM_ON_HOLD
    if status.state == "SUSPENDED":  # Slurm does not say who suspended a job
        if suspended_by_us:
            return JobState.USER_SUSPENDED
        return JobState.SYSTEM_SUSPENDED
    if status.state == "STOPPED":
        return JobState.USER_SUSPENDED
    return JobState.RUNNING


def job_info(job_id: str, status: JobStatus) -> JobInfo:
    """Return the JobInfo of a job that has ended. Only a job that succeeded has exited with status 0."""
    exit_code, signal = _exit_code_and_signal(status)
    has_exited = exit_code is not None
    has_signal = signal != 0
    return JobInfo(
        jobId=str(job_id),
        hasExited=has_exited,
        hasSignal=has_signal,
        terminatedSignal=signal_name(signal) if has_signal else "",
        hasCoreDump=status.core_dumped and has_signal and signal == status.signal,
        wasAborted=not has_exited and not has_signal,
        exitStatus=exit_code or 0,
        resourceUsage=_resource_usage(status),
    )


def signal_name(number: int) -> str:
    """Return a signal's name, such as SIGTERM or SIGRTMIN+2."""
    if number > Signals.SIGSYS:  # the last that has a name of its own
        return f"SIGRTMIN{number - SIGRTMIN:+}"
    return Signals(number).name


def signal_number(name: str) -> int:
    """Return the number of the signal that `signal_name` calls `name`."""
    return next(number for number in range(1, NSIG) if signal_name(number) == name)


def read_wait_status(status: int) -> tuple[int, int, bool]:
    """Split a wait status into the exit code, the signal and whether core was dumped.

    Slurm also stores its own error numbers in this field. Of those, only STREAM_ERROR is passed on, as the signal.
    """
    exit_code = status >> 8
    signal = status & _SIGNAL_MASK
    core_dumped = bool(status & _CORE_DUMPED)
    is_slurm_error = not 0 <= status <= 0xFFFF or (exit_code and (signal or core_dumped))
    if not is_slurm_error:
        return exit_code, signal, core_dumped
    if signal == STREAM_ERROR:
        return 0, STREAM_ERROR, False
    return 0, 0, False


def _exit_code_and_signal(status: JobStatus) -> tuple[int | None, int]:
    """Return the command's exit code (None if it did not exit) and the signal that ended it (0 if none did)."""
    if status.succeeded:
        return 0, 0
    if status.state == "OUT_OF_MEMORY":
        return None, SIGKILL
    if not status.hosts or status.state in ("NODE_FAIL", "BOOT_FAIL") or status.signal == STREAM_ERROR:
        return None, 0
    if 0 < status.signal < NSIG:
        return None, status.signal
    if status.state in _TERMINATED_STATES:
        # Even if the command caught the signal and exited: an exit code would suggest that it had run to its end.
        return None, SIGTERM
    return status.exit_code or None, 0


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
