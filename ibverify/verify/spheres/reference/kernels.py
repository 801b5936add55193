"""The spheres, the kernels of Section 4.3 and kernel regression, each as the paper defines it."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]

_PARALLEL = 1 - 1e-13  # A correlation beyond this is 1 but for rounding, which an arccos would magnify.


@dataclass(frozen=True)
class Setting:
    """Two spheres and a network on them. The fields are named as the studies' arguments are."""

    depth: int = 3
    dim: int = 100
    r1: float = 1.0
    r2: float = 1.11
    q: float = 0.5
    negative_slope: float = 0.0
    input_scale: str = "d"

    @property
    def divisor(self) -> float:
        """What the first layer's kernel divides x·x′ by."""
        return self.dim if self.input_scale == "d" else math.sqrt(self.dim)

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw n points and their labels. A point is inner whenever the inner sphere is short of its share q."""
        points, labels, inner = rng.standard_normal((n, self.dim)), np.empty(n), 0
        for index, point in enumerate(points):
            is_inner = inner < self.q * (index + 1)
            point *= (self.r1 if is_inner else self.r2) / math.sqrt(point @ point)
            labels[index] = 1 if is_inner else -1
            inner += is_inner
        return points, labels

    def project(self, points: Array) -> Array:
        """Apply P of Section 4.2, which tells the spheres apart by the points' norms."""
        is_outer = np.linalg.norm(points, axis=1, keepdims=True) > (self.r1 + self.r2) / 2
        return np.where(is_outer, self.r1 / self.r2 * points, self.r2 / self.r1 * points)

    def kernel(self, kind: str, left: Array, right: Array) -> Array:
        """Return the bias-free "nngp" or "ntk" between two sets of non-zero points, by the printed recursion.

        The activation is a·u + (1 − a)·relu(u), so each Gaussian expectation has a linear part and a ReLU's part.
        """
        slope, bent = self.negative_slope, (1 - self.negative_slope) ** 2
        covariance = tangent = left @ right.T / self.divisor
        deviations = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1)) / self.divisor
        for _ in range(self.depth - 1):
            correlation = covariance / deviations
            correlation = np.where(np.abs(correlation) > _PARALLEL, np.sign(correlation), correlation)
            both_positive = np.arccos(-correlation) / (2 * math.pi)
            relu_product = np.sqrt(1 - correlation**2) / (2 * math.pi) + both_positive * correlation
            covariance = slope * covariance + bent * deviations * relu_product
            tangent = tangent * (slope + bent * both_positive) + covariance
            deviations = deviations * (slope + bent / 2)
        return {"nngp": covariance, "ntk": tangent}[kind]


class Regression:
    """Kernel regression on a drawn training set, by a fresh solve with K for each prefix and each bias."""

    def __init__(self, setting: Setting, kind: str, n: int, test_points: int, rng: np.random.Generator) -> None:
        test, test_labels = setting.sample(test_points, rng)
        self.points, self.labels = setting.sample(n, rng)
        sets = {"train": self.points, "test": test, "adversarial": setting.project(self.points)}
        self.rows = {name: setting.kernel(kind, points, self.points) for name, points in sets.items()}
        self.wanted = {"train": self.labels, "test": test_labels, "adversarial": -self.labels}

    def coefficients(self, n: int, beta: float) -> Array:
        """Return K(X,X)⁻¹·y for the first n points."""
        return np.asarray(np.linalg.solve(self.rows["train"][:n, :n] + beta**2, self.labels[:n]))

    def scores(self, name: str, coefficients: Array, beta: float) -> Array:
        """Return prediction times label on the "train", "test" or "adversarial" set of these coefficients' points."""
        n = len(coefficients)
        within = slice(None if name == "test" else n)
        return (self.rows[name][within, :n] + beta**2) @ coefficients * self.wanted[name][within]
