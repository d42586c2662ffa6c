"""The errors that only an Executor raises."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import DrmaaException
from ..model.outcome import JobInfo

if TYPE_CHECKING:
    from .future import JobFuture


def ending(info: JobInfo) -> str:
    """Such as `FAILED, exit code 3 (NonZeroExitCode)`."""
    state, reason = info.resourceUsage["state"], info.resourceUsage["reason"]
    if state == "FAILED" and info.hasSignal:  # that is the reason; older releases call it JobLaunchFailure
        reason = "None"
    how = f"exit code {info.exitStatus}" if info.exitStatus else info.terminatedSignal
    return ", ".join(filter(None, [state, how])) + ("" if reason == "None" else f" ({reason})")


class JobFailedException(Exception):
    """A job ended in any way but success. `stderr` is the end of the file at `stderr_path`."""

    def __init__(self, info: JobInfo, stderr: str = "", stderr_path: str | None = None) -> None:
        super().__init__(info, stderr, stderr_path)
        self.info, self.stderr, self.stderr_path = info, stderr, stderr_path
        self.job_id = info.jobId
        self.state, self.reason = info.resourceUsage["state"], info.resourceUsage["reason"]

    def __str__(self) -> str:
        summary = f"job {self.job_id} ended {ending(self.info)}"
        if self.stderr:
            return f"{summary}. The end of {self.stderr_path}:\n{self.stderr}"
        return f"{summary}. There is nothing to read in {self.stderr_path}" if self.stderr_path else summary

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class PartlySubmittedException(DrmaaException):
    """`submit_many` was refused part of the way. The first `len(futures)` commands were submitted, and go on."""

    def __init__(self, text: str = "", futures: Sequence["JobFuture"] = (), code: int = DrmaaException.code) -> None:
        self.futures, self.code = list(futures), code  # the refusal's code
        super().__init__(text)
