"""Exact sums of squares, on bounds that are attained, where plain rounding fails."""

from operator import mul

import flint
import pytest

from ibverify.proofs.provers.semidefinite import Block, decompose


def descent(steps, rate):
    """Return f(x_T) − f* ≤ rate·|x_0 − x*|² for gradient descent on a 1-smooth convex function, and its blocks."""
    start, *others = flint.fmpq_mpoly_ctx.get(("v", 2 * steps + 3), "lex").gens()
    slopes, values, zero = others[: steps + 1], others[steps + 1 :], 0 * start
    points = [(zero, zero, zero), *((start - sum(slopes[:t]), slopes[t], values[t]) for t in range(steps + 1))]
    gaps = [f - e - h * (x - y) - (g - h) ** 2 / 2 for x, g, f in points for y, h, e in points if (x, g) != (y, h)]
    blocks = [Block([start, *slopes], mul), *(Block([zero + 1], lambda p, q, gap=gap: gap * p * q) for gap in gaps)]
    return rate * start**2 - values[-1], blocks


@pytest.mark.parametrize("steps", [1, 3, 10])
def test_the_attained_rate_of_gradient_descent_gets_an_exact_certificate(steps):
    target, blocks = descent(steps, flint.fmpq(1, 4 * steps + 2))
    squares = [
        (weight, block, root)
        for block, each in zip(blocks, decompose(target, blocks), strict=True)
        for weight, root in each
    ]
    assert all(weight > 0 for weight, _, _ in squares)
    assert sum(weight * block.product(root, root) for weight, block, root in squares) == target


@pytest.mark.parametrize("excess", [flint.fmpq(1, 10**3), flint.fmpq(1, 10**14)])
def test_a_better_rate_gets_none(excess):
    assert decompose(*descent(3, flint.fmpq(1, 14) - excess)) is None
