"""Measure exact witnesses. Each names its kernels, and their optimality is proved on every run."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from ibverify.errors import SolverError
from ibverify.language.formula import Named
from ibverify.language.interval import Interval, Rational, rational
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.studies.cnn.optimum import checked_optimum
from ibverify.theory.cnn import exact_relaxation
from ibverify.theory.cnn import exceptions as claims
from ibverify.theory.cnn.consequences import band_without_root, odd_side_bound
from ibverify.theory.cnn.exact_network import dot, grid
from ibverify.theory.cnn.exact_optimum import Optimum, optimum
from ibverify.theory.cnn.robustness import robustness_bounds, robustness_of_minimiser
from ibverify.theory.cnn.vocabulary import (
    L,
    R,
    beta_norm,
    cost,
    dim,
    eps,
    eps_dense,
    global_minimiser,
    margin,
    prod_s,
    s,
)
from ibverify.verify.cnn.agreement import require_ordered
from ibverify.verify.cnn.generators import sizes_of
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement


@dataclass(frozen=True)
class Solution:
    """Samples `z`, and for each layer one of `kernels`, which are put forward as optimal."""

    z: Array
    kernels: Array

    @property
    def architecture(self) -> Architecture:
        if self.kernels.shape[1:] != self.kernels.shape[1:2] * (self.z.ndim - 1):
            raise SolverError("The kernels must be square, and have as many dimensions as the samples.")
        return Architecture.for_input(self.z.shape[1:], map(len, self.kernels))

    def solved(self) -> Optimum:
        """Solve Eq. 5 exactly for these kernels, and try to prove that no others do better."""
        _ = self.architecture  # Refuses kernels that do not fit the samples.
        return optimum([grid(row) for row in self.z.tolist()], [grid(row) for row in self.kernels.tolist()])

    def dense(self) -> Optimum:
        """Solve Eq. 5 exactly for the dense model on the same samples."""
        return Solution(self.z, np.ones((1,) * self.z.ndim)).solved()


@dataclass(frozen=True)
class Solutions:
    """Several solutions, measured together so that a claim can compare them."""

    solutions: tuple[Solution, ...]


@dataclass(frozen=True)
class TwoNetworks:
    """Samples `z`, and the optimal kernels of two architectures."""

    z: Array
    kernels: Array
    next_kernels: Array


@dataclass(frozen=True)
class Relaxation:
    """A 3 × 3 predictor, 2 × 2 channels that solve its relaxation, and a lower bound on R to be proved."""

    beta: Array
    channels: Array
    floor: float


def _solution(z: ArrayLike, kernels: ArrayLike) -> Solution:
    return Solution(np.array(z, dtype=float), np.array(kernels, dtype=float))


def _root(value: Rational) -> Interval:
    return Interval.point(value).sqrt()


def _shared(values: Sequence[int | Interval]) -> object:
    """Return one number if all are equal, so that it compares with the least or greatest of another array."""
    return values[0] if len(set(values)) == 1 else values


def _optima(instance: Solutions) -> Measurement:
    """Measure each solution exactly. Every quantity has one entry for each."""
    optima = [solution.solved() for solution in instance.solutions]
    dense = [solution.dense() for solution in instance.solutions]
    values: dict[Named, object] = {
        dim: _shared([each.architecture.dim for each in instance.solutions]),
        prod_s: _shared([each.architecture.size_product for each in instance.solutions]),
        global_minimiser: all(found.is_global for found in optima) or None,
        claims.sole_minimiser: all(found.is_sole for found in optima) or None,
        cost: [_root(found.squared_cost) for found in optima],
        beta_norm: [_root(dot(found.predictor, found.predictor)) for found in optima],
        eps: [_root(found.squared_robustness) for found in optima],
        eps_dense: _shared([_root(found.squared_robustness) for found in dense]),
    }
    return Measurement(values, certified=True)


_TIED = Solutions(tuple(_solution([[1, 0]], [kernel]) for kernel in ([1, 0], [3, 1], [2, 1], [1, 1], [1, -1])))


@measures(claims.minimiser_not_unique, cases=[_TIED])
def tied_minimisers(instance: Solutions) -> Measurement:
    return _optima(instance)


_NEARLY_TIGHT = Solutions(
    (
        _solution([[1001, 1, 1001, 1]], [[1, 1]]),
        _solution([[1001, 1, 1, 1001, 1, 1]], [[1, 1, 1]]),
        _solution([[1001, 1, 1, 1, 1]], [[1, 1, 1, 1, 1]]),
        _solution([[100, 100, 100, 100], [100, -29, 100, -29]], [[1, 1]] * 2),
        _solution([[1000, 1000], [1000, -496]], [[1, 1]] * 3),
        _solution([[[1001, 1], [1, 1]]], [[[1, 1], [1, 1]]]),
    )
)


@measures(claims.lower_bound_is_approached, cases=[_NEARLY_TIGHT])
def least_robust_minimisers(instance: Solutions) -> Measurement:
    return _optima(instance)


_SHARP = (
    *_NEARLY_TIGHT.solutions,
    _solution([[1001, 1, 1]], [[1, 1]]),
    _solution([[1001, 1, 1]], [[1, 1, 1]]),
    _solution([[[1001, 1, 1], [1, 1, 1], [1, 1, 1]]], [[[1, 1], [1, 1]]]),
    _solution([[100, 100, 100], [100, -2, -2]], [[1, 1]] * 2),
)


@measures(robustness_of_minimiser, robustness_bounds, band_without_root, odd_side_bound, cases=_SHARP)
def robustness_of_exact_minimisers(solution: Solution) -> Measurement:
    """Measure a minimiser next to a tie, exactly.

    Only there are the bounds nearly attained, and there the floating-point enclosure is too wide to tell.
    """
    found, dense = solution.solved(), solution.dense()
    if found.is_global:
        solver, least = checked_optimum(solution.z, solution.architecture), float(found.squared_cost) ** 0.5
        require_ordered("The least cost", solver.cost_lower_bound, least)
        require_ordered("The least cost", least, solver.cost)
    values: dict[Named, object] = {
        **sizes_of(solution.architecture),
        global_minimiser: found.is_global or None,
        eps: _root(found.squared_robustness),
        eps_dense: _root(dense.squared_robustness),
        beta_norm: _root(dot(found.predictor, found.predictor)),
        margin: min(dot(found.predictor, grid(sample)) for sample in solution.z.tolist()),
    }
    beta, dense_beta = (
        np.array([Fraction(str(entry)) for entry in each.predictor.values()]) for each in (found, dense)
    )
    return Measurement(
        values, certified=True, objects=objects_of(solution.architecture, z=solution.z, beta=beta, dense=dense_beta)
    )


_CONSTANT_AND_IMPULSE = Solutions((_solution([[1, 1, 1, 1]], [[1, 1, 1]]), _solution([[1, 0, 0, 0]], [[1, 0, 0]])))


@measures(claims.regulariser_bounds_are_attained, cases=[_CONSTANT_AND_IMPULSE])
def extreme_predictors(instance: Solutions) -> Measurement:
    """Measure global minimisers, whose weights are the cheapest for their predictor and so give its cost."""
    return _optima(instance)


def _compared(instance: TwoNetworks) -> Measurement:
    """Measure the exact robustness of both networks."""
    first, second = (Solution(instance.z, kernels).solved() for kernels in (instance.kernels, instance.next_kernels))
    values: dict[Named, object] = {
        claims.sole_minimiser: (first.is_sole and second.is_sole) or None,
        L: len(instance.kernels),
        s: len(instance.kernels[0]),
        claims.L_next: len(instance.next_kernels),
        claims.s_next: len(instance.next_kernels[0]),
        claims.eps_sq: first.squared_robustness,
        claims.eps_sq_next: second.squared_robustness,
    }
    remark = f"Exactly, the squared robustness goes from {first.squared_robustness} to {second.squared_robustness}."
    return Measurement(values, certified=True, remarks=(remark,))


_WIDER = TwoNetworks(np.array([[2.0, -1.0, 2.0, 0.0, 0.0]]), np.array([[1.0, -1.0]]), np.array([[1.0, -1.0, 1.0]]))
_DEEPER = TwoNetworks(np.array([[3.0, -2.0, -2.0], [-3.0, -1.0, 2.0]]), np.ones((2, 2)), np.array([[1.0, -1.0]] * 3))


@measures(claims.rises_with_kernel_size, cases=[_WIDER])
def two_kernel_sizes(instance: TwoNetworks) -> Measurement:
    return _compared(instance)


@measures(claims.rises_with_depth, cases=[_DEEPER])
def two_depths(instance: TwoNetworks) -> Measurement:
    return _compared(instance)


_UNFACTORABLE = Relaxation(
    np.array([[4.0, 0.0, 0.0], [0.0, 1.0, 1.0], [0.0, 1.0, 1.0]]),
    np.array([[[1.0, 1.0], [1.0, 1.0]], [[1.0, -1.0], [-1.0, 1.0]]]),
    25.0,
)


@measures(claims.relaxation_has_a_gap, cases=[_UNFACTORABLE])
def regulariser_and_relaxation(instance: Relaxation) -> Measurement:
    """Enclose the regulariser and its relaxation. For one layer on images, Eq. 71 reads R = 2n·cost."""
    side = exact_relaxation.SIDE
    if instance.beta.shape != (side, side) or instance.channels.shape[1:] != (2, 2):
        raise SolverError("Exact arithmetic covers 3 x 3 predictors and 2 x 2 kernels only.")
    beta, factor = grid(instance.beta.tolist()), Interval.point(2 * side)
    relaxed = exact_relaxation.relaxed_squared_cost(beta, [grid(channel) for channel in instance.channels.tolist()])
    single = exact_relaxation.squared_cost_above(beta, (rational(instance.floor) / (2 * side)) ** 2)
    values: dict[Named, object] = {dim: 2, L: 1, claims.relaxed_R: factor * relaxed.sqrt(), R: factor * single.sqrt()}
    return Measurement(values, certified=True)
