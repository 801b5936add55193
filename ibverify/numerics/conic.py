"""Small semidefinite programs over moments, with an upper bound that is verified from the dual.

SCS only proposes dual matrices. They are made positive semidefinite here, and whatever they then leave unexplained is
added to the bound. So an inaccurate or unfinished solve loosens the bound, and cannot make it wrong.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from ibverify.numerics.arrays import Array, Indices

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Maximin:
    """No feasible point has all its objectives above `bound`.

    `shares` is the mixture of the objectives that stays below the bound, and `point` is roughly the best point.
    """

    bound: float
    shares: Array
    point: Array


@cache
def triangle(size: int) -> tuple[Indices, Indices, Array]:
    """Return the rows, columns and factors that pack a symmetric matrix into a vector of the same norm."""
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1, math.sqrt(2))


def packed(matrices: Array) -> Array:
    """Pack the symmetric matrices in the last two axes."""
    rows, columns, factors = triangle(matrices.shape[-1])
    return np.asarray(matrices[..., rows, columns] * factors)


def unpacked(vectors: Array) -> Array:
    """Undo `packed`."""
    size = math.isqrt(2 * vectors.shape[-1])
    rows, columns, factors = triangle(size)
    matrices = np.empty((*vectors.shape[:-1], size, size))
    matrices[..., rows, columns] = matrices[..., columns, rows] = vectors / factors
    return matrices


def maximin(
    objectives: Array, unit: Array, blocks: Sequence[sparse.csr_array], accuracy: float, iterations: int
) -> Maximin:
    """Bound the greatest value of min(objectives @ y), over y with unit·y = 1, ‖y‖ ≤ 1 and every block ⪰ 0.

    A block maps y to a packed symmetric matrix. With dual matrices S ⪰ 0 and shares w, each such y has
    w·(objectives @ y) ≤ v·y ≤ t + ‖v − t·unit‖ for v = w @ objectives + Σ S @ block, whatever t is.
    """
    import scs

    count, blocks = len(objectives), sorted(blocks, key=lambda block: block.shape[0])
    sizes = [math.isqrt(2 * block.shape[0]) for block in blocks]
    cones = sparse.vstack(blocks, format="csr")
    level = np.concatenate([[0], np.ones(count), np.zeros(cones.shape[0])])[:, None]
    matrix = sparse.hstack([sparse.vstack([sparse.csr_array(np.vstack([unit, -objectives])), -cones]), level], "csc")
    data = {"A": matrix, "b": np.eye(1, len(level))[0], "c": -np.eye(1, len(unit) + 1, len(unit))[0]}
    cone = {"z": 1, "l": count + sizes.count(1), "s": [size for size in sizes if size > 1]}
    found = scs.solve(data, cone, eps_abs=accuracy, eps_rel=accuracy, max_iters=iterations, verbose=False)

    dual = np.nan_to_num(found["y"], posinf=0, neginf=0)
    shares = np.maximum(dual[1 : 1 + count], _ROUNDING)
    pieces = np.split(dual[1 + count :], np.cumsum([block.shape[0] for block in blocks[:-1]], dtype=int))
    pulls = np.concatenate([_semidefinite_part(piece) for piece in pieces])
    left = shares @ objectives + pulls @ cones - dual[0] * unit
    terms = shares @ np.abs(objectives) + np.abs(pulls) @ abs(cones)
    bound = (dual[0] + np.linalg.norm(left) + _ROUNDING * np.linalg.norm(terms)) / shares.sum()
    return Maximin(math.inf if math.isnan(bound) else float(bound), shares / shares.sum(), found["x"][:-1])


def _semidefinite_part(vector: Array) -> Array:
    if len(vector) == 1:
        return np.maximum(vector, 0)
    values, vectors = np.linalg.eigh(unpacked(vector))
    return packed(vectors * np.maximum(values, 0) @ vectors.T)
