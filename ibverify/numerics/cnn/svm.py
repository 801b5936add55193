"""The hard-margin SVM without bias: the shortest w with z·w ≥ 1 for every row z."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, lstsq
from scipy.optimize import nnls

from ibverify.errors import NotSeparableError, SolverError
from ibverify.numerics.arrays import Array, Indices

FEASIBILITY = 1e-9
"""A margin this far below 1 is a violated constraint, and not rounding."""

_PIVOTS = 40
_SMALL = 2000  # Entries below which a cold start beats pivoting.


@dataclass(frozen=True)
class Separator:
    """`w` ≈ Σ λ_i·z_i over the support, with `multipliers` λ > 0."""

    w: Array
    support: Indices
    multipliers: Array


def separate(rows: Array, guess: Indices | None = None) -> Separator:
    """Solve, starting from a guess of the support if there is one. Callers check the margins."""
    if guess is not None and rows.size > _SMALL and (warm := _pivot(rows, guess)):
        return warm
    return _least_distance(rows)


def _pivot(rows: Array, support: Indices) -> Separator | None:
    """Fit the guessed support exactly, drop negative multipliers, add violators, and repeat.

    This is quick from a good guess but may cycle, so it returns only a point that is optimal.
    """
    for _ in range(_PIVOTS):
        active = rows[support]
        _, multipliers, failed = lapack.dposv(active @ active.T, np.ones(len(support)))
        if failed or not (multipliers > 0).any():
            return None
        if (multipliers <= 0).any():
            support = support[multipliers > 0]
            continue
        w = multipliers @ active
        margins = rows @ w
        if np.abs(margins[support] - 1).max() > FEASIBILITY / 10:
            return None
        violators = np.flatnonzero(margins < 1 - FEASIBILITY / 10)
        if not len(violators):
            return Separator(w, support, multipliers)
        support = np.concatenate([support, violators[np.argsort(margins[violators])[: 1 + len(support) // 6]]])
    return None


def _least_distance(rows: Array) -> Separator:
    """Lawson and Hanson's reduction to non-negative least squares, on rows scaled to length 1.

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
        raise SolverError("The SVM did not converge. Rescale features of very different sizes.") from None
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
