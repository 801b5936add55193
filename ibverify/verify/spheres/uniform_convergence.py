"""Computes the tightest uniform bound exactly, from every training set over finitely many directions."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from ibverify.errors import InputError, require_real
from ibverify.numerics.arrays import Array
from ibverify.theory.spheres import uniform_convergence as claims
from ibverify.theory.spheres.vocabulary import q
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement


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


def shares(draw: Draw) -> float:
    """Draw the probability q of the inner sphere, which is mostly 1/2."""
    return draw.real("q", 0.05, 0.95) if draw.integer("unbalanced", 0, 2) == 2 else 0.5


def learners(draw: Draw) -> Learner:
    """Draw a memoriser with some answers changed at random, and a bound that leaves out sets at random."""
    directions, count = draw.integer("directions", 1, 4), draw.integer("n", 1, 2)
    rng = np.random.default_rng(draw.integer("sample", 0, 2**31))
    mistakes = memoriser(directions, count)
    changed = rng.random(mistakes.shape) < draw.one_of("noise", (0.0, 0.05, 0.3))
    covered = rng.random(len(mistakes)) >= draw.real("left_out", 0, 0.5)
    reference = draw.integer("reference", 0, len(mistakes) - 1)
    return Learner(count, shares(draw), np.abs(mistakes - changed), covered.astype(float), reference)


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
