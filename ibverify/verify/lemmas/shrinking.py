"""Instances of the same sizes that are easier to check by hand than a given counterexample to a lemma.

Candidates come from two sources: fresh draws of small whole numbers, and roundings of the counterexample's own entries.
Floats sift thousands of them at once, and only the few shortest that still seem to violate the lemma are built exactly.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ibverify.language.formula import Expr
from ibverify.language.interpreter import EVALUATION_ERRORS
from ibverify.language.types import type_of
from ibverify.numerics.arrays import Array
from ibverify.verify.lemmas import starts
from ibverify.verify.lemmas.instances import Instance, complexity, fractions, has_type, values_of
from ibverify.verify.lemmas.landscape import Landscape

_MOST_OFFERED = 4
_MOST_BUILT = 60
_MOST_EDITED = 40
_WORK = 4e4


def simpler_instances(
    instance: Instance, landscape: Landscape | None, slack: Expr, rng: np.random.Generator
) -> list[Instance]:
    """Return a few instances that are simpler than this one and are violations in floats, the simplest first."""
    if not landscape or not landscape.width or landscape.is_generic.any():
        return []
    parameters = landscape.parameters
    direct = Landscape(parameters, landscape.sizes, slack, 10**6, direct=True)
    point = direct.joined([fractions(instance[symbol.name]).astype(float)[None] for symbol in direct.inputs])[0]
    count = int(np.clip(_WORK / (landscape.tape.work_for_each + 0.1 * landscape.width), 8, 4000))
    whole = landscape.joined(starts.small_integers(landscape.shapes, count, rng))
    whole = whole[_violating(landscape, whole)]
    edits = np.unique(np.array([*_edits(direct, point)]) + 0.0, axis=0)
    edits = edits[np.argsort(_lengths(edits), kind="stable")][: None if direct.tape.has_gradient else 30]
    edits = edits[_violating(direct, edits)]
    ranked = np.argsort(_lengths(landscape.entries(whole)), kind="stable")[:8].tolist() if len(whole) else []
    rows = [(landscape, whole[place]) for place in ranked] + [(direct, row) for row in edits[:_MOST_BUILT]]
    found, limit = [], complexity(instance)
    for source, row in rows:
        with suppress(*EVALUATION_ERRORS):
            candidate = source.instance(row)
            if complexity(candidate) < limit:
                values = values_of(candidate, parameters.variables)
                if all(has_type(symbol, values[symbol]) for symbol in parameters.arrays):
                    found.append(candidate)
    return sorted(found, key=complexity)[:_MOST_OFFERED]


def _violating(landscape: Landscape, points: Array) -> list[int]:
    """Return the rows that violate the statement, or else those that tie, which violates a strict one."""
    survey = landscape.survey(points)
    ties = np.flatnonzero(survey.feasible & (np.abs(survey.height) < 1e-15)).tolist()
    return sorted(survey.lowest(-1e-14)) or ties


def _lengths(rows: Array) -> Array:
    """Return roughly how many characters the numbers in each row take to write, with size and sign as tie-breakers."""
    size = np.abs(rows)
    decimals = sum(np.abs(size * 10**k - np.round(size * 10**k)) > 1e-9 * size * 10**k for k in range(12))
    lengths = decimals + (decimals > 0) + np.log10(1 + size) + 1e-6 * (rows < 0)
    return np.asarray(np.nan_to_num(lengths.sum(axis=1), nan=np.inf))


def _edits(direct: Landscape, point: Array) -> Iterator[Array]:
    """Yield the point with rounder numbers: in all variables, in each alone, and in each entry."""
    owner = np.repeat(np.arange(len(direct.widths)), direct.widths)
    for chosen in (owner >= 0, *(owner == place for place in range(len(direct.widths)))):
        largest = np.abs(point[chosen]).max() or 1.0
        for top in (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 10_000):
            yield np.where(chosen, np.round(point / largest * top), point)
            yield np.where(chosen, np.ceil(np.abs(point) / largest * top) * np.sign(point), point)
        for digits in range(9):
            yield np.where(chosen, starts.rounded(point, digits + 1), point)
            yield np.where(chosen, starts.rounded(np.round(point, digits), 15), point)
            yield np.where(chosen, _typed(direct, point, digits), point)
    for place in range(direct.width if direct.width <= _MOST_EDITED else 0):
        entry = point[place]
        shorter = {float(f"{entry:.{digits}g}") for digits in (1, 2, 3)}
        for simple in {0.0, np.sign(entry), abs(entry), np.round(entry), np.round(entry / 2), *shorter}:
            yield np.where(np.arange(direct.width) == place, simple, point)
            yield np.where((point == entry) & (owner == owner[place]), simple, point)  # With its mirror image.


def _typed(direct: Landscape, point: Array, digits: int) -> Array:
    """Round to so many decimals, and then mend each variable so that it has its type again."""
    arrays = []
    for symbol, array in zip(direct.inputs, direct.arrays(np.round(point, digits)), strict=True):
        array = type_of(symbol).mended(array, 10.0**-digits)
        arrays.append(starts.rounded(np.round(array, digits), 15)[None])
    return np.asarray(direct.joined(arrays)[0])
