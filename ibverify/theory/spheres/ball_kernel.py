"""The recursions of Section 4.3 as printed, in ball arithmetic.

This carries the covariances themselves from layer to layer and never divides out the inputs' norms, so
it does not rest on Theorem 1 as the floating-point kernel does.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from flint import arb, ctx

from ibverify.language.interval import Ball, Rational


def precision() -> AbstractContextManager[None]:
    """Set the working precision of ball arithmetic for a `with` block.

    An arccos at ±1 halves the number of correct bits, and half of these is still far more than a float has.
    """
    return ctx.workprec(256)  # type: ignore[no-any-return]


def dot(x: Sequence[Ball], other: Sequence[Ball]) -> Ball:
    return sum((a * b for a, b in zip(x, other, strict=True)), arb(0))


def with_bias(entries: Sequence[Ball], bias: Rational | float) -> list[Ball]:
    """Turn entries of the bias-free kernel C into entries of K = C + bias²."""
    return [entry + arb(bias) * bias for entry in entries]


def bias_free_kernels(x: Sequence[Ball], other: Sequence[Ball], depth: int, negative_slope: float) -> tuple[Ball, Ball]:
    """Return the NNGP and the NTK at two points, without the output bias.

    The activation is a·u + (1 − a)·relu(u), with a the negative slope, and the first layer gives x·x′/d.
    """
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
    """Return E relu(u)·relu(v) and P(u > 0, v > 0) for standard normals with this correlation.

    Both rise with the correlation, so their values at the ends of its ball enclose them.
    """
    one = arb(1)
    ends = [-one, one]
    if correlation.is_finite():
        ends = [min(max(end, -one), one) for end in (correlation.lower(), correlation.upper())]
    shares = [(-end).acos() / (2 * arb.pi()) for end in ends]
    products = [
        ((1 - end) * (1 + end)).sqrt() / (2 * arb.pi()) + share * end for end, share in zip(ends, shares, strict=True)
    ]
    return products[0].union(products[1]), shares[0].union(shares[1])
