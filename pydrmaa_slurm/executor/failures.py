"""The errors that only an Executor raises."""

from collections.abc import Sequence

from ..errors import DrmaaException
from ..model.outcome import JobInfo
from .future import JobFuture


def ending(info: JobInfo) -> str:
    """Say how a job ended, as in `FAILED, exit code 3 (NonZeroExitCode)`."""
    text = state = info.resourceUsage["state"]
    if info.exitStatus:
        text += f", exit code {info.exitStatus}"
    elif info.hasSignal:
        text += f", {info.terminatedSignal}"
    reason = info.resourceUsage["reason"]
    signal_is_reason = state == "FAILED" and info.hasSignal  # older releases call that JobLaunchFailure
    if reason != "None" and not signal_is_reason:
        text += f" ({reason})"
    return text


class JobFailedException(Exception):
    """A job ended in any way but success. `stderr` is the end of the file at `stderr_path`."""

    def __init__(self, info: JobInfo, stderr: str = "", stderr_path: str | None = None) -> None:
        super().__init__(info, stderr, stderr_path)
        self.info = info
        self.stderr = stderr
        self.stderr_path = stderr_path
        self.job_id = info.jobId
        self.state = info.resourceUsage["state"]
        self.reason = info.resourceUsage["reason"]

    def __str__(self) -> str:
        summary = f"job {self.job_id} ended {ending(self.info)}"
        if self.stderr:
            return f"{summary}. The end of {self.stderr_path}:\n{self.stderr}"
        if self.stderr_path:
            return f"{summary}. There is nothing to read in {self.stderr_path}"
        return summary

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class PartlySubmittedException(DrmaaException):
    """`submit_many` was refused part of the way. The first `len(futures)` commands were submitted, and go on."""

    def __init__(self, text: str = "", futures: Sequence[JobFuture] = (), code: int = DrmaaException.code) -> None:
        self.futures = list(futures)
        self.code = code  # the refusal's
        super().__init__(text)
