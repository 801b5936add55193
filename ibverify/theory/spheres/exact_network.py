"""A ReLU network without hidden biases, in fractions. Points are the rows of a matrix."""

from collections.abc import Sequence
from typing import TypeAlias

from flint import fmpq, fmpq_mat

from ibverify.language.interval import Rational

Matrix: TypeAlias = fmpq_mat


def on_unit_sphere(coordinates: Sequence[Rational]) -> list[Rational]:
    """Map any point to the unit sphere in one dimension more, by stereographic projection.

    The image is rational and has length exactly 1, which no division by a norm could give.
    """
    square = sum((entry**2 for entry in coordinates), fmpq(0))
    return [entry / (1 + square) for entry in (1 - square, *(2 * entry for entry in coordinates))]


def last_hidden_layer(points: Matrix, weights: Sequence[Matrix]) -> Matrix:
    """Return the activations of the last hidden layer, with one row for each point."""
    for weight in weights:
        points = fmpq_mat([[max(entry, fmpq(0)) for entry in row] for row in (points * weight).tolist()])
    return points


def fitted_readout(features: Matrix, start: Matrix, targets: Matrix) -> Matrix | None:
    """Return the last layer's weights that fit the targets and lie nearest to `start`.

    That is where gradient descent on this layer ends. The result is None if the points' features are dependent.
    """
    try:
        return start + features.transpose() * (features * features.transpose()).solve(targets - features * start)
    except ZeroDivisionError:
        return None
