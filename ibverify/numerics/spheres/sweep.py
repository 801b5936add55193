"""Accuracies at every sample size, or at every bias, from one factorisation.

The factor F is that of the bias-free kernel C, which stays well conditioned however large β is. With
a = F⁻¹1 and c = F⁻¹y, the first n points have s = Σa² and γ_C = Σa·c, summed to n. Their predictor is
the bias-free one plus an intercept g = β²γ_K = β²γ_C/(1 + β²s) (Lemma 4):

    f(x) = g + Σ w·(c − g·a),  with w = F⁻¹·C(X, x).

Projected points are evaluated like any others, so the adversarial accuracy does not assume Theorem 3.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.factorisation import UNIT_ROUNDOFF, factorise, require_memory
from ibverify.numerics.spheres.kernels import NeuralKernel

_COLUMNS = 256


@dataclass(frozen=True)
class Curves:
    """One entry for each sample size, or for each bias."""

    train: Array
    test: Array
    adversarial: Array
    gamma: Array
    gamma_error: Array


class Sweep:
    """One training set of n points and one test set, drawn from `rng`. Larger n extends the same set."""

    def __init__(
        self, kernel: NeuralKernel, spheres: Spheres, n: int, test_points: int, rng: np.random.Generator
    ) -> None:
        require_memory(n, 2.2, tensor(0).device)
        self._kernel = kernel
        self._test, self._test_labels = map(tensor, spheres.sample(test_points, rng))
        points, labels = spheres.sample(n, rng)
        self._points, self._labels = tensor(points), tensor(labels)
        self._projected = tensor(spheres.place(points, -labels))
        self._factor = factorise(kernel.bias_free(self._points, self._points), self._points)
        ones_and_labels = torch.stack([torch.ones_like(self._labels), self._labels], dim=1)
        self._a, self._c = self._factor.whiten(ones_and_labels).T.contiguous()

    def over_sizes(self) -> Curves:
        """At n = 1, 2, ... for the kernel's own β."""
        n = len(self._labels)
        bias = self._kernel.beta**2
        shrink = 1 + bias * (self._a**2).cumsum(0)
        gamma = (self._a * self._c).cumsum(0) / shrink
        intercept = bias * gamma

        def correct(whitened: torch.Tensor, labels: torch.Tensor, first: int | None) -> torch.Tensor:
            rest = (whitened * self._a).cumsum(1).neg_().add_(1)
            right = (whitened * self._c).cumsum(1).addcmul_(rest, intercept).mul_(labels[:, None]) > 0
            # A training point, or its projection, counts from the size at which it joins the set.
            return torch.sum(right if first is None else right.triu(first), 0)

        sizes = torch.arange(1, n + 1, device=gamma.device)
        error = ((self._a**2).cumsum(0) * (self._c**2).cumsum(0)).sqrt() / shrink
        return self._curves(correct, sizes, gamma, error)

    def over_biases(self, betas: Array) -> Curves:
        """At each β, for the whole training set."""
        bias = tensor(betas) ** 2
        shrink = 1 + bias * (self._a @ self._a)
        gamma = (self._a @ self._c) / shrink

        def correct(whitened: torch.Tensor, labels: torch.Tensor, first: int | None) -> torch.Tensor:
            outputs = (whitened @ self._c)[:, None] + torch.outer(1 - whitened @ self._a, bias * gamma)
            return torch.sum(outputs * labels[:, None] > 0, 0)

        return self._curves(correct, len(self._labels), gamma, self._a.norm() * self._c.norm() / shrink)

    def _curves(
        self,
        correct: Callable[[torch.Tensor, torch.Tensor, int | None], torch.Tensor],
        sizes: torch.Tensor | int,
        gamma: torch.Tensor,
        gamma_scale: torch.Tensor,
    ) -> Curves:
        def whitened(points: torch.Tensor) -> torch.Tensor:
            return self._factor.whiten(self._kernel.bias_free(points, self._points).T).T

        train, test, adversarial = (torch.zeros_like(gamma) for _ in range(3))
        for first in range(0, len(self._labels), _COLUMNS):
            block = slice(first, first + _COLUMNS)
            train += correct(self._factor.lower[block].contiguous(), self._labels[block], first)  # F⁻¹C = Fᵀ.
            adversarial += correct(whitened(self._projected[block]), -self._labels[block], first)
        for points, labels in zip(self._test.split(_COLUMNS), self._test_labels.split(_COLUMNS), strict=True):
            test += correct(whitened(points), labels, None)
        error = 64 * UNIT_ROUNDOFF * self._factor.condition * gamma_scale
        curves = (train / sizes, test / len(self._test), adversarial / sizes, gamma, error)
        return Curves(*(curve.cpu().numpy() for curve in curves))
