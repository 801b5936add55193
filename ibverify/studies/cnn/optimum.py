"""The optimum of the max-margin problem (Eq. 5) for one network."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ibverify.data.datasets import DataLike, Dataset, load_dataset, signed_samples
from ibverify.data.readers.limits import require_size
from ibverify.errors import InputError, require_integer
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import solver
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.lag_grams import samples_for
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.cnn.working_set import WorkingSet

_AGREEMENT = 1e-8


def max_margin(
    x: ArrayLike | DataLike, y: Any = None, kernel_sizes: Iterable[int] | int = (1,), *, seed: int = 0, starts: int = 4
) -> MaxMargin:
    """Find the cheapest predictor of a linear CNN that has margin 1 on every sample (Eq. 5).

    Args:
        x: N signals (N, n) or N images (N, n, n). Or data with its labels, in place of both `x` and `y`: "mnist01", a
            path, a pair `(x, y)` or a `Dataset`.
        y: The labels: ±1, or any two values, of which the larger is the positive class.
        kernel_sizes: One size for each layer of the network.
        seed: Fixes the random kernels that the search starts from.
        starts: How many starting kernels to try while the optimum is not certified.

    Returns:
        The predictor, with its robustness, its cost and a certified lower bound on the cost.

    Raises:
        NotSeparableError: No predictor classifies every sample. The error holds a certificate.
        InputError: The data or an argument cannot be used.
        SolverError: The solver found no answer that passes its own check.

    Example:
        >>> import ibverify
        >>> found = ibverify.max_margin([[2, 1, 0], [0, 1, 2]], [1, -1], kernel_sizes=(2,))
        >>> round(found.robustness, 4), found.certified_global
        (1.4142, True)
    """
    z, signs, kernel_sizes = _signed_data(x, y, kernel_sizes)
    shape = Architecture.for_input(z.shape[1:], kernel_sizes)
    seed, starts = require_integer("seed", seed, 0), require_integer("starts", starts, 1)
    return solver.solve(samples_for(z, [shape], signs), shape, seed=seed, starts=starts)


def _signed_data(x: Any, y: Any, kernel_sizes: Iterable[int] | int) -> tuple[Array, Array | None, Iterable[int] | int]:
    """Return y·x, or x and the signs y, with the kernel sizes.

    After data that brings its own labels, the second argument is the sizes.
    """
    # Two samples have one shape, and so are told from samples beside their labels.
    pair = isinstance(x, tuple) and len(x) == 2 and getattr(x[0], "shape", None) != getattr(x[1], "shape", None)
    if y is None or pair or isinstance(x, str | PathLike | Dataset):
        return load_dataset(x).z, None, kernel_sizes if y is None else y
    if _usable_as_it_is(x):
        with suppress(InputError):  # The message below names the real data.
            return x, signed_samples(np.ones((len(x), 1)), y)[:, 0], kernel_sizes
    return signed_samples(x, y), None, kernel_sizes


def _usable_as_it_is(x: Any) -> bool:
    """Say whether the solver can read a large array in place. Copying it would take half the dense model's time."""
    if type(x) is not np.ndarray or x.dtype != np.float64 or not x.flags.c_contiguous or x.size < 1 << 20:
        return False
    if x.ndim < 2 or x.shape[1:] not in ((x.shape[1],), (x.shape[1],) * 2):
        return False
    require_size("The data", len(x), x[0].size)
    with np.errstate(all="ignore"):
        return bool(np.isfinite(np.vdot(x, x)))


def checked_optimum(
    z: Array, shape: Architecture, *, seed: int = 0, starts: int = 3, samples: WorkingSet | None = None
) -> MaxMargin:
    """Solve Eq. 5, and accept the answer only if the literal network with its weights bears it out."""
    from ibverify.numerics.cnn import network  # It loads torch, which `max_margin` does without.

    found = solver.solve(samples.fresh() if samples else WorkingSet(z), shape, seed=seed, starts=starts)
    beta = network.predictor(found.weights)
    margin = float((z.reshape(len(z), -1) @ beta.ravel()).min())
    literal = np.array([margin, margin / norm(beta), found.weights.cost])
    mismatch = float(np.abs(literal / [1, found.robustness, found.cost] - 1).max())
    if not mismatch <= _AGREEMENT + min(100 * found.rounding, 2 * solver.CERTIFIED_GAP):
        reason = (
            f"The solver's answer is rejected: in the literal network its weights have margin {margin:.9g} "
            f"and robustness {margin / norm(beta):.9g}, where it reports 1 and {found.robustness:.9g}."
        )
        raise solver.rejection(reason, mismatch, found.rounding)
    return found


def dense_optimum(z: Array, samples: WorkingSet | None = None) -> MaxMargin:
    """Solve Eq. 5 for the dense model, which is the network with one kernel of size 1."""
    return checked_optimum(z, Architecture.for_input(z.shape[1:], 1), samples=samples)
