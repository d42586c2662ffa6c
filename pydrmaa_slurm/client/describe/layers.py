"""Lay the native specification over the template's attributes over the job category."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import native_spec_grammar as grammar
from native_spec_grammar.specification import OTHER, UNKNOWN

from ...config import Entry
from ...errors import InvalidAttributeValueException
from . import attributes

SPECIFICATION = "specification"
ATTRIBUTE = "attribute"
_USUAL_LENGTH = 1000
_parse_again = functools.lru_cache(maxsize=256)(grammar.parse)  # an engine has few specifications, and many jobs


class Layers:
    """The fields that were asked for, with where each came from and the dialect readings applied."""

    def __init__(
        self,
        scalars: Mapping[str, str],
        addresses: Sequence[str],
        categories: Mapping[str, Entry],
        keywords: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.fields: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        self.notes: list[str] = []
        self._lay_category(scalars.get("jobCategory"), categories)
        self._lay_attributes(attributes.requests(scalars, addresses))
        for name, option in keywords:
            self._lay_options(option, f"keyword {name}", name)
        self._lay_options(scalars.get("nativeSpecification", ""), SPECIFICATION, "native specification")
        self._lay_attributes(attributes.consequences(scalars, addresses, self.fields))
        self.notes += attributes.dialect_notes(scalars)

    def _lay_category(self, name: str | None, categories: Mapping[str, Entry]) -> None:
        chosen = name or "default"
        if category := categories.get(chosen):
            self._lay_options(category.value, f"category {chosen}", f"{category.place}: category {chosen!r}")
        elif name:
            known = ", ".join(categories) or "none"
            raise InvalidAttributeValueException(f"no job category {name!r} in slurm_drmaa.conf, which has: {known}")

    def _lay_attributes(self, requests: Iterable[tuple[str, str, object]]) -> None:
        for attribute, field, value in requests:
            if value is None:
                self.fields.pop(field, None)
            else:
                self.fields[field], self.origins[field] = value, f"{ATTRIBUTE} {attribute}"

    def _lay_options(self, text: str, origin: str, place: str) -> None:
        try:
            specification = _parse_again(text) if len(text) < _USUAL_LENGTH else grammar.parse(text)
        except grammar.SpecError as error:
            raise InvalidAttributeValueException(f"{place}: {error}") from error
        grammar.apply(specification.settings, self.fields)
        self.notes += specification.notes
        for setting in specification.settings:
            self.origins[(setting.option.field or OTHER) if setting.option else UNKNOWN] = origin
