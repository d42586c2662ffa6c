"""Host lists such as n[01-04,7],gpu1. Check this against Slurm's hostlist_create."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, product
from string import digits

import attrs

from ..limits import MAX_HOST_LENGTH, MAX_HOSTS
from .base import NUMBER, Kind, Spelled

_ITEM = re.compile(r"(?:[\w.:+*-]|\[[0-9,-]+\])+|(?P<stray>[^,\s])")
_BRACKETS = re.compile(r"\[(.*?)\]")  # splitting by it gives literal text and brackets' contents in turn
_RANGE = re.compile(rf"(?P<first>{NUMBER})(?:-(?P<last>{NUMBER}))?")
_BY_TOPOLOGY = re.compile(r"(?:block|switch|feature)(?:with)?\{")


@attrs.frozen
class HostList(Spelled):
    """The value of --nodelist or --exclude."""

    @classmethod
    def of(cls, names: Iterable[str]) -> "HostList":
        """Make a list of these hosts, in order. Neighbours that differ only in their last number share brackets.

        That is how Slurm's hostlist_ranged_string prints them.
        """
        items = []
        for (stem, is_numbered), group in groupby(names, _stem_and_is_numbered):
            neighbours = list(group)
            if is_numbered and len(neighbours) > 1:
                numbers = [name[len(stem) :] for name in neighbours]
                items.append(f"{stem}[{ranges_of(numbers)}]")
            else:
                items.extend(neighbours)
        return cls(",".join(items))

    @property
    def is_file(self) -> bool:
        """Whether this names a host file, as Slurm takes any list that holds a slash to do."""
        return "/" in self.text

    def names(self) -> Iterator[str]:
        """Yield the hosts in order, with repeats. There are none if a file or the controller has to supply them."""
        if self.is_file or _BY_TOPOLOGY.search(self.text):
            return
        for item in _ITEM.finditer(self.text):
            parts = _BRACKETS.split(item[0])
            choices = [[part] for part in parts]
            choices[1::2] = [_padded_numbers(bracket) for bracket in parts[1::2]]
            yield from map("".join, product(*choices))


def _stem_and_is_numbered(name: str) -> tuple[str, bool]:
    return name.rstrip(digits), name[-1:].isdigit()


def ranges_of(numbers: Iterable[int | str]) -> str:
    """Write numbers as ranges, such as 01-04,7. Those given as text keep their leading zeros."""
    runs: list[list[str]] = []  # each is [first] or [first, last]
    successor = None
    for number in map(str, numbers):
        if runs:
            width = len(runs[-1][0])
            successor = str(int(runs[-1][-1]) + 1).zfill(width)
        if number == successor:
            runs[-1] = [runs[-1][0], number]
        else:
            runs.append([number])
    return ",".join(map("-".join, runs))


def _read_ranges(bracket: str) -> Iterator[tuple[range, int]]:
    """Yield each range in a bracket's contents, with the width that its numbers are padded to."""
    for item in bracket.split(","):
        found = _RANGE.fullmatch(item)
        if found is None or int(found["first"]) > int(found["last"] or found["first"]):
            raise ValueError(f"[{item[:40]}] is not a rising range")
        first = found["first"]
        last = found["last"] or first
        yield range(int(first), int(last) + 1), len(first)


def _padded_numbers(bracket: str) -> list[str]:
    padded = []
    for numbers, width in _read_ranges(bracket):
        padded += [f"{number:0{width}}" for number in numbers]
    return padded


def _count_hosts(item: str) -> int:
    """Count the hosts that one item of a list stands for, without listing them."""
    parts = _BRACKETS.split(item)
    literals = parts[::2]
    brackets = parts[1::2]
    if sum(map(len, literals)) + len(brackets) > MAX_HOST_LENGTH:
        raise ValueError(f"a host name is longer than {MAX_HOST_LENGTH} characters")
    count = 1
    for bracket in brackets:
        count *= sum(len(numbers) for numbers, _width in _read_ranges(bracket))
    return count


def read_hosts(text: str) -> HostList | None:
    """Read a host list, and check that it is within the limits. One without hosts gives None."""
    hosts = HostList(text)
    if hosts.is_file or _BY_TOPOLOGY.search(text):
        return hosts
    total = 0
    for item in _ITEM.finditer(text):
        if item["stray"]:
            raise ValueError
        total += _count_hosts(item[0])
        if total > MAX_HOSTS:
            raise ValueError(f"it stands for more than {MAX_HOSTS:,} hosts, which is the limit")
    if total == 0:
        return None
    return hosts


HOSTS = Kind("a host list such as n[1-4,7],gpu1, or the path of a host file", read_hosts)
