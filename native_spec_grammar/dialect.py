"""slurm-drmaa's spellings of values, translated into sbatch's."""

import re
from collections.abc import Callable
from typing import NamedTuple

from .options import OPTIONS, Option
from .values.base import NUMBER
from .values.scalars import KIB_PER_UNIT, SIZE, ceil_div


class Translation(NamedTuple):
    """A value of slurm-drmaa's, as sbatch would be given it."""

    spelling: str  # empty if the value means "not set"
    rule: str  # why, for a note to the user


class _DialectRule(NamedTuple):
    pattern: re.Pattern[str]
    replacement: str | Callable[[re.Match[str]], str]
    description: str


def _whole_mebibytes(found: re.Match[str]) -> str:
    """Round a size such as 1.5G up to MiB. Integers keep it exact."""
    whole, fraction, unit = found.groups(default="")
    scale = 10 ** len(fraction)
    scaled_kibibytes = int(whole + fraction) * KIB_PER_UNIT[unit.lower()]
    return str(ceil_div(scaled_kibibytes, 1024 * scale))


_HOURS_AND_MINUTES = _DialectRule(re.compile(rf"\A{NUMBER}:{NUMBER}\Z"), r"\g<0>:00", "two fields are hours:minutes")
_FRACTIONAL_SIZE = _DialectRule(
    re.compile(r"\A(?=\.?[0-9])([0-9]{0,18})\.([0-9]{0,30})(?:([kmgt])b?)?\Z", re.IGNORECASE | re.ASCII),
    _whole_mebibytes,
    "fractional sizes round up to whole MiB",
)
# By the option's name.
_RULES = {
    "time": _HOURS_AND_MINUTES,
    "time-min": _HOURS_AND_MINUTES,
    "nodes": _DialectRule(re.compile(rf"\A({NUMBER})=({NUMBER})\Z"), r"\1-\2", "MIN=MAX is a range"),
    "ntasks": _DialectRule(re.compile(r"\A0+\Z"), "", "0 tasks leaves the number unset"),
    "gres": _DialectRule(re.compile(r"(?<![^,])gres[:/](?=[^,])"), "", "the prefix is Slurm's to add"),
    **{option.name: _FRACTIONAL_SIZE for option in OPTIONS if option.kind is SIZE},
}


def translate(option: Option, text: str) -> Translation | None:
    """Translate an option's value into sbatch's spelling. None means that it needs no translation."""
    rule = _RULES.get(option.name)
    if rule is None or not rule.pattern.search(text):
        return None
    return Translation(spelling=rule.pattern.sub(rule.replacement, text), rule=rule.description)
