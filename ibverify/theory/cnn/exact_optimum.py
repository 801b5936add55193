"""Eq. 5 in rational arithmetic, with a proof that given kernels are optimal.

Write u = Σλ_i·z_i for any λ ≥ 0. Weights of margin 1 have Σλ ≤ w·h(u) ≤ ‖w‖·‖h(u)‖, with h the last hidden
layer. So their cost² is at least (Σλ)²/g, where g = ‖h(u)‖² under the same kernels at norm 1. Two ways bound g:

- One layer: g = vᵀTv, with T the (block) Toeplitz matrix of u's circular autocorrelation.
- Signals, kernels of size 2: g = uᵀ·∏(I + t_l·(S + Sᵀ)/2)·u, with S the shift and t_l = 2·v_0·v_1 in [−1, 1]. This is
  affine in each t_l, so its maximum over a box lies at a corner. Boxes are split until some λ excludes each.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from flint import fmpq, fmpq_mat

from ibverify.errors import SolverError
from ibverify.language.interval import Rational
from ibverify.theory.cnn import exact_network as network
from ibverify.theory.cnn.exact_network import Grid, dot

_BOXES = 5000
NARROWEST_BOX = fmpq(1, 2**16)
"""At a tie no box is ever excluded, and the fractions would grow without end."""

_Box: TypeAlias = tuple[tuple[Rational, Rational], ...]


@dataclass(frozen=True)
class Optimum:
    """The cheapest predictor of margin 1 for fixed kernels.

    `is_global`: no kernels of these sizes do better. `is_sole`: no other predictor does as well. For both, False
    means only that it was not proved.
    """

    predictor: Grid
    squared_cost: Rational
    squared_robustness: Rational
    is_global: bool
    is_sole: bool


def optimum(z: Sequence[Grid], kernels: Sequence[Grid]) -> Optimum:
    """Solve Eq. 5 for the samples `z` with these kernels fixed, and try to prove that no others do better."""
    hidden = [network.last_layer(kernels, sample) for sample in z]
    multipliers = svm_multipliers([[dot(a, b) for b in hidden] for a in hidden])
    output = _combination(multipliers, hidden)
    beta = network.predictor(output, kernels)
    squared_cost = dot(output, output) * math.prod(dot(kernel, kernel) for kernel in kernels)
    is_global, is_sole = _certificate(z, kernels, multipliers, squared_cost)
    least = min(dot(beta, sample) for sample in z)
    return Optimum(beta, squared_cost, least**2 / dot(beta, beta), is_global, is_sole)


def svm_multipliers(gram: Sequence[Sequence[Rational]]) -> list[Rational]:
    """Solve the dual of the hard-margin SVM with Gram matrix G: the λ ≥ 0 with Gλ ≥ 1, and equality where λ > 0.

    Some solution has independent support vectors, so every such set is tried.
    """
    samples = range(len(gram))
    for size in range(1, len(gram) + 1):
        for support in itertools.combinations(samples, size):
            block = fmpq_mat([[gram[i][j] for j in support] for i in support])
            if block.det() == 0:
                continue
            solved = dict(zip(support, block.solve(fmpq_mat([[1]] * size)).entries(), strict=True))
            if min(solved.values()) > 0 and all(sum(row[j] * solved[j] for j in support) >= 1 for row in gram):
                return [solved.get(i, fmpq(0)) for i in samples]
    raise SolverError("These kernels leave the data inseparable.")


def nullity_if_semidefinite(matrix: Sequence[Sequence[Rational]]) -> int | None:
    """Return the dimension of a symmetric matrix's null space, or None if it has a negative eigenvalue.

    Its eigenvalues are real, so they are all ≥ 0 exactly when det(xI + matrix) has no negative coefficient.
    """
    exact = fmpq_mat([list(row) for row in matrix])
    return len(matrix) - int(exact.rank()) if min((-exact).charpoly().coeffs()) >= 0 else None


def _combination(factors: Sequence[Rational], signals: Sequence[Grid]) -> Grid:
    return {place: sum(c * signal[place] for c, signal in zip(factors, signals, strict=True)) for place in signals[0]}


def _certificate(
    z: Sequence[Grid], kernels: Sequence[Grid], multipliers: Sequence[Rational], squared_cost: Rational
) -> tuple[bool, bool]:
    """Say whether the kernels are proved to be optimal, and whether they are proved to be the only optimal ones.

    For fixed kernels the SVM has one solution, so a sole optimal kernel means a sole optimal predictor.
    """
    if len(kernels) == 1:
        u, places = _combination(multipliers, z), list(kernels[0])
        shifted = {place: network.convolve({place: fmpq(1)}, u) for place in places}
        ceiling = sum(multipliers) ** 2 / squared_cost
        surplus = [[ceiling * int(i == j) - dot(shifted[i], shifted[j]) for j in places] for i in places]
        nullity = nullity_if_semidefinite(surplus)
        return nullity is not None, nullity == 1
    if all(set(kernel) == {(0,), (1,)} for kernel in kernels):
        claimed = tuple(2 * kernel[(0,)] * kernel[(1,)] / dot(kernel, kernel) for kernel in kernels)
        proved = _PairKernels(z, len(kernels)).all_others_cost_more(claimed, multipliers, squared_cost)
        return proved, proved
    return False, False


class _PairKernels:
    """The Gram matrix of the data under kernels of size 2, as a function of their t."""

    def __init__(self, z: Sequence[Grid], depth: int) -> None:
        n = len(z[0])
        mean_shift = fmpq_mat([[((i + 1) % n == j) + ((j + 1) % n == i) for j in range(n)] for i in range(n)]) / 2
        data = fmpq_mat([[sample[(i,)] for i in range(n)] for sample in z])
        self._moments = [data * mean_shift**power * data.transpose() for power in range(depth + 1)]

    def all_others_cost_more(
        self, claimed: tuple[Rational, ...], multipliers: Sequence[Rational], squared_cost: Rational
    ) -> bool:
        """Try to prove, by branch and bound, that every t but `claimed` costs more than `squared_cost`.

        This can succeed only where `claimed` is a corner of the cube, as for the kernels (1, 1) and (1, −1).
        """

        def excludes(factors: Sequence[Rational], box: _Box) -> bool:
            column, ceiling = fmpq_mat([[factor] for factor in factors]), sum(factors) ** 2 / squared_cost
            reached = ((t, (column.transpose() * self._gram(t) * column)[0, 0]) for t in itertools.product(*box))
            return all(g < ceiling or (g == ceiling and t == claimed) for t, g in reached)

        boxes: list[_Box] = [((fmpq(-1), fmpq(1)),) * len(claimed)]
        for _ in range(_BOXES):
            if not boxes:
                return True
            box = boxes.pop()
            centre = tuple((low + high) / 2 for low, high in box)
            if excludes(multipliers, box):
                continue
            local = svm_multipliers(self._gram(centre).tolist())
            if sum(local) < squared_cost or max(high - low for low, high in box) < NARROWEST_BOX:
                return False
            if not excludes(local, box):
                axis = max(range(len(box)), key=lambda index: box[index][1] - box[index][0])
                halves = (box[axis][0], centre[axis]), (centre[axis], box[axis][1])
                boxes += [(*box[:axis], half, *box[axis + 1 :]) for half in halves]
        return False

    def _gram(self, t: Sequence[Rational]) -> fmpq_mat:
        """Expand ∏(I + t_l·M) in powers of M, whose factors are the elementary symmetric polynomials of t."""
        symmetric = [fmpq(1)]
        for value in t:
            symmetric = [a + value * b for a, b in zip([*symmetric, 0], [0, *symmetric], strict=True)]
        first, *others = (moment * factor for moment, factor in zip(self._moments, symmetric, strict=True))
        return sum(others, first)
