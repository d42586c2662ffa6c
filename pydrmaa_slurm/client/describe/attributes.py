"""Translate a template's DRMAA attributes into descriptor fields."""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from native_spec_grammar import Moment
from native_spec_grammar.values.notices import MAX_WARNING_SECONDS, read_mail_types, read_signal
from native_spec_grammar.values.scalars import INT32_MAX

from ...const import SUBMISSION_STATE_ACTIVE, SUBMISSION_STATE_HOLD
from ...errors import (
    ConflictingAttributeValuesException,
    InvalidAttributeFormatException,
    InvalidAttributeValueException,
)
from ...model.limits import dialect_reading, limit_seconds
from .timestamps import read_timestamp

Scalars = Mapping[str, str]  # the attributes that are set, by their Python names
Assignment = tuple[str, str, object]  # an attribute, the field that it sets, and the value; None unsets the field

_HARD_LIMITS = ("hardWallclockTimeLimit", "hardRunDurationLimit")
_SOFT_LIMITS = ("softWallclockTimeLimit", "softRunDurationLimit")
_TEXT_FIELDS = {"jobName": "name", "workingDirectory": "working_directory"}
_TIMESTAMP_FIELDS = {"startTime": "begin", "deadlineTime": "deadline"}
_STREAM_FIELDS = {"inputPath": "stdin", "outputPath": "stdout", "errorPath": "stderr"}
_TRANSFER_LETTERS = {"inputPath": "i", "outputPath": "o", "errorPath": "e"}
_HOST_PREFIX = re.compile(r"([A-Za-z0-9_.-]*):")
_EARLIEST_EPOCH_SECONDS = 1e6  # Slurm's parse_time takes no earlier time


class _TimeLimit(NamedTuple):
    attribute: str
    seconds: int  # 0 is no limit


def direct_assignments(scalars: Scalars, emails: Sequence[str]) -> Iterator[Assignment]:
    """Yield the fields that attributes set outright. They rank between the category and the specification."""
    for attribute, field in _TEXT_FIELDS.items():
        if scalars.get(attribute):
            yield attribute, field, scalars[attribute]
    for attribute, field in _TIMESTAMP_FIELDS.items():
        if scalars.get(attribute):
            yield attribute, field, _read_moment(attribute, scalars[attribute])

    transfers = scalars.get("transferFiles", "")
    if transfers.strip("ioe"):
        raise InvalidAttributeValueException(f"transferFiles may hold only i, o and e, not {transfers[:60]!r}")
    for attribute, field in _STREAM_FIELDS.items():
        if path := _strip_host(attribute, scalars.get(attribute, ""), transfers):
            yield attribute, field, path
    if _read_flag(scalars, "joinFiles", on="y", off="n"):
        yield "joinFiles", "stderr", None

    if _read_flag(scalars, "jobSubmissionState", on=SUBMISSION_STATE_HOLD, off=SUBMISSION_STATE_ACTIVE):
        yield "jobSubmissionState", "hold", True
    if limit := _shortest_limit(scalars, _HARD_LIMITS):
        yield limit.attribute, "time_limit", math.ceil(limit.seconds / 60)
    if any(emails):
        yield "email", "mail_user", ",".join(email for email in emails if email)


def dependent_assignments(scalars: Scalars, emails: Sequence[str], fields: Mapping[str, Any]) -> Iterator[Assignment]:
    """Yield the mail and signal fields, whose values depend on the `fields` that all the layers have set."""
    if _read_flag(scalars, "blockEmail", on="1", off="0"):
        yield "blockEmail", "mail_types", read_mail_types("NONE")
        yield "blockEmail", "mail_user", None
    elif any(emails) and "mail_types" not in fields:
        yield "email", "mail_types", read_mail_types("BEGIN,END,FAIL")

    soft_limit = _shortest_limit(scalars, _SOFT_LIMITS)
    if soft_limit and soft_limit.seconds and "signal" not in fields:
        seconds = _warning_seconds(soft_limit, hard_limit_minutes=fields.get("time_limit", 0))
        yield soft_limit.attribute, "signal", read_signal(f"B:USR1@{seconds}")


def dialect_notes(scalars: Scalars) -> Iterator[str]:
    """Yield a note for each time limit that is read as slurm-drmaa reads it, and not as sbatch would."""
    for attribute in (*_HARD_LIMITS, *_SOFT_LIMITS):
        if attribute not in scalars:
            continue
        if reading := dialect_reading(scalars[attribute]):
            sbatch_text, rule = reading
            yield f"{attribute}={scalars[attribute]} is read as {sbatch_text}: {rule}"


def _read_flag(scalars: Scalars, attribute: str, *, on: str, off: str) -> bool:
    value = scalars.get(attribute)
    if value and value not in (on, off):
        raise InvalidAttributeValueException(f"{attribute} must be {on!r} or {off!r}, not {value[:60]!r}")
    return value == on


def _read_moment(attribute: str, text: str) -> Moment:
    try:
        epoch_seconds = read_timestamp(text, time.time())
        return Moment.at(max(epoch_seconds, _EARLIEST_EPOCH_SECONDS))
    except (ValueError, OverflowError) as error:
        raise InvalidAttributeFormatException(f"{attribute} cannot be {text[:60]!r}: {error}") from None


def _strip_host(attribute: str, text: str, transfers: str) -> str:
    """Return the path in DRMAA's `[host]:path`. The host matters only if the file is to be transferred."""
    prefix = _HOST_PREFIX.match(text)
    if not prefix:
        return text
    host = prefix[1]
    if _TRANSFER_LETTERS[attribute] in transfers and not _is_this_host(host):
        raise InvalidAttributeValueException(
            f"{attribute} is on {host}, but Slurm transfers no files: use a path that the nodes share"
        )
    return text[prefix.end() :]


def _is_this_host(host: str) -> bool:
    if host in ("", "localhost"):
        return True
    import socket

    return host.partition(".")[0] == socket.gethostname().partition(".")[0]


def _shortest_limit(scalars: Scalars, attributes: Sequence[str]) -> _TimeLimit | None:
    limits = [_read_limit(attribute, scalars[attribute]) for attribute in attributes if attribute in scalars]
    return min(limits, key=lambda limit: limit.seconds or INT32_MAX, default=None)


def _read_limit(attribute: str, text: str) -> _TimeLimit:
    if not text.strip():
        raise InvalidAttributeFormatException(
            f"{attribute} is empty. The drmaa package turns an integer into an empty string:"
            ' pass bytes, such as b"3600" (seconds) or b"1:00:00"'
        )
    try:
        return _TimeLimit(attribute, limit_seconds(text))
    except ValueError as error:
        cause = str(error) or "expected seconds, H:M, H:M:S or D-H[:M[:S]]"
        raise InvalidAttributeFormatException(f"{attribute} cannot be {text[:60]!r}: {cause}") from None


def _warning_seconds(soft_limit: _TimeLimit, hard_limit_minutes: int) -> int:
    """Return how long before the hard limit the soft one falls. Slurm has no soft limits, only --signal."""
    seconds = hard_limit_minutes * 60 - soft_limit.seconds
    if seconds < 0:
        raise ConflictingAttributeValuesException(
            f"{soft_limit.attribute} needs a hard limit or --time that is at least as long:"
            " Slurm warns ahead of that limit"
        )
    if seconds > MAX_WARNING_SECONDS:
        raise ConflictingAttributeValuesException(
            f"{soft_limit.attribute} is too far below the hard limit:"
            f" Slurm warns at most {MAX_WARNING_SECONDS} seconds ahead"
        )
    return seconds
