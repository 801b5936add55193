"""Eq. 5 for fixed kernels where samples are few and large, such as photos, through their Gram matrix.

Most such samples are support vectors, so a working set saves nothing and the Gram product dominates. But the
Gram matrix is linear in the kernels' power q, and a small kernel's q is a short trigonometric polynomial.
So one matrix for each of its terms is computed once, and every evaluation only adds them up.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.linalg import blas, lapack

from ibverify.errors import IbverifyError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.svm import FEASIBILITY, Separator, separate_gram
from ibverify.numerics.cnn.working_set import WorkingSet
from ibverify.numerics.memory import require_fit

_LEAST_ENTRIES = 1 << 21
_MOST_BYTES = 1.5e9
_CHUNK = 1 << 22  # Entries transformed or weighted at a time.
_LINES = 16
_REFINEMENTS = 3


def samples_for(z: Array, shapes: Sequence[Architecture], signs: Array | None = None) -> WorkingSet:
    """Prepare the data z, or signs·z, for solving any of these networks, in the way that suits its shape."""
    if z[0].size < 4 * len(z) or z.size < _LEAST_ENTRIES:
        return WorkingSet(z, signs)
    require_fit(3 * z.nbytes + _MOST_BYTES, "Solving for this data", "Use fewer or smaller samples.")
    n, dim = z.shape[1], z.ndim - 1
    # Adding up a term reads a matrix from memory, which takes as long as a Gram product over some 100 entries.
    most_terms = min(_MOST_BYTES / 4 / len(z) ** 2, z[0].size / 100)
    # Finding the terms' coefficients takes a pass over q for each harmonic, which a few long signals do not repay.
    most_harmonics = min(n - 1, len(z) ** 2 / 4, _MOST_BYTES / 64 / n)
    harmonics = (2 * shape.reach + 1 for shape in shapes)
    fitting = (count for count in harmonics if count <= most_harmonics and count**dim / 2 <= most_terms)
    return LagGrams(z, max(fitting, default=1) // 2, signs)


class LagGrams(WorkingSet):
    """Data whose SVM is solved through stored Gram matrices, one for each term of q up to `degree`.

    Every sample is in the working set. A q of a higher degree gets a Gram product of its own.
    """

    def __init__(self, z: Array, degree: int, signs: Array | None = None) -> None:
        super().__init__(z, signs)
        n, self.members, self.rows = z.shape[1], np.arange(len(z)), np.empty((len(z), z[0].size))
        for block in np.array_split(self.members, min(len(z), -(-z.size // _CHUNK))):
            self.rows[block] = self._transformed(block)
        # A signal is an image of one line. An even q has the terms cos·cos and sin·sin; the low degrees come first.
        self._down, self._along = _harmonics(n, degree) if self.dim == 2 else np.ones((1, 1)), _harmonics(n, degree)
        pairs = product(range(len(self._down)), range(len(self._along)))
        terms = sorted(((a, b) for a, b in pairs if a % 2 == b % 2), key=max)
        self._terms = tuple(np.array(terms).T)
        self._norms = np.outer((self._down**2).sum(axis=1), (self._along**2).sum(axis=1))[self._terms]
        self._packed = self._term_grams()

    def fresh(self) -> "LagGrams":
        self._support = None
        return self

    def solve_members(self, q: Array) -> Separator:
        """Solve through the Gram matrix. That squares the condition number, so refine on the samples."""
        root, gram = np.sqrt(q).ravel(), self._gram(q, self._coefficients(q))
        try:
            multipliers = self._multipliers(gram)
        except IbverifyError:
            return super().solve_members(q)
        support = np.flatnonzero(multipliers)
        for _ in range(_REFINEMENTS):
            w = multipliers @ self.rows * root
            shortfall = 1 - self.rows @ (w * root)
            if max(shortfall.max(), -shortfall[support].min()) <= FEASIBILITY and multipliers.min() >= 0:
                return Separator(w, support, multipliers[support])
            multipliers[support] += lapack.dposv(gram[np.ix_(support, support)], shortfall[support])[1]
        return super().solve_members(q)

    def dual_energy(self, separator: Separator) -> Array:
        multipliers = np.zeros(len(self.rows))
        multipliers[separator.support] = separator.multipliers
        return (multipliers @ self.rows).reshape(self.input_shape) ** 2

    def squared_cost(self, q: Array, degree: int | None = None) -> tuple[float, Array]:
        """Return cost², and minus its gradient cut to `degree`, which is all that such kernels can change."""
        if degree is None or degree > len(self._along) // 2:
            return super().squared_cost(q, degree)
        count = int(np.count_nonzero(np.maximum(*self._terms) <= 2 * degree))
        coefficients = self._project(q)[:count]
        multipliers = self._multipliers(self._gram(q, coefficients))
        products = 2 * np.outer(multipliers, multipliers) - np.diag(multipliers**2)
        energies = self._packed[:count] @ lapack.dtrttp(products.T)[0]
        return float(2 * multipliers.sum() - coefficients @ energies), self._expand(energies / self._norms[:count])

    def _multipliers(self, gram: Array) -> Array:
        self._support, values = separate_gram(gram, self._support)
        multipliers = np.zeros(len(gram))
        multipliers[self._support] = values
        return multipliers

    def _project(self, q: Array) -> Array:
        """Return the coefficients of q's stored terms."""
        return np.asarray((self._down @ q.reshape(self._down.shape[1], -1) @ self._along.T)[self._terms] / self._norms)

    def _expand(self, coefficients: Array) -> Array:
        """Return the q that has these coefficients."""
        table = np.zeros((len(self._down), len(self._along)))
        table[tuple(axis[: len(coefficients)] for axis in self._terms)] = coefficients
        return (self._down.T @ table @ self._along).reshape(self.input_shape)

    def _coefficients(self, q: Array) -> Array | None:
        """Return q's coefficients, or None if the stored terms do not add up to it."""
        coefficients = self._project(q)
        return coefficients if np.abs(self._expand(coefficients) - q).max() <= 1e-12 * q.max() else None

    def _gram(self, q: Array, coefficients: Array | None) -> Array:
        """Return the Gram matrix under the weights q: from the stored terms, or else from the samples."""
        if coefficients is not None:
            upper = lapack.dtpttr(len(self.rows), coefficients @ self._packed[: len(coefficients)])[0]
        else:
            upper, step = np.zeros((len(self.rows),) * 2, order="F"), max(1, _CHUNK // len(self.rows))
            for first in range(0, q.size, step):
                block = self.rows[:, first : first + step] * np.sqrt(q.ravel()[first : first + step])
                upper = blas.dsyrk(1.0, block.T, beta=1.0, c=upper, trans=1, overwrite_c=True)
        gram = upper + upper.T
        np.fill_diagonal(gram, upper.diagonal())
        return np.asarray(gram)

    def _term_grams(self) -> Array:
        """Compute the upper triangle of each term's Gram matrix.

        The terms are products, so each line of frequencies needs one matrix for each factor. That is 2·degree + 1 Gram
        products in all, for about 2·degree² terms. The weights are raised by 1 to be squares, which halves the work,
        and the plain matrix is taken off afterwards.
        """
        count, lines, n = len(self.rows), self._down.shape[1], self._along.shape[1]
        spectra, mirrored = self.rows.reshape(count, lines, n), -np.arange(n) % n
        packed = np.zeros((len(self._norms), count * (count + 1) // 2))
        halves = np.arange(lines // 2 + 1)
        for batch in np.array_split(halves, -(-len(halves) // _LINES)):
            # An even q is the same on a line and on its mirror image.
            blocks = [
                np.hstack([spectra[:, line], spectra[:, -line, mirrored]]) if 2 * line % lines else spectra[:, line]
                for line in batch
            ]
            plain = None
            for b, weight in enumerate(self._along):
                root = np.sqrt(1 + weight) if b else weight
                scaled = (block * np.resize(root, block.shape[1]) for block in blocks)
                grams = np.array([lapack.dtrttp(blas.dsyrk(1.0, block.T, trans=1))[0] for block in scaled])
                if plain is None:
                    plain = grams
                else:
                    grams -= plain
                rows = np.flatnonzero(self._terms[1] == b)
                packed[rows] += self._down[np.ix_(self._terms[0][rows], batch)] @ grams
        return packed


def _harmonics(n: int, degree: int) -> Array:
    """Return the rows 1, sin ω, cos ω, sin 2ω, ... at the n frequencies. The odd rows are the sines."""
    angles = 2 * np.pi / n * (np.outer((np.arange(2 * degree + 1) + 1) // 2, np.arange(n)) % n)
    return np.asarray(np.where(np.arange(2 * degree + 1)[:, None] % 2, np.sin(angles), np.cos(angles)))
