"""Certificates for deep networks, where the merged layers' bound leaves a gap: the convex hull, and then branching."""

import math
from dataclasses import replace

import numpy as np

from ibverify.errors import InputError, SolverError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn import branching
from ibverify.numerics.cnn.hull import Hull
from ibverify.numerics.cnn.power_search import Witness
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin, checked_bound
from ibverify.numerics.cnn.variant import Variant
from ibverify.numerics.cnn.working_set import WorkingSet
from ibverify.numerics.device import single_blas_thread

_USUAL_GAP = 0.01
_SPLITS, _UNASKED_SPLITS, _ENTRIES_FOR_A_SPLIT = 90, 10, 10**6
_PENALTY = 0.5  # The share of μ·‖β‖² beside cost², at the point found.


def tightened(samples: WorkingSet, variant: Variant, found: MaxMargin, gap: float | None, seed: int = 0) -> MaxMargin:
    """Raise an optimum's lower bound by the hull, and branch until it is within `gap` of the cost.

    A split can take half a second however small the data is. So without a `gap` only large data gets any, and few.
    """
    if found.certified_global or gap == 1:
        return found
    hull = Hull(variant.input_shape, variant.kernel_shapes)
    # The solver's own bound for one of the paper's layers is the hull's already.
    if not hull.reaches_hull or (variant.architecture and len(hull.kernel_shapes) == 1):
        return found
    q = variant.power(np.concatenate([kernel.ravel() for kernel in found.weights.kernels]))[0]
    with single_blas_thread():
        try:
            witness = Witness.of(samples, samples.solve(q))
            bound = hull.cost_bound(witness)
            if bound < found.cost * samples.scale * (1 - CERTIFIED_GAP):
                witness = hull.cheapest_mixture(samples, np.random.default_rng(seed))[1]
                bound = hull.cost_bound(witness)
        except (InputError, SolverError):
            return found  # The data is too badly scaled for these SVMs. The first bound still holds.
        found = _raised(found, bound / samples.scale, witness.multipliers, "hull")
        splits = _SPLITS
        if gap is None:
            entries = samples.count * math.prod(samples.input_shape)
            gap, splits = _USUAL_GAP, min(_UNASKED_SPLITS, entries // _ENTRIES_FOR_A_SPLIT)
        if splits and found.gap > max(gap, CERTIFIED_GAP) and branching.applies(variant.kernel_shapes):
            goal = found.cost * samples.scale, max(gap, CERTIFIED_GAP / 2)
            bound = branching.branch(samples, hull.kernel_shapes[0], q, *goal, splits)
            found = _raised(found, bound / samples.scale, found.multipliers, "branching")
    return found


def robustness_ceiling(samples: WorkingSet, variant: Variant, found: MaxMargin, goal: float) -> float:
    """Bound the robustness of every global minimiser from above, and try to get below `goal`.

    If cost² + μ·‖β‖² is at least B² for every network of margin 1, a minimiser has ‖β‖² ≥ (B² − cost²)/μ. This takes
    two layers that can be branched on, and is infinite for others: the hull alone is too loose.
    """
    kernel_shape, cost = max(variant.kernel_shapes, key=math.prod), found.cost * samples.scale
    if not branching.applies(variant.kernel_shapes) or found.robustness >= goal:
        return math.inf
    penalty = _PENALTY * (found.cost * found.robustness) ** 2
    enough = math.sqrt(cost**2 + penalty * (samples.scale / goal) ** 2)
    q = variant.power(np.concatenate([kernel.ravel() for kernel in found.weights.kernels]))[0]
    with single_blas_thread():
        bound = branching.branch(samples, kernel_shape, q, 1.002 * enough, 1e-3, _SPLITS, penalty)
    return samples.scale * math.sqrt(penalty / (bound**2 - cost**2)) if bound > cost else math.inf


def _raised(found: MaxMargin, bound: float, multipliers: Array, certificate: str) -> MaxMargin:
    least = checked_bound(bound, found.cost, found.rounding)
    if bound <= found.cost_lower_bound:
        return found
    certified = bound >= found.cost * (1 - CERTIFIED_GAP)
    return replace(
        found, cost_lower_bound=least, certified_global=certified, multipliers=multipliers, certificate=certificate
    )
