"""File name patterns, as a descriptor holds them.

They are Slurm's, with three differences: a backslash is text, `%a` is the bulk index even
where Slurm numbers the task differently, and `%i` is the job's id (`123` or `123_4`).
"""

import functools
import pwd
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from ..const import PLACEHOLDER_INCR

INDEX = PLACEHOLDER_INCR.decode()  # stands for %a in a working directory, which is no pattern
NO_INDEX = 4294967294  # what %a gives outside an array
_SLURM_PATTERN = re.compile(r"(%(?:%|[0-9]{0,2}[AaJjNnstuxbrS]))|%")
_FIELD = re.compile(r"%([0-9]*)(.)")
_WIDEST = 10


def escape(text: str) -> str:
    return text.replace("%", "%%")


def from_slurm(pattern: str) -> str:
    """Keep Slurm's fields, and make every other percent sign text."""
    return _SLURM_PATTERN.sub(lambda found: found[1] or "%%", pattern)


def fields(pattern: str) -> set[str]:
    return {letter for _, letter in _FIELD.findall(pattern)} - {"%"}


def rewrite(pattern: str, text: Callable[[str], str], field: Callable[[str, int], str]) -> str:
    """Join `text(literal)` and `field(letter, width)` for each part of a pattern."""
    first, *rest = _FIELD.split(pattern)
    parts = [text(first)]
    for width, letter, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        parts += [text("%") if letter == "%" else field(letter, min(int(width or 0), _WIDEST)), text(following)]
    return "".join(parts)


def expand(pattern: str, values: Mapping[str, int | str]) -> str:
    """Raises KeyError for a field without a value."""

    def field(letter: str, width: int) -> str:
        value = values[letter]
        return value if isinstance(value, str) else str(value).zfill(width)

    return rewrite(pattern, str, field)


@functools.cache
def user_name(uid: int) -> str:
    """What %u gives."""
    with suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return str(uid)
