"""Job array indices such as 0-15:4,20%2."""

import re
from collections.abc import Iterable

import attrs

from ..limits import MAX_ARRAY_TASKS
from .base import NUMBER, Kind, Spelled

_SPAN = re.compile(rf"\[?({NUMBER})(?:-({NUMBER})(?::({NUMBER}))?)?\]?")


@attrs.frozen
class Array(Spelled):
    ranges: tuple[range, ...]  # empty when only a throttle is given
    throttle: int | None

    @classmethod
    def of(cls, ranges: Iterable[range], throttle: int | None = None) -> "Array":
        ranges = tuple(ranges)
        return cls(",".join(map(_spell, ranges)) + (f"%{throttle}" if throttle else ""), ranges, throttle)

    def indices(self) -> list[int]:
        return sorted(set().union(*self.ranges))


def _spell(span: range) -> str:
    if len(span) == 1:
        return str(span[0])
    return f"{span[0]}-{span[-1]}" + (f":{span.step}" if span.step > 1 else "")


def _read_span(text: str) -> range:
    found = _SPAN.fullmatch(text)
    if not found or (step := int(found[3] or 1)) == 0:
        raise ValueError
    if not (span := range(int(found[1]), int(found[2] or found[1]) + 1, step)):
        raise ValueError(f"{text} is not a rising range")
    return span


def read_array(text: str) -> Array:
    indices, percent, throttle = text.partition("%")
    if not text or (percent and not re.fullmatch(NUMBER, throttle)):
        raise ValueError
    ranges = tuple(_read_span(span) for span in indices.split(",") if span)
    if not ranges and not percent:
        raise ValueError
    if sum(map(len, ranges)) > MAX_ARRAY_TASKS:
        raise ValueError(f"it has more than {MAX_ARRAY_TASKS:,} tasks, which is the limit")
    return Array(text, ranges, int(throttle or 0) or None)


ARRAY = Kind("indices such as 1-100, 0,4,8 or 0-15:4, with an optional %THROTTLE", read_array)
