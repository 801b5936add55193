"""Showing a goal by z3, from textbook facts about the values of functions in it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula
from ibverify.proofs import rules
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import RuleUse
from ibverify.proofs.provers.elementary.algebra import atoms, degree, gap, has_divisor, transcendental
from ibverify.proofs.provers.elementary.regions import Reasons, Region, StuckError

_MOST_COMPARED, _MOST_PAIRS = 6, 12
_SIMPLE: dict[type, Expr] = {
    type(each): each for each in (f.exp(0), f.log(1), f.sin(0), f.cos(0), f.Arctangent(f.term(0)))
}


def by_facts(goal: Formula, region: Region) -> Reasons:
    """Try the ranges of the values, and then also how they compare. Keep only the facts that are needed.

    z3 takes long to fail. So the values are first made wrong at the sample points. If some facts hold at a point where
    the goal does not, they cannot suffice.
    """
    defined = [need for need in obligations(goal) if not isinstance(need, f.AnyOf)]
    values = transcendental(f.all_of(goal, *region.facts))
    altered = region.points.altered(values)
    conclusion = cache(lambda use: use.rule.build(*use.arguments)[1])

    def may_suffice(uses: Sequence[RuleUse]) -> bool:
        formulas = (~goal, *region.facts, *defined, *map(conclusion, uses))
        return not np.all([altered.satisfy(each) for each in formulas], axis=0).any()

    def suffice(uses: Sequence[RuleUse]) -> bool:
        return may_suffice(uses) and region.implies(goal, *defined, *map(conclusion, uses))

    def candidates() -> Iterator[list[RuleUse]]:
        yield ranges
        pairs, laws = _comparisons(values)
        if pairs and may_suffice([*pairs, *laws, *ranges]):
            likely = _pruned(pairs, lambda few: may_suffice([*few, *laws, *ranges]))
            yield [*likely, *laws, *ranges]
            if len(likely) < len(pairs) <= _MOST_PAIRS:
                yield [*pairs, *laws, *ranges]

    ranges = list(_ranges(values))
    for uses in filter(suffice, candidates()):
        needed, node = _pruned(uses, suffice), gap(goal.args[0] if isinstance(goal, f.Not) else goal)
        is_evident = not has_divisor(node) and degree(node, atoms(node)) <= 1 and set(needed) <= set(ranges)
        return region.cite(needed) if is_evident else region.step(goal, region.cite(needed))
    raise StuckError


def _pruned(uses: list[RuleUse], suffice: Callable[[list[RuleUse]], bool]) -> list[RuleUse]:
    """Drop each use in turn if the others suffice."""
    for use in list(uses):
        fewer = [each for each in uses if each != use]
        uses = fewer if suffice(fewer) else uses
    return uses


def _ranges(values: Sequence[Expr]) -> Iterator[RuleUse]:
    """Yield what is known of each value on its own."""
    has_angles = any(isinstance(value, f.Sine | f.Cosine | f.Arctangent) for value in values)
    for value in dict.fromkeys([*values, f.pi] if has_angles else values):
        if isinstance(value, f.Exponential | f.Sine | f.Cosine | f.Arctangent | f.Pi):
            yield rules.known_range(value)
        if isinstance(value, f.Cosine) and f.sin(*value.args) in values:
            yield rules.function_law(value**2, value**2)


def _comparisons(values: Sequence[Expr]) -> tuple[list[RuleUse], list[RuleUse]]:
    """Return how the values of each function compare with each other and with simple ones, and what those are."""
    values = [value for value in values if type(value) in _SIMPLE][:_MOST_COMPARED]
    simple = list(dict.fromkeys(_SIMPLE[type(value)] for value in values))
    if any(isinstance(value, f.Exponential) for value in values):
        simple += (f.exp(value) for value in values if isinstance(value, f.Logarithm))
    pairs = [(a, b) for a, b in combinations(dict.fromkeys([*values, *simple]), 2) if a.func is b.func]
    orders = [rules.same_order(a, b) for a, b in pairs if not isinstance(a, f.Sine | f.Cosine)]
    return [*(rules.chord_slope(a, b) for a, b in pairs), *orders], [rules.function_law(each, each) for each in simple]
