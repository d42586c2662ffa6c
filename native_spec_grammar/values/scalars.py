"""Text, numbers, sizes and time limits."""

import re

from .base import NUMBER, Kind

INT32_MAX = 2**31 - 2  # the largest count that sbatch takes
UINT16_MAX = 2**16 - 3  # the two values above mean "unset" and "infinite" to Slurm
KIB_PER_UNIT = {"k": 1, "": 2**10, "m": 2**10, "g": 2**20, "t": 2**30}

_INTEGER = re.compile(rf"\s*[+-]?{NUMBER}")
_SIZE = re.compile(rf"\+?(?P<number>{NUMBER})(?:(?P<unit>[kmgt])b?)?", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(rf"(?:(?P<days>{NUMBER})-)?(?P<clock>{NUMBER}(?::{NUMBER}){{0,2}})")


def ceil_div(dividend: int, divisor: int) -> int:
    """Divide, and round up."""
    return -(-dividend // divisor)


def integer(low: int, high: int) -> Kind:
    """Make the kind of a whole number from `low` to `high`."""

    def read(text: str) -> int:
        if not _INTEGER.fullmatch(text):
            raise ValueError
        number = int(text)
        if not low <= number <= high:
            raise ValueError
        return number

    return Kind(f"a whole number from {low} to {high}", read)


def choice(*words: str, abbreviated: bool = False) -> Kind:
    """Make the kind of one of these words, in any case. If `abbreviated`, only its first letter counts."""

    def read(text: str) -> str:
        for word in words:
            if text.lower() == word or (abbreviated and text[:1].lower() == word[0]):
                return word
        raise ValueError

    return Kind(f"one of {', '.join(words)}", read)


def matching(expects: str, pattern: str) -> Kind:
    """Make the kind of text that matches a pattern once it is in lower case."""

    def read(text: str) -> str:
        if not re.fullmatch(pattern, text.lower()):
            raise ValueError
        return text.lower()

    return Kind(expects, read)


def read_size(text: str) -> int:
    """Read a size in MiB, rounded up, as Slurm's str_to_mbytes does."""
    found = _SIZE.fullmatch(text)
    if found is None:
        raise ValueError
    number, unit = found.groups(default="")
    mebibytes = ceil_div(int(number) * KIB_PER_UNIT[unit.lower()], 1024)
    if mebibytes >= 2**62:
        raise ValueError("too large")
    return mebibytes


def read_seconds(text: str) -> int:
    """Read a duration in seconds, as Slurm's time_str2secs does. 0 is no limit."""
    if text.lower() in ("-1", "infinite", "unlimited"):
        return 0
    found = _DURATION.fullmatch(text)
    if found is None:
        raise ValueError
    parts = [int(part) for part in found["clock"].split(":")]
    if not found["days"] and len(parts) < 3:  # it starts with minutes, not hours
        parts.insert(0, 0)
    hours, minutes, seconds, *_ = [*parts, 0, 0]
    days = int(found["days"] or 0)
    seconds += days * 86400 + hours * 3600 + minutes * 60
    if seconds > INT32_MAX - 60:
        raise ValueError("too long; UNLIMITED sets no limit")
    return seconds


def _read_minutes(text: str) -> int:
    return ceil_div(read_seconds(text), 60)


def _read_text(text: str) -> str | None:
    return text or None


def _read_name(text: str) -> str | None:
    if "{" in text and "}" in text:  # a placeholder that was never filled in
        raise ValueError
    return text or None


TEXT = Kind("text", _read_text)  # empty text unsets the field
VERBATIM = Kind("text", str)  # even empty text is passed on
NAME = Kind("a name", _read_name)
COUNT = integer(1, INT32_MAX)
SMALL_COUNT = integer(1, UINT16_MAX)
SIZE = Kind("a size in MiB, or with K, M, G or T, such as 4000 or 4G", read_size)
MINUTES = Kind("minutes, H:M, H:M:S, D-H, D-H:M, D-H:M:S or UNLIMITED", _read_minutes)
