"""Measure the robustness of the minimisers of Eq. 5, as an interval that covers all of them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ibverify.errors import NotSeparableError, SolverError
from ibverify.language.evaluation import Entries
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.enclosure import Enclosure, enclose_minimisers
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin
from ibverify.numerics.cnn.working_set import WorkingSet
from ibverify.studies.cnn.optimum import checked_optimum, dense_optimum
from ibverify.theory.cnn import consequences
from ibverify.theory.cnn import robustness as claims
from ibverify.theory.cnn.vocabulary import eps, eps_dense, global_minimiser
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.agreement import require_ordered
from ibverify.verify.cnn.generators import Problem
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import ROUNDING, Measurement, between


def enclosable_problems(draw: Draw) -> Problem:
    """Draw a problem whose kernels are small enough for branch and bound to search them all."""
    shape = generators.architectures(draw, sides=(7, 3), widest=(3, 2), depth=3)
    return Problem(generators.separable_points(draw, shape), shape.kernel_sizes)


@contextmanager
def separability_assumed() -> Iterator[None]:
    """Leave an instance undecided if float64 cannot separate its data, which was generated as separable."""
    try:
        yield
    except NotSeparableError as error:
        raise SolverError(str(error)) from None


def rounding_of(z: Array, found: MaxMargin) -> float:
    """Return the relative rounding error of a solver's margin and robustness.

    A margin of 1 is a small difference of terms as large as a sample's norm over the robustness.
    """
    return ROUNDING * float(np.linalg.norm(z.reshape(len(z), -1), axis=1).max()) / found.robustness


@separability_assumed()
def dense_robustness(z: Array, dense: MaxMargin | None = None) -> Entries:
    """Enclose `eps_dense` between what the solver's predictor attains and what its certificate allows.

    `dense` is the dense model's optimum, if the caller has it already.
    """
    dense = dense or dense_optimum(z)
    error = rounding_of(z, dense)
    return between(dense.robustness * (1 - error), (1 + error) / dense.cost_lower_bound)


def require_consistent(found: MaxMargin, enclosure: Enclosure, error: float) -> None:
    """Raise an alarm if the solver and branch and bound contradict each other."""
    best = enclosure.best
    require_ordered("The least cost", max(found.cost_lower_bound, enclosure.least_cost), best.cost, error)
    # The boxes cover every predictor that is as cheap as the best one, and so that one too.
    require_ordered("The norm of the best predictor", enclosure.least_norm, norm(best.predictor), error)
    require_ordered("The norm of the best predictor", norm(best.predictor), enclosure.greatest_norm, error)


def odd_problems(draw: Draw) -> Problem:
    """Draw a problem on signals of odd length, with kernels of size 2."""
    shape = Architecture(2 * draw.integer("half", 1, 4) + 1, 1, (2,) * draw.integer("depth", 1, 4))
    return Problem(generators.separable_points(draw, shape), shape.kernel_sizes)


@measures(claims.robustness_bounds, consequences.band_without_root, over=enclosable_problems, examples=50, search=40)
def robustness_of_minimisers(problem: Problem) -> Measurement:
    return _enclosed_robustness(problem)


@measures(consequences.odd_side_bound, over=odd_problems, examples=20, search=20)
def robustness_at_odd_lengths(problem: Problem) -> Measurement:
    return _enclosed_robustness(problem)


@separability_assumed()
def _enclosed_robustness(problem: Problem) -> Measurement:
    """Enclose the robustness of every global minimiser, by branch and bound over the kernels."""
    z, shape = problem.z, problem.architecture
    dense, found = dense_optimum(z), checked_optimum(z, shape, starts=1)
    enclosure = enclose_minimisers(WorkingSet(z), shape, found)
    error = rounding_of(z, found)
    require_consistent(found, enclosure, error)
    # A minimiser has margin exactly 1. No predictor is more robust than a sample is long.
    most = min(norm(sample) for sample in z) * (1 + ROUNDING)
    if enclosure.least_norm * most > 1 + error:
        most = (1 + error) / enclosure.least_norm
    best = enclosure.best
    objects = objects_of(
        best.weights.balanced(),
        z=z,
        beta=best.predictor,
        dense=dense.predictor,
        error=CERTIFIED_GAP + error,
        optimum=best,
    )
    return Measurement(
        {
            **generators.sizes_of(shape),
            global_minimiser: True,
            eps: between((1 - error) / enclosure.greatest_norm, most),
            eps_dense: dense_robustness(z, dense),
        },
        objects=objects if best.certified_global else None,
    )
