"""Host lists such as n[01-04,7],gpu1."""

import math
import re
from collections.abc import Iterator
from itertools import product

import attrs

from ..limits import MAX_HOST_LENGTH, MAX_HOSTS
from .base import NUMBER, Kind, Spelled

_ITEM = re.compile(r"(?:[\w.:+*-]|\[[0-9,-]+\])+|([^,\s])")
_BRACKETS = re.compile(r"\[(.*?)\]")
_SPAN = re.compile(rf"({NUMBER})(?:-({NUMBER}))?")
_BY_TOPOLOGY = re.compile(r"(?:block|switch|feature)(?:with)?\{")


@attrs.frozen
class HostList(Spelled):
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
