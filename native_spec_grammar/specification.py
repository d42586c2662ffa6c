"""A parsed specification, and the way back to sbatch's arguments."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .options import OPTIONS, Option

OTHER = "other_options"  # known options without a field, as sbatch arguments
UNKNOWN = "unknown_options"


class Setting(NamedTuple):
    option: Option | None  # None if the table lacks it; the value is then the whole word
    value: Any  # None unsets the field
    start: int = 0
    end: int = 0


class Specification(NamedTuple):
    settings: tuple[Setting, ...]
    notes: tuple[str, ...] = ()  # each of slurm-drmaa's readings that was applied

    @property
    def fields(self) -> dict[str, Any]:
        return apply(self.settings, {})


def apply(settings: Iterable[Setting], fields: dict[str, Any]) -> dict[str, Any]:
    """Lay settings over `fields`, in place; later ones win."""
    other, unknown = [], []
    for option, value, _, _ in settings:
        if option is None:
            unknown.append(value)
        elif option.field is None:
            other.append(spell(option, value))
        else:
            for rival in option.replaces:
                fields.pop(rival, None)
            if value is None:
                fields.pop(option.field, None)
            else:
                fields[option.field] = value
    for name, words in ((OTHER, other), (UNKNOWN, unknown)):
        if words:
            fields[name] = (*fields.get(name, ()), *words)
    return fields


def spell(option: Option, value: object) -> str:
    return f"--{option.name}" if isinstance(value, bool) else f"--{option.name}={value}"


_WITH_FIELDS = [(option.field, option) for option in OPTIONS if option.field]


def render(fields: Mapping[str, Any]) -> list[str]:
    """The arguments that give these fields. `shlex.join` makes them a specification again."""
    words = [
        spell(option, value)
        for field, option in _WITH_FIELDS
        if (value := fields.get(field)) is not None
        and (value is option.bare if isinstance(value, bool) else option.kind is not None)
    ]
    return [*words, *fields.get(OTHER, ()), *fields.get(UNKNOWN, ())]
