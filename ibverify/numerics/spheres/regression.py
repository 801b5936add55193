"""Kernel regression by a fresh solve with K itself: the reference that uses none of the paper's lemmas."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.lazy_torch import torch
from ibverify.numerics.spheres.factorisation import UNIT_ROUNDOFF, factorise
from ibverify.numerics.spheres.kernels import NeuralKernel


@dataclass(frozen=True)
class Estimate:
    """Computed values, each with an estimate of its rounding error."""

    values: Array
    errors: Array


class Regression:
    """f_K(x) = K(x,X)·K(X,X)⁻¹·y. Raises `SingularKernelError` if float64 cannot invert K(X,X)."""

    def __init__(self, kernel: NeuralKernel, points: Array, targets: Array) -> None:
        self._kernel = kernel
        self._points = tensor(points)
        matrix = kernel(self._points, self._points)
        self._factor = factorise(matrix, self._points)
        self._coefficients = self._factor.solve(tensor(targets)[:, None])[:, 0]
        self._entry_error = 32 * kernel.depth * UNIT_ROUNDOFF * float(matrix.diagonal().max())

    def predict(self, points: Array) -> Estimate:
        """Return the predictions at these points, with their error bars."""
        return self._against(self._kernel(self._points, tensor(points)), rounded=True)

    def values(self, points: Array) -> Array:
        """Return the predictions without their error bars, which take a solve for each point."""
        return np.asarray((self._kernel(tensor(points), self._points) @ self._coefficients).cpu())

    def coefficient_sum(self) -> Estimate:
        """Return 1ᵀ·K(X,X)⁻¹·y, which is γ_K for the labels and s(K⁻¹) for targets of all ones."""
        return self._against(torch.ones_like(self._coefficients)[:, None], rounded=False)

    def _against(self, columns: torch.Tensor, *, rounded: bool) -> Estimate:
        """Return cᵀK⁻¹y for each column c. An error E in K moves it by about (K⁻¹c)ᵀ·E·(K⁻¹y)."""
        sensitivity = self._factor.solve(columns).abs().sum(dim=0) + rounded
        errors = self._entry_error * self._coefficients.abs().sum() * sensitivity
        return Estimate((self._coefficients @ columns).cpu().numpy(), np.asarray(errors.cpu()))
