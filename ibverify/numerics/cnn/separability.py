"""Checking a certificate that data is not separable, on the data itself and column by column.

A solver's own test compares the length of Σλ·z with that of the samples. Beside a column of 1e15 that would pass a
residual of 0.5 in a column of ones. Here each column must cancel to within the rounding of its own entries. The data
is then inseparable, or becomes so when each entry is changed in its last two bits.
"""

import numpy as np
from scipy.linalg import lstsq

from ibverify.errors import NotSeparableError
from ibverify.numerics.arrays import Array, Indices, norm
from ibverify.numerics.cnn.nearest_point import UNIT_ROUNDOFF

_REFINEMENTS = 6
_NEGLIGIBLE = 1e-13  # A term this small beside the others stands for a share of zero.


def checked_refusal(samples: Indices, rows: Array, shares: Array) -> NotSeparableError | None:
    """Refine a solver's `shares` of these rows into a certificate. Return it as an error, or None if it is none.

    `samples` are the rows' indices in the data.
    """
    if not rows.any():
        return NotSeparableError({int(samples[0]): 1.0}, 0.0)
    # Powers of two bring the columns and then the rows to one size, exactly. Neither changes what is separable.
    rows = rows.reshape(len(rows), -1)
    rows = rows[:, rows.any(axis=0)]
    columns = np.frexp(np.abs(rows).max(axis=0))[1]
    lengths = np.frexp(np.abs(np.ldexp(rows, -columns)).max(axis=1))[1]
    even, weights = np.ldexp(rows, -columns - lengths[:, None]), np.ldexp(shares, lengths)
    for _ in range(_REFINEMENTS):
        weights = np.where(weights > _NEGLIGIBLE * weights.max(), weights / weights.max(), 0)
        residual = _exact_combination(weights, even)
        if (np.abs(residual) <= 4 * UNIT_ROUNDOFF * (weights @ np.abs(even))).all():
            shares = np.ldexp(weights, lengths[weights > 0].min() - np.where(weights > 0, lengths, 0))
            shares, kept = shares / shares.sum(), np.flatnonzero(weights)
            certificate = dict(sorted(zip(samples[kept].tolist(), shares[kept].tolist(), strict=True)))
            return NotSeparableError(
                certificate, norm(np.ldexp(_exact_combination(shares, np.ldexp(rows, -columns)), columns))
            )
        free = np.flatnonzero((weights > 0) & (np.arange(len(weights)) != weights.argmax()))
        if len(free):
            weights[free] -= lstsq(even[free].T, residual, lapack_driver="gelsy", check_finite=False)[0]
    return None


def _exact_combination(weights: Array, rows: Array) -> Array:
    """Return weights @ rows with twice the digits (Ogita, Rump and Oishi's Dot2). Entries are at most 1."""
    total, lost = np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    for weight, row in zip(weights[weights > 0], rows[weights > 0], strict=True):
        (a, b), (c, d), product = _halves(weight), _halves(row), weight * row
        new = total + product
        taken = new - total
        lost += (total - (new - taken)) + (product - taken) + (b * d - (((product - a * c) - b * c) - a * d))
        total = new
    return total + lost


def _halves(values: Array) -> tuple[Array, Array]:
    """Split numbers into two of 26 bits each, whose products are exact."""
    spread = (2.0**27 + 1) * values
    high = spread - (spread - values)
    return high, values - high
