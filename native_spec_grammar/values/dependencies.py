"""Job dependencies such as afterok:12:13,singleton. Check this against Slurm's update_job_dependency."""

import re

import attrs

from .arrays import Array, read_array
from .base import NUMBER, Kind, Spelled

_TYPES = ("after", "afterany", "afterburstbuffer", "aftercorr", "afternotok", "afterok", "expand")
_SEPARATOR_OR_TASKS = re.compile(r"(?P<tasks>\[[0-9,-]*\])|[,?]")
_TARGET = re.compile(
    rf"(?P<job>{NUMBER}|s[0-9A-Za-z]{{13}})"  # a number or a SLUID
    rf"(?:_(?:\*|(?P<tasks>{NUMBER}|\[[0-9,-]+\])))?"
    r"(?:\.(?P<cluster>[\w-]+))?"
    rf"(?:\+(?P<delay>{NUMBER}))?"
)
_CLUSTER = re.compile(r"\.[\w-]+")


@attrs.frozen
class Condition:
    """One thing that a job waits for, such as afterok:12."""

    type: str
    job: str | None = None  # None for singleton
    tasks: Array | None = None  # None for a whole job or array
    delay: int = 0  # minutes
    cluster: str | None = attrs.field(default=None, eq=False)  # from an id of the form 123.cluster


@attrs.frozen
class Dependency(Spelled):
    """The value of --dependency."""

    conditions: tuple[Condition, ...]
    any_of: bool = False  # joined by ?, so that one condition is enough


def _read_conditions(item: str) -> list[Condition]:
    """Read TYPE:JOB[:JOB...], singleton, or a job's id alone, which means afterany."""
    if item.lower() == "singleton":
        return [Condition("singleton")]
    if ":" not in item:
        return [_read_condition("afterany", item)]
    type_name, *targets = item.split(":")
    type_name = type_name.lower()
    if type_name not in _TYPES:
        raise ValueError(f"the types are {', '.join(_TYPES)} and singleton")
    return [_read_condition(type_name, target) for target in targets]


def _read_condition(type_name: str, target: str) -> Condition:
    found = _TARGET.fullmatch(target)
    if found is None:
        raise ValueError
    tasks = None
    if found["tasks"]:
        tasks = read_array(found["tasks"])
    return Condition(type_name, job=found["job"], tasks=tasks, delay=int(found["delay"] or 0), cluster=found["cluster"])


def _split_items(text: str) -> list[str]:
    """Split at , and ?, but not inside a list of tasks such as [1,3]."""
    separated_by_nuls = _SEPARATOR_OR_TASKS.sub(lambda found: found["tasks"] or "\0", text)
    return separated_by_nuls.split("\0")


def _read(text: str) -> Dependency | None:
    if text in ("", "0"):
        return None
    conditions = []
    for item in _split_items(text):
        conditions.extend(_read_conditions(item))
    for_sbatch = _CLUSTER.sub("", text)  # it does not know ids such as 123.cluster
    return Dependency(for_sbatch, tuple(conditions), any_of="?" in text)


DEPENDENCY = Kind("TYPE:JOB[:JOB...] joined by , or ?, such as afterok:12:13", _read)
