"""The one definition of slack, which says by how much an inequality holds.

Slack is the gap between the two sides, divided by the `scale` below. It is negative where the inequality fails, and
lies between -2 and 2. Verdicts evaluate it in intervals, and searches in floats.
"""

import operator
from functools import lru_cache, reduce

from ibverify.theory import formula as f


def ordered_sides(comparison: f.Comparison) -> tuple[f.Part, f.Part]:
    """Return the side that should be the smaller, and then the one that should be the larger."""
    left, right = comparison.args
    return (right, left) if isinstance(comparison, f.AtLeast | f.Above) else (left, right)


@lru_cache(maxsize=4096)
def scale(comparison: f.Comparison) -> f.Part:
    """Return the term that the gap is divided by: the larger side, with its summands taken at their absolute values.

    So a - b >= 0 is measured against |a| + |b|, and not against itself. A single term that is compared with 0 has no
    scale of its own, and is measured against one more than its absolute value.
    """
    sides = [_summands(side) for side in comparison.args if side != 0]
    if sum(map(len, sides)) < 2:
        sides = [[f.term(1), *(summand for side in sides for summand in side)]]
    totals: list[f.Part] = [reduce(operator.add, map(f.Magnitude, side)) for side in sides]
    return reduce(f.Larger, totals)


def _summands(node: f.Part) -> list[f.Part]:
    if isinstance(node, f.Plus | f.Minus | f.Negative):
        return [summand for part in node.args for summand in _summands(part)]
    return [node]
