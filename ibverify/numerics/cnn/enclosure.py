"""The robustness of every global minimiser of Eq. 5 on a small instance, by branch and bound.

A certified cost does not pin the robustness: predictors of nearly equal cost can differ widely in
norm. So this covers all kernels by boxes, and bounds the minimisers that each box can hold.

A unit kernel's power is 1 + 2·Σ r_k·cos(k·ω), linear in its autocorrelations r, and the boxes lie in
r. For a fixed predictor the cost is convex in r, so layers of equal size may share one r. In 2D not
every r with non-negative power belongs to a kernel; that widens the enclosure but keeps it valid.
"""

import heapq
import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ibverify.errors import NotSeparableError, SolverError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.fourier import hartley, response
from ibverify.numerics.cnn.kernel_search import Layers, impulses
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin, WrongAnswerError, solve_from
from ibverify.numerics.cnn.working_set import WorkingSet

_ROUNDING = 1e-13
_FINE_GRID = {1: 48, 2: 12}
_TABULATED = 500
_DOUBT = 1e-3
_WIDTH = 1e-4
_MOST_CORNERS = 8  # As a power of 2.


@dataclass(frozen=True)
class Enclosure:
    """Every global minimiser has a norm between these two, and a cost from `least_cost` to that of `best`.

    It lies within `radius` of the predictor of `best`.
    """

    least_norm: float
    greatest_norm: float
    least_cost: float
    best: MaxMargin
    radius: float


@dataclass(frozen=True)
class _Group:
    """The layers of one size: their coordinates in a box, and 2·cos(k·ω) on two grids of frequencies."""

    size: int
    layers: int
    coordinates: slice
    cosines: Array
    fine_cosines: Array


@dataclass(frozen=True)
class _Box:
    """A box of autocorrelations, with bounds on the norm and cost of any global minimiser inside it.

    The transform of each such minimiser lies within `reach` of `predictor`.
    """

    centre: Array
    radius: Array
    least_norm: float
    greatest_norm: float
    least_cost: float
    predictor: Array
    reach: float


def enclose_minimisers(
    samples: WorkingSet, shape: Architecture, feasible: MaxMargin, *, solves: int = 300
) -> Enclosure:
    """Bound the norm of every global minimiser, to a relative `_WIDTH` or until `solves` SVMs are solved.

    `feasible` is any point of margin 1. If the boxes show that a cheaper one may exist, a local search starts from the
    most promising of them, and the enclosure is made again with what it finds.
    """
    boxes = _surviving_boxes(samples, shape, feasible, solves)
    promising = min(boxes, key=lambda box: box.least_cost)
    if promising.least_cost < feasible.cost * samples.scale * (1 - _DOUBT):
        rival = solve_from(samples, shape, _kernels_near(promising.centre, shape))
        if rival and rival.cost < feasible.cost * (1 - CERTIFIED_GAP):
            feasible, boxes = rival, _surviving_boxes(samples, shape, rival, solves)
    known = hartley(feasible.predictor * samples.scale, shape.dim).ravel()
    return Enclosure(
        min(box.least_norm for box in boxes) / samples.scale,
        max(box.greatest_norm for box in boxes) / samples.scale,
        min(box.least_cost for box in boxes) / samples.scale,
        feasible,
        max(float(np.linalg.norm(box.predictor - known)) + box.reach for box in boxes) / samples.scale,
    )


def _surviving_boxes(samples: WorkingSet, shape: Architecture, feasible: MaxMargin, solves: int) -> list[_Box]:
    """Halve the box of the widest bounds again and again, and return those that may hold a minimiser."""
    groups, limits = _coordinates(shape)
    ceiling = (feasible.cost * samples.scale) ** 2
    order = itertools.count()
    heap: list[tuple[float, int, _Box]] = []

    def consider(centre: Array, radius: Array) -> None:
        box = _bound(samples, shape, groups, centre, radius, ceiling)
        if box:
            heapq.heappush(heap, (box.least_norm - box.greatest_norm, next(order), box))

    consider(np.zeros_like(limits), limits)
    for _ in range(solves // 2 if len(limits) else 0):
        if not heap or -heap[0][0] <= _WIDTH * heap[0][2].greatest_norm:
            break
        box = heapq.heappop(heap)[2]
        step = np.zeros_like(limits)
        axis = box.radius.argmax()
        step[axis] = box.radius[axis] / 2
        consider(box.centre - step, box.radius - step)
        consider(box.centre + step, box.radius - step)
    if not heap:
        raise WrongAnswerError("Branch and bound excluded every kernel, so the feasible point's cost is wrong.")
    return [box for _, _, box in heap]


def _kernels_near(centre: Array, shape: Architecture) -> Layers:
    """Choose for each layer the tabulated kernel whose power is nearest to that at `centre`."""
    layers = impulses(shape)
    for group in _coordinates(shape)[0]:
        kernels, powers = _kernel_table(group.size, shape.dim)
        nearest = np.abs(powers - 1 - group.fine_cosines @ centre[group.coordinates]).sum(axis=1).argmin()
        layers = [kernels[nearest][None] if layer.shape[-1] == group.size else layer for layer in layers]
    return layers


@cache
def _kernel_table(size: int, dim: int) -> tuple[Array, Array]:
    kernels = np.random.default_rng(0).standard_normal((_TABULATED, *(size,) * dim))
    powers = np.abs(response(kernels, _FINE_GRID[dim], dim).reshape(_TABULATED, -1)) ** 2
    return kernels, powers / powers.mean(axis=1, keepdims=True)


def _bound(
    samples: WorkingSet, shape: Architecture, groups: list[_Group], centre: Array, radius: Array, ceiling: float
) -> _Box | None:
    """Bound the minimisers in a box whose cost² is at most `ceiling`. Return None if it holds none.

    Take any λ ≥ 0, with ζ the transform of Σλz. A minimiser β with power q has margin 1 and
    Σ|b|²/q ≤ ceiling. Expanding the square gives Σ|b − qζ|²/q ≤ ceiling − D(q), where D(q) is the dual
    value 2Σλ − Σq·|ζ|². That holds too with any q̄ ≥ q in place of q, and λ comes from the SVM at such a q̄.
    """
    q, least_q = np.ones(shape.n**shape.dim), np.ones(shape.n**shape.dim)
    corners = centre + radius * _corner_signs(len(centre))
    corner_q = np.ones((len(corners), len(q)))
    for group in groups:
        middle, reach = centre[group.coordinates], radius[group.coordinates]
        if (1 + group.fine_cosines @ middle + np.abs(group.fine_cosines) @ reach).min() < -_ROUNDING:
            return None
        power, spread = 1 + group.cosines @ middle, np.abs(group.cosines) @ reach + _ROUNDING
        q *= np.maximum(power + spread, _ROUNDING) ** group.layers
        least_q *= np.maximum(power - spread, 0) ** group.layers
        corner_q *= np.maximum(1 + corners[:, group.coordinates] @ group.cosines.T + _ROUNDING, 0) ** group.layers
    q = q.reshape(shape.input_shape)
    try:
        separator = samples.solve(q)
    except NotSeparableError as error:
        if (error.residual / samples.scale) ** 2 * ceiling < 1 / 2:
            return None
        raise SolverError("The instance is too close to inseparable to enclose.") from None
    energy = samples.dual_energy(separator)
    total, at_top = float(separator.multipliers.sum()), float(np.vdot(q, energy))
    # Σλz can be a small difference of long vectors, whose rounding grows with λ.
    terms = separator.multipliers @ np.abs(samples.rows[separator.support])
    rounding = _ROUNDING * (ceiling + float(np.vdot(q.ravel() * np.sqrt(energy).ravel(), terms)))
    # Σq·|ζ|² is convex in each group's coordinates, so over the box it is greatest at a corner. This loses
    # only the square of the box's size, where q̄ loses its first power. λ is rescaled to suit it.
    at_corner = min(float((corner_q @ energy.ravel()).max()) + rounding, at_top) if len(corners) else at_top
    factor = total / at_corner
    duals = 2 * total - at_top - rounding, factor * total - factor**2 * rounding
    if max(duals) > ceiling:
        return None
    near, nearer = (math.sqrt(q.max() * (ceiling - dual)) for dual in duals)
    top, bottom = (math.sqrt(np.vdot(powers * powers, energy)) for powers in (q, least_q))
    low, high = max(top - near, factor * bottom - nearer, 0.0), min(top + near, factor * top + nearer)
    if not low <= high:
        return None
    zeta = factor * separator.multipliers @ samples.rows[separator.support]
    predictor, swing = (q.ravel() + least_q) / 2 * zeta, float(np.linalg.norm((q.ravel() - least_q) / 2 * zeta))
    return _Box(centre, radius, low, high, math.sqrt(max(*duals, 0)), predictor, nearer + swing)


@cache
def _corner_signs(coordinates: int) -> Array:
    """Return a row of signs for each corner of a box, or no rows where there are too many to visit."""
    if coordinates > _MOST_CORNERS:
        return np.empty((0, coordinates))
    return np.array(list(itertools.product((-1.0, 1.0), repeat=coordinates)))


@cache
def _coordinates(shape: Architecture) -> tuple[list[_Group], Array]:
    """Group the layers by size, and say how far from 0 each autocorrelation can lie."""
    groups: list[_Group] = []
    limits: list[float] = []
    for size in sorted(set(shape.kernel_sizes) - {1}):
        lags = [k for k in itertools.product(range(1 - size, size), repeat=shape.dim) if k > (0,) * shape.dim]
        coordinates = slice(len(limits), len(limits) + len(lags))
        # A shift by k splits the kernel into paths, and a path of m entries has top eigenvalue cos(π/(m+1)).
        limits += [math.cos(math.pi / (math.ceil(size / max(map(abs, k))) + 1)) + _ROUNDING for k in lags]
        cosines = [_cosines(lags, points, shape.dim) for points in (shape.n, _FINE_GRID[shape.dim])]
        groups.append(_Group(size, shape.kernel_sizes.count(size), coordinates, *cosines))
    return groups, np.array(limits)


def _cosines(lags: list[tuple[int, ...]], points: int, dim: int) -> Array:
    frequencies = np.indices((points,) * dim).reshape(dim, -1).T
    return np.asarray(2 * np.cos(2 * np.pi / points * (frequencies @ np.array(lags).T)))
