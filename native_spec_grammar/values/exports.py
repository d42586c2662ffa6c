"""Which variables --export passes to the job. Check this against Slurm's env_merge_filter."""

import re

import attrs

from .base import Kind, Spelled

_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")


@attrs.frozen(repr=False)
class Export(Spelled):
    """The value of --export. Its repr hides the assigned values, which may be secrets."""

    everything: bool  # it has ALL
    names: tuple[str, ...]  # the assigned ones too
    assignments: tuple[tuple[str, str], ...] = ()

    def __repr__(self) -> str:
        return f"Export({self.without_values().text!r})"

    def without_values(self) -> "Export":
        """Return the same selection, naming the assigned variables but not their values."""
        if not self.assignments:
            return self
        items = list(self.names)
        if self.everything:
            items.insert(0, "ALL")
        return Export(",".join(items), self.everything, self.names)


def _unquoted(item: str) -> str:
    if item[0] in "\"'" and item[-1] == item[0]:
        return item[1:-1]
    return item


def _read(text: str) -> Export:
    everything = False
    names = []
    assignments = []
    for item in _ITEM.findall(text):
        name, equals, value = _unquoted(item).partition("=")
        if not name:
            raise ValueError
        if equals:
            names.append(name)
            assignments.append((name, value))
        elif name.upper() == "ALL":
            everything = True
        elif name.upper() not in ("NONE", "NIL"):
            names.append(name)
    return Export(text, everything, tuple(names), tuple(assignments))


EXPORT = Kind("ALL, NONE, NIL or a list of NAME and NAME=VALUE", _read)
