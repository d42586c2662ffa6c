"""Host lists such as n[01-04,7],gpu1."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, product
from string import digits

import attrs

from ..limits import MAX_HOST_LENGTH, MAX_HOSTS
from .base import NUMBER, Kind, Spelled

_ITEM = re.compile(r"(?:[\w.:+*-]|\[[0-9,-]+\])+|([^,\s])")
_BRACKETS = re.compile(r"\[(.*?)\]")
_SPAN = re.compile(rf"({NUMBER})(?:-({NUMBER}))?")
_BY_TOPOLOGY = re.compile(r"(?:block|switch|feature)(?:with)?\{")


@attrs.frozen
class HostList(Spelled):
    @classmethod
    def of(cls, names: Iterable[str]) -> "HostList":
        """Neighbours that differ only in their last number are folded into brackets, as Slurm prints them."""
        items = []
        for stem, group in groupby(names, lambda name: (name.rstrip(digits), name[-1:].isdigit())):
            numbers = [name[len(stem[0]) :] for name in group]
            folded = stem[1] and len(numbers) > 1
            items += [f"{stem[0]}[{ranges_of(numbers)}]"] if folded else [stem[0] + number for number in numbers]
        return cls(",".join(items))

    @property
    def is_file(self) -> bool:
        """Slurm takes any list that holds a slash for the name of a host file."""
        return "/" in self.text

    def names(self) -> Iterator[str]:
        """The hosts in order, with repeats; none where a file or the controller has to supply them."""
        if self.is_file or _BY_TOPOLOGY.search(self.text):
            return
        for item in _ITEM.finditer(self.text):
            parts = _BRACKETS.split(item[0])
            choices = [_numbers(part) if index % 2 else [part] for index, part in enumerate(parts)]
            yield from map("".join, product(*choices))


def ranges_of(numbers: Iterable[int | str]) -> str:
    """Such as 01-04,7."""
    spans: list[list[str]] = []
    for number in map(str, numbers):
        if spans and number == str(int(spans[-1][-1]) + 1).zfill(len(spans[-1][0])):
            spans[-1][1:] = [number]
        else:
            spans.append([number])
    return ",".join(map("-".join, spans))


def _spans(inside: str) -> Iterator[tuple[range, int]]:
    for span in inside.split(","):
        found = _SPAN.fullmatch(span)
        if not found or not (numbers := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise ValueError(f"[{span[:40]}] is not a rising range")
        yield numbers, len(found[1])


def _numbers(inside: str) -> list[str]:
    return [f"{number:0{width}}" for numbers, width in _spans(inside) for number in numbers]


def read_hosts(text: str) -> HostList | None:
    hosts = HostList(text)
    if hosts.is_file or _BY_TOPOLOGY.search(text):
        return hosts
    total = 0
    for item in _ITEM.finditer(text):
        if item[1]:
            raise ValueError
        parts = _BRACKETS.split(item[0])
        if sum(map(len, parts[::2])) + len(parts) // 2 > MAX_HOST_LENGTH:
            raise ValueError(f"a host name is longer than {MAX_HOST_LENGTH} characters")
        total += math.prod(sum(len(numbers) for numbers, _ in _spans(inside)) for inside in parts[1::2])
        if total > MAX_HOSTS:
            raise ValueError(f"it stands for more than {MAX_HOSTS:,} hosts, which is the limit")
    return hosts if total else None


HOSTS = Kind("a host list such as n[1-4,7],gpu1, or the path of a host file", read_hosts)
