"""The optimum of the max-margin problem (Eq. 5) for one network."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ibverify.data.datasets import signed_samples
from ibverify.errors import SolverError, require_integer
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import solver
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.lag_grams import samples_for
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.cnn.working_set import WorkingSet

_AGREEMENT = 1e-8


def max_margin(
    x: Any, y: Any, kernel_sizes: Iterable[int] | int = (1,), *, seed: int = 0, starts: int = 4
) -> MaxMargin:
    """Minimise the cost of a linear CNN's predictor subject to margin 1 on every sample.

    `x` holds N signals (N, n) or N images (N, n, n). `y` holds ±1, or any two values, of which the
    larger is the positive class. `kernel_sizes` has one size for each layer. The search tries up to
    `starts` kernels, drawn from `seed`, and stops early once the optimum is certified.

    Raises `NotSeparableError`, with a certificate, if no predictor classifies every sample.
    """
    z = signed_samples(x, y)
    shape = Architecture.for_input(z.shape[1:], kernel_sizes)
    seed, starts = require_integer("seed", seed, 0), require_integer("starts", starts, 1)
    return solver.solve(samples_for(z, [shape]), shape, seed=seed, starts=starts)


def checked_optimum(
    z: Array, shape: Architecture, *, seed: int = 0, starts: int = 3, samples: WorkingSet | None = None
) -> MaxMargin:
    """Solve Eq. 5, and accept the answer only if the literal network with its weights bears it out."""
    from ibverify.numerics.cnn import network  # It loads torch, which `max_margin` does without.

    found = solver.solve(samples.fresh() if samples else WorkingSet(z), shape, seed=seed, starts=starts)
    beta = network.predictor(found.weights)
    margin = float((z.reshape(len(z), -1) @ beta.ravel()).min())
    reported = np.array([1, found.robustness, found.cost])
    if not np.allclose([margin, margin / norm(beta), found.weights.cost], reported, rtol=_AGREEMENT, atol=0):
        raise SolverError(
            f"The solver's answer is rejected: in the literal network its weights have margin {margin:.9g} "
            f"and robustness {margin / norm(beta):.9g}, where it reports 1 and {found.robustness:.9g}."
        )
    return found


def dense_optimum(z: Array, samples: WorkingSet | None = None) -> MaxMargin:
    """Solve Eq. 5 for the dense model, which is the network with one kernel of size 1."""
    return checked_optimum(z, Architecture.for_input(z.shape[1:], 1), samples=samples)
