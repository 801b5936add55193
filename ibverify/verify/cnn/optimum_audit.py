"""Recompute, through the literal network, all that the solver of Eq. 5 reports.

The solver works in Fourier space. Nothing here uses a transform, so a fault in the solver cannot repeat itself.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize

from ibverify.errors import DisagreementError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin
from ibverify.numerics.cnn.stationarity import kkt_distance
from ibverify.verify.cnn.agreement import CERTAINLY, require_ordered, require_same

_CONVERGED = 1e-2  # A search that has converged ends near 1e-8. A certified gap of 1e-6 in cost allows about 1e-3.
_TIGHT = 1e-4
_BEST = 1e-3
_MOST_SHIFTS = 1024
_STARTS, _SWEEPS = 4, 8


def literal_cost(weights: Weights) -> float:
    """Return the cost of Eq. 71 for these weights once balanced: the product of their norms, over n^(L·dim/2)."""
    return norm(weights.output) * math.prod(norm(kernel) / math.sqrt(weights.output.size) for kernel in weights.kernels)


def audit_optimum(z: Array, found: MaxMargin) -> None:
    """Raise `DisagreementError` unless the solver's answer is a local optimum with the numbers that it reports.

    This is meant for data in general position. At a tie between kernels a search may rightly end off a KKT point.
    """
    name = f"For kernels {found.kernel_sizes}, the solver's"
    beta = network.predictor(found.weights)
    margins = z.reshape(len(z), -1) @ beta.ravel()
    require_same(f"{name} predictor", found.predictor, beta)
    require_same(f"{name} least margin", 1, margins.min())
    require_same(f"{name} margin on its nearest sample", 1, margins[found.nearest_sample])
    require_same(f"{name} shortest attack", found.perturbation, -beta / norm(beta) ** 2)
    require_same(f"{name} robustness", found.robustness, 1 / norm(beta))
    # The cheapest attack moves one entry in the norm 1, and every entry alike in the norm inf.
    require_same(f"{name} robustness in the norm 1", found.robustness_in(1), 1 / np.abs(beta).max())
    require_same(f"{name} robustness in the norm inf", found.robustness_in("inf"), 1 / np.abs(beta).sum())
    require_same(f"{name} cost", found.cost, literal_cost(found.weights))
    cheapest = found.local_minima[0]
    require_same(f"{name} best local minimum", [cheapest.cost / found.cost, cheapest.robustness * norm(beta)], [1, 1])
    _audit_certificate(name, z, found)
    tight = margins <= 1 + _TIGHT
    distance = kkt_distance(z[tight], found.weights)
    if not distance <= _CONVERGED:
        raise DisagreementError(
            f"{name} search has not converged: it reports a local optimum, but in the literal network the KKT "
            f"conditions fail by {distance:.2g} of the weights' norm."
        )


def _audit_certificate(name: str, z: Array, found: MaxMargin) -> None:
    """Derive the lower bound on the cost afresh from the multipliers λ, with u = Σλz.

    The network's output on u is at least Σλ. It is also a combination of the output weights' products with shifted
    copies of u, one for each choice of a cell in every kernel. So Σλ is at most the cost times the spectral norm
    of those copies. A bound from the convex hull must be no worse than that one, and no better than any kernels allow.
    """
    multipliers, sizes = found.multipliers, found.kernel_sizes
    require_same(f"{name} total of its multipliers", 1, np.abs(multipliers).sum())
    require_same(f"{name} gap", found.gap, 1 - found.cost_lower_bound / found.cost, CERTAINLY)
    if abs(found.gap - CERTIFIED_GAP) > CERTIFIED_GAP / 10 and found.certified_global != (found.gap < CERTIFIED_GAP):
        raise DisagreementError(f"{name} gap of {found.gap:.2g} contradicts what it says of its certificate.")
    if min(sum(sizes) - len(sizes) + 1, z.shape[1]) ** (z.ndim - 1) > _MOST_SHIFTS:
        return  # The solver falls back on a looser bound there.
    bound = _merged_bound(z, multipliers, sizes)
    if found.certificate == "eigenvalue":
        require_same(f"{name} lower bound on the cost", found.cost_lower_bound, bound, 10 * CERTAINLY * bound)
    elif found.certificate == "hull":
        require_ordered(f"{name} lower bound on the cost", bound, found.cost_lower_bound)
        require_ordered(f"{name} lower bound on the cost", found.cost_lower_bound, hull_ceiling(z, found))


def _merged_bound(z: Array, multipliers: Array, sizes: tuple[int, ...]) -> float:
    u, side = np.tensordot(multipliers, z, axes=1), z.shape[1]
    ways = np.eye(side)[0]  # Along one axis, how many choices of cells give each shift.
    for size in sizes:
        ways = np.sum([np.roll(ways, cell) for cell in range(size)], axis=0)
    copies = np.array(
        [
            np.roll(u, shift, axis=tuple(range(u.ndim))).ravel() * math.sqrt(math.prod(ways[lag] for lag in shift))
            for shift in itertools.product(np.flatnonzero(ways).tolist(), repeat=u.ndim)
        ]
    )
    return float(multipliers.sum()) / math.sqrt(np.linalg.eigvalsh(copies @ copies.T)[-1])


def audit_multipliers(z: Array, found: MaxMargin) -> None:
    """Raise `DisagreementError` if a plain search finds multipliers that give a better bound. It suits few samples."""
    search = minimize(
        lambda multipliers: -_merged_bound(z, multipliers, found.kernel_sizes) / found.cost,
        found.multipliers,
        bounds=[(1e-12, 1)] * len(z),
        options={"maxfun": 30 * len(z)},
    )
    what = f"For kernels {found.kernel_sizes}, the best bound from any multipliers"
    require_ordered(what, -search.fun * found.cost, found.cost_lower_bound, _BEST)


def hull_ceiling(z: Array, found: MaxMargin) -> float:
    """Return a number that no bound on the cost from the solver's multipliers can exceed.

    The best such bound is Σλ over the greatest norm that unit kernels can give to u = Σλz. This searches for those
    kernels one layer at a time, from the solver's kernels and from random ones.
    """
    u, kernels = np.tensordot(found.multipliers, z, axes=1), found.weights.kernels
    rng = np.random.default_rng(0)
    starts = [kernels, *([rng.standard_normal(kernel.shape) for kernel in kernels] for _ in range(_STARTS))]
    return float(found.multipliers.sum()) / max(_greatest_norm(u, start) for start in starts)


def _greatest_norm(u: Array, start: Sequence[Array]) -> float:
    """Replace each kernel in turn by the unit kernel that makes the last layer longest, and return that length."""

    def windows(image: Array, kernel: Array) -> Array:
        wrapped = np.pad(image, (0, len(kernel) - 1), mode="wrap")
        return sliding_window_view(wrapped, kernel.shape).reshape(image.size, kernel.size)

    kernels, squared = [kernel / norm(kernel) for kernel in start], 0.0
    for _ in range(_SWEEPS * len(kernels)):
        replaced, *kernels = kernels  # Layers commute, so the one that is replaced may come last.
        hidden = u
        for kernel in kernels:
            hidden = (windows(hidden, kernel) @ kernel.ravel()).reshape(u.shape)
        copies = windows(hidden, replaced)
        values, vectors = np.linalg.eigh(copies.T @ copies)
        kernels, squared = [*kernels, vectors[:, -1].reshape(replaced.shape)], values[-1]
    return math.sqrt(squared)
