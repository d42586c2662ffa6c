"""Feature expressions such as intel&[rack1*2|rack2*4]. Check this against Slurm's _feature_string2list."""

import re
from typing import Union

import attrs

from ..limits import MAX_NESTING
from .base import NUMBER, Kind, Spelled

# A token is a count such as *2, a feature's name, or any other single character.
_TOKEN = re.compile(rf"\*{NUMBER}|[^\s&|,()\[\]*{{}}]+|.", re.DOTALL)
_CLOSER = {"(": ")", "[": "]"}
_END = ""  # the token after the last


@attrs.frozen
class Term:
    """A feature or a group of terms. Slurm joins terms from left to right, without precedence."""

    operand: Union[str, tuple["Term", ...]]  # noqa: UP007
    operator: str = "&"  # how it joins the terms before it
    count: int | None = None  # nodes that must have it
    bracketed: bool = False  # in [ ]: all nodes share one alternative, or counts add up


@attrs.frozen
class Constraint(Spelled):
    """The value of --constraint or --prefer."""

    terms: tuple[Term, ...]


def _read_terms(tokens: list[str], closer: str, depth: int) -> tuple[Term, ...]:
    """Read terms up to and including `closer`. `tokens` is a stack, with the next token last."""
    if depth > MAX_NESTING:
        raise ValueError(f"brackets are nested more than {MAX_NESTING} deep, which is the limit")
    terms = []
    operator = "&"
    while True:
        terms.append(_read_term(tokens, operator, depth))
        operator = tokens.pop().replace(",", "&")
        if operator == closer:
            return tuple(terms)
        if operator == _END:
            raise ValueError("a bracket is never closed")
        if operator not in ("&", "|"):
            raise ValueError


def _read_term(tokens: list[str], operator: str, depth: int) -> Term:
    token = tokens.pop()
    if token == _END or token[0] in "&|,)]*{}" or token.isspace():
        raise ValueError
    operand: str | tuple[Term, ...] = token
    if token in _CLOSER:
        operand = _read_terms(tokens, _CLOSER[token], depth + 1)
    count = None
    if tokens[-1].startswith("*") and tokens[-1] != "*":
        count = int(tokens.pop().removeprefix("*"))
    return Term(operand, operator, count, bracketed=token == "[")


def _read(text: str) -> Constraint | None:
    if not text:
        return None
    tokens = [*_TOKEN.findall(text), _END]
    tokens.reverse()
    return Constraint(text, _read_terms(tokens, closer=_END, depth=0))


CONSTRAINT = Kind("features joined by & or |, with optional ( ), [ ] and *COUNT", _read)
