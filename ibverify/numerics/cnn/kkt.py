"""Stationary points of Eq. 21 on a small instance, saddles included, by Newton's method with an error bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ibverify.errors import IbverifyError, SolverError
from ibverify.numerics.arrays import Array, Indices, Spectrum
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.fourier import waves
from ibverify.numerics.cnn.svm import separate

_STEPS = 20
_LONGEST_STEP = 0.6
_ROUNDING = 1e-14


@dataclass(frozen=True)
class StationaryPoint:
    """A KKT point of Eq. 21, with the robustness of its predictor.

    `weights` point the right way and have any scale. `error` bounds that of `robustness`, relative to it.
    """

    weights: Weights
    robustness: float
    error: float
    strict_minimum: bool


def stationary_point(z: Array, kernels: Sequence[Array]) -> StationaryPoint:
    """Find the KKT point that Newton's method reaches from these kernels and their best output weights.

    Raises `SolverError` unless the point is isolated and its tight samples are beyond doubt. Then, by
    Kantorovich's theorem, an exact KKT point lies within the error, and has the same curvature up to sign.
    """
    shape = Architecture.for_input(z.shape[1:], map(len, kernels))
    if not all(kernel.any() for kernel in kernels):
        raise SolverError("A kernel is zero.")
    network = FourierMargins(shape, z)
    theta = np.concatenate([np.zeros(z[0].size), *(kernel.ravel() / np.linalg.norm(kernel) for kernel in kernels)])
    try:
        separator = separate(network.jacobian(theta)[:, : z[0].size])
        # Scaling the data moves no stationary direction. This scale gives layers of norm 1 the margin 1.
        scale = float(np.linalg.norm(separator.w))
        theta[: z[0].size] = separator.w / scale
        network = FourierMargins(shape, z * scale)
        theta, error, strict = _newton(network, theta, separator.support, separator.multipliers / scale**2)
    except (IbverifyError, np.linalg.LinAlgError):
        raise SolverError("No isolated stationary point was found from these kernels.") from None
    length = float(np.linalg.norm(network.spectra(theta).prod(axis=1)))
    weights = Weights(z[0], tuple(kernels)).with_entries(theta)
    return StationaryPoint(weights, 1 / length / scale, error / length, strict)


class FourierMargins:
    """The network's margins as a function of its flat weights: Σ conj(ẑ)·ŵ·∏k̂, but for the gain (Lemma 16)."""

    def __init__(self, shape: Architecture, z: Array) -> None:
        self.shape, self.layers = shape, shape.depth + 1
        self.bases, self.layer_of = _bases(shape)
        self.data = (z.reshape(len(z), -1) @ self.bases[:, : z[0].size]).conj()
        self.members = self.layer_of[:, None] == np.arange(self.layers)
        self.others = ~np.eye(self.layers, dtype=bool)

    def spectra(self, theta: Array) -> Spectrum:
        """Return each layer's transform, as a column."""
        return np.asarray((self.bases * theta) @ self.members)

    def jacobian(self, theta: Array) -> Array:
        """Return the margins' gradients as rows. Their product with θ is the margins times the number of layers."""
        but_one = np.where(self.others, self.spectra(theta)[:, None], 1).prod(axis=2)
        return np.asarray((self.data @ (self.bases * but_one[:, self.layer_of])).real)

    def hessian(self, theta: Array, multipliers: Array) -> Array:
        """Return the Hessian of the margins' sum under these multipliers."""
        spectra, of = self.spectra(theta), self.layer_of
        but_two = np.where(self.others[:, None] & self.others, spectra[:, None, None], 1).prod(axis=3) * self.others
        pulled = self.bases * (multipliers @ self.data)[:, None]
        return np.asarray((pulled[:, :, None] * self.bases[:, None] * but_two[:, of[:, None], of]).sum(axis=0).real)


@lru_cache(maxsize=64)
def _bases(shape: Architecture) -> tuple[Spectrum, Indices]:
    """Return the transform of each single weight as a column, and the layer that each column belongs to."""
    sides = [waves(shape.n, shape.n) / math.sqrt(shape.n), *(waves(shape.n, size) for size in shape.kernel_sizes)]
    bases = [side if shape.dim == 1 else np.kron(side, side) for side in sides]
    return np.hstack(bases), np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])


def _newton(network: FourierMargins, theta: Array, tight: Indices, pulls: Array) -> tuple[Array, float, bool]:
    """Solve θ = Σλ·∇f, with f = 1 on the tight samples, by Newton's method.

    Return the root, a bound on its predictor's error, and whether it is a strict local minimum.
    """
    count, multipliers = len(theta), np.zeros(len(network.data))
    multipliers[tight] = pulls
    system = np.zeros((count + len(tight),) * 2)
    for _ in range(_STEPS):
        jacobian, hessian = network.jacobian(theta), network.hessian(theta, multipliers)
        margins = jacobian @ theta / network.layers
        residual = np.concatenate([theta - multipliers @ jacobian, 1 - margins[tight]])
        system[:count, :count] = np.eye(count) - hessian
        system[count:, :count] = -jacobian[tight]
        system[:count, count:] = -jacobian[tight].T
        step = np.linalg.solve(system, -residual)
        length = float(np.linalg.norm(step))
        if not length > 1e-12:
            break
        step *= min(1, _LONGEST_STEP / length)
        theta = theta + step[:count]
        multipliers[tight] += step[count:]
    else:
        raise SolverError("Newton's method did not settle.")
    # Within 1/layers of θ, `gain` bounds the predictor's first three derivatives along unit directions.
    layers, shape = network.layers, network.shape
    size = max(math.sqrt(theta @ theta / layers), 1) + 1 / layers
    gain = shape.size_product ** (shape.dim / 2) * size**layers * layers**1.5
    reach = gain * float(np.linalg.norm(network.data))
    lipschitz = reach * (3 + float(np.abs(multipliers).sum()))
    eigenvalues = np.linalg.eigvalsh(system)
    least = float(np.abs(eigenvalues).min()) or math.nan
    radius = 2 * (float(np.linalg.norm(residual)) + _ROUNDING * lipschitz / layers**1.5) / least
    loose = np.delete(margins, tight)
    certain = multipliers[tight].min() > radius and (loose > 1 + reach * radius).all()
    if not (certain and 2 * lipschitz * radius < least and radius < 1 / layers):
        raise SolverError("The stationary point is degenerate.")
    # The Hessian is positive along the constraints exactly if each of them gives the only negative eigenvalues.
    return theta, gain * radius, int((eigenvalues < 0).sum()) == len(tight)
