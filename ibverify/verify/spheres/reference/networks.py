"""A finite network in float64, with its gradients by the chain rule and its training by a plain loop."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ibverify.verify.spheres.reference.kernels import Array, Setting


@dataclass
class Network:
    """Layer l maps a to `factors[l]`·`weights[l]`·a, and the output adds `bias_factor`·`bias`."""

    weights: list[Array]
    factors: list[float]
    bias: float
    bias_factor: float
    negative_slope: float

    @classmethod
    def draw(cls, setting: Setting, width: int, beta: float, rng: np.random.Generator, *, ntk: bool) -> "Network":
        """Draw a network in the NTK parametrisation, or else with torch's default weights and a bias of `beta`."""
        layers = list(pairwise([setting.dim, *[width] * (setting.depth - 1), 1]))
        if ntk:
            weights = [rng.standard_normal((new, old)) for old, new in layers]
            factors, bias, bias_factor = [1 / math.sqrt(old) for old, _ in layers], rng.standard_normal(), beta
        else:
            weights = [rng.uniform(-1, 1, (new, old)) / math.sqrt(old) for old, new in layers]
            factors, bias, bias_factor = [1.0] * len(layers), beta, 1.0
        if setting.input_scale == "sqrt-d":
            factors[0] *= setting.dim**0.25
        return cls(weights, factors, bias, bias_factor, setting.negative_slope)

    def __call__(self, points: Array) -> Array:
        return self._before_activation(points)[-1][:, 0] + self.bias_factor * self.bias

    def gradients(self, points: Array) -> list[Array]:
        """Return the output's gradient in each layer's weights and then in the bias, with a row for each point."""
        signals, found = self._before_activation(points), [np.full((len(points), 1), self.bias_factor)]
        sensitivity = np.ones((len(points), 1))
        for layer in reversed(range(len(self.weights))):
            slopes = self._slopes(signals[layer], layer)
            inputs = self.factors[layer] * slopes * signals[layer]
            found.insert(0, (sensitivity[:, :, None] * inputs[:, None, :]).reshape(len(points), -1))
            sensitivity = self.factors[layer] * slopes * (sensitivity @ self.weights[layer])
        return found

    def curvature(self, points: Array) -> float:
        """Return the greatest eigenvalue of the tangent kernel matrix, divided by the number of points."""
        return float(np.linalg.norm(np.hstack(self.gradients(points)), 2)) ** 2 / len(points)

    def train(
        self, points: Array, labels: Array, step: float, momentum: float, tolerance: float, max_steps: int
    ) -> int:
        """Descend on the mean of (f − y)²/2 until no residual exceeds `tolerance`, and return the steps taken."""
        velocities = [np.zeros(weight.size) for weight in self.weights] + [np.zeros(1)]
        for taken in range(max_steps):
            residuals = self(points) - labels
            if np.abs(residuals).max() <= tolerance:
                return taken
            for velocity, gradients in zip(velocities, self.gradients(points), strict=True):
                velocity[:] = momentum * velocity + residuals @ gradients / len(points)
            for weight, velocity in zip(self.weights, velocities, strict=False):
                weight -= step * velocity.reshape(weight.shape)
            self.bias -= step * float(velocities[-1][0])
        return max_steps

    def _before_activation(self, points: Array) -> list[Array]:
        """Return the input, and then what each layer gives."""
        signals = [points]
        for layer, (weight, factor) in enumerate(zip(self.weights, self.factors, strict=True)):
            signals.append(factor * (self._slopes(signals[-1], layer) * signals[-1]) @ weight.T)
        return signals

    def _slopes(self, signal: Array, layer: int) -> Array:
        """Return the activation's slope at each entry. The first layer takes its input unchanged."""
        return np.where(signal > 0, 1.0, self.negative_slope) if layer else np.ones_like(signal)
