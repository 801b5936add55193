"""Writing a polynomial exactly as a weighted sum of squares, by a semidefinite program.

A block has a basis b and a bilinear product. With a positive semidefinite Gram matrix G it contributes
Σ G[i, j]·product(b[i], b[j]), and an LDLᵀ factorisation of G turns that into squares. Asking that the blocks add up
to the target is a semidefinite program, which Clarabel solves in floats.

Without an objective, the solver ends in the relative interior of the solutions. If the Gram matrices are definite
there, they stay so when they are rounded and the equations are restored exactly. For a bound that is attained they are
singular: every square must vanish where equality holds, and rounding would leave that face of the cone. So each basis
is cut down to the range of its matrix, and the program is solved again. That range is spanned by whole vectors that are
orthogonal to the kernel, and lattice reduction finds them from the floats.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import TypeAlias

import clarabel
import flint
import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, special

from ibverify.proofs.certificates import Polynomial

Square: TypeAlias = tuple[flint.fmpq, Polynomial]
"""A positive weight, and the combination of a block's basis whose product with itself it multiplies."""
_Floats: TypeAlias = NDArray[np.float64]

_MOST_FACES = 10
_MOST_ENTRIES = 3_000_000  # Of the equations as a dense matrix.
_TOLERANCE = 1e-11
_DEFINITE = 1e-8
_MOST_BITS = 48


@dataclass(frozen=True)
class Block:
    """The squares of combinations of the `basis`, where `product` is symmetric and linear in each argument.

    For a hypothesis g ≥ 0 the product of p and q is g·p·q, and a basis of one element makes g a plain summand.
    """

    basis: Sequence[Polynomial]
    product: Callable[[Polynomial, Polynomial], Polynomial]


def decompose(target: Polynomial, blocks: Sequence[Block]) -> list[list[Square]] | None:
    """Return for each block its squares, such that all add up to the target exactly. None if there seem to be none.

    Every square that can occur is given some weight, so a caller that needs a strict inequality finds it if it can.
    """
    for _ in range(_MOST_FACES):
        program = _Program(target, blocks)
        possible = program.without_impossible()
        if sum(len(block.basis) for block in possible) < sum(len(block.basis) for block in blocks):
            program = _Program(target, possible)
        solution = program.solved()
        if solution is None:
            return None
        spectra = [np.linalg.eigh(gram) for gram in program.grams(solution)]
        eigenvalues = np.concatenate([values for values, _ in spectra])
        squares = program.rounded(solution) if eigenvalues.min() > _DEFINITE else None
        if squares is not None:
            return squares
        # The kernel ends at the widest gap in the spectrum. Erring on the low side only takes another round.
        levels = np.sort(np.clip([*eigenvalues, 1.0], _TOLERANCE, 1e-1))
        cut = int(np.argmax(levels[1:] / levels[:-1] * (levels[:-1] < 1e-4)))
        if levels[cut] >= 1e-4:
            return None
        accuracy = (levels[cut + 1] / levels[cut]) ** 0.7
        blocks = [
            _within_range(block, vectors[:, values <= levels[cut]] / scales[:, None], accuracy)
            for block, scales, (values, vectors) in zip(program.blocks, program.scales, spectra, strict=True)
        ]
    return None


def _within_range(block: Block, kernel: _Floats, accuracy: float) -> Block:
    """Return the block with a basis of those whole combinations of its own that are orthogonal to the kernel."""
    size, nullity = kernel.shape
    if nullity in (0, size):
        return replace(block, basis=[] if nullity else block.basis)
    lattice = np.hstack([np.eye(size), np.rint(accuracy * np.linalg.qr(kernel)[0])]).astype(int)
    rows = np.array(flint.fmpz_mat(lattice.tolist()).lll().tolist(), dtype=float)
    # Vectors that are not truly orthogonal come out long. An irrational kernel leaves fewer than size − nullity others.
    lengths = np.maximum.accumulate([1, *np.linalg.norm(rows[: size - nullity + 1], axis=1)])
    short = rows[: np.argmax(lengths[1:] / lengths[:-1]), :size].astype(int)
    return replace(block, basis=[_combination(row, block.basis) for row in short.tolist()])


def _combination(coefficients: Sequence[int | flint.fmpq], basis: Sequence[Polynomial]) -> Polynomial:
    return sum((weight * each for weight, each in zip(coefficients, basis, strict=True) if weight), 0 * basis[0])


class _Program:
    """The equations `matrix` @ x = `wanted`, one for each monomial. x lists the upper triangles, column by column."""

    def __init__(self, target: Polynomial, blocks: Sequence[Block]) -> None:
        self.target, self.blocks = target, blocks
        self.places: list[tuple[int, int, int]] = []
        self.entries: list[Polynomial] = []
        for number, block in enumerate(blocks):
            for i, j in sorted(combinations_with_replacement(range(len(block.basis)), 2), key=lambda pair: pair[1]):
                self.places.append((number, i, j))
                self.entries.append((1 if i == j else 2) * block.product(block.basis[i], block.basis[j]))
        numbers: dict[tuple[int, ...], int] = {}
        rows, columns, values = list[int](), list[int](), list[float]()
        for column, entry in enumerate([*self.entries, target]):
            rows += (numbers.setdefault(monomial, len(numbers)) for monomial in entry.monoms())
            columns += [column] * len(entry)
            values += map(float, entry.coeffs())
        both = sparse.csc_array((values, (rows, columns)), shape=(len(numbers), len(self.entries) + 1))
        self.monomials, self.matrix, self.wanted = list(numbers), both[:, :-1], both[:, [-1]].toarray()[:, 0]

    def without_impossible(self) -> list[Block]:
        """Drop each element whose square has a monomial that the target lacks and that nothing could cancel.

        For plain squares of monomials, this leaves little more than half the Newton polytope.
        """
        starts = np.cumsum([0, *(len(block.basis) for block in self.blocks)])
        number, i, j = np.array(self.places, dtype=int).reshape(-1, 3).T
        first, second, kept = starts[number] + i, starts[number] + j, np.ones(starts[-1], dtype=bool)
        signs = self.matrix.sign()
        while True:
            live = kept[first] & kept[second]
            is_one_sided = (abs(signs @ (live & (i == j))) == abs(signs) @ live) & (self.wanted == 0)
            dropped = first[live & (is_one_sided @ abs(signs) > 0)]
            if not len(dropped):
                break
            kept[dropped] = False
        return [
            replace(block, basis=[each for place, each in enumerate(block.basis) if kept[start + place]])
            for block, start in zip(self.blocks, starts, strict=False)
        ]

    def _balanced(self) -> tuple[_Floats, _Floats]:
        """Return the equations with numbers near 1, and set the `scales` of the bases and the `units` of x for that.

        The target's coefficients are fitted by those of a power of a linear form, which give each equation its size.
        """
        powers = np.array(self.monomials, dtype=float)
        features = np.column_stack([powers, special.gammaln(powers + 1).sum(axis=1), np.ones(len(powers))])
        known = self.wanted != 0
        logarithms = np.log(abs(self.wanted[known]))
        centred = features - features[known].mean(axis=0)
        ridge = centred[known].T @ centred[known] + np.eye(features.shape[1])
        sizes = np.exp(logarithms.mean() + centred @ np.linalg.solve(ridge, centred[known].T @ logarithms))
        matrix = self.matrix.toarray() / sizes[:, None]
        self.scales = [np.ones(len(block.basis)) for block in self.blocks]
        for (number, i, j), length in zip(self.places, np.linalg.norm(matrix, axis=0), strict=True):
            if i == j and length:
                self.scales[number][i] = length**-0.5
        self.units = np.array([self.scales[number][i] * self.scales[number][j] for number, i, j in self.places])
        return matrix * self.units, self.wanted / sizes

    def solved(self) -> _Floats | None:
        """Return a solution in floats, in `units`, and choose independent equations as the `rows`."""
        if not 0 < len(self.monomials) * len(self.entries) <= _MOST_ENTRIES:
            return None
        self.balanced, wanted = self._balanced()
        lengths = np.linalg.norm(self.balanced, axis=1)
        if wanted[lengths == 0].any():
            return None
        lengths[lengths == 0] = 1
        self.balanced, wanted = self.balanced / lengths[:, None], wanted / lengths
        _, order, rank, _ = linalg.lapack.dpstrf(self.balanced @ self.balanced.T, tol=1e-12)
        self.rows, count = order[:rank] - 1, len(self.places)
        stretch = sparse.diags([1 if i == j else 2**0.5 for _, i, j in self.places], dtype=float)
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.max_iter = False, 1, 60
        settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = _TOLERANCE
        settings.chordal_decomposition_enable = False
        sizes = [len(block.basis) for block in self.blocks if block.basis]
        cones = [clarabel.PSDTriangleConeT(size) if size > 1 else clarabel.NonnegativeConeT(1) for size in sizes]
        solution = clarabel.DefaultSolver(
            sparse.csc_matrix((count, count)),
            np.zeros(count),
            sparse.csc_matrix(sparse.vstack([sparse.csc_matrix(self.balanced[self.rows]), -stretch])),
            np.concatenate([wanted[self.rows], np.zeros(count)]),
            [clarabel.ZeroConeT(rank), *cones],
            settings,
        ).solve()
        x = np.array(solution.x)
        is_near = abs(self.balanced @ x - wanted).max() < 1e-5 * abs(wanted).max()
        return x if is_near and "Infeasible" not in str(solution.status) else None

    def grams(self, x: _Floats) -> list[_Floats]:
        """Return the symmetric matrices whose triangles are listed in x."""
        grams = [np.zeros((len(block.basis),) * 2, dtype=x.dtype) for block in self.blocks]
        for (number, i, j), value in zip(self.places, x, strict=True):
            grams[number][i, j] = grams[number][j, i] = value
        return grams

    def rounded(self, x: _Floats) -> list[list[Square]] | None:
        """Round a definite solution as coarsely as possible, and restore the equations by moving one entry for each."""
        grams = self.grams(x)
        room = np.array([np.sqrt(grams[number][i, i] * grams[number][j, j]) for number, i, j in self.places])
        order = linalg.qr(self.balanced[self.rows] * room, mode="r", pivoting=True)[1]
        moved, monomials = order[: len(self.rows)], [self.monomials[row] for row in self.rows]
        tables = [self.entries[column].to_dict() for column in moved]
        system = flint.fmpq_mat([[table.get(monomial, 0) for table in tables] for monomial in monomials])
        for bits in (0, 2, 4, 7, 10, 14, 20, 28, 36):
            exponents = np.floor(np.log2(room * self.units)).astype(int) - bits
            steps = zip(np.rint(np.ldexp(x * self.units, -exponents)), exponents, strict=True)
            exact = np.array([int(count) * flint.fmpq(2) ** int(exponent) for count, exponent in steps])
            missing = self.target - _combination(exact.tolist(), self.entries)
            try:
                exact[moved] += system.solve(flint.fmpq_mat([[missing[each]] for each in monomials])).entries()
            except ZeroDivisionError:
                return None
            squares = [_squares(gram, block.basis) for gram, block in zip(self.grams(exact), self.blocks, strict=True)]
            if None not in squares:
                is_exact = _combination(exact.tolist(), self.entries) == self.target
                return [each or [] for each in squares] if is_exact else None
        return None


def _squares(gram: _Floats, basis: Sequence[Polynomial]) -> list[Square] | None:
    """Return the squares of a rational Gram matrix, or None if it is not positive semidefinite."""
    squares, rest = [], gram
    for place in range(len(gram)):
        row = rest[0]
        if row[0] < 0 or (row[0] == 0 and any(row)):
            return None
        if row[0]:
            squares.append((1 / row[0], _combination(row.tolist(), basis[place:])))
            rest = rest - np.outer(row, row / row[0])
        rest = rest[1:, 1:]
    is_long = len(squares) == len(gram) and any(weight.height_bits() > _MOST_BITS for weight, _ in squares)
    return (_short_squares(gram, basis) if is_long else None) or squares


def _short_squares(gram: _Floats, basis: Sequence[Polynomial]) -> list[Square] | None:
    """Return more squares for a definite matrix, but with short numbers. LDLᵀ's grow, and Coq is slow on those.

    The matrix less half its least eigenvalue has a Cholesky factor, which is rounded. What that leaves is diagonally
    dominant, and so is a sum of the squares (b[i] ± b[j])² and b[i]².
    """
    size = len(gram)
    scales = np.array([flint.fmpq(2) ** -round(np.log2(float(value)) / 2) for value in gram.diagonal()])
    gram, basis = gram * np.outer(scales, scales), [each / scale for each, scale in zip(basis, scales, strict=True)]
    margin = np.linalg.eigvalsh(gram.astype(float))[0] / 2
    if margin < _TOLERANCE:
        return None
    grid = 2 ** int(np.log2(8 * size / margin))
    factor = np.rint(grid * np.linalg.cholesky(gram.astype(float) - margin * np.eye(size))).astype(int).astype(object)
    rest = gram - factor @ factor.T * flint.fmpq(1, grid**2)
    squares = [(flint.fmpq(1, grid**2), _combination(column.tolist(), basis)) for column in factor.T]
    for i, row in enumerate(rest):
        squares.append((2 * row[i] - sum(map(abs, row)), basis[i]))
        squares += ((abs(row[j]), basis[i] + (basis[j] if row[j] > 0 else -basis[j])) for j in range(i))
    return [square for square in squares if square[0]] if all(weight >= 0 for weight, _ in squares) else None
