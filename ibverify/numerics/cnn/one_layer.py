"""Where every global minimiser of a one-layer network of any width lies, from the certificate's spectral gap.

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
_MOST_TIED = 12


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


def predictor_radius(z: Array, found: MaxMargin, rounding: float) -> float:
    """Bound the distance from `found.predictor` to every global minimiser, or return ∞. Eigenvalues may be tied.

    If v is near the span of the top k eigenvectors, b is near a linear space of at most k(k + 1)/2 dimensions. The
    same inequality shows that samples with a multiplier keep a margin near 1, and that pins b within this space.
    """
    size, side, dim = max(found.kernel_sizes), z.shape[1], z.ndim - 1
    if len(found.kernel_sizes) > 1 or size**dim > _MOST_ENTRIES:
        return math.inf
    support = found.multipliers > 0
    shares, rows = found.multipliers[support] / found.multipliers.sum(), fourier.hartley(z[support] * found.cost, dim)
    zeta = np.tensordot(shares, rows, axes=1)
    eigenvalues, vectors = np.linalg.eigh(
        fourier.toeplitz(np.abs(fourier.dft(fourier.hartley(zeta, dim), side)) ** 2, size)
    )
    noise = 10 * rounding * size**dim * eigenvalues[-1]
    excess = eigenvalues[-1] - 1 + noise
    if not excess > 0:
        return math.inf
    # Σλ·(margin − 1) is at most half the excess, so these weighted margins differ by at most its root.
    pins = np.minimum(1, shares / math.sqrt(excess))[:, None] * rows.reshape(len(rows), -1)
    responses = fourier.response(vectors.T[::-1].reshape(-1, *(size,) * dim), side, dim).reshape(size**dim, -1)
    gaps = np.append(eigenvalues[-1] - eigenvalues[-2::-1] - 2 * noise, math.inf)[:_MOST_TIED]
    radius, zeta = math.inf, zeta.ravel()
    for tied in (np.flatnonzero(gaps > excess) + 1).tolist():
        # Outside the span, v has the coordinates r with Σ gap·r² ≤ excess.
        falls = eigenvalues[-1] - eigenvalues[::-1][tied:] - 2 * noise
        inside = np.linalg.norm(responses[:tied], axis=0)
        outside = np.sqrt(excess / falls @ np.abs(responses[tied:]) ** 2)
        stray = math.sqrt(excess) * (inside + outside).max() + np.linalg.norm(zeta * outside * (2 * inside + outside))
        products = (responses[:tied, None] * responses[:tied].conj()).real.reshape(tied**2, -1) * zeta
        _, lengths, axes = np.linalg.svd(products, full_matrices=False)
        # Two minimisers differ by at most 2·stray, and by at most twice its length along an axis that is left out.
        for kept in range(min(len(pins), len(axes), tied * (tied + 1) // 2) + 1):
            apart = 2 * stray + 2 * (lengths[kept] if kept < len(lengths) else 0)
            along = 0.0
            if kept:
                left, values, _ = np.linalg.svd(pins @ axes[:kept].T, full_matrices=False)
                if not values[-1] > 1e-12 * values[0]:
                    break
                along = math.sqrt(excess) / values[-1] + apart * np.linalg.norm((left / values).T @ pins, 2)
            radius = min(radius, float(apart + along))
        if radius < 100 * math.sqrt(excess):
            break
    return found.cost * radius
