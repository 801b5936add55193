"""Where the transitions should lie, from Theorem 5's closed form and no kernel matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.spectrum import SphereSpectrum
from ibverify.theory.formula import as_function
from ibverify.theory.interval import Rational, rational
from ibverify.theory.spheres import expected_kernel
from ibverify.theory.spheres.vocabulary import first_threshold, r1, r2, second_threshold

_gamma = as_function(expected_kernel.closed_form, *expected_kernel.PARAMETERS)
_thresholds = [as_function(threshold, r1, r2) for threshold in (first_threshold, second_threshold)]

_SIZES = np.logspace(0, 15, 301)
_BIASES = np.logspace(-12, 12, 241)


def thresholds(spheres: Spheres) -> list[float]:
    """The values of g = β²γ at which the adversarial accuracy jumps."""
    return [float(threshold(spheres.r1, spheres.r2)) for threshold in _thresholds]


def exact_threshold(inner: float, outer: float, *, second: bool) -> Rational:
    """One of the two, as a fraction, for these radii."""
    return _thresholds[second](rational(inner), rational(outer))


@dataclass(frozen=True)
class Predictor:
    """Theorem 5 uses δ. With `ridge`, δ gives way to the effective ridge at each n, which is a heuristic."""

    spectrum: SphereSpectrum
    spheres: Spheres
    ridge: bool

    def g(self, n: Array | float, beta: Array | float) -> Array:
        sizes, spheres = np.asarray(n, dtype=float), self.spheres
        delta = self.spectrum.effective_ridge(sizes) if self.ridge else self.spectrum.delta
        counts = spheres.q * sizes, (1 - spheres.q) * sizes
        with np.errstate(all="ignore"):
            return np.asarray(np.square(beta) * _gamma(*counts, self.spectrum.rho, delta, beta, spheres.r1, spheres.r2))

    def critical_sizes(self, beta: float) -> list[float | None]:
        return self._crossings(lambda n: self.g(n, beta), _SIZES)

    def critical_biases(self, n: int) -> list[float | None]:
        return self._crossings(lambda beta: self.g(n, beta), _BIASES)

    def _crossings(self, g: Callable[[Array], Array], grid: Array) -> list[float | None]:
        """Where g first passes each threshold; None if it never does."""
        values = g(grid)

        def crossing(level: float) -> float | None:
            above = np.flatnonzero(values > level)
            if not len(above) or above[0] == 0:
                return float(grid[0]) if len(above) else None
            low, high = grid[above[0] - 1 : above[0] + 1]
            return float(brentq(lambda x: float(g(np.asarray(x))) - level, low, high, xtol=1e-12 * low))

        return [crossing(level) for level in thresholds(self.spheres)]
