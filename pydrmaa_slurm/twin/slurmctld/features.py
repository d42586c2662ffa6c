"""Which nodes meet a --constraint."""

from collections.abc import Mapping, Sequence

from native_spec_grammar import Constraint, Term

from ..demand import FeatureMatch
from .refusal import refusal

_MAX_FEATURES_SHOWN = 50


def match_features(constraint: Constraint | None, features: Mapping[str, int], nodes: int) -> list[FeatureMatch]:
    """Return those of `nodes` that meet a constraint. Check against Slurm's `valid_feature_counts`.

    There is one match for each alternative in [a|b], where all of a job's nodes must agree, and otherwise just one.
    """
    if not constraint:
        return [FeatureMatch(nodes)]
    counted = []
    uncounted = []
    for term in constraint.terms:
        inner_terms = _without_brackets(term)
        for inner in inner_terms:
            if inner.count:
                counted.append((_nodes_with([inner], features) & nodes, inner.count))
        if not any(inner.count for inner in inner_terms):
            uncounted.append(term)
    if uncounted:
        nodes &= _nodes_with(uncounted, features)
    for term in uncounted:
        alternatives = _in_brackets(term)
        if any(each.operator == "|" for each in alternatives):
            return [FeatureMatch(nodes & _nodes_with([each], features), tuple(counted)) for each in alternatives]
    return [FeatureMatch(nodes, tuple(counted))]


def _in_brackets(term: Term) -> Sequence[Term]:
    """Return the terms inside square brackets, or none for any other term."""
    if term.bracketed and not isinstance(term.operand, str):
        return term.operand
    return ()


def _without_brackets(term: Term) -> list[Term]:
    terms = []
    for inner in _in_brackets(term):
        terms += _without_brackets(inner)
    return terms or [term]


def _nodes_with(terms: Sequence[Term], features: Mapping[str, int]) -> int:
    """Return the nodes that meet these terms, taking & and | from left to right."""
    nodes = 0
    for index, term in enumerate(terms):
        if not isinstance(term.operand, str):
            matching = _nodes_with(term.operand, features)
        elif term.operand in features:
            matching = features[term.operand]
        else:
            known = ", ".join(sorted(features)[:_MAX_FEATURES_SHOWN]) or "none"
            raise refusal("Invalid feature specification", f"no node has the feature {term.operand}; there are {known}")
        if index > 0 and term.operator == "&":
            nodes &= matching
        else:
            nodes |= matching
    return nodes
