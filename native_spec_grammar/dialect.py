"""slurm-drmaa's spellings of values, translated into sbatch's."""

import re
from collections.abc import Callable
from typing import NamedTuple

from .options import OPTIONS, Option
from .values.base import NUMBER
from .values.scalars import KIB_IN, SIZE


class Reading(NamedTuple):
    pattern: re.Pattern[str]
    replacement: str | Callable[[re.Match[str]], str]
    rule: str


def _whole_mebibytes(found: re.Match[str]) -> str:
    kibibytes = int(found[1] + found[2] or 0) * KIB_IN[(found[3] or "").lower()]
    return str(-(-kibibytes // (1024 * 10 ** len(found[2]))))


_HOURS_AND_MINUTES = Reading(re.compile(rf"\A{NUMBER}:{NUMBER}\Z"), r"\g<0>:00", "two fields are hours:minutes")
_FRACTION = Reading(
    re.compile(r"\A(?=\.?[0-9])([0-9]{0,18})\.([0-9]{0,30})(?:([kmgt])b?)?\Z", re.IGNORECASE | re.ASCII),
    _whole_mebibytes,
    "fractional sizes round up to whole MiB",
)
_READINGS = {
    "time": _HOURS_AND_MINUTES,
    "time-min": _HOURS_AND_MINUTES,
    "nodes": Reading(re.compile(rf"\A({NUMBER})=({NUMBER})\Z"), r"\1-\2", "MIN=MAX is a range"),
    "ntasks": Reading(re.compile(r"\A0+\Z"), "", "0 tasks leaves the number unset"),
    "gres": Reading(re.compile(r"(?<![^,])gres[:/](?=[^,])"), "", "the prefix is Slurm's to add"),
    **{option.name: _FRACTION for option in OPTIONS if option.kind is SIZE},
}


def translate(option: Option, text: str) -> tuple[str, str] | None:
    """The value as sbatch spells it (empty for unset) and the rule applied, or None if no rule applies."""
    reading = _READINGS.get(option.name)
    if reading is None or not reading.pattern.search(text):
        return None
    return reading.pattern.sub(reading.replacement, text), reading.rule
