"""Read the tables that squeue, sacct and scontrol print."""

import logging
import os
import re
from collections.abc import Collection, Sequence

from ...errors import AuthorizationException, DrmCommunicationException
from ...model.job_id import JobId
from ...model.status import UNREADABLE, JobStatus
from ...slurm.environment import TOKEN
from .process import CommandResult

log = logging.getLogger(__name__)

# Control characters, because the text in a field may hold any printable one, and newlines.
FIELD_END = "\x1f"
ROW_END = "\x1e"
NO_SUCH_CLUSTER = "known by database"
_NOTHING_THERE = ("Invalid job id", NO_SUCH_CLUSTER, "accounting storage is disabled")
_NO_TEXT = ("(null)", "None", "None assigned", "n/a")
_FIRST_NUMBER = re.compile(r"^\s*([0-9]{1,10})", re.MULTILINE)


def says_no_such_job(result: CommandResult) -> bool:
    """Tell whether a command failed only because there is nothing to show."""
    return any(words in result.messages for words in _NOTHING_THERE)


def rows(result: CommandResult, row_end: str = ROW_END) -> list[str]:
    """Return the rows after the header. The header is the proof that an empty table is really empty."""
    if says_no_such_job(result):
        return []
    _, has_header, body = result.output.partition(row_end + "\n")
    if result.code or not has_header:
        error = result.failure()
        if isinstance(error, AuthorizationException) and os.environ.get(TOKEN):
            raise error
        raise DrmCommunicationException(error.text)  # munge's refusals pass by themselves, as an outage does
    *complete, rest = body.split(row_end + "\n")
    if row_end in rest or FIELD_END in rest:
        raise DrmCommunicationException(f"the answer from {result.program} stops in this line: {rest[:200]!r}")
    return complete


def unreadable_jobs(program: str, bad_rows: Sequence[str], ids: Collection[JobId]) -> dict[JobId, JobStatus]:
    """Return a placeholder for each of the jobs that a row which cannot be read may be about."""
    by_number = {}
    for row in bad_rows:
        log.debug("cannot read this line from %s: %r", program, row[:200])
        status = JobStatus(UNREADABLE, reason=f"cannot read this line from {program}: {row[:200]!r}")
        for number in _FIRST_NUMBER.findall(row):
            by_number[int(number)] = status
    if not by_number:
        return {}
    return {job_id: by_number[job_id.number] for job_id in ids if job_id.number in by_number}


def settings(text: str) -> dict[str, str]:
    """Read the output of `scontrol show config`."""
    return dict(re.findall(r"^(\w+) *= *(.*)$", text, re.MULTILINE))


def epoch(text: str) -> int:
    """Read a time in seconds since the epoch. N/A, None, Unknown and the like give 0."""
    if not text.isdecimal():
        return 0
    return int(text)


def seconds(text: str) -> float:
    """Read [[days-]hours:]minutes:seconds. INVALID, which clock skew causes, gives 0."""
    days, _, clock = text.rpartition("-")
    if ":" not in clock:
        return 0
    total = 0.0
    for part in clock.split(":"):
        total = 60 * total + float(part)
    return int(days or 0) * 86400 + total


def label(text: str) -> str:
    """Return a field's text, or an empty string for one of Slurm's words for nothing."""
    if text in _NO_TEXT:
        return ""
    return text
