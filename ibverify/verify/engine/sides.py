"""The two sides of each comparison in a claim, as they were measured: the points of its plot."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ibverify.theory import formula as f
from ibverify.theory.claim import Claim
from ibverify.theory.evaluation import Evaluation, Truth, Values
from ibverify.theory.lemmas.arrays import Definiteness
from ibverify.theory.lemmas.derived import Precedes
from ibverify.theory.notation import as_text

Guards = tuple[f.Formula, ...]

_MOST_POINTS = 120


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

    An array gives a few of its entries, and its failing ones first.
    """
    instances = instances[:_MOST_POINTS]
    found = []
    for comparison, guards in _comparisons(claim.states, ()):
        points: list[list[Any]] = []
        for values in instances:
            entries = _points(comparison, guards, Evaluation(values, claim.resolution))
            points += sorted(entries, key=lambda point: not point[2])[: _MOST_POINTS // len(instances)]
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


def _points(comparison: f.Formula, guards: Guards, evaluation: Evaluation) -> Iterator[list[Any]]:
    columns: list[Sequence[Any]] = [*map(evaluation.value, comparison.args)]
    columns += map(evaluation.entries, (comparison, *guards))
    for index in range(max(map(len, columns))):
        left, right, own, *premises = (column[index % len(column)] for column in columns)
        if left and right and all(premise.truth is Truth.TRUE for premise in premises):
            middles = [float(f"{sum(side.floats()) / 2:.9g}") for side in (left, right)]
            if all(map(math.isfinite, middles)):
                yield [*middles, own.truth is Truth.FALSE]
