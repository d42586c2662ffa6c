"""Feature expressions such as intel&[rack1*2|rack2*4]."""

import re
from typing import Union

import attrs

from ..limits import MAX_NESTING
from .base import NUMBER, Kind, Spelled

_TOKEN = re.compile(rf"\*{NUMBER}|[^\s&|,()\[\]*{{}}]+|.", re.DOTALL)
_CLOSER = {"(": ")", "[": "]"}


@attrs.frozen
class Term:
    """A feature or a group of terms. Slurm joins terms from left to right, without precedence."""

    operand: Union[str, tuple["Term", ...]]  # noqa: UP007
    operator: str = "&"  # how it joins the terms before it
    count: int | None = None  # nodes that must have it
    bracketed: bool = False  # in [ ]: all nodes share one alternative, or counts add up


@attrs.frozen
class Constraint(Spelled):
    terms: tuple[Term, ...]


def _read_terms(tokens: list[str], closer: str, depth: int) -> tuple[Term, ...]:
    """Consume terms from the end of `tokens`, up to and including `closer`."""
    if depth > MAX_NESTING:
        raise ValueError(f"brackets are nested more than {MAX_NESTING} deep, which is the limit")
    terms, operator = [], "&"
    while True:
        token = tokens.pop()
        if not token or token[0] in "&|,)]*{}" or token.isspace():
            raise ValueError
        operand = _read_terms(tokens, _CLOSER[token], depth + 1) if token in _CLOSER else token
        count = int(tokens.pop()[1:]) if tokens[-1][:1] == "*" and tokens[-1][1:] else None
        terms.append(Term(operand, operator, count, token == "["))
        operator = tokens.pop().replace(",", "&")
        if operator == closer:
            return tuple(terms)
        if operator not in ("&", "|"):
            raise ValueError("a bracket is never closed" if not operator else "")


def _read(text: str) -> Constraint | None:
    return Constraint(text, _read_terms(["", *reversed(_TOKEN.findall(text))], "", 0)) if text else None


CONSTRAINT = Kind("features joined by & or |, with optional ( ), [ ] and *COUNT", _read)
