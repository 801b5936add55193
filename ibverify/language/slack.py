"""The one definition of slack, which says by how much an inequality holds.

Slack is the gap between the two sides, divided by the `scale` below. It is negative where the inequality fails, and
lies between -2 and 2. Verdicts evaluate it in intervals, and searches in floats.
"""

import operator
from functools import lru_cache, partial, reduce

from ibverify.language import binders as lang
from ibverify.language import formula as f

_NEARLY_ZERO, _ROUNDING, _TIE = f.term(1e-300), f.term(1e-12), f.term(1e-6)


def ordered_sides(comparison: f.Node) -> tuple[f.Expr, f.Expr]:
    """Return the side that should be the smaller, and then the one that should be the larger."""
    left, right = comparison.args
    return (right, left) if isinstance(comparison, f.AtLeast | f.Above) else (left, right)


@lru_cache(maxsize=4096)
def scale(comparison: f.Comparison) -> f.Expr:
    """Return the term that the gap is divided by: the larger side, with its summands taken at their absolute values.

    So a - b >= 0 is measured against |a| + |b|, and not against itself. A single term that is compared with 0 has no
    scale of its own, and is measured against one more than its absolute value.
    """
    sides = [f.summands(side) for side in comparison.args if side != 0]
    if sum(map(len, sides)) < 2:
        sides = [[f.term(1), *(summand for side in sides for summand in side)]]
    totals: list[f.Expr] = [reduce(operator.add, map(f.Magnitude, side)) for side in sides]
    return reduce(f.Larger, totals)


class BestSlack(f.Larger):
    """The larger slack of two alternatives. One is enough, so in floats the other may be NaN."""


class LeastSlack(lang.Minimum):
    """The least slack over a range. An empty range cannot fail, and has the slack 1."""


class StrictSlack(f.Term, f.Derived, takes=(f.NUMBER, f.NUMBER)):
    """The slack of a strict comparison, which a search without gradients counts as failed within a width of 0."""

    def expand(self, *operands: f.Expr) -> f.Expr:
        return operands[0]


@lru_cache(maxsize=4096)
def as_term(statement: f.Node, *, denied: bool = False, for_ties: bool = False) -> f.Expr:
    """Return the slack of a statement, or with `denied` that of its negation, as a term that any reading can evaluate.

    It is the least over the entries of an array, and over parts that must all hold. An equation has none to spare.
    With `for_ties`, a comparison that may tie gets 1 more, so that the slack nears 0 only where one ties that may not.
    """
    inner = partial(as_term, denied=denied, for_ties=for_ties)
    if isinstance(statement, f.Derived):
        return inner(f.expansion(statement))
    if isinstance(statement, f.Condition):
        return 1 - 2 * f.indicator(statement) if denied else 2 * f.indicator(statement) - 1
    if isinstance(statement, f.Not):
        return inner(statement.args[0], denied=not denied)
    if isinstance(statement, f.Implies):
        return inner(f.AnyOf(f.Not(statement.args[0]), statement.args[1]))
    if isinstance(statement, f.AllOf | f.AnyOf):
        parts: list[f.Expr] = [inner(part) for part in statement.args]
        return reduce(f.Smaller if isinstance(statement, f.AllOf) != denied else BestSlack, parts)
    if isinstance(statement, lang.Every):
        each = inner(statement.args[2])
        worst = LeastSlack(lang.Terms(*statement.args[:2], -each if denied else each))
        return -worst if denied else worst
    small, large = ordered_sides(statement)
    size = scale(statement)
    if isinstance(statement, f.Equal):  # An entry that should be 0 has no scale of its own.
        size = -f.least(-size)
    gap = f.Minus(large, small) / f.Larger(size, _NEARLY_ZERO)
    least = f.least(-abs(gap) if isinstance(statement, f.Equal) else gap)
    own = -least if denied else least
    if isinstance(statement, f.Below | f.Above) != denied:
        return StrictSlack(own, _ROUNDING if isinstance(statement, f.Equal) else f.term(0))
    return own + f.indicator(own >= -_TIE) if for_ties else own
