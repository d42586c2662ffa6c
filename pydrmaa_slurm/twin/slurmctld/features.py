"""Which nodes meet a --constraint."""

from collections.abc import Mapping, Sequence

from native_spec_grammar import Constraint, Term

from ..demand import FeatureMatch
from .refusal import refusal


def choices(constraint: Constraint | None, features: Mapping[str, int], nodes: int) -> list[FeatureMatch]:
    """One for each alternative in [a|b], where all of a job's nodes must agree; otherwise just one."""
    terms = constraint.terms if constraint else ()
    counted = tuple((_having([term], features) & nodes, term.count) for term in _flat(terms) if term.count)
    plain = [term for term in terms if not any(each.count for each in _flat([term]))]
    nodes &= _having(plain, features) if plain else nodes
    for term in plain:
        if term.bracketed and not isinstance(term.operand, str) and any(each.operator == "|" for each in term.operand):
            return [FeatureMatch(nodes & _having([each], features), counted) for each in term.operand]
    return [FeatureMatch(nodes, counted)]


def _flat(terms: Sequence[Term]) -> list[Term]:
    """With square brackets opened."""
    return [
        each
        for term in terms
        for each in (_flat(term.operand) if term.bracketed and not isinstance(term.operand, str) else [term])
    ]


def _having(terms: Sequence[Term], features: Mapping[str, int]) -> int:
    nodes = 0
    for index, term in enumerate(terms):
        if isinstance(term.operand, str) and term.operand not in features:
            known = ", ".join(sorted(features)[:50]) or "none"
            raise refusal("Invalid feature specification", f"no node has the feature {term.operand}; there are {known}")
        having = features[term.operand] if isinstance(term.operand, str) else _having(term.operand, features)
        nodes = nodes & having if index and term.operator == "&" else nodes | having
    return nodes
