"""Eq. 5 for fixed kernels: an SVM on the spectrum of the data, weighted by the kernels' power q."""

import math

import numpy as np

from ibverify.errors import NotSeparableError, SolverError
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.cnn.fourier import hartley
from ibverify.numerics.cnn.nearest_point import UNIT_ROUNDOFF
from ibverify.numerics.cnn.separability import checked_refusal
from ibverify.numerics.cnn.svm import FEASIBILITY, Separator, separate, separate_carefully, separate_near

_BATCH = 64
_ROUNDS = 1000
_SHORTLIST = 12  # One sample in so many is looked at between two passes over all of them.


class WorkingSet:
    """The few samples that can be support vectors, with their transforms and the last support.

    The data is z, or with `signs` it is signs·z, which spares a large array its copy. It is divided by `scale`, a
    power of two near its largest entries, so nothing here depends on its units.
    """

    def __init__(self, z: Array, signs: Array | None = None) -> None:
        self.count, self.input_shape, self.dim = len(z), z.shape[1:], z.ndim - 1
        self._z, self._flat = z, z.reshape(len(z), -1)
        self._signs = np.ones(len(z)) if signs is None else signs
        # A pass over all the data takes as long as an SVM, so the start is made from a part of it.
        step = _SHORTLIST if len(z) > _SHORTLIST * _BATCH else 1
        self._shortlist, self._listed = np.arange(0, len(z), step), self._flat[::step]
        self.scale = math.ldexp(0.5, math.frexp(max(self._listed.max(), -self._listed.min()))[1])
        self.members: Indices = np.empty(0, dtype=np.intp)
        self.rows: Array = np.empty((0, z[0].size))
        self._support: Indices | None = None
        self._last_pass: tuple[Array, Array] = np.empty(0), np.empty(0)
        direction = self._signs[::step] / len(self._listed) @ self._listed / self.scale
        self._admit(self._shortlist[_least(self._listed @ direction * self._signs[::step], _BATCH)])

    def fresh(self) -> "WorkingSet":
        """Return the same data with no memory of earlier solves, so that a result does not depend on them."""
        return WorkingSet(self._z, self._signs)

    def untransformed(self) -> "Untransformed":
        """Return the same data for the dense model."""
        return Untransformed(self._z, self._signs)

    def signed(self, samples: Indices) -> Array:
        """Return these samples as rows y·x, in the data's own units."""
        return np.asarray(self._flat[samples] * self._signs[samples, None])

    def margins(self, predictor: Array) -> Array:
        """Return the margins of all samples, for a predictor of the scaled data."""
        if not np.array_equal(predictor, self._last_pass[0]):
            self._last_pass = predictor.copy(), self._flat @ (predictor.ravel() / self.scale) * self._signs
        return self._last_pass[1]

    def checked(self, refusal: NotSeparableError) -> NotSeparableError | None:
        """Return the refusal with a certificate that the data itself bears out, or None if it does not."""
        samples, shares = map(np.array, zip(*refusal.certificate.items(), strict=True))
        return checked_refusal(samples, self.signed(samples), shares)

    def solve_members(self, q: Array) -> Separator:
        """Solve the SVM on the working set alone, in the coordinates where the cost is ‖w‖.

        A `NotSeparableError` from here is about the transformed and weighted data, and has not been checked.
        """
        root, guess = np.sqrt(q).ravel(), self._support
        try:
            near = None if guess is None else separate_near(self.rows, root, guess)
            separator = near or separate(self.rows * root, guess)
        except NotSeparableError as error:
            raise self._renumbered(error) from None
        self._support = separator.support
        return separator

    def solve(self, q: Array) -> Separator:
        """Solve the SVM on all samples, adding the worst violators to the working set until there are none.

        They are looked for in a shortlist first. A pass over all the samples renews it, or ends the search.
        """
        for _ in range(_ROUNDS):
            separator = self.solve_members(q)
            if len(self.members) == self.count:
                return separator
            predictor, batch = self.predictor(separator, q), max(_BATCH, len(separator.support) // 2)
            outside = np.ones(self.count, dtype=bool)
            outside[self.members] = False
            margins = self._listed @ (predictor.ravel() / self.scale) * self._signs[self._shortlist]
            margins, samples = margins[outside[self._shortlist]], self._shortlist[outside[self._shortlist]]
            if margins.min(initial=1) >= 1 - FEASIBILITY:
                margins, samples = self.margins(predictor)[outside], np.flatnonzero(outside)
                if margins.min() >= 1 - FEASIBILITY:
                    return separator
                self._shortlist = samples[_least(margins, max(self.count // _SHORTLIST // 2, batch))]
                self._listed = self._flat[self._shortlist]
            self._admit(samples[_least(margins, batch)])
        raise SolverError("The working set did not settle. Try fewer samples.")

    def predictor(self, separator: Separator, q: Array) -> Array:
        """Convert an SVM's solution back to a predictor of the scaled data."""
        return self._transform(separator.w.reshape(q.shape) * np.sqrt(q))

    def dual_energy(self, separator: Separator) -> Array:
        """Return |ζ|², the squared transform of Σλ_i·z_i."""
        return (separator.multipliers @ self.rows[separator.support]).reshape(self.input_shape) ** 2

    def squared_cost(self, q: Array, degree: int | None = None) -> tuple[float, Array]:
        """Return cost² on the working set, and minus its gradient in q. `degree` is q's as a polynomial.

        The dual value 2Σλ − Σq·|ζ|² is stationary in λ, so it is accurate to the square of λ's error.
        """
        separator = self.solve_members(q)
        energy = self.dual_energy(separator)
        return float(2 * separator.multipliers.sum() - np.vdot(q, energy)), energy

    def _transform(self, values: Array) -> Array:
        return hartley(values, self.dim)

    def _transformed(self, samples: Indices) -> Array:
        scaled = self.signed(samples).reshape(-1, *self.input_shape) / self.scale
        return self._transform(scaled).reshape(len(samples), -1)

    def _admit(self, samples: Indices) -> None:
        self.members = np.concatenate([self.members, samples])
        self.rows = np.vstack([self.rows, self._transformed(samples)])

    def _renumbered(self, error: NotSeparableError) -> NotSeparableError:
        certificate = {int(self.members[row]): share for row, share in error.certificate.items()}
        return NotSeparableError(dict(sorted(certificate.items())), error.residual * self.scale)


class Untransformed(WorkingSet):
    """The data in its own coordinates, which is all that the dense model (q = 1) needs.

    A transform would add the rounding of the largest column to every other. Here each column keeps its digits, so
    this is where separability is decided: a `NotSeparableError` from here has been checked.
    """

    def solve_members(self, q: Array) -> Separator:
        """Solve by the fast methods. Unless their answer holds up in every column, solve again by the careful one."""
        try:
            separator = super().solve_members(q)
            if self._is_optimal(separator):
                return separator
        except NotSeparableError as error:
            refusal = self.checked(error)
            if refusal:
                raise refusal from None
        except SolverError:
            pass
        # Scaling a column does not change what is separable, and on columns of one size the fast method decides it.
        heights = np.frexp(np.abs(self.rows).max(axis=0))[1]
        for method, rows in ((separate, np.ldexp(self.rows, -heights)), (separate_carefully, self.rows)):
            try:
                separator = method(rows, self._support)
            except NotSeparableError as error:
                raise self.checked(self._renumbered(error)) or SolverError(
                    "No margin stands out from rounding."
                ) from None
            self._support = separator.support
        return separator

    def _is_optimal(self, separator: Separator) -> bool:
        """Say whether the multipliers' lower bound meets the cost."""
        bound = separator.multipliers.sum() ** 2 / self.dual_energy(separator).sum()
        return bool(bound >= (1 - 10 * FEASIBILITY) * (separator.w @ separator.w))

    def dual_energy(self, separator: Separator) -> Array:
        """Return the squares of Σλ_i·z_i. A column that cancels to within the rounding of its terms counts as zero."""
        active = self.rows[separator.support]
        sums, rounding = separator.multipliers @ active, 8 * UNIT_ROUNDOFF * (separator.multipliers @ np.abs(active))
        return np.where(np.abs(sums) > rounding, sums, 0).reshape(self.input_shape) ** 2

    def _transform(self, values: Array) -> Array:
        return values


def _least(values: Array, count: int) -> Indices:
    """Return the indices of the `count` least values, in stable order and in linear time."""
    if len(values) <= count:
        return np.argsort(values, kind="stable")
    chosen = np.flatnonzero(~(values > np.partition(values, count - 1)[count - 1]))
    return chosen[np.argsort(values[chosen], kind="stable")[:count]]
