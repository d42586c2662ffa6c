"""What a template's attributes ask for."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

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

HARD_LIMITS = ("hardWallclockTimeLimit", "hardRunDurationLimit")
SOFT_LIMITS = ("softWallclockTimeLimit", "softRunDurationLimit")
_PLAIN = {"jobName": "name", "workingDirectory": "working_directory"}
_MOMENTS = {"startTime": "begin", "deadlineTime": "deadline"}
_STREAMS = {"inputPath": "stdin", "outputPath": "stdout", "errorPath": "stderr"}
_HOST = re.compile(r"([A-Za-z0-9_.-]*):")

Scalars = Mapping[str, str]


def requests(scalars: Scalars, addresses: Sequence[str]) -> Iterator[tuple[str, str, object]]:
    """(attribute, field, value) for what goes over the category and under the native specification."""
    for attribute, field in _PLAIN.items():
        if scalars.get(attribute):
            yield attribute, field, scalars[attribute]
    for attribute, field in _MOMENTS.items():
        if scalars.get(attribute):
            yield attribute, field, _moment(attribute, scalars[attribute])
    transfers = scalars.get("transferFiles", "")
    if transfers.strip("ioe"):
        raise InvalidAttributeValueException(f"transferFiles may hold only i, o and e, not {transfers[:60]!r}")
    for attribute, field in _STREAMS.items():
        if path := _stream_path(attribute, scalars.get(attribute, ""), transfers):
            yield attribute, field, path
    if _is(scalars, "joinFiles", "y", "n"):
        yield "joinFiles", "stderr", None
    if _is(scalars, "jobSubmissionState", SUBMISSION_STATE_HOLD, SUBMISSION_STATE_ACTIVE):
        yield "jobSubmissionState", "hold", True
    if limit := _shortest(scalars, HARD_LIMITS):
        yield limit[0], "time_limit", -(-limit[1] // 60)
    if any(addresses):
        yield "email", "mail_user", ",".join(filter(None, addresses))


def consequences(
    scalars: Scalars, addresses: Sequence[str], fields: Mapping[str, Any]
) -> Iterator[tuple[str, str, object]]:
    """(attribute, field, value) for what depends on the other layers."""
    if _is(scalars, "blockEmail", "1", "0"):
        yield "blockEmail", "mail_types", read_mail_types("NONE")
        yield "blockEmail", "mail_user", None
    elif any(addresses) and "mail_types" not in fields:
        yield "email", "mail_types", read_mail_types("BEGIN,END,FAIL")
    attribute, seconds = _shortest(scalars, SOFT_LIMITS) or ("", 0)
    if seconds and "signal" not in fields:
        lead = fields.get("time_limit", 0) * 60 - seconds
        if lead < 0:
            raise ConflictingAttributeValuesException(
                f"{attribute} needs a hard limit or --time that is at least as long: Slurm warns ahead of that limit"
            )
        if lead > MAX_WARNING_SECONDS:
            raise ConflictingAttributeValuesException(
                f"{attribute} is too far below the hard limit: Slurm warns at most {MAX_WARNING_SECONDS} seconds ahead"
            )
        yield attribute, "signal", read_signal(f"B:USR1@{lead}")


def dialect_notes(scalars: Scalars) -> Iterator[str]:
    for attribute in (*HARD_LIMITS, *SOFT_LIMITS):
        if attribute in scalars and (reading := dialect_reading(scalars[attribute])):
            yield f"{attribute}={scalars[attribute]} is read as {reading[0]}: {reading[1]}"


def _is(scalars: Scalars, attribute: str, yes: str, no: str) -> bool:
    value = scalars.get(attribute)
    if value and value not in (yes, no):
        raise InvalidAttributeValueException(f"{attribute} must be {yes!r} or {no!r}, not {value[:60]!r}")
    return value == yes


def _moment(attribute: str, text: str) -> Moment:
    try:
        return Moment.at(max(read_timestamp(text, time.time()), 1e6))  # Slurm takes no earlier time
    except (ValueError, OverflowError) as error:
        raise InvalidAttributeFormatException(f"{attribute} cannot be {text[:60]!r}: {error}") from None


def _stream_path(attribute: str, text: str, transfers: str) -> str:
    if not (host := _HOST.match(text)):
        return text
    if attribute[0] in transfers and host[1] not in ("", "localhost"):
        import socket

        if host[1].partition(".")[0] != socket.gethostname().partition(".")[0]:
            raise InvalidAttributeValueException(
                f"{attribute} is on {host[1]}, but Slurm transfers no files: use a path that the nodes share"
            )
    return text[host.end() :]


def _shortest(scalars: Scalars, attributes: Sequence[str]) -> tuple[str, int] | None:
    limits = [(attribute, _seconds(attribute, scalars[attribute])) for attribute in attributes if attribute in scalars]
    return min(limits, key=lambda limit: limit[1] or INT32_MAX, default=None)


def _seconds(attribute: str, text: str) -> int:
    if not text.strip():
        raise InvalidAttributeFormatException(
            f"{attribute} is empty. The drmaa package turns an integer into an empty string:"
            ' pass bytes, such as b"3600" (seconds) or b"1:00:00"'
        )
    try:
        return limit_seconds(text)
    except ValueError as error:
        cause = str(error) or "expected seconds, H:M, H:M:S or D-H[:M[:S]]"
        raise InvalidAttributeFormatException(f"{attribute} cannot be {text[:60]!r}: {cause}") from None
