"""Job dependencies such as afterok:12:13,singleton."""

import re

import attrs

from .arrays import Array, read_array
from .base import NUMBER, Kind, Spelled

_TYPES = ("after", "afterany", "afterburstbuffer", "aftercorr", "afternotok", "afterok", "expand")
_SEPARATOR = re.compile(r"(\[[0-9,-]*\])|[,?]")
_TARGET = re.compile(
    rf"({NUMBER}|s[0-9A-Za-z]{{13}})(?:_(?:\*|({NUMBER}|\[[0-9,-]+\])))?(?:\.([\w-]+))?(?:\+({NUMBER}))?"
)
_CLUSTER = re.compile(r"\.[\w-]+")


@attrs.frozen
class Condition:
    type: str
    job: str | None = None  # None for singleton
    tasks: Array | None = None  # None for a whole job or array
    delay: int = 0  # minutes
    cluster: str | None = attrs.field(default=None, eq=False)  # from an id of the form 123.cluster


@attrs.frozen
class Dependency(Spelled):
    conditions: tuple[Condition, ...]
    any_of: bool = False


def _read_conditions(item: str) -> list[Condition]:
    kind, *targets = item.split(":")
    if item.lower() == "singleton":
        return [Condition("singleton")]
    if not targets:
        kind, targets = "afterany", [item]
    if kind.lower() not in _TYPES:
        raise ValueError(f"the types are {', '.join(_TYPES)} and singleton")
    conditions = []
    for target in targets:
        if not (found := _TARGET.fullmatch(target)):
            raise ValueError
        tasks = read_array(found[2]) if found[2] else None
        conditions.append(Condition(kind.lower(), found[1], tasks, int(found[4] or 0), found[3]))
    return conditions


def _read(text: str) -> Dependency | None:
    if text in ("", "0"):
        return None
    items = _SEPARATOR.sub(lambda found: found[1] or "\0", text).split("\0")
    conditions = tuple(condition for item in items for condition in _read_conditions(item))
    return Dependency(_CLUSTER.sub("", text), conditions, "?" in text)


DEPENDENCY = Kind("TYPE:JOB[:JOB...] joined by , or ?, such as afterok:12:13", _read)
