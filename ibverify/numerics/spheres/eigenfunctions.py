"""The estimated eigenfunctions of Section 6.2, from the eigenvectors of K(X,X)."""

import numpy as np
import torch

from ibverify.errors import SingularKernelError
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.factorisation import UNIT_ROUNDOFF
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.regression import Estimate


class Eigenfunctions:
    """φ̂_i(x) = v_i·K(X,x)/μ_i, for the unit eigenvectors v_i with eigenvalues μ_i.

    Close eigenvalues leave their eigenvectors ill-determined. But those computed are, to rounding, exact
    for a matrix K + E with small E, and the error bars allow for E.
    """

    def __init__(self, kernel: NeuralKernel, points: Array) -> None:
        self._kernel = kernel
        self._points = tensor(points)
        self._values, self._vectors = torch.linalg.eigh(kernel(self._points, self._points))
        self._rounding = 32 * (kernel.depth + len(points) ** 0.5) * UNIT_ROUNDOFF
        self._matrix_error = self._rounding * float(self._values[-1])
        if not float(self._values[0]) > 100 * self._matrix_error:
            raise SingularKernelError("K(X,X) is singular: its least eigenvalue is within rounding of zero.")

    def vector(self, index: int) -> Array:
        return np.asarray(self._vectors[:, index].cpu())

    def alignments(self, targets: Array) -> Estimate:
        """v_i·y, for each i."""
        values = (tensor(targets) @ self._vectors).cpu().numpy()
        return Estimate(values, np.full_like(values, self._rounding * np.linalg.norm(targets)))

    def at(self, points: Array) -> Estimate:
        """One row for each eigenfunction. E moves φ̂_i(x) by v_i·E·K⁻¹·K(X,x)/μ_i, and ‖K⁻¹·K(X,x)‖ = ‖φ̂(x)‖."""
        values = self._vectors.T @ self._kernel(self._points, tensor(points)) / self._values[:, None]
        errors = self._matrix_error * (1 + torch.linalg.vector_norm(values, dim=0)) / self._values[:, None]
        return Estimate(values.cpu().numpy(), errors.cpu().numpy())
