"""The distance from the data to a module's decision boundary: exact if it is linear, and otherwise bounded."""

import math
from dataclasses import dataclass

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.modules.network import Network
from ibverify.numerics.modules.relu_layers import NotReluError, ReluLayers
from ibverify.numerics.norms import dual_order, length, steepest

_ATTACKED = 64
_STEPS, _HALVINGS = 10, 24


@dataclass(frozen=True)
class Robustness:
    """The least distance from a sample to the boundary lies between `lower` and `upper`.

    `upper` is "exact" for a linear model. Otherwise it is the length of the best "attack", or infinite if none
    succeeded. `lower` is None where nothing certifies one, and `remark` says why. `signed` is `upper` while every
    sample is classified rightly, and otherwise minus the distance of the worst one.
    """

    upper: float
    lower: float | None
    method: str
    signed: float
    remark: str = ""


def robustness(network: Network, order: float, rng: np.random.Generator) -> Robustness:
    """Measure the distances at the network's present weights, in the ℓp norm of this `order`."""
    scores, dual, layers, remark = network.outputs(), dual_order(order), None, ""
    wrong = scores * network.y <= 0
    try:
        layers = ReluLayers.of(network, rng)
    except NotReluError as error:
        remark = f"No lower bound is certified, because {error}."
    if layers and not layers.slopes:
        size = length(layers.matrices[0], dual)
        distances = np.abs(scores) / size if size else np.where(scores, math.inf, 0)
        least = float(distances.min())
        return Robustness(least, least, "exact", -float(distances[wrong].max()) if wrong.any() else least)
    estimates = np.abs(scores) / np.maximum(np.linalg.norm(network.slopes(network.x)[1], dual, axis=1), 1e-300)
    worst = np.flatnonzero(wrong)[np.argsort(-estimates[wrong])[:_ATTACKED]]
    chosen = np.union1d(np.argsort(estimates)[:_ATTACKED], worst)
    distances = _attack(network, network.x[chosen], scores[chosen], scores, order)
    upper, lower = float(distances.min()), None
    if layers:
        ceiling = upper if math.isfinite(upper) else length(network.x, order)
        lower = layers.certified_radius(network.x, np.sign(scores), ceiling, dual)
    return Robustness(upper, lower, "attack", -float(distances[wrong[chosen]].max()) if wrong.any() else upper, remark)


def _attack(network: Network, x: Array, own: Array, scores: Array, order: float) -> Array:
    """Return for each point the length of a change that was seen to bring its score to zero, or beyond.

    Each step projects the point onto the boundary as linearised where the last step ended, and a bisection pulls
    every success back. Searches start at the point, toward the nearest sample across the boundary, and toward 0.
    """
    signs, best = np.sign(own), np.where(own == 0, 0, math.inf)

    def shortened(change: Array) -> Array:
        crossed = signs * network.outputs(x + change) <= 0
        low, high = np.zeros(len(x)), np.ones(len(x))
        for _ in range(_HALVINGS if crossed.any() else 0):
            middle = (low + high) / 2
            across = signs * network.outputs(x + middle[:, None] * change) <= 0
            low, high = np.where(across, low, middle), np.where(across, middle, high)
        change = np.where(crossed, high, 1)[:, None] * change
        np.fmin(best, np.where(crossed, np.linalg.norm(change, order, axis=1), math.inf), out=best)
        return np.asarray(change)

    squares = (network.x**2).sum(axis=1) - 2 * x @ network.x.T
    nearest = np.where(signs[:, None] * scores <= 0, squares, math.inf).argmin(axis=1)
    for change in (np.zeros_like(x), shortened(network.x[nearest] - x), shortened(-x)):
        for step in range(_STEPS):
            values, slopes = network.slopes(x + change)
            aim = steepest(slopes, order) * ((slopes * change).sum(axis=1) - values)[:, None]
            change = np.where(np.isfinite(aim).all(axis=1, keepdims=True), 1.02 * aim, change)
            if step % 3 == 0:
                change = shortened(change)
    return best
