"""Mercer eigenvalues of the bias-free kernel on the unit sphere, and the effective ridge they imply."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.gram import UserKernel
from ibverify.numerics.spheres.kernels import NeuralKernel

_NODES = 200
_RIDGE_DEGREES = 3
_HIGHEST_DEGREE = 100  # The quadrature resolves no more.
_UNREACHED = 1e10


@dataclass(frozen=True)
class SphereSpectrum:
    """A kernel's eigenvalues by degree of spherical harmonic, from 0. `trace` is C(u,u), their sum over all."""

    eigenvalues: Array
    multiplicities: Array
    trace: float

    @property
    def rho(self) -> float:
        """The paper's ρ: the mean of C(u,u′) over independent unit vectors."""
        return float(self.eigenvalues[0])

    @property
    def delta(self) -> float:
        """The paper's δ: by how much the kernel's diagonal exceeds ρ."""
        return self.trace - self.rho

    def effective_ridge(self, n: Array) -> Array:
        """Return the part κ of δ that n points cannot yet fit: κ = Σ_(k≥1) N_k·λ_k·κ/(κ + n·λ_k).

        Degrees above those computed count as wholly unfitted. The right side over κ falls in κ, so bisection finds the
        one root.
        """
        values, masses = self.eigenvalues[1:], (self.eigenvalues * self.multiplicities)[1:]
        remainder = max(self.delta - float(masses.sum()), 0.0)
        low, high = np.zeros(np.shape(n)), np.full(np.shape(n), self.delta)
        for _ in range(80):
            kappa = (low + high) / 2
            below = remainder / kappa + (masses / (kappa[..., None] + np.multiply.outer(n, values))).sum(-1) > 1
            low, high = np.where(below, kappa, low), np.where(below, high, kappa)
        return high


def sphere_spectrum(kernel: NeuralKernel | UserKernel, dim: int, degree: int = _RIDGE_DEGREES) -> SphereSpectrum:
    """Compute the kernel's eigenvalues on the unit sphere, up to `degree`, by quadrature.

    λ_k = E C(θ)·P_k(cos θ) (Funk–Hecke), with P_k the Gegenbauer polynomial scaled to P_k(1) = 1.

    The angle between random directions has density ∝ sin^(d−2) θ. The integrand is smooth in θ, and
    negligible further than 12/√(d−2) from π/2.
    """
    nodes, weights = _legendre()
    angles = math.pi / 2 + nodes * min(math.pi / 2, 12 / math.sqrt(max(dim - 2, 1)))
    density = weights * np.sin(angles) ** (dim - 2)
    weighted = kernel.at_angles(tensor(angles), dim).cpu().numpy() * density / density.sum()
    polynomials = [np.ones(_NODES), np.cos(angles)]
    for k in range(1, degree):
        raised = (2 * k + dim - 2) * polynomials[1] * polynomials[k]
        polynomials.append((raised - k * polynomials[k - 1]) / (k + dim - 2))
    eigenvalues = np.array(polynomials[: degree + 1]) @ weighted
    trace = float(kernel.at_angles(tensor([0.0]), dim)[0])
    counts = np.array([_multiplicity(dim, k) for k in range(degree + 1)])
    # What is within the quadrature's rounding of zero is zero: the kernel lacks that degree.
    rounding = 64 * 2.0**-53 * (np.abs(polynomials[: degree + 1]) @ np.abs(weighted))
    return SphereSpectrum(np.where(eigenvalues > rounding, eigenvalues, 0.0), counts, trace)


def reachable_degree(dim: int) -> int:
    """Return the highest degree that a training set could begin to fit. It is high in low dimensions."""
    degrees = range(_RIDGE_DEGREES, _HIGHEST_DEGREE)
    return next((k for k in degrees if _multiplicity(dim, k + 1) > _UNREACHED), _HIGHEST_DEGREE)


def _multiplicity(dim: int, degree: int) -> float:
    return float(math.comb(dim + degree - 1, degree) - math.comb(max(dim + degree - 3, 0), dim - 1))


@cache
def _legendre() -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(_NODES)
