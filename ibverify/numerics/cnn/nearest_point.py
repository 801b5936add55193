"""The hard-margin SVM for columns of very different sizes, by Wolfe's algorithm for the nearest point of a polytope.

The shortest w with z·w ≥ 1 is p/‖p‖², for the point p of the rows' convex hull that is nearest to the origin. Wolfe's
algorithm keeps a face of the hull, and adds the worst violator or drops a row until that face holds p.

A column of timestamps, or the gain of many layers, makes p a small difference of long vectors, and a Gram matrix
cannot hold it. So each face is solved by Householder's QR with sorted rows and pivoted columns. Its error is small
beside each column of the data on its own, however large the other columns are (Cox and Higham, 1998).
"""

import numpy as np
from scipy.linalg import lapack

from ibverify.errors import NotSeparableError
from ibverify.numerics.arrays import Array, Indices, norm

UNIT_ROUNDOFF = 2.0**-53

_USELESS = 1e-3  # A w whose margins are this uncertain is noise: as far as float64 can tell, the face holds the origin.


def nearest_point(rows: Array, start: Indices, steps: int, tolerance: float) -> tuple[Array, Indices, Array] | None:
    """Return w, its support and the multipliers, starting from the face `start`. Return None after `steps` faces.

    A margin may fall short of 1 by `tolerance` and its own rounding. Raises `NotSeparableError` if a face seems to
    hold the origin. That is only a candidate for `separability.checked_refusal`.
    """
    support = start[: rows.shape[1] + 1]
    shares = np.full(len(support), 1 / len(support))
    for _ in range(steps):
        with np.errstate(all="ignore"):
            w, target = _solve_face(rows[support])
        if not np.isfinite(target).all():  # The rows are affinely dependent, which only a guessed face can be.
            support, shares = support[:1], np.ones(1)
        elif target.min() <= 0:
            # Go towards the face's nearest point as far as the hull reaches, and drop the row whose share runs out.
            reach = np.where(target > 0, np.inf, shares / np.maximum(shares - target, 1e-300))
            if not shares[reach.argmin()] > 0:
                return None  # Rounding undoes the last step, so the search would go round in a circle.
            kept = np.arange(len(support)) != reach.argmin()
            support, shares = support[kept], (shares + reach.min() * (target - shares))[kept]
        elif w is None:
            raise NotSeparableError(
                dict(zip(support.tolist(), target.tolist(), strict=True)), norm(target @ rows[support])
            )
        else:
            shortfall = 1 - rows @ w
            shortfall[support] = 0
            worst = np.argsort(-shortfall)[: np.count_nonzero(shortfall > tolerance)]
            violator = next((row for row in worst if shortfall[row] > tolerance + _rounding(rows[row], w)), None)
            if violator is None:
                return w, support, target * (w @ w)
            support, shares = np.append(support, violator), np.append(target, 0)
    return None


def _rounding(row: Array, w: Array) -> float:
    return float(4 * UNIT_ROUNDOFF * (np.abs(row) @ np.abs(w)))


def _solve_face(face: Array) -> tuple[Array | None, Array]:
    """Return the shortest w with margin 1 on these rows, and the shares of sum 1 that give their nearest point.

    The shares may be negative, and w is None if the origin is in the rows' affine hull.

    Bring (Σu·z, c·Σu) nearest to (0, 1), for any c > 0. Then u is proportional to the shares. The residual (r, t) is
    orthogonal to each (z, c), and t is its squared length, so w = −r/(c·t).
    """
    count, sizes = len(face), np.abs(face)
    heights = sizes.max(axis=0)
    level = heights.max() or 1.0
    order = np.argsort(-heights)[: np.count_nonzero(heights)]
    if count > len(order) + 1:
        return None, np.full(count, np.nan)
    system = np.empty((len(order) + 1, count), order="F")
    system[0], system[1:] = level, face.T[order]
    factors, pivots, scalars, _, _ = lapack.dgeqp3(system, overwrite_a=True)
    triangle, pivots = factors[:count], pivots - 1

    def rotated(vector: Array, transposed: str = "N") -> Array:
        return np.asarray(lapack.dormqr("L", transposed, factors, scalars, vector[:, None], 64)[0][:, 0])

    target, shares = rotated(np.eye(1, len(system))[0], "T"), np.empty(count)
    shares[pivots], singular = lapack.dtrtrs(triangle, target[:count])
    shares /= np.nan if singular else shares.sum()
    target[:count] = 0
    w, length = np.zeros(face.shape[1]), norm(target)
    w[order] = rotated(target / length)[1:] / -(level * length)
    for _ in range(2):
        # The shortest (δ, τ) with z·δ + c·τ = e for each row's error e. As z·w ≈ 1, the correction is δ + c·τ·w.
        target[:] = 0
        target[:count] = lapack.dtrtrs(triangle, (1 - face @ w)[pivots], trans=1)[0]
        step = rotated(target)
        w *= 1 + level * step[0]
        w[order] += step[1:]
    doubt = np.abs(face @ w - 1) + UNIT_ROUNDOFF * (sizes @ np.abs(w))
    if not (doubt.max() <= _USELESS and np.isfinite(w @ w)):
        return None, shares
    for _ in range(2):
        # The shares must give the nearest point, w/‖w‖². This restores the digits of a long row's small share.
        error = np.append(level * (1 - shares.sum()), (w / (w @ w) - shares @ face)[order])
        shares[pivots] += lapack.dtrtrs(triangle, rotated(error, "T")[:count])[0]
    return w, shares
