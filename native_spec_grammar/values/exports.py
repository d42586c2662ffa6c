"""Which variables --export passes to the job."""

import re

import attrs

from .base import Kind, Spelled

_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")


@attrs.frozen(repr=False)
class Export(Spelled):
    everything: bool
    names: tuple[str, ...]
    assignments: tuple[tuple[str, str], ...] = ()

    def __repr__(self) -> str:
        return f"Export({self.without_values().text!r})"

    def without_values(self) -> "Export":
        """The same selection, naming the assigned variables but not their values."""
        if not self.assignments:
            return self
        return Export(",".join(("ALL",) * self.everything + self.names), self.everything, self.names)


def _read(text: str) -> Export:
    everything, names, assignments = False, [], []
    for item in _ITEM.findall(text):
        name, equals, value = (item[1:-1] if item[0] == item[-1] in "\"'" else item).partition("=")
        if not name:
            raise ValueError
        if equals:
            assignments.append((name, value))
        if name.upper() == "ALL" and not equals:
            everything = True
        elif equals or name.upper() not in ("NONE", "NIL"):
            names.append(name)
    return Export(text, everything, tuple(names), tuple(assignments))


EXPORT = Kind("ALL, NONE, NIL or a list of NAME and NAME=VALUE", _read)
