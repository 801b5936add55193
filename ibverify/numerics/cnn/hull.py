"""The convex hull of a network's powers q(ω), which gives a lower bound on the cost at any depth.

A `Witness` gives cost ≥ 1/√h, where h is the greatest Σ energy·q over unit kernels. Three facts make h small to bound:

- The sum is linear in each layer's power. So channels cannot raise it, and it is greatest at extreme powers.
- A kernel's power is the sum of those of its even and its odd part about the centre. So extreme kernels are even or
  odd, with a real response φ(ω)·a, and half as many entries a.
- By Hölder's inequality, layers of one shape may share one kernel.

So h is the greatest value of a few polynomials on spheres, and a sum of squares bounds each. The best multipliers are
those of the cheapest mixture of such networks, which is a convex problem.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import combinations_with_replacement, product

import numpy as np
from scipy import sparse

from ibverify.numerics import conic
from ibverify.numerics.arrays import Array, Indices
from ibverify.numerics.cnn.fourier import top_eigenvalue
from ibverify.numerics.cnn.power_search import Witness, settle
from ibverify.numerics.cnn.variant import Shape
from ibverify.numerics.cnn.working_set import WorkingSet

_LARGEST_PROGRAM = 100
_LARGEST_MATRIX = 1500
_MOST_ENTRIES = 3e7
_NETWORKS = 24
_ITERATIONS = 400
_RENEWALS = 8
_TRIALS = 24
_POWER_STEPS = 30
_HELPFUL = 1e-5
_NEWCOMER = 0.05  # A new network's amplitude.


def parity_bases(input_shape: Shape, kernel_shape: Shape) -> list[Array]:
    """Return the responses of orthonormal even kernels, and of odd ones, with a row for each frequency."""
    entries, dim = math.prod(kernel_shape), len(input_shape)
    offsets = np.indices(kernel_shape).reshape(dim, -1)[:, : entries // 2].T - (np.array(kernel_shape) - 1) / 2
    angles = 2 * np.pi * (np.indices(input_shape).reshape(dim, -1).T / input_shape) @ offsets.T
    centre = np.ones((len(angles), entries % 2))
    return [np.hstack([math.sqrt(2) * np.cos(angles), centre]), math.sqrt(2) * np.sin(angles)]


class Hull:
    """The mixtures of networks with these kernels.

    Where the polynomials have too many terms, the smallest layers are left out, and `gain` bounds their power.
    """

    def __init__(self, input_shape: Shape, kernel_shapes: Sequence[Shape]) -> None:
        self.input_shape, self.gain = input_shape, 1.0
        kept = sorted((shape for shape in kernel_shapes if math.prod(shape) > 1), key=math.prod, reverse=True)
        most_terms = max(1, min(_LARGEST_MATRIX, _MOST_ENTRIES / math.prod(input_shape)))
        while _terms(kept) > most_terms:
            self.gain *= math.prod(kept.pop())
        self.kernel_shapes, groups = kept, Counter(kept)
        self.reaches_hull = self.gain == 1 and bool(kept) and (len(kept) == 1 or _terms(kept) <= _LARGEST_PROGRAM)
        self._degrees = tuple(groups.values())
        self._parities = list(product(*(parity_bases(input_shape, shape) for shape in groups)))
        self._widths = [width for bases in self._parities for width in (1, *(basis.shape[1] for basis in bases))]

    def greatest(self, energy: Array, *, thorough: bool = True) -> float:
        """Bound Σ energy·q from above, over all unit kernels with any number of channels.

        An eigenvalue does so, exactly for one layer. If `thorough`, a semidefinite program improves on it.
        """
        if not self._degrees:
            return self.gain * float(energy.sum())
        forms = []
        for bases in self._parities:
            # Each q is (features·u)², for the unit vector u of the kernels' monomials.
            exponents, factors = _monomials(tuple(basis.shape[1] for basis in bases), self._degrees)
            stacked = np.hstack(bases)
            features = reduce(np.multiply, (stacked[:, places] for places in exponents.T)) * factors
            matrix = features.T * energy.ravel() @ features
            forms.append((top_eigenvalue(matrix), matrix, bases))
        best = 0.0
        for bound, matrix, bases in sorted(forms, key=lambda form: -form[0]):
            if thorough and bound > best and len(self.kernel_shapes) > 1 and len(matrix) <= _LARGEST_PROGRAM:
                moments = _moment_map(tuple(basis.shape[1] for basis in bases), self._degrees)
                objective, unit = conic.packed(np.array([matrix / bound, np.eye(len(matrix))])) @ moments
                iterations = min(5000, 10**7 // len(matrix) ** 2)
                bound *= min(1, conic.maximin(objective[None], unit, [moments], 1e-9, iterations).bound)
            best = max(best, bound)
        return self.gain * best

    def cost_bound(self, witness: Witness, *, thorough: bool = True) -> float:
        """Return the lower bound on the cost that these multipliers prove, in the units of the scaled data."""
        return 1 / math.sqrt(self.greatest(witness.energy, thorough=thorough))

    def cheapest_mixture(self, samples: WorkingSet, rng: np.random.Generator) -> tuple[Array, Witness]:
        """Search for the mixture of least cost. Return its power and its multipliers.

        The problem is convex in q, but a search over a few networks can miss one that would help. So networks that do
        better on the present multipliers take the place of the least used, until none is found.
        """
        parameters, reach = self._random_mixture(rng), sum(max(shape) - 1 for shape in self.kernel_shapes)
        for _ in range(_RENEWALS):
            parameters, separator = settle(
                samples, self._mixture, parameters, _ITERATIONS, lambda q: samples.squared_cost(q, reach)
            )
            q, witness = self._mixture(parameters)[0], Witness.of(samples, separator)
            if not self._renew(parameters, witness.energy.ravel(), q.ravel(), rng):
                break
        return q, witness

    def _random_mixture(self, rng: np.random.Generator) -> Array:
        parameters = rng.standard_normal(sum(self._widths) * max(4, _NETWORKS // len(self._parities)))
        for amplitudes, *kernels in self._split(parameters):
            amplitudes[:] = 1 / math.sqrt(_NETWORKS)
            for kernel in kernels:
                kernel /= np.linalg.norm(kernel, axis=0)
        return parameters

    def _split(self, parameters: Array) -> list[list[Array]]:
        """View the parameters as the amplitudes and then the kernels of each parity, with a column for each network."""
        pieces = iter(np.split(parameters.reshape(sum(self._widths), -1), np.cumsum(self._widths)[:-1]))
        return [[next(pieces) for _ in range(1 + len(bases))] for bases in self._parities]

    def _mixture(self, parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return a mixture's power, and its pull-back. Each network's share is the square of its amplitude."""
        pieces = self._split(parameters)
        amplitudes = [own[0][0] for own in pieces]
        networks = [self._networks(bases, own[1:]) for bases, own in zip(self._parities, pieces, strict=True)]
        total = sum(own @ own for own in amplitudes)
        q = np.sum([powers @ own**2 for own, (powers, _) in zip(amplitudes, networks, strict=True)], axis=0) / total

        def pull_back(weight: Array) -> Array:
            weight, gradients = weight.ravel() / total, []
            for own, (powers, slopes) in zip(amplitudes, networks, strict=True):
                gradients += [2 * own * (weight @ powers - weight @ q), *(own**2 * slope for slope in slopes(weight))]
            return np.vstack(gradients).ravel()

        return q.reshape(self.input_shape), pull_back

    def _networks(
        self, bases: Sequence[Array], kernels: Sequence[Array]
    ) -> tuple[Array, Callable[[Array], list[Array]]]:
        """Return each network's power as a column, and the map from a weight to the gradients of Σ weight·q."""
        lengths = [np.linalg.norm(kernel, axis=0) for kernel in kernels]
        responses = [basis @ (kernel / size) for basis, kernel, size in zip(bases, kernels, lengths, strict=True)]
        powers = [(response**2) ** degree for response, degree in zip(responses, self._degrees, strict=True)]
        joint = reduce(np.multiply, powers)

        def slopes(weight: Array) -> list[Array]:
            gradients = []
            for place, degree in enumerate(self._degrees):
                own = responses[place] * (responses[place] ** 2) ** (degree - 1)
                along = bases[place].T * weight @ reduce(np.multiply, powers[:place] + powers[place + 1 :], own)
                radial = kernels[place] / lengths[place] * (weight @ joint)
                gradients.append(2 * degree * (along - radial) / lengths[place])
            return gradients

        return joint, slopes

    def _renew(self, parameters: Array, energy: Array, q: Array, rng: np.random.Generator) -> bool:
        """Overwrite little-used networks with ones that beat the mixture on this energy. Say whether there were any.

        They are found by the power method, from random kernels.
        """
        renewed, pieces = False, self._split(parameters)
        total = math.sqrt(sum(np.vdot(own[0], own[0]) for own in pieces))
        for bases, (amplitudes, *kernels) in zip(self._parities, pieces, strict=True):
            trials = [rng.standard_normal((len(kernel), _TRIALS)) for kernel in kernels]
            for _ in range(_POWER_STEPS):
                trials = [trial / np.linalg.norm(trial, axis=0) for trial in trials]
                powers, slopes = self._networks(bases, trials)
                values = energy @ powers
                steps = zip(trials, slopes(energy), self._degrees, strict=True)
                best = trials
                trials = [trial + slope / (2 * degree * values + 1e-300) for trial, slope, degree in steps]
            amplitudes /= total
            better = np.flatnonzero(values > energy @ q * (1 + _HELPFUL))
            for place, chosen in zip(np.argsort(np.abs(amplitudes[0]))[:3], rng.permutation(better), strict=False):
                amplitudes[0, place], renewed = _NEWCOMER, True
                for kernel, trial in zip(kernels, best, strict=True):
                    kernel[:, place] = trial[:, chosen]
        return renewed


def _terms(kernel_shapes: Sequence[Shape]) -> int:
    """Count the monomials of the even kernels."""
    groups = Counter(kernel_shapes).items()
    return math.prod(math.comb((math.prod(shape) + 1) // 2 + degree - 1, degree) for shape, degree in groups)


@cache
def _monomials(widths: tuple[int, ...], degrees: tuple[int, ...]) -> tuple[Indices, Array]:
    """List the monomials of these degrees in each group of variables, as rows of the variables' numbers.

    With the factors, which are roots of multinomial coefficients, they form a unit vector if each group does.
    """
    firsts = np.cumsum([0, *widths])
    groups = (combinations_with_replacement(range(*firsts[k : k + 2]), degree) for k, degree in enumerate(degrees))
    rows = [sum(choice, ()) for choice in product(*groups)]
    orders = math.prod(map(math.factorial, degrees))
    factors = [math.sqrt(orders / math.prod(map(math.factorial, Counter(row).values()))) for row in rows]
    return np.array(rows), np.array(factors)


@cache
def _moment_map(widths: tuple[int, ...], degrees: tuple[int, ...]) -> sparse.csr_array:
    """Return the isometry from the monomials of twice the degree to the packed matrix u·uᵀ."""
    exponents, factors = _monomials(widths, degrees)
    rows, columns, _ = conic.triangle(len(factors))
    products = np.sort(np.hstack([exponents[rows], exponents[columns]]))
    moments = np.unique(products, axis=0, return_inverse=True)[1].ravel()
    values = conic.packed(np.outer(factors, factors))
    return sparse.csr_array((values / np.sqrt(np.bincount(moments, values**2))[moments], (range(len(rows)), moments)))
