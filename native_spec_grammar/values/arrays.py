"""Job array indices such as 0-15:4,20%2."""

import re
from collections.abc import Iterable

import attrs

from ..limits import MAX_ARRAY_TASKS
from .base import NUMBER, RANGE, Kind, Spelled

_RANGE = re.compile(rf"\[?{RANGE}\]?")


@attrs.frozen
class Array(Spelled):
    """The value of --array."""

    ranges: tuple[range, ...]  # empty when only a throttle is given
    throttle: int | None  # the most tasks that may run at once

    @classmethod
    def of(cls, ranges: Iterable[range], throttle: int | None = None) -> "Array":
        """Make an array of these indices, spelt as sbatch takes it."""
        ranges = tuple(ranges)
        text = ",".join(map(_spell_range, ranges))
        if throttle:
            text += f"%{throttle}"
        return cls(text, ranges, throttle)

    def indices(self) -> list[int]:
        """Return every index once, in rising order."""
        return sorted(set().union(*self.ranges))


def _spell_range(indices: range) -> str:
    if len(indices) == 1:
        return str(indices[0])
    if indices.step > 1:
        return f"{indices[0]}-{indices[-1]}:{indices.step}"
    return f"{indices[0]}-{indices[-1]}"


def _read_range(text: str) -> range:
    found = _RANGE.fullmatch(text)
    if found is None:
        raise ValueError
    first = int(found["first"])
    last = int(found["last"] or first)
    step = int(found["step"] or 1)
    if step == 0:
        raise ValueError
    if last < first:
        raise ValueError(f"{text} is not a rising range")
    return range(first, last + 1, step)


def read_array(text: str) -> Array:
    """Read an array's indices and throttle. Check this against _valid_array_inx in Slurm's job_mgr.c."""
    indices, percent, throttle = text.partition("%")
    if percent and not re.fullmatch(NUMBER, throttle):
        raise ValueError
    ranges = tuple(_read_range(item) for item in indices.split(",") if item)
    if not ranges and not percent:
        raise ValueError
    if sum(map(len, ranges)) > MAX_ARRAY_TASKS:
        raise ValueError(f"it has more than {MAX_ARRAY_TASKS:,} tasks, which is the limit")
    return Array(text, ranges, throttle=int(throttle or 0) or None)


ARRAY = Kind("indices such as 1-100, 0,4,8 or 0-15:4, with an optional %THROTTLE", read_array)
