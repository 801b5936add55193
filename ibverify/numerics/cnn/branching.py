"""Lower bounds beyond the convex hull for two layers of one shape, by branching on the kernels' autocorrelations.

A layer's power is p = φᵀAφ + ψᵀBψ, for its even and odd responses and matrices A, B ⪰ 0 of total trace 1. It depends
on them through the autocorrelations r alone. Averaging the two layers raises q = p₁·p₂ at every frequency, so they may
share one (A, B). A witness's Σ energy·q is then a quadratic form in r, and linear in the second moments of (A, B).
With channels, q is at most the product of the layers' summed powers, which have the same form.

A region is cut out by inequalities h·r ≥ 0. The product of any two of A, B and those inequalities is positive
semidefinite, and linear in the moments too. A program over these bounds the region, which is then split along the
direction in which the program's moments are least like those of a single point.
"""

import heapq
import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg, sparse

from ibverify.errors import InputError, SolverError
from ibverify.numerics import conic
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.hull import parity_bases
from ibverify.numerics.cnn.power_search import Witness
from ibverify.numerics.cnn.variant import Shape
from ibverify.numerics.cnn.working_set import WorkingSet

_MOST_ENTRIES = 9  # Of a kernel. A program has about entries⁴/32 unknowns.
_ITERATIONS = 400
_DOUBT = 1e-3
_ROUNDS = 2
_KEPT_FORMS = 12


@dataclass(frozen=True, order=True)
class _Region:
    """The kernels that meet some `cuts`, with a lower `bound` on their cost.

    `forms` are the witnesses' quadratic forms that matter here, the most telling first. `moments` is r·rᵀ, relaxed.
    """

    bound: float
    cuts: tuple[Array, ...] = field(compare=False)
    forms: Array = field(compare=False)
    moments: Array = field(compare=False)


def applies(kernel_shapes: Sequence[Shape]) -> bool:
    """Say whether a network can be branched on. Kernels of one entry do not count."""
    shapes = [shape for shape in kernel_shapes if math.prod(shape) > 1]
    return len(shapes) == 2 and shapes[0] == shapes[1] and math.prod(shapes[0]) <= _MOST_ENTRIES


def branch(
    samples: WorkingSet, kernel_shape: Shape, q: Array, cost: float, gap: float, splits: int, penalty: float = 0.0
) -> float:
    """Bound √(cost² + penalty·‖β‖²) from below for two layers of this shape, in the units of the scaled data.

    The region of the least bound is split up to `splits` times, until that is within `gap` of `cost` or has reached
    the relaxation's own optimum. `q` is the power of any network that separates the data.
    """
    relaxation = _Relaxation(samples, kernel_shape, cost, penalty)
    form = relaxation.form(q)
    heap = [relaxation.bounded(_Region(0.0, (), form[None], form), ())]
    reachable = math.inf
    for _ in range(splits):
        if heap[0].bound >= min(cost * (1 - gap), reachable * (1 + _DOUBT)):
            break
        region = heapq.heappop(heap)
        reachable, cut = min(reachable, relaxation.cost_at_mean(region)), relaxation.cut(region)
        for side in (cut, -cut):
            heapq.heappush(heap, relaxation.bounded(region, (*region.cuts, side)))
    return heap[0].bound


class _Relaxation:
    """The programs of one problem. Their unknown is x·xᵀ, packed, where x holds the packed A and B."""

    def __init__(self, samples: WorkingSet, kernel_shape: Shape, cost: float, penalty: float) -> None:
        self._samples, self._cost, self._penalty = samples, cost, penalty
        bases = parity_bases(samples.input_shape, kernel_shape)
        squares = [conic.packed(basis[:, :, None] * basis[:, None]) for basis in bases]
        powers = np.hstack(squares)
        self._to_r = linalg.orth(powers.T).T
        self._waves = powers @ self._to_r.T
        self._trace = self._waves.mean(axis=0)  # By Parseval's identity.
        size = powers.shape[1]
        self._outer = conic.unpacked(np.eye(size * (size + 1) // 2))
        self._outer_r = self._to_r @ self._outer @ self._to_r.T
        self._matrices = [conic.unpacked(part) for part in np.split(np.eye(size), [squares[0].shape[1]], axis=1)]
        self._blocks = [sparse.csr_array(conic.packed(self._outer_r).T)]
        self._blocks += itertools.starmap(self._product, itertools.combinations_with_replacement(self._matrices, 2))

    def form(self, q: Array) -> Array:
        """Solve the SVM at this power, and return its witness as a quadratic form in r, which is at least 1/cost².

        A penalty μ puts q/(1 + μq) in the place of q. That is concave, so its tangent is taken.
        """
        shrink = 1 / (1 + self._penalty * q)
        energy = Witness.of(self._samples, self._samples.solve(q * shrink)).energy * shrink**2
        constant = self._penalty * np.vdot(energy, q**2) * np.outer(self._trace, self._trace)
        return np.asarray(self._waves.T * energy.ravel() @ self._waves + constant)

    def bounded(self, parent: _Region, cuts: tuple[Array, ...]) -> _Region:
        """Bound the part of a region that meets these cuts.

        Every witness has 1/cost² ≤ its form. After each program, the SVM at its moments gives one more witness.
        """
        sides = [(cut @ self._to_r)[:, None, None] for cut in cuts]
        blocks = self._blocks + [self._product(side, matrix) for side in sides for matrix in self._matrices]
        blocks += [sparse.csr_array((self._outer_r @ a @ b)[None]) for a, b in itertools.combinations(cuts, 2)]
        unit = self._outer_r @ self._trace @ self._trace
        bound, forms, moments = parent.bound, parent.forms, parent.moments
        for _ in range(_ROUNDS):
            accuracy = float(np.clip((1 - bound / self._cost) / 20, 1e-9, 1e-3))
            objectives = np.tensordot(forms * self._cost**2, self._outer_r, ((1, 2), (1, 2)))
            found = conic.maximin(objectives, unit, blocks, accuracy, _ITERATIONS)
            bound = max(bound, self._cost / math.sqrt(found.bound) if found.bound > 0 else math.inf)
            if bound >= self._cost or not np.isfinite(found.point).all():
                break
            moments, forms = np.tensordot(found.point, self._outer_r, 1), forms[np.argsort(-found.shares)[:_KEPT_FORMS]]
            with suppress(InputError, SolverError):
                forms = np.concatenate([forms, [self.form(self._power(moments))]])
        return _Region(bound, cuts, forms, moments)

    def cost_at_mean(self, region: _Region) -> float:
        """Estimate the cost of two layers that share the region's mean r. Splitting cannot raise the bound above it."""
        mean = region.moments @ self._trace
        q = self._power(np.outer(mean, mean))
        with suppress(InputError, SolverError):
            if math.isclose(mean @ self._trace, 1, rel_tol=1e-3):
                return float(np.linalg.norm(self._samples.solve(q / (1 + self._penalty * q)).w))
        return math.inf

    def cut(self, region: _Region) -> Array:
        """Return the plane through the region's mean r across which the variance adds most to the leading form."""
        mean = region.moments @ self._trace
        values, vectors = np.linalg.eigh(region.forms[0])
        root = vectors * np.sqrt(np.maximum(values, 1e-12 * values[-1]))
        normal = root @ np.linalg.eigh(root.T @ (region.moments - np.outer(mean, mean)) @ root)[1][:, -1]
        plane = normal - (normal @ mean) * self._trace
        return np.asarray(plane / (np.linalg.norm(plane) or 1))

    def _power(self, moments: Array) -> Array:
        q: Array = np.maximum((self._waves @ moments * self._waves).sum(axis=1), 1e-9)
        return q.reshape(self._samples.input_shape)

    def _product(self, first: Array, second: Array) -> sparse.csr_array:
        """Return the map from the moments to the packed Kronecker product of two matrices that are linear in x."""
        blocks = np.einsum("mij,iab,jcd->macbd", self._outer, first, second, optimize=True)
        side = first.shape[1] * second.shape[1]
        return sparse.csr_array(conic.packed(blocks.reshape(-1, side, side)).T)
