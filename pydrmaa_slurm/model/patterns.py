"""File name patterns such as `/logs/%x-%5j.out`, as a descriptor holds them.

A field is a percent sign, an optional width and a letter. The fields are those of Slurm's _create_batch_fname, with
three differences: a backslash is text, `%a` is the bulk index even where Slurm numbers the task differently, and `%i`
is the job's id (`123` or `123_4`).
"""

import functools
import pwd
import re
from collections.abc import Callable, Mapping

from ..const import PLACEHOLDER_INCR

INDEX = PLACEHOLDER_INCR.decode()  # stands for %a in a working directory, which is not a pattern
NO_INDEX = 4294967294  # what %a gives outside an array: Slurm's NO_VAL
ID_FIELDS = frozenset("AijJ")  # the fields that hold the job's number, and so tell its files from other jobs'

_SLURM_FIELD_OR_PERCENT = re.compile(r"(?P<field>%(?:%|[0-9]{0,2}[AaJjNnstuxbrS]))|%")
_FIELD = re.compile(r"%([0-9]*)(.)")
_MAX_WIDTH = 10  # Slurm pads no number to more digits


def escape(text: str) -> str:
    """Return the pattern that stands for exactly this text."""
    return text.replace("%", "%%")


def from_slurm(pattern: str) -> str:
    """Convert one of Slurm's patterns: keep its fields, and make every other percent sign text."""
    return _SLURM_FIELD_OR_PERCENT.sub(lambda match: match["field"] or "%%", pattern)


def fields(pattern: str) -> set[str]:
    """Return the letters of the fields in a pattern."""
    return {letter for _, letter in _FIELD.findall(pattern) if letter != "%"}


def rewrite(pattern: str, text: Callable[[str], str], field: Callable[[str, int], str]) -> str:
    """Translate a pattern, with `text(literal)` for each run of text and `field(letter, width)` for each field."""
    parts = []
    position = 0
    for match in _FIELD.finditer(pattern):
        parts.append(text(pattern[position : match.start()]))
        digits, letter = match.groups()
        if letter == "%":
            parts.append(text("%"))
        else:
            width = min(int(digits or 0), _MAX_WIDTH)
            parts.append(field(letter, width))
        position = match.end()
    parts.append(text(pattern[position:]))
    return "".join(parts)


def expand(pattern: str, values: Mapping[str, int | str]) -> str:
    """Return the path that a pattern gives with these values, by letter. A field without a value raises KeyError."""

    def field(letter: str, width: int) -> str:
        value = values[letter]
        if isinstance(value, str):
            return value
        return str(value).zfill(width)

    return rewrite(pattern, str, field)


@functools.cache
def user_name(uid: int) -> str:
    """Return a user's name, as %u gives it, or the number if it has no name."""
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
