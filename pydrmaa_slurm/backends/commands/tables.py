"""Read the tables that squeue, sacct and scontrol print."""

import os
import re
from collections.abc import Iterator

from ...errors import AuthorizationException, DrmCommunicationException
from ...slurm.environment import TOKEN
from .process import Reply

# Control characters, because the text in a field may hold any printable one, and newlines.
FIELD_END, ROW_END = "\x1f", "\x1e"
NO_SUCH_CLUSTER = "known by database"
_NOTHING_THERE = ("Invalid job id", NO_SUCH_CLUSTER, "accounting storage is disabled")


def rows(reply: Reply, row_end: str = ROW_END) -> Iterator[str]:
    """The rows after the header. The header is the proof that an empty table is really empty."""
    if any(words in reply.messages for words in _NOTHING_THERE):
        return iter(())
    _, has_header, body = reply.output.partition(row_end + "\n")
    if reply.code or not has_header:
        error = reply.failure()
        if isinstance(error, AuthorizationException) and os.environ.get(TOKEN):
            raise error
        raise DrmCommunicationException(error.text)  # munge's refusals pass by themselves, as an outage does
    *complete, rest = body.split(row_end + "\n")
    if row_end in rest or FIELD_END in rest:
        raise unreadable(reply.program, rest)
    return iter(complete)


def settings(text: str) -> dict[str, str]:
    """From `scontrol show config`."""
    return dict(re.findall(r"^(\w+) *= *(.*)$", text, re.MULTILINE))


def unreadable(program: str, row: str) -> DrmCommunicationException:
    return DrmCommunicationException(f"cannot read this line from {program}: {row[:200]!r}")


def epoch(text: str) -> int:
    """0 for N/A, None, Unknown and the like."""
    return int(text) if text.isdecimal() else 0


def seconds(text: str) -> float:
    """From [[days-]hours:]minutes:seconds; 0 for INVALID, which clock skew causes."""
    days, _, clock = text.rpartition("-")
    if ":" not in clock:
        return 0
    parts = reversed(clock.split(":"))
    return int(days or 0) * 86400 + sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600), strict=False))


def label(text: str) -> str:
    return "" if text in ("(null)", "None", "None assigned", "n/a") else text
