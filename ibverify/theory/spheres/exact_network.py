"""A ReLU network without hidden biases, in fractions. Points are the rows of a matrix."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from flint import fmpq, fmpq_mat

from ibverify.theory.interval import Rational

Matrix: TypeAlias = Any  # flint.fmpq_mat


def on_unit_sphere(coordinates: Sequence[Rational]) -> list[Rational]:
    """The stereographic image, in one dimension more. It is rational and has length exactly 1."""
    square = sum((entry**2 for entry in coordinates), fmpq(0))
    return [entry / (1 + square) for entry in (1 - square, *(2 * entry for entry in coordinates))]


def last_hidden_layer(points: Matrix, weights: Sequence[Matrix]) -> Matrix:
    for weight in weights:
        points = fmpq_mat([[max(entry, fmpq(0)) for entry in row] for row in (points * weight).tolist()])
    return points


def fitted_readout(features: Matrix, start: Matrix, targets: Matrix) -> Matrix | None:
    """Where gradient descent on the last layer ends: the nearest weights to `start` that give the targets.

    None if the points' features are dependent.
    """
    try:
        return start + features.transpose() * (features * features.transpose()).solve(targets - features * start)
    except ZeroDivisionError:
        return None
