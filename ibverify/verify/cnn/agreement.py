"""Raise an alarm where two computations of one thing certainly differ.

A `SolverError` leaves one instance undecided, and the engine draws another. That is right where a method gives up,
and wrong where it contradicts another method: then one of them is broken, and the claim must not pass.
"""

import numpy as np
from numpy.typing import ArrayLike

from ibverify.errors import DisagreementError
from ibverify.numerics.arrays import norm

CERTAINLY = 1e-6
"""A relative difference that neither rounding nor a solver's tolerance explains, on a well-conditioned instance."""


def require_same(what: str, computed: ArrayLike, reference: ArrayLike, error: float | None = None) -> None:
    """Raise `DisagreementError` unless two numbers or arrays lie within the distance `error` of each other.

    By default the error is `CERTAINLY` times the norm of the reference.
    """
    first, second = np.asarray(computed, dtype=float), np.asarray(reference, dtype=float)
    distance = norm(first - second) if first.shape == second.shape else np.inf
    if not distance <= (CERTAINLY * norm(second) if error is None else error):
        if first.size == second.size == 1:
            raise DisagreementError(
                f"{what} is {first.item():.9g}, but a second computation gives {second.item():.9g}."
            )
        raise DisagreementError(
            f"{what} lies {distance:.3g} from a second computation, whose norm is {norm(second):.3g}."
        )


def require_ordered(what: str, lower: float, upper: float, error: float = 0.0) -> None:
    """Raise `DisagreementError` if a lower bound exceeds an upper bound by more than their relative `error`."""
    if lower > upper + (CERTAINLY + error) * abs(upper):
        raise DisagreementError(
            f"{what} is at least {lower:.9g} by one computation, and at most {upper:.9g} by another."
        )
