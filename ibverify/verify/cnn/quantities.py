"""Measure, on one instance, the quantities that a conjecture about linear CNNs can name."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ibverify.errors import DisagreementError, SolverError
from ibverify.language.claim import Claim
from ibverify.language.evaluation import Outcome, judge
from ibverify.language.interval import Interval
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.enclosure import enclose_minimisers
from ibverify.numerics.cnn.kkt import stationary_point
from ibverify.numerics.cnn.one_layer import norm_range, predictor_radius
from ibverify.numerics.cnn.rough import promising_kernels
from ibverify.numerics.cnn.solver import MaxMargin, solve_from
from ibverify.numerics.cnn.stationarity import stationarity
from ibverify.numerics.cnn.working_set import WorkingSet
from ibverify.studies.cnn.optimum import checked_optimum
from ibverify.verify.cnn import summaries
from ibverify.verify.cnn.agreement import CERTAINLY, require_ordered, require_same
from ibverify.verify.cnn.robustness import dense_robustness, require_consistent, rounding_of
from ibverify.verify.engine.explorer import LooseMeasurement, named
from ibverify.verify.engine.measurement import Measurement, around, between

MOST_LAGS = 4
"""Branch and bound is too slow for kernels with more autocorrelations than this."""

_SOLVES = (60, 400, 4000)
_MOST_ENCLOSED = 4096  # Entries of the data.
_MOST_PAIRED = 8
_AGREEMENT = 1e-7
_ALLOWANCE = 1e-9
_CLEARLY = 1e-3


@dataclass(frozen=True)
class Start:
    """Samples `z`, and the kernels from which Newton's method seeks a stationary point."""

    z: Array
    kernels: tuple[Array, ...]

    @property
    def architecture(self) -> Architecture:
        return Architecture.for_input(self.z.shape[1:], map(len, self.kernels))


def sizes(shape: Architecture) -> dict[str, Any]:
    """Return the architecture's sizes by name. `s` is unknown unless all kernels have one size."""
    side = shape.kernel_sizes[0] if len(set(shape.kernel_sizes)) == 1 else None
    return {"n": shape.n, "dim": shape.dim, "L": shape.depth, "s": side, "prod_s": shape.size_product}


def lags(shape: Architecture) -> int:
    """Count the autocorrelations of the kernels, which is the dimension that branch and bound must search."""
    return int(sum(((2 * size - 1) ** shape.dim - 1) // 2 for size in set(shape.kernel_sizes)))


def of_one_sample(z: Array) -> dict[str, Any]:
    """Return the exact quantities for one sample and kernels of size 1. The only stationary predictor is z/‖z‖²."""
    entries = [Interval.point(entry) for entry in z.ravel().tolist()]
    length = reduce(Interval.__add__, (entry * entry for entry in entries)).sqrt()
    robustness = dict.fromkeys(("eps", "eps_kkt", "eps_dense"), length)
    return robustness | {"cost": Interval.point(1) / length, "local_minimum": True}


def best_point(z: Array, shape: Architecture) -> MaxMargin:
    """Return the cheapest network that can be found for the samples.

    With several layers the solver's own starts miss narrow basins, so a table of kernels supplies one more start.
    """
    found = checked_optimum(z, shape, starts=2 if shape.depth == 1 else 1)
    if found.certified_global or shape.depth == 1 or len(z) > _MOST_PAIRED:
        return found
    rival = solve_from(WorkingSet(z), shape, promising_kernels(z, shape))
    if rival and rival.cost < found.cost and network.outputs(rival.weights, z).min() >= 1 - rounding_of(z, rival):
        require_ordered("The least cost", found.cost_lower_bound, rival.cost, rounding_of(z, rival))
        return replace(rival, cost_lower_bound=min(max(found.cost_lower_bound, rival.cost_lower_bound), rival.cost))
    return found


def reading(claim: Claim, z: Array, dense: MaxMargin, found: MaxMargin, known: dict[str, Any]) -> LooseMeasurement:
    """Measure the minimisers, and narrow the intervals until they decide the claim or the effort is spent.

    `found` is the best network known, and `known` holds quantities that are measured already. Unless `eps_kkt` is
    among them, it is that of the minimisers. The longest effort is kept for a likely violation.
    """
    shape = Architecture.for_input(z.shape[1:], found.kernel_sizes)
    shared = sizes(shape) | {"eps_dense": dense_robustness(z, dense)} | known
    for stage, (certain, likely) in enumerate(_of_minimisers(claim, z, shape, dense, found)):
        result = LooseMeasurement(named(claim, {"eps_kkt": certain["eps"]} | certain | shared))
        result.likely = Measurement(named(claim, {"eps_kkt": likely["eps"]} | likely | shared))
        if judge(claim, result.values).outcome is not Outcome.UNDECIDED:
            break
        if stage and judge(claim, result.likely.values).outcome is not Outcome.VIOLATED:
            break
    return result


def _of_minimisers(
    claim: Claim, z: Array, shape: Architecture, dense: MaxMargin, found: MaxMargin
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield ever narrower intervals for `eps`, `cost` and the predictor, each time with their best known values.

    `eps` covers every global minimiser. Only where branch and bound is out of reach does it lean on results of the
    paper, both proved: Lemma 5, and that no predictor is more robust than the dense one.
    """
    error = rounding_of(z, found) + rounding_of(z, dense)
    least, greatest = norm_range(z, found, error)
    least_cost, radius = found.cost_lower_bound, math.inf
    if summaries.summaries_of(claim):
        # Without a wider kernel the cost is the norm, and the predictors of margin 1 are a convex set.
        plain = found.cost * math.sqrt(max(1 - (least_cost / found.cost) ** 2, 0) + 10 * error)
        radius = plain if shape.size_product == 1 else predictor_radius(z, found, error)
        least, greatest = max(least, norm(found.predictor) - radius), min(greatest, norm(found.predictor) + radius)

    def values() -> tuple[dict[str, Any], dict[str, Any]]:
        low, high = 1 - error - _ALLOWANCE, 1 + error + _ALLOWANCE
        require_ordered("The norm of a minimiser", least, greatest, 2 * error)
        most = min(map(norm, z[found.multipliers > 0]))  # No predictor is more robust than a sample is long.
        certain = {
            "eps": between(low / greatest, high * min(most, 1 / least if least else math.inf)),
            "cost": between(low * least_cost, high * found.cost),
        }
        best = {"eps": found.robustness, "cost": found.cost}
        likely = {name: around(value, (error + 1e-3) * value) for name, value in best.items()}
        doubt, known = error * norm(found.predictor), sizes(shape)
        return (
            certain | summaries.enclosed(claim, found.predictor, radius + doubt, known),
            likely | summaries.enclosed(claim, found.predictor, doubt + 1e-3 / found.robustness, known),
        )

    if shape.size_product == 1 or lags(shape) > MOST_LAGS or z.size > _MOST_ENCLOSED:
        gain = math.exp(shape.dim / 2 * math.log(shape.size_product))
        least, greatest = max(least, dense.cost_lower_bound), min(greatest, gain * found.cost)
        least_cost = max(least_cost, dense.cost_lower_bound / gain)
        yield values()
        return
    if greatest < least * 1.001:
        yield values()
    for solves in _SOLVES:
        enclosure = enclose_minimisers(WorkingSet(z), shape, found, solves=solves)
        require_consistent(found, enclosure, error)
        least, greatest = max(least, enclosure.least_norm), min(greatest, enclosure.greatest_norm)
        radius = min(radius + norm(enclosure.best.predictor - found.predictor), enclosure.radius)
        found, least_cost = enclosure.best, max(least_cost, enclosure.least_cost)
        yield values()


def of_stationary_point(start: Start) -> dict[str, Any]:
    """Find a stationary point and measure it, if autograd through the literal network confirms that it is one.

    Beside the quantities, the result holds the point's own `kernels`.
    """
    point = stationary_point(start.z, start.kernels)
    margin = float(network.outputs(point.weights, start.z).min())
    length = max(map(norm, start.z))
    error = 2 * point.error * point.robustness + CERTAINLY * length
    signed = margin / norm(network.predictor(point.weights))
    require_same("The robustness of the stationary point", point.robustness, signed, error)
    if not margin > 0:
        raise SolverError("Rounding hides whether the stationary point classifies the data.")
    weights = point.weights.with_entries(point.weights.flat() / margin ** (1 / len(point.weights.layers)))
    literal = stationarity(start.z, weights, _AGREEMENT)
    robustness = 1 / norm(network.predictor(weights))
    residual = norm(literal.pull - weights.flat()) / norm(weights.flat())
    if point.robustness > _CLEARLY * length and point.error < _AGREEMENT / 100:
        require_same("The KKT residual of the stationary point", 0, residual, _CLEARLY)
        # A tiny multiplier leaves it open whether its constraint counts toward the curvature.
        pulls = literal.multipliers[literal.margins <= 1 + _CLEARLY]
        firm = abs(literal.curvature) > _CLEARLY and pulls.min() > _CLEARLY * pulls.max()
        if firm and point.strict_minimum != (literal.curvature > 0):
            raise DisagreementError("Newton's method and autograd differ on whether a point is a local minimum.")
    if not (residual <= _AGREEMENT and np.isclose(robustness, point.robustness, rtol=_AGREEMENT, atol=0)):
        raise SolverError("Rounding hides whether the point is stationary in the literal network.")
    return {
        "eps_kkt": around(point.robustness, (2 * point.error + _ALLOWANCE) * point.robustness),
        "local_minimum": point.strict_minimum if point.strict_minimum == (literal.curvature > 0) else None,
        "kernels": weights.kernels,
    }
