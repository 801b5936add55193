"""Eq. 5 for fixed kernels, with an output bias that costs nothing.

A constant feature gives a bias that does cost something. But if the origin lies on the best boundary, the best bias is
0 at any price. So the origin is moved to the middle of the two classes' weighted supports, and the SVM solved again.
With a large constant each move gains several digits.
"""

import numpy as np

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.svm import FEASIBILITY, Separator, separate, separate_near
from ibverify.numerics.cnn.working_set import WorkingSet

_CONSTANT = 8  # In units of the longest weighted sample.
_MOVES = 12
_BATCH = 64


class FreeBias(WorkingSet):
    """Samples `x` with `signs`, of both classes. Its multipliers give both classes the same weight."""

    def __init__(self, x: Array, signs: Array) -> None:
        super().__init__(x, signs)
        self._origin = np.zeros(x[0].size)
        missing = np.setdiff1d([signs.argmin(), signs.argmax()], self.members)
        if len(missing):
            self._admit(missing)

    def solve_members(self, q: Array) -> Separator:
        signs, root = self._signs[self.members], np.sqrt(q).ravel()
        for _ in range(_MOVES):
            rows = np.column_stack([self.rows - signs[:, None] * self._origin, signs])
            weights = np.append(root, _CONSTANT * np.sqrt((rows[:, :-1] ** 2 @ root**2).max()))
            near = None if self._support is None else separate_near(rows, weights, self._support)
            found = near or separate(rows * weights, self._support)
            self._support, own = found.support, signs[found.support]
            if own.min() == own.max():
                self._origin = (
                    self._origin + (own * found.multipliers) @ rows[found.support, :-1] / found.multipliers.sum()
                )
                continue
            totals = np.where(own > 0, found.multipliers[own > 0].sum(), found.multipliers[own < 0].sum())
            shares = found.multipliers / totals / 2
            self._origin = (own * shares) @ self.rows[found.support]
            if abs(own @ found.multipliers) <= FEASIBILITY / 10 * found.multipliers.sum():
                return Separator(found.w[:-1], found.support, shares * found.multipliers.sum())
        raise SolverError("The bias did not converge.")

    def solve(self, q: Array) -> Separator:
        """Solve the SVM on all samples, adding the worst violators to the working set until there are none."""
        while True:
            separator = self.solve_members(q)
            predictor = self.predictor(separator, q)
            margins = self.margins(predictor) - self._signs * (self._origin @ (separator.w * np.sqrt(q).ravel()))
            margins[self.members] = np.inf
            worst = np.argsort(margins, kind="stable")[: min(_BATCH, np.count_nonzero(margins < 1 - FEASIBILITY))]
            if not len(worst):
                return separator
            self._admit(worst)
