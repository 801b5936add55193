"""The two sides of each comparison in a claim, as they were measured: the points of its plot."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.evaluation import Evaluation, Truth, Values
from ibverify.language.formula import Definiteness, Precedes
from ibverify.language.notation import as_text

Guards = tuple[f.Formula, ...]

_MOST_INSTANCES, _MOST_POINTS = 80, 120


@dataclass(frozen=True)
class Sides:
    """The plot of one comparison.

    Each of the `points` is [left, right, whether the comparison certainly fails], at the intervals' middles.
    """

    left: str
    relation: str
    right: str
    points: list[list[Any]]


def measured_sides(claim: Claim, instances: Sequence[Values]) -> tuple[Sides, ...]:
    """Return the points for each comparison, from instances that come with the most interesting first.

    Every instance gives the entry of its arrays that fails, or comes nearest to failing. The other entries fill the
    room that is left, at even steps.
    """
    found = []
    for comparison, guards in _comparisons(claim.states, ()):
        points: list[list[Any]] = []
        others: list[tuple[Any, ...]] = []
        for values in instances[:_MOST_INSTANCES]:
            entries = _points(comparison, guards, Evaluation(values, claim.resolution))
            ranked = [point for _, point in sorted(entries, key=lambda entry: (not entry[1][2], entry[0]))]
            points += ranked[:1]
            others += map(tuple, ranked[1:])
        others = list(dict.fromkeys(others))
        points += map(list, others[:: max(1, math.ceil(len(others) / (_MOST_POINTS - len(points))))])
        if points:
            left, right = map(as_text, comparison.args)
            found.append(Sides(left, comparison.written.text.strip(), right, points))
    return tuple(found)


def _comparisons(part: f.Formula, guards: Guards) -> Iterator[tuple[f.Comparison, Guards]]:
    """Yield each comparison in a statement, with the conditions under which the statement asks for it."""
    if isinstance(part, f.Comparison):
        yield part, guards
    elif isinstance(part, Precedes):  # Matrices in the Loewner order are compared by one eigenvalue.
        yield f.AtLeast(Definiteness(part.difference), f.term(0)), guards
    elif isinstance(part, f.Implies):
        yield from _comparisons(part.args[1], (*guards, part.args[0]))
    elif isinstance(part, f.AnyOf):
        for each in part.args:
            yield from _comparisons(each, (*guards, *(~other for other in part.args if other is not each)))
    elif isinstance(part, f.AllOf):
        for each in part.args:
            yield from _comparisons(each, guards)


def _points(comparison: f.Formula, guards: Guards, evaluation: Evaluation) -> Iterator[tuple[float, list[Any]]]:
    """Yield the slack and the point of each entry for which the guards hold."""
    columns: list[Sequence[Any]] = [*map(evaluation.value, comparison.args)]
    columns += map(evaluation.entries, (comparison, *guards))
    for index in range(max(map(len, columns))):
        left, right, own, *premises = (column[index % len(column)] for column in columns)
        if left and right and all(premise.truth is Truth.TRUE for premise in premises):
            middles = [float(f"{sum(side.floats()) / 2:.9g}") for side in (left, right)]
            if all(map(math.isfinite, middles)):
                yield own.slack or 0.0, [*middles, own.truth is Truth.FALSE]
