"""Text, numbers, sizes and time limits."""

import re

from .base import NUMBER, Kind

INT32_MAX = 2**31 - 2
UINT16_MAX = 2**16 - 3  # the two values above mean "unset" and "infinite" to Slurm
KIB_IN = {"k": 1, "": 2**10, "m": 2**10, "g": 2**20, "t": 2**30}

_INTEGER = re.compile(rf"\s*[+-]?{NUMBER}")
_SIZE = re.compile(rf"\+?({NUMBER})(?:([kmgt])b?)?", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(rf"(?:({NUMBER})-)?({NUMBER})(?::({NUMBER}))?(?::({NUMBER}))?")


def integer(low: int, high: int) -> Kind:
    def read(text: str) -> int:
        if not _INTEGER.fullmatch(text) or not low <= (number := int(text)) <= high:
            raise ValueError
        return number

    return Kind(f"a whole number from {low} to {high}", read)


def choice(*words: str, abbreviated: bool = False) -> Kind:
    def read(text: str) -> str:
        for word in words:
            if text.lower() == word or (abbreviated and text[:1].lower() == word[0]):
                return word
        raise ValueError

    return Kind(f"one of {', '.join(words)}", read)


def matching(expects: str, pattern: str) -> Kind:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text.lower()):
            raise ValueError
        return text.lower()

    return Kind(expects, read)


def read_size(text: str) -> int:
    """MiB, rounded up."""
    if not (found := _SIZE.fullmatch(text)):
        raise ValueError
    mebibytes = -(-int(found[1]) * KIB_IN[(found[2] or "").lower()] // 1024)
    if mebibytes >= 2**62:
        raise ValueError("too large")
    return mebibytes


def read_seconds(text: str) -> int:
    """A duration as sbatch reads it, in seconds; 0 is no limit."""
    if text.lower() in ("-1", "infinite", "unlimited"):
        return 0
    if not (found := _DURATION.fullmatch(text)):
        raise ValueError
    days, first, second, third = (int(part or 0) for part in found.groups())
    with_hours = found[1] or found[4]
    seconds = days * 86400 + first * 3600 + second * 60 + third if with_hours else first * 60 + second
    if seconds > INT32_MAX - 60:
        raise ValueError("too long; UNLIMITED sets no limit")
    return seconds


def _read_name(text: str) -> str | None:
    if "{" in text and "}" in text:
        raise ValueError
    return text or None


TEXT = Kind("text", lambda text: text or None)
VERBATIM = Kind("text", str)
NAME = Kind("a name", _read_name)
COUNT = integer(1, INT32_MAX)
SMALL_COUNT = integer(1, UINT16_MAX)
SIZE = Kind("a size in MiB, or with K, M, G or T, such as 4000 or 4G", read_size)
MINUTES = Kind(
    "minutes, H:M, H:M:S, D-H, D-H:M, D-H:M:S or UNLIMITED",
    lambda text: -(-read_seconds(text) // 60),
)
