"""The norm of every global minimiser of a one-layer network of any width, from the certificate's spectral gap.

Take the multipliers λ, of sum 1, with ζ the transform of Σλz and T the Toeplitz matrix of |ζ|². A minimiser of
cost at most U, with the unit kernel v of power q, has 0 ≤ Σ|b − U²qζ|²/q ≤ U²(U²·vᵀTv − 1). So vᵀTv is nearly
T's top eigenvalue, v is near its eigenvector if the next eigenvalue is clearly less, and b is near U²qζ.
"""

import math

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn import fourier
from ibverify.numerics.cnn.solver import MaxMargin

_MOST_ENTRIES = 1024


def norm_range(z: Array, found: MaxMargin, rounding: float) -> tuple[float, float]:
    """Bound the norm of every global minimiser, or return (0, ∞) where the argument above says nothing.

    `rounding` is the relative error of a margin.
    """
    size, side, dim = max(found.kernel_sizes), z.shape[1], z.ndim - 1
    if len(found.kernel_sizes) > 1 or not 1 < size**dim <= _MOST_ENTRIES:
        return 0.0, math.inf
    # In units of U, so that the bound above reads vᵀTv − 1.
    energy = np.abs(fourier.dft(np.tensordot(found.multipliers, z, axes=1) * found.cost, side)) ** 2
    eigenvalues, vectors = np.linalg.eigh(fourier.toeplitz(energy, size))
    noise = 10 * rounding * size**dim * eigenvalues[-1]
    excess, gap = eigenvalues[-1] - 1 + noise, eigenvalues[-1] - eigenvalues[-2] - 2 * noise
    if not 0 < excess < gap:
        return 0.0, math.inf
    sine, gain = math.sqrt(excess / gap) + noise / gap, math.sqrt(size**dim)
    modulus = np.abs(fourier.response(vectors[:, -1].reshape((size,) * dim), side, dim))
    least = np.maximum(modulus * math.sqrt(max(1 - sine**2, 0)) - sine * gain, 0)
    most = np.minimum(modulus + sine * gain, gain)
    low, high = (math.sqrt(np.vdot(moduli**4, energy)) for moduli in (least, most))
    reach = float(most.max()) * math.sqrt(excess)
    return found.cost * max(low - reach, 0), found.cost * (high + reach)
