"""Gradients, expectations and convex programs, each from the values of a function alone."""

import itertools
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ibverify.errors import DisagreementError
from ibverify.reference.functions import each
from ibverify.reference.numbers import GUARD_BITS, MARGIN, NoValue, Number, Unknown, Value, exp, mp, number, work

Function = Callable[[Value], Value]
SOLVER_ERROR = 1e-3


def grad(function: Function, x: Value) -> Value:
    """Return the gradient by difference quotients, at twice the precision.

    The quotients forward and backward use unequal steps, so they differ by about as much as either differs from the
    derivative. That becomes the error, and at a kink it is so large that the result is unknown. One more evaluation, at
    a point blurred by the step, raises `Unknown` if the function could turn within a step.
    """
    function(x)
    point, bits = np.array(x, dtype=object), mp.prec - GUARD_BITS
    smallest = min([mp.mag(entry.middle) for entry in point.flat if entry.middle] + [0])
    if smallest < -2 * bits:
        raise Unknown("a point is too near 0 for a difference quotient")
    step = number(Fraction(2) ** (smallest - bits))
    slopes = np.empty_like(point)
    try:
        with mp.workprec(2 * bits - smallest + 2 * GUARD_BITS):
            function(each(lambda entry: entry.blurred(MARGIN * step.middle), x))
            centre = function(x)
            for index in np.ndindex(point.shape):
                quotients = []
                for move in (step, step * number("-5/8")):
                    moved = point.copy()
                    moved[index] += move
                    quotients.append((function(moved[()]) - centre) / move)
                gap = abs((quotients[0] - quotients[1]).middle)
                if gap > mp.ldexp(1 + abs(quotients[0].middle), -bits // 4):
                    raise Unknown("a gradient is taken at a kink")
                slopes[index] = quotients[0].blurred(MARGIN * gap)
    except NoValue:
        raise Unknown("a gradient is taken at the edge of a domain") from None
    return slopes[()]


def expectation(function: Function, dimension: int) -> Value:
    """Return the mean over standard normals, by the trapezoidal rule on two grids.

    A grid can miss what is narrow or far out. So the function may not jump, must grow far more slowly than the density
    falls, and its mean is trusted only to a few per cent.
    """
    if dimension > 2:
        raise Unknown("an expectation is over more than two normals")
    jumps, means = work.jumps, []
    try:
        for step in (Fraction(1, 5), Fraction(2, 9)) if dimension == 1 else (Fraction(1), Fraction(9, 10)):
            reach = int(6 / step)
            axis = [number(step * (k + Fraction(1, 7))) for k in range(-reach, reach + 1)]
            weighted = [(node, exp(-node * node / 2)) for node in axis]
            grid = [np.array(nodes).T for nodes in itertools.product(weighted, repeat=dimension)]
            mass = sum(weight for _, weight in weighted) ** dimension
            means.append(sum(function(g) * np.prod(weights) for g, weights in grid) / mass)
        size = 1 + max(abs(entry.middle) for entry in np.ravel(means[0]))
        for radius, corner in itertools.product(6 * 2 ** np.arange(9), itertools.product((-1, 0, 1), repeat=dimension)):
            far = function(np.array([number(int(radius) * side) for side in corner]))
            if max(abs(entry.middle) for entry in np.ravel(far)) > size * mp.exp(int(radius) ** 2 / 4):
                raise Unknown("an expectation may lie in a tail")
    except NoValue:
        raise Unknown("an integrand has no value somewhere") from None
    if work.jumps > jumps:
        raise Unknown("an integrand jumps")
    return np.frompyfunc(lambda a, b: a.blurred(10 * abs((a - b).middle) + size / 25), 2, 1)(*means)


def checked_minimiser(cost: Function, excluded: Callable[[Value], bool], feasible: Function, point: Value) -> Value:
    """Return a solver's minimiser, blurred by its error, unless it is clearly infeasible or clearly beaten."""
    size = 1 + max(abs(entry.middle) for entry in np.ravel(point))
    blurred = each(lambda entry: entry.blurred(SOLVER_ERROR * size), point)
    # One blur can happen to run along a constraint, or along a level of the cost.
    others = [each(lambda entry: entry.blurred(SOLVER_ERROR * size), point) for _ in range(3)]
    if all(excluded(near) for near in (blurred, *others)):
        raise DisagreementError(f"the solver's minimiser {point} breaks the constraints")
    costs: list[Number] = [cost(near) for near in (blurred, *others)]
    bar = costs[0].middle - max(found.error for found in costs) - SOLVER_ERROR * (1 + abs(costs[0].middle))
    for reach in (0.03, 0.3, 3) * 10:
        offsets = [number(f"{work.noise.gauss(0, reach * float(size)):.3g}") for _ in np.ravel(point)]
        sample = point + np.array(offsets).reshape(np.shape(point))[()]
        try:
            found = cost(sample) if feasible(sample) else None
        except NoValue:
            continue
        if found is not None and found.middle + found.error < bar:
            raise DisagreementError(f"the solver's minimiser {point} is beaten by {sample}")
    return blurred
