"""A parsed specification, and the way back to sbatch's arguments."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .options import OPTIONS, Option

# Two fields hold sbatch arguments as they were written.
OTHER = "other_options"  # known options that have no field of their own
UNKNOWN = "unknown_options"  # options that the table lacks

_OPTIONS_WITH_FIELDS = [(option.field, option) for option in OPTIONS if option.field]


class Setting(NamedTuple):
    """One option in a specification, with its value and its place in the text."""

    option: Option | None  # None if the table lacks it; the value is then the whole word
    value: Any  # None unsets the field
    start: int = 0
    end: int = 0


class Specification(NamedTuple):
    """A parsed native specification."""

    settings: tuple[Setting, ...]
    notes: tuple[str, ...] = ()  # one for each rule of slurm-drmaa's dialect that was applied

    @property
    def fields(self) -> dict[str, Any]:
        """The values that it sets, by field."""
        return apply(self.settings, {})


def apply(settings: Iterable[Setting], fields: dict[str, Any]) -> dict[str, Any]:
    """Apply settings to `fields`, in place, and return it. Later settings win."""
    other = []
    unknown = []
    for option, value, _start, _end in settings:
        if option is None:
            unknown.append(value)
        elif option.field is None:
            other.append(_spell(option, value))
        else:
            for replaced in option.replaces:
                fields.pop(replaced, None)
            if value is None:
                fields.pop(option.field, None)
            else:
                fields[option.field] = value
    if other:
        fields[OTHER] = (*fields.get(OTHER, ()), *other)
    if unknown:
        fields[UNKNOWN] = (*fields.get(UNKNOWN, ()), *unknown)
    return fields


def render(fields: Mapping[str, Any]) -> list[str]:
    """Return the sbatch arguments that set these fields. `shlex.join` makes them a specification again."""
    words = []
    for field, option in _OPTIONS_WITH_FIELDS:
        value = fields.get(field)
        if value is not None and _can_give(option, value):
            words.append(_spell(option, value))
    return [*words, *fields.get(OTHER, ()), *fields.get(UNKNOWN, ())]


def _can_give(option: Option, value: object) -> bool:
    """Whether this option can give its field this value. --requeue and --no-requeue share a field."""
    if isinstance(value, bool):
        return value is option.bare
    return option.kind is not None


def _spell(option: Option, value: object) -> str:
    if isinstance(value, bool):
        return f"--{option.name}"
    return f"--{option.name}={value}"
