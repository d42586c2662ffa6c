"""Generic resources and GPUs."""

import re

import attrs

from .base import NUMBER, Kind, Spelled

_COUNT = re.compile(rf"({NUMBER})(?:([kmgtp])(b|ib)?)?", re.IGNORECASE | re.ASCII)
_LABEL = re.compile(r"\w[\w.+-]*")


@attrs.frozen
class Gres:
    name: str
    type: str | None
    count: int


@attrs.frozen
class GresList(Spelled):
    items: tuple[Gres, ...]

    def count(self, name: str) -> int:
        return sum(item.count for item in self.items if item.name == name)


def _read_item(text: str) -> Gres:
    name, *rest = text.replace("=", ":").split(":")
    count = 1
    if rest and (found := _COUNT.fullmatch(rest[-1])):
        base = 1000 if (found[3] or "").lower() == "b" else 1024
        count = int(found[1]) * base ** " kmgtp".index((found[2] or " ").lower())
        rest.pop()
    elif rest and not any(map(str.isalpha, rest[-1])):
        raise ValueError
    if len(rest) > 2 or not all(map(_LABEL.fullmatch, (name, *rest))):
        raise ValueError
    return Gres(name, rest[0] if rest else None, count)


def _read_list(text: str, prefix: str = "") -> GresList | None:
    items = tuple(_read_item(prefix + item) for item in text.split(",") if item)
    return GresList(text, items) if items else None


def _read_gres(text: str) -> GresList | None:
    if text.lower() in ("help", "list"):
        raise ValueError
    return GresList(text, ()) if text.lower() == "none" else _read_list(text)


GRES = Kind("NAME[:TYPE][:COUNT],... such as gpu:a100:2", _read_gres)
GPUS = Kind("[TYPE:]COUNT such as 2 or a100:2", lambda text: _read_list(text, "gpu:"))
