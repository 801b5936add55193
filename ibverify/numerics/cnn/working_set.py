"""Eq. 5 for fixed kernels: an SVM on the spectrum of the data, weighted by the kernels' power q."""

import numpy as np

from ibverify.errors import NotSeparableError, SolverError
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.cnn.fourier import hartley
from ibverify.numerics.cnn.svm import FEASIBILITY, Separator, separate

_BATCH = 64
_ROUNDS = 1000


class WorkingSet:
    """The few samples that can be support vectors, with their transforms and the last support.

    The data is divided by `scale`, its largest entry, so nothing here depends on its units.
    """

    def __init__(self, z: Array) -> None:
        self.z = z
        self.dim = z.ndim - 1
        self.scale = float(max(z.max(), -z.min())) or 1.0
        self.members: Indices = np.empty(0, dtype=np.intp)
        self.rows: Array = np.empty((0, z[0].size))
        self._support: Indices | None = None
        flat = z.reshape(len(z), -1)
        direction = np.full(len(z), 1 / len(z)) @ flat / self.scale
        self._admit(_least(flat @ direction, _BATCH))

    def fresh(self) -> "WorkingSet":
        """Return the same data with no memory of earlier solves, so that a result does not depend on them."""
        return WorkingSet(self.z)

    def margins(self, predictor: Array) -> Array:
        """Return the margins of all samples, for a predictor of the scaled data."""
        return self.z.reshape(len(self.z), -1) @ (predictor.ravel() / self.scale)

    def solve_members(self, q: Array) -> Separator:
        """Solve the SVM on the working set alone, in the coordinates where the cost is ‖w‖."""
        try:
            separator = separate(self.rows * np.sqrt(q).ravel(), self._support)
        except NotSeparableError as error:
            certificate = {int(self.members[row]): share for row, share in error.certificate.items()}
            raise NotSeparableError(dict(sorted(certificate.items())), error.residual * self.scale) from None
        self._support = separator.support
        return separator

    def solve(self, q: Array) -> Separator:
        """Solve the SVM on all samples, adding the worst violators to the working set until there are none."""
        for _ in range(_ROUNDS):
            separator = self.solve_members(q)
            if len(self.members) == len(self.z):
                return separator
            margins = self.margins(self.predictor(separator, q))
            margins[self.members] = np.inf
            if margins.min() >= 1 - FEASIBILITY:
                return separator
            worst = _least(margins, max(_BATCH, len(separator.support) // 2))
            self._admit(worst[np.isfinite(margins[worst])])
        raise SolverError("The working set did not settle. Try fewer samples.")

    def predictor(self, separator: Separator, q: Array) -> Array:
        """Convert an SVM's solution back to a predictor of the scaled data."""
        return hartley(separator.w.reshape(q.shape) * np.sqrt(q), self.dim)

    def dual_energy(self, separator: Separator) -> Array:
        """Return |ζ|², the squared transform of Σλ_i·z_i."""
        return (separator.multipliers @ self.rows[separator.support]).reshape(self.z.shape[1:]) ** 2

    def squared_cost(self, q: Array, degree: int | None = None) -> tuple[float, Array]:
        """Return cost² on the working set, and minus its gradient in q. `degree` is q's as a polynomial.

        The dual value 2Σλ − Σq·|ζ|² is stationary in λ, so it is accurate to the square of λ's error.
        """
        separator = self.solve_members(q)
        energy = self.dual_energy(separator)
        return float(2 * separator.multipliers.sum() - np.vdot(q, energy)), energy

    def _admit(self, samples: Indices) -> None:
        self.members = np.concatenate([self.members, samples])
        self.rows = np.vstack([self.rows, hartley(self.z[samples] / self.scale, self.dim).reshape(len(samples), -1)])


def _least(values: Array, count: int) -> Indices:
    """Return the indices of the `count` least values, in stable order and in linear time."""
    if len(values) <= count:
        return np.argsort(values, kind="stable")
    chosen = np.flatnonzero(~(values > np.partition(values, count - 1)[count - 1]))
    return chosen[np.argsort(values[chosen], kind="stable")[:count]]
