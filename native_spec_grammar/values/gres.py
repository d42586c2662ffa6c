"""Generic resources and GPUs. Check this against _get_next_job_gres in Slurm's gres.c."""

import re

import attrs

from .base import NUMBER, Kind, Spelled

_COUNT = re.compile(rf"(?P<number>{NUMBER})(?:(?P<prefix>[kmgtp])(?P<unit>b|ib)?)?", re.IGNORECASE | re.ASCII)
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_LABEL = re.compile(r"\w[\w.+-]*")


@attrs.frozen
class Gres:
    """A request for one generic resource, such as gpu:a100:2."""

    name: str
    type: str | None
    count: int


@attrs.frozen
class GresList(Spelled):
    """The value of --gres, or of --gpus and its relatives. --gres=none has no items."""

    items: tuple[Gres, ...]

    def count(self, name: str) -> int:
        """Return how many of this resource are asked for, of all types."""
        return sum(item.count for item in self.items if item.name == name)


def _read_count(text: str) -> int | None:
    """Read a count such as 2 or 4G, or return None if the text is not one. 4GB is decimal; 4G and 4GiB are binary."""
    found = _COUNT.fullmatch(text)
    if found is None:
        return None
    number, prefix, unit = found.groups(default="")
    base = 1000 if unit.lower() == "b" else 1024
    multiplier: int = base ** _POWERS[prefix.lower()]
    return int(number) * multiplier


def _read_item(text: str) -> Gres:
    name, *labels = text.replace("=", ":").split(":")
    count = 1
    if labels:
        given_count = _read_count(labels[-1])
        if given_count is not None:
            count = given_count
            labels.pop()
        elif not any(map(str.isalpha, labels[-1])):  # a faulty count, not a type
            raise ValueError
    if len(labels) > 2 or not all(map(_LABEL.fullmatch, (name, *labels))):
        raise ValueError
    return Gres(name, type=labels[0] if labels else None, count=count)


def _read_list(text: str, prefix: str = "") -> GresList | None:
    items = tuple(_read_item(prefix + item) for item in text.split(",") if item)
    if not items:
        return None
    return GresList(text, items)


def _read_gres(text: str) -> GresList | None:
    if text.lower() in ("help", "list"):  # sbatch would print the resources instead of submitting
        raise ValueError
    if text.lower() == "none":
        return GresList(text, ())
    return _read_list(text)


def read_gpus(text: str) -> GresList | None:
    """Read a list of [TYPE:]COUNT, as --gpus takes it. Empty text gives None."""
    return _read_list(text, prefix="gpu:")


GRES = Kind("NAME[:TYPE][:COUNT],... such as gpu:a100:2", _read_gres)
GPUS = Kind("[TYPE:]COUNT such as 2 or a100:2", read_gpus)
