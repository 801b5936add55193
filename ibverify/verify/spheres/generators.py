"""Kernels, and training sets on two spheres."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ibverify.errors import InputError
from ibverify.language.evaluation import Entries
from ibverify.language.formula import Named, as_function
from ibverify.language.interval import Rational, rational
from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.kernels import KINDS, NeuralKernel
from ibverify.theory.spheres.vocabulary import first_threshold, n, n_inner, n_outer, r1, r2, second_threshold
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.measurement import exact, rounded
from ibverify.verify.spheres.reference.kernels import Setting

_THRESHOLDS = [as_function(level, r1, r2) for level in (first_threshold, second_threshold)]


@dataclass(frozen=True)
class TrainingSet:
    """A kernel, training points and one test point, the probe.

    Point i lies in direction i on the sphere of label i, and `probe` is a direction too.
    """

    kernel: NeuralKernel
    spheres: Spheres
    directions: Array
    labels: Array
    probe: Array
    probe_label: int

    def __post_init__(self) -> None:
        if self.directions.shape != (len(self.labels), self.spheres.dim) or self.probe.shape != (self.spheres.dim,):
            raise InputError("A training set needs one direction of the spheres' dimension for each label.")
        if not (np.abs([*self.labels, self.probe_label]) == 1).all():
            raise InputError("The labels of a training set must be +1 or -1.")

    def points(self, side: int = 1) -> Array:
        """Return the training points, or with `side=-1` their projections onto the other sphere."""
        return self.spheres.place(self.directions, side * self.labels)

    def probe_point(self, side: int = 1) -> Array:
        """Return the test point as one row, or with `side=-1` its projection onto the other sphere."""
        return self.spheres.place(self.probe[None], np.array([side * self.probe_label]))

    def reference_kernel(self, points: Array | None = None) -> Array:
        """Return K(X,X) by the literal reference, or K between these points and X."""
        setting = Setting(self.kernel.depth, self.spheres.dim, negative_slope=self.kernel.negative_slope)
        left = self.points() if points is None else points
        return setting.kernel(self.kernel.kind, left, self.points()) + self.kernel.beta**2


def on_circle(inner: list[float], outer: list[float], beta: float) -> TrainingSet:
    """Build a training set at these angles in degrees, with radii 1 and 1.11, for the 2-layer ReLU NNGP."""
    angles = np.radians([*inner, *outer])
    directions = np.round(np.stack([np.cos(angles), np.sin(angles)], axis=1), 15) + 0.0
    labels = np.repeat([1.0, -1.0], [len(inner), len(outer)])
    return TrainingSet(NeuralKernel("nngp", 2, beta), Spheres(dim=2), directions, labels, np.ones(2), 1)


def biases(draw: Draw) -> float:
    return draw.magnitude("beta", 0.03, 30) if draw.integer("has_bias", 0, 9) else 0.0


def slopes(draw: Draw) -> float:
    """Draw an activation's slope below zero: 0 for ReLU, −1 for abs, or any for a leaky ReLU."""
    activation = draw.one_of("activation", ("relu", "relu", "leaky", "abs"))
    return draw.real("negative_slope", -1, 1) if activation == "leaky" else -float(activation == "abs")


def kernels(draw: Draw, least_depth: int = 2) -> NeuralKernel:
    return NeuralKernel(draw.one_of("kind", KINDS), draw.integer("depth", least_depth, 5), biases(draw), slopes(draw))


def radii(draw: Draw) -> tuple[float, float]:
    inner = draw.magnitude("r1", 0.3, 3)
    return inner, inner * (1 + draw.magnitude("gap", 0.05, 10))


def small_training_sets(draw: Draw) -> TrainingSet:
    """Draw up to 6 points in up to 5 dimensions, which ball arithmetic can handle."""
    spheres = Spheres(draw.integer("dim", 2, 5), *radii(draw), draw.real("q", 0.05, 0.95))
    count = draw.integer("n", 1, 6)
    directions = draw.array("directions", count + 1, spheres.dim)
    directions[~directions.any(axis=1), 0] = 1
    *labels, probe_label = (draw.one_of(f"y{index}", (1, -1)) for index in range(count + 1))
    return TrainingSet(kernels(draw), spheres, directions[:-1], np.array(labels, float), directions[-1], probe_label)


def large_training_sets(draw: Draw) -> TrainingSet:
    """Draw up to 150 independent points from the paper's distribution."""
    spheres = Spheres(draw.integer("dim", 10, 100), *radii(draw), draw.real("q", 0.05, 0.95))
    count, rng = draw.integer("n", 10, 150), np.random.default_rng(draw.integer("sample", 0, 2**31))
    directions = rng.standard_normal((count + 1, spheres.dim))
    labels = np.where(rng.random(count + 1) < spheres.q, 1.0, -1.0)
    return TrainingSet(kernels(draw), spheres, directions[:-1], labels[:-1], directions[-1], int(labels[-1]))


def counts_and_radii(labels: Array, inner: float, outer: float) -> dict[Named, object]:
    """Return the numbers of training points, in all and on each sphere, and the two radii."""
    count = int((labels > 0).sum())
    return {n: len(labels), n_inner: count, n_outer: len(labels) - count, r1: exact(inner), r2: exact(outer)}


def exact_threshold(inner: float, outer: float, *, second: bool) -> Rational:
    """Return the first or the second threshold of Theorem 3 for these radii, as an exact fraction."""
    return _THRESHOLDS[second](rational(inner), rational(outer))


def mean_over(outcomes: int, function: Callable[[int], float]) -> Entries:
    """Return the mean of a function over this many equally likely outcomes, which is an `E` for the proofs."""
    values = np.array([function(outcome) for outcome in range(outcomes)], dtype=float)
    return rounded(values.mean(), np.abs(values).max())
