"""The recursions of Section 4.3 as printed, in ball arithmetic.

This carries the covariances themselves from layer to layer and never divides out the inputs' norms, so
it does not rest on Theorem 1 as the floating-point kernel does.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from flint import arb, ctx

from ibverify.theory.interval import Ball


def precision() -> AbstractContextManager[Any]:
    """Enough bits that an arccos at ±1, which halves them, leaves far more than a float has."""
    return ctx.workprec(256)  # type: ignore[no-any-return]


def dot(x: Sequence[Ball], other: Sequence[Ball]) -> Ball:
    return sum((a * b for a, b in zip(x, other, strict=True)), arb(0))


def bias_free_kernels(x: Sequence[Ball], other: Sequence[Ball], depth: int, negative_slope: float) -> tuple[Ball, Ball]:
    """The NNGP and the NTK, for the activation a·u + (1 − a)·relu(u) and a first layer of x·x′/d."""
    slope = arb(negative_slope)
    bent = (1 - slope) * (1 - slope)
    left, cross, right = (dot(a, b) / len(x) for a, b in ((x, x), (x, other), (other, other)))
    tangent = cross
    for _ in range(depth - 1):
        deviations = (left * right).nonnegative_part().sqrt()
        relu_product, both_positive = _relu_expectations(cross / deviations)
        cross = slope * cross + bent * deviations * relu_product
        tangent = tangent * (slope + bent * both_positive) + cross
        left, right = (variance * (slope + bent / 2) for variance in (left, right))
    return cross, tangent


def _relu_expectations(correlation: Ball) -> tuple[Ball, Ball]:
    """E relu(u)·relu(v) and P(u > 0, v > 0) for standard normals. Both rise with the correlation."""
    one = arb(1)
    ends = [-one, one]
    if correlation.is_finite():
        ends = [min(max(end, -one), one) for end in (correlation.lower(), correlation.upper())]
    shares = [(-end).acos() / (2 * arb.pi()) for end in ends]
    products = [
        ((1 - end) * (1 + end)).sqrt() / (2 * arb.pi()) + share * end for end, share in zip(ends, shares, strict=True)
    ]
    return products[0].union(products[1]), shares[0].union(shares[1])
