"""Measures what the projection does to the distribution, on regions whose probability has a closed form.

A region is named by its corner c, a point with no zero entry: it holds the points of c's sphere that lie in c's
orthant, with a first entry at least as large in size. P scales each sphere, so it takes the region of c onto the
region of P(c). It is its own inverse, so P(x) lies in the one exactly when x lies in the other.
"""

import math
from functools import partial
from itertools import product

import numpy as np
from flint import arb, fmpq

from ibverify.errors import InputError
from ibverify.language.formula import Named
from ibverify.language.interval import Ball, Rational, nearest_float, rational
from ibverify.numerics.arrays import Array
from ibverify.numerics.seeds import random_stream
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.theory.spheres import uniform_convergence as claims
from ibverify.theory.spheres.ball_kernel import precision
from ibverify.theory.spheres.exact_network import on_unit_sphere
from ibverify.theory.spheres.vocabulary import q
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, exact
from ibverify.verify.spheres import generators
from ibverify.verify.spheres.agreement import require_close
from ibverify.verify.spheres.uniform_convergence import shares

_LARGEST_DIM = 12
_SAMPLES = 8000
_MISS = 1e-12  # The chance that a region's share of the sample is further off than Bernstein's inequality allows.


def distributions(draw: Draw) -> Spheres:
    return Spheres(draw.integer("dim", 2, 4), *generators.radii(draw), shares(draw))


@measures(
    claims.always_invariant, claims.invariant, over=distributions, cases=[Spheres(2, 1.0, 2.0, 0.25)], examples=30
)
def projected_orthants(spheres: Spheres) -> Measurement:
    """Measure the probabilities that x and that P(x) lie in some regions, and hold a projected sample against them."""
    if spheres.dim > _LARGEST_DIM:
        raise InputError(f"The orthants can be measured up to dimension {_LARGEST_DIM}, not {spheres.dim}.")
    units = [on_unit_sphere([entry] * (spheres.dim - 1)) for entry in (fmpq(2, 5), fmpq(-7, 8))]
    corners = [[rational(radius) * x for x in unit] for radius, unit in product((spheres.r1, spheres.r2), units)]
    with precision():
        before = [_probability(spheres, corner) for corner in corners]
        after = [_probability(spheres, _projection(spheres, corner)) for corner in corners]
    points, labels = spheres.sample(_SAMPLES, random_stream(0, "projected sample"))
    for name, sample, masses in (("sample", points, before), ("projection", spheres.place(points, -labels), after)):
        found, expected = [_share_within(sample, corner) for corner in corners], np.array([*map(float, masses)])
        spread = math.log(2 / _MISS) / _SAMPLES
        error = np.sqrt(2 * expected * spread) + spread
        require_close(f"The share of the {name} in a region", found, expected, absolute=error)
    values: dict[Named, object] = {q: rational(spheres.q), claims.mass: before, claims.mass_projected: after}
    return Measurement(values, certified=True, objects=partial(_objects, spheres, corners))


def _objects(spheres: Spheres, corners: list[list[Rational]]) -> dict[Named, object]:
    """Return the radii, and each region's share of the sphere of any radius, as the proof names them."""
    from ibverify.theory.spheres.proofs import invariance as proof

    def share(region: int, radius: float) -> Ball:
        return _share_of_sphere(corners[region]) * int(rational(radius) ** 2 == _square(corners[region]))

    return {proof.inner: exact(spheres.r1), proof.outer: exact(spheres.r2), proof.share: share}


def _projection(spheres: Spheres, x: list[Rational]) -> list[Rational]:
    """Apply P as Section 4.2 prints it."""
    inner, outer = rational(spheres.r1), rational(spheres.r2)
    factor = inner / outer if _square(x) == outer**2 else outer / inner
    return [factor * entry for entry in x]


def _probability(spheres: Spheres, corner: list[Rational]) -> Ball:
    """Enclose the probability of a corner's region."""
    share = rational(spheres.q)
    chance = {rational(spheres.r1) ** 2: share, rational(spheres.r2) ** 2: 1 - share}.get(_square(corner), 0)
    return _share_of_sphere(corner) * chance


def _share_of_sphere(corner: list[Rational]) -> Ball:
    """Enclose the share of its sphere that a corner's region holds. There 1 − x_1²/‖x‖² has a beta distribution."""
    rest = arb(1 - corner[0] ** 2 / _square(corner))
    return rest.beta_lower(fmpq(len(corner) - 1, 2), fmpq(1, 2), regularized=1) / 2 ** len(corner)


def _share_within(points: Array, corner: list[Rational]) -> float:
    """Return the share of the points that lie in a corner's region."""
    entries = np.array([nearest_float(entry) for entry in corner])
    on_sphere = np.isclose(np.linalg.norm(points, axis=1), np.linalg.norm(entries), rtol=1e-9, atol=0)
    return float(np.mean(on_sphere & (points * entries > 0).all(axis=1) & (np.abs(points[:, 0]) >= abs(entries[0]))))


def _square(x: list[Rational]) -> Rational:
    return sum(entry**2 for entry in x)
