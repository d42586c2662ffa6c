"""Merge the sources of a job's fields. Weakest first: category, attributes, keywords, native specification."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import native_spec_grammar as grammar
from native_spec_grammar.specification import OTHER, UNKNOWN

from ...config import Entry
from ...errors import InvalidAttributeValueException
from . import attributes

ATTRIBUTE_ORIGIN = "attribute"  # the first word of the origin of a field that an attribute set
_MAX_CACHED_CHARACTERS = 1000
_parse_cached = functools.lru_cache(maxsize=256)(grammar.parse)  # an engine has few specifications, and many jobs


class Layers:
    """The descriptor fields that a job's sources ask for, merged, with what `explain` shows about them."""

    def __init__(
        self,
        scalars: Mapping[str, str],
        emails: Sequence[str],
        categories: Mapping[str, Entry],
        keywords: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.fields: dict[str, Any] = {}
        self.origins: dict[str, str] = {}  # by field, such as "category default" or "attribute jobName"
        self.notes: list[str] = []  # one for each value that is read as slurm-drmaa reads it

        self._apply_category(scalars.get("jobCategory"), categories)
        self._apply_attributes(attributes.direct_assignments(scalars, emails))
        for name, option in keywords:
            self._apply_options(option, origin=f"keyword {name}", error_prefix=name)
        native = scalars.get("nativeSpecification", "")
        self._apply_options(native, origin="specification", error_prefix="native specification")
        self._apply_attributes(attributes.dependent_assignments(scalars, emails, self.fields))
        self.notes += attributes.dialect_notes(scalars)

    def _apply_category(self, requested: str | None, categories: Mapping[str, Entry]) -> None:
        name = requested or "default"
        if category := categories.get(name):
            error_prefix = f"{category.place}: category {name!r}"
            self._apply_options(category.value, origin=f"category {name}", error_prefix=error_prefix)
        elif requested:
            known = ", ".join(categories) or "none"
            raise InvalidAttributeValueException(f"no job category {name!r} in slurm_drmaa.conf, which has: {known}")

    def _apply_attributes(self, assignments: Iterable[attributes.Assignment]) -> None:
        for attribute, field, value in assignments:
            if value is None:
                self.fields.pop(field, None)
            else:
                self.fields[field] = value
                self.origins[field] = f"{ATTRIBUTE_ORIGIN} {attribute}"

    def _apply_options(self, text: str, *, origin: str, error_prefix: str) -> None:
        try:
            specification = _parse(text)
        except grammar.SpecError as error:
            raise InvalidAttributeValueException(f"{error_prefix}: {error}") from error
        grammar.apply(specification.settings, self.fields)
        self.notes += specification.notes
        for setting in specification.settings:
            if setting.option:
                self.origins[setting.option.field or OTHER] = origin
            else:
                self.origins[UNKNOWN] = origin


def _parse(text: str) -> grammar.Specification:
    if len(text) < _MAX_CACHED_CHARACTERS:
        return _parse_cached(text)
    return grammar.parse(text)
