"""Gradient flow under a constant kernel, followed to its end in ball arithmetic. No matrix is inverted."""

from collections.abc import Sequence

from flint import arb, arb_mat

from ibverify.language.interval import Ball

_DOUBLINGS = 64
_SETTLED = 2.0**-80


def total_change(matrix: Sequence[Sequence[Ball]], row: Sequence[Ball], residuals: Sequence[Ball]) -> Ball | None:
    """Return f_∞(x) − f_0(x), by which gradient flow changes the prediction at x; None if it does not settle.

    The arguments are K(X,X), K(x,X) and the first residuals r = f_0(X) − y. The flow is r′ = −K·r and f′(x) =
    −K(x,X)·r. Over a time t it takes r to R·r and adds w·r to f(x), and squaring that map doubles t. Later spans of
    length t add w·R·r, w·R²·r, ..., which is a geometric tail.
    """
    count = len(matrix)
    trace = sum((matrix[i][i] for i in range(count)), arb(0))
    if not trace > 0:
        return None
    step = (arb_mat([[*entries, 0] for entries in (*matrix, row)]) / -trace.upper()).exp()
    for _ in range(_DOUBLINGS):
        *decay, (*gain, _) = step.tolist()
        left = _size([entry for entries in decay for entry in entries])
        if left < _SETTLED:
            tail = _size(gain) * left / (1 - left) * _size(residuals)
            return sum((w * r for w, r in zip(gain, residuals, strict=True)), (-tail).union(tail))
        step *= step
    return None


def _size(entries: Sequence[Ball]) -> Ball:
    return sum((abs(entry) for entry in entries), arb(0))
