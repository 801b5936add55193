"""Theorem 5's prediction and the effective ridge, from scipy's Gegenbauer polynomials and a linear solve."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import binom, eval_gegenbauer

from ibverify.verify.spheres.reference.kernels import Setting

_ANGLES = 2000
_DEGREES = 40


class Prediction:
    """Predicts g = β²γ for the "nngp" or "ntk" of a setting, in 5 dimensions or more.

    The eigenvalues are Funk–Hecke integrals over the angle, by the midpoint rule. That converges fast here,
    because the density sin^(d−2) θ vanishes to a high order at both ends.
    """

    def __init__(self, setting: Setting, kind: str) -> None:
        self._setting, dim = setting, setting.dim
        angles = (np.arange(_ANGLES) + 0.5) * math.pi / _ANGLES
        circle, axis = np.stack([np.cos(angles), np.sin(angles)], axis=1), np.array([[1.0, 0.0]])
        density = np.sin(angles) ** (dim - 2)
        degrees, index = np.arange(_DEGREES + 1), dim / 2 - 1
        harmonics = eval_gegenbauer(degrees[:, None], index, np.cos(angles))
        harmonics /= eval_gegenbauer(degrees[:, None], index, 1.0)
        eigenvalues = harmonics @ (setting.kernel(kind, axis, circle)[0] * density) / density.sum()
        counts = (2 * degrees + dim - 2) / (dim - 2) * binom(degrees + dim - 3, degrees)
        self.rho = float(eigenvalues[0])
        self.delta = float(setting.kernel(kind, axis, axis)[0, 0]) - self.rho
        resolved = (degrees > 0) & (counts < 1e9)  # Beyond, an eigenvalue is lost in rounding, and no n fits it.
        self._eigenvalues, self._counts = eigenvalues[resolved], counts[resolved]

    def ridge(self, n: float) -> float:
        """Solve for κ: δ less the part of each degree that n points fit, which is N·λ·n·λ/(κ + n·λ)."""

        def excess(kappa: float) -> float:
            fitted = self._counts * self._eigenvalues * n * self._eigenvalues / (kappa + n * self._eigenvalues)
            return self.delta - float(fitted.sum()) - kappa

        return float(brentq(excess, 1e-9 * self.delta, self.delta, xtol=1e-14 * self.delta))

    def g(self, method: str, n: float, inner: float, beta: float) -> float:
        """Predict by "theorem5" or "effective_ridge", for n points of which `inner` lie on the inner sphere."""
        delta = self.delta if method == "theorem5" else self.ridge(n)
        radii, counts = np.array([self._setting.r1, self._setting.r2]), np.array([inner, n - inner])
        rows = (self.rho * np.outer(radii, radii) + beta**2) * counts + delta * np.diag(radii**2)
        return beta**2 * float(counts @ np.linalg.solve(rows, [1.0, -1.0]))

    def critical_sizes(self, method: str, beta: float) -> list[float | None]:
        """Return the real n at which g reaches each threshold, or None if it does not."""
        return self._crossings(lambda n: self.g(method, n, self._setting.q * n, beta), 1, 1e6)

    def critical_biases(self, method: str, n: int) -> list[float | None]:
        """Return the β at which g reaches each threshold, or None if it does not."""
        return self._crossings(lambda beta: self.g(method, n, math.ceil(self._setting.q * n), beta), 1e-6, 1e2)

    def _crossings(self, g: Callable[[float], float], low: float, high: float) -> list[float | None]:
        def crossing(level: float) -> float | None:
            return float(brentq(lambda x: g(x) - level, low, high, xtol=1e-14)) if g(high) > level else None

        r1, r2 = self._setting.r1, self._setting.r2
        return [crossing(radius / (r2 - r1)) for radius in (r1, r2)]
