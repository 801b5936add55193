"""Raises the alarm when a fast computation and its reference certainly differ."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from ibverify.errors import DisagreementError, SingularKernelError
from ibverify.numerics.arrays import Array

_CLEARLY_INVERTIBLE = 1e6  # A condition number. The solvers give up near 1e11.


def require_close(what: str, found: object, expected: object, relative: float = 0, absolute: ArrayLike = 0) -> None:
    """Raise `DisagreementError` unless `found` has the reference's shape and, within the tolerance, its entries.

    None and NaN stand for "there is no such value", and disagree with any number.
    """
    ours, theirs = np.asarray(found, dtype=float), np.asarray(expected, dtype=float)
    if ours.shape != theirs.shape:
        raise DisagreementError(f"{what} has the shape {ours.shape}, but {theirs.shape} by the literal reference.")
    close = np.abs(ours - theirs) <= relative * np.abs(theirs) + np.asarray(absolute)
    wrong = ~(close | (np.isnan(ours) & np.isnan(theirs)))
    if wrong.any():
        raise DisagreementError(f"{what} is {ours[wrong][0]:.9g}, but {theirs[wrong][0]:.9g} by the literal reference.")


def require_accuracy(what: str, found: float, scores: Array, error: float = 1e-6) -> None:
    """Raise `DisagreementError` unless `found` is the share of positive scores. Those within `error` of 0 are free."""
    least, most = np.mean(scores > error), np.mean(scores > -error)
    require_close(what, found, (least + most) / 2, absolute=(most - least) / 2 + 1e-12)


@contextmanager
def singular_only_if_confirmed(reference_matrix: Callable[[], Array]) -> Iterator[None]:
    """Turn a `SingularKernelError` into an alarm if the reference's K(X,X) is clearly invertible.

    A wrong kernel or factorisation can look singular, and would otherwise only leave the instance undecided.
    """
    try:
        yield
    except SingularKernelError as error:
        condition = np.linalg.cond(reference_matrix())
        if condition < _CLEARLY_INVERTIBLE:
            reason = f"K(X,X) was found singular, but the literal reference has the condition number {condition:.3g}."
            raise DisagreementError(reason) from error
        raise
