"""Exact probabilities: of the spheres' orthants, and of every training set over finitely many directions."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from ibverify.errors import InputError, require_real
from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.theory.spheres import uniform_convergence as claims
from ibverify.theory.spheres.vocabulary import q
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.spheres import generators

_LARGEST_DIM = 12


@dataclass(frozen=True)
class Learner:
    """A learning algorithm on finitely many points, given as a table, and a uniform bound for it.

    Over m directions, point i is inner and point m + i is its projection. Training sets are all n-tuples.
    In their lexical order, `mistakes` marks the points that each set's classifier gets wrong, and `covered` marks
    the sets that the bound covers. The level of test error is that of the classifier of set number `reference`.
    """

    n: int
    q: float
    mistakes: Array
    covered: Array
    reference: int

    def __post_init__(self) -> None:
        require_real("q", self.q, 0, 1)
        sets, points = self.mistakes.shape if self.mistakes.ndim == 2 else (0, 1)
        if points % 2 or not 1 <= self.n <= 8 or sets != points**self.n or self.covered.shape != (sets,):
            raise InputError("A learner needs an even number of points, and a row and a mark for each training set.")
        if not 0 <= self.reference < sets:
            raise InputError(f"`reference` must number one of the {sets} training sets.")


def _training_sets(points: int, count: int) -> np.ndarray:
    return np.array(list(product(range(points), repeat=count)))


def _projected(sets: np.ndarray, points: int) -> np.ndarray:
    return np.asarray((sets + points // 2) % points)


def memoriser(directions: int, count: int) -> Array:
    """Return the mistakes of a learner that is wrong only on the projections of its training points."""
    sets = _training_sets(2 * directions, count)
    mistakes = np.zeros((len(sets), 2 * directions))
    np.put_along_axis(mistakes, _projected(sets, 2 * directions), 1, axis=1)
    return mistakes


# The bound covers the inner points alone. It escapes if they are likely enough, and at q = 1/2 only just.
_INNER_ONLY = [Learner(1, share, memoriser(4, 1), np.repeat([1.0, 0.0], 4), 4) for share in (0.5, 0.875)]


def _shares(draw: Draw) -> float:
    return draw.real("q", 0.05, 0.95) if draw.integer("unbalanced", 0, 2) == 2 else 0.5


def distributions(draw: Draw) -> Spheres:
    return Spheres(draw.integer("dim", 2, 4), *generators.radii(draw), _shares(draw))


def learners(draw: Draw) -> Learner:
    """Draw a memoriser with some answers changed at random, and a bound that leaves out sets at random."""
    directions, count = draw.integer("directions", 1, 4), draw.integer("n", 1, 2)
    rng = np.random.default_rng(draw.integer("sample", 0, 2**31))
    mistakes = memoriser(directions, count)
    changed = rng.random(mistakes.shape) < draw.one_of("noise", (0.0, 0.05, 0.3))
    covered = rng.random(len(mistakes)) >= draw.real("left_out", 0, 0.5)
    reference = draw.integer("reference", 0, len(mistakes) - 1)
    return Learner(count, _shares(draw), np.abs(mistakes - changed), covered.astype(float), reference)


@measures(
    claims.always_invariant, claims.invariant, over=distributions, cases=[Spheres(2, 1.0, 2.0, 0.25)], examples=30
)
def projected_orthants(spheres: Spheres) -> Measurement:
    """Measure each orthant's probability before and after the projection.

    P is a positive multiple of the identity on each sphere, so one point shows where its whole orthant goes.
    """
    if spheres.dim > _LARGEST_DIM:
        raise InputError(f"The orthants can be listed up to dimension {_LARGEST_DIM}, not {spheres.dim}.")
    inner, outer, share = map(Fraction, (spheres.r1, spheres.r2, spheres.q))
    mass = {
        (radius, signs): chance / 2**spheres.dim
        for radius, chance in ((inner, share), (outer, 1 - share))
        for signs in product((1, -1), repeat=spheres.dim)
    }
    projected = dict.fromkeys(mass, Fraction(0))
    for (radius, signs), chance in mass.items():
        factor = inner / outer if radius == outer else outer / inner
        projected[abs(factor) * radius, tuple(1 if factor * sign > 0 else -1 for sign in signs)] += chance
    before, after = list(mass.values()), list(projected.values())
    return Measurement({q: share, claims.mass: before, claims.mass_projected: after}, certified=True)


@measures(claims.vacuous_bound, over=learners, cases=_INNER_ONLY, examples=60, search=0)
def tightest_uniform_bound(learner: Learner) -> Measurement:
    """Compute the least uniform bound exactly, by listing every training set."""
    wrong, covered, share = learner.mistakes != 0, learner.covered != 0, Fraction(learner.q)
    points = wrong.shape[1]
    sets = _training_sets(points, learner.n)
    chances = np.repeat(np.array([share, 1 - share]), points // 2) / (points // 2)
    set_chances = chances[sets].prod(axis=1)
    test_errors = [sum(chances[row], Fraction(0)) for row in wrong]
    level = test_errors[learner.reference]
    misses_projection = np.take_along_axis(wrong, _projected(sets, points), axis=1).all(axis=1)
    gaps = (
        abs(test_errors[learnt] - Fraction(count, learner.n))
        for learnt in np.flatnonzero(covered)
        for count in set(wrong[learnt][sets[covered]].sum(axis=1).tolist())
    )
    return Measurement(
        {
            q: share,
            claims.error_level: level,
            claims.fooled: sum(set_chances[misses_projection & (np.array(test_errors) <= level)]),
            claims.left_out: sum(set_chances[~covered]),
            claims.uniform_bound: max(gaps, default=0),
        },
        certified=True,
    )
