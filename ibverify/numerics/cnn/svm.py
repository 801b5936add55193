"""The hard-margin SVM without bias: the shortest w with z·w ≥ 1 for every row z."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, lstsq
from scipy.optimize import nnls

from ibverify.errors import NotSeparableError, SolverError
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.cnn.nearest_point import nearest_point

FEASIBILITY = 1e-9
"""A margin this far below 1 is a violated constraint, and not rounding."""

_PIVOTS = 40
_SMALL = 2000  # Entries below which a cold start beats pivoting.


@dataclass(frozen=True)
class Separator:
    """An SVM's solution: `w` ≈ Σ λ_i·z_i over the rows in `support`, with `multipliers` λ > 0."""

    w: Array
    support: Indices
    multipliers: Array


def separate(rows: Array, guess: Indices | None = None) -> Separator:
    """Solve the SVM, from a guess of the support if there is one. Callers check the margins.

    A `NotSeparableError` from here says only that the margin is lost in the rounding of the longest rows.
    """
    # So many faces take about as long as a cold start.
    steps = 0 if guess is None or rows.size <= _SMALL else 8 * len(rows) // len(guess)
    warm = nearest_point(rows, guess, steps, FEASIBILITY / 10) if guess is not None and steps > _PIVOTS else None
    if warm:
        return Separator(*warm)
    cold = _least_distance(rows)
    margins = rows @ cold.w
    if max(1 - margins.min(), margins[cold.support].max() - 1) <= FEASIBILITY:
        return cold
    return separate_carefully(rows, cold.support)


def separate_carefully(rows: Array, guess: Indices | None = None) -> Separator:
    """Solve the SVM by the slow method that keeps the digits of columns of any size."""
    first = np.zeros(1, dtype=np.intp)
    for start in (first,) if guess is None else (guess, first):
        found = nearest_point(rows, start, 20 * min(rows.shape) + 100, FEASIBILITY / 10)
        if found:
            return Separator(*found)
    raise SolverError("The SVM did not converge.")


def separate_near(rows: Array, weights: Array, guess: Indices) -> Separator | None:
    """Solve the SVM on rows·weights quickly, from a good guess of its support. Return None if that fails."""

    def fit(support: Indices) -> tuple[Array, Callable[[Array], Array]]:
        active = rows[support]
        active *= weights
        return active @ active.T, lambda multipliers: rows @ (multipliers @ active * weights)

    warm = _pivot(fit, guess, FEASIBILITY / 10) if rows.size > _SMALL else None
    return Separator(warm[1] @ rows[warm[0]] * weights, *warm) if warm else None


def separate_gram(gram: Array, guess: Indices | None = None) -> tuple[Indices, Array]:
    """Find the support and its multipliers from the rows' inner products alone, and so to fewer digits."""

    def fit(support: Indices) -> tuple[Array, Callable[[Array], Array]]:
        active = gram[support]
        return active[:, support], lambda multipliers: multipliers @ active

    warm = _pivot(fit, np.arange(len(gram)) if guess is None else guess, 10 * FEASIBILITY)
    if warm:
        return warm
    values, vectors = np.linalg.eigh(gram)
    kept = values > len(gram) * 1e-16 * values[-1]
    cold = _least_distance(vectors[:, kept] * np.sqrt(values[kept]))
    return cold.support, cold.multipliers


def _pivot(
    fit: Callable[[Indices], tuple[Array, Callable[[Array], Array]]], support: Indices, tolerance: float
) -> tuple[Indices, Array] | None:
    """Fit the guessed support exactly, drop negative multipliers, add violators, and repeat.

    `fit` gives a support's Gram matrix, and the map from its multipliers to all margins. This is quick from a
    good guess but may cycle, so it returns only a point that is optimal.
    """
    for _ in range(_PIVOTS):
        gram, margins_of = fit(support)
        kept, padded = np.arange(len(support)), np.zeros(len(support))
        while True:
            _, multipliers, failed = lapack.dposv(gram.T, np.ones(len(kept)), lower=True)
            positive = multipliers > 0
            if failed or not positive.any():
                return None
            if positive.all():
                break
            kept, gram = kept[positive], gram[positive][:, positive]
        support, padded[kept] = support[kept], multipliers
        margins = margins_of(padded)
        if np.abs(margins[support] - 1).max() > tolerance:
            return None
        violators = np.flatnonzero(margins < 1 - tolerance)
        if not len(violators):
            return support, multipliers
        support = np.concatenate([support, violators[np.argsort(margins[violators])[: 1 + len(support) // 6]]])
    return None


def _least_distance(rows: Array) -> Separator:
    """Solve the SVM by Lawson and Hanson's reduction to non-negative least squares, on rows of length 1.

    The u ≥ 0 that brings (Σu·z, Σu) nearest to (0, 1) is proportional to the multipliers. If it gets
    there, a convex combination of the rows is zero and nothing separates them.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    shortest = lengths.min()
    if shortest == 0:
        raise NotSeparableError({int(lengths.argmin()): 1.0}, 0.0)
    if not np.isfinite(lengths).all():
        raise SolverError("The data overflows float64 under these kernels. Use fewer layers.")
    system = np.vstack([rows.T, np.full(len(rows), shortest)]) / lengths
    target = np.zeros(len(system))
    target[-1] = 1
    try:
        solution, _ = nnls(system, target, maxiter=30 * len(rows) + 100)
    except RuntimeError:
        raise SolverError("The SVM did not converge.") from None
    support = np.flatnonzero(solution > 0)
    shares = solution[support] / lengths[support]
    shares /= shares.sum()
    active = rows[support]
    nearest = shares @ active
    distance = float(np.linalg.norm(nearest))
    if distance <= 1e-14 * (shares @ lengths[support]):
        raise NotSeparableError(dict(zip(support.tolist(), shares.tolist(), strict=True)), distance)
    w = nearest / distance / distance
    if np.abs(active @ w - 1).max() > FEASIBILITY / 1000:
        # `nearest` is a small difference of long vectors. Solving for w directly keeps its digits.
        w = lstsq(active / lengths[support, None], 1 / lengths[support], check_finite=False)[0]
    return Separator(w, support, shares / distance / distance)
