"""Measure what `ibverify.margin` and `ibverify.train` return when they are called as a user calls them.

Every answer is recomputed through the literal network first, so a fault on these paths raises an alarm.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ibverify.errors import DisagreementError, NotSeparableError, SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn.lag_grams import LagGrams
from ibverify.numerics.cnn.solver import MaxMargin
from ibverify.numerics.device import current_device
from ibverify.studies.cnn.margin import Margins, margin
from ibverify.studies.cnn.optimum import checked_optimum
from ibverify.studies.cnn.train import train
from ibverify.theory.cnn import consequences as claims
from ibverify.theory.cnn import vocabulary
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.agreement import CERTAINLY, require_ordered, require_same
from ibverify.verify.cnn.optimum_audit import audit_multipliers, audit_optimum, hull_ceiling
from ibverify.verify.cnn.robustness import dense_robustness, rounding_of, separability_assumed
from ibverify.verify.cnn.training_audit import audit_report, audit_steps
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, around

_AUDITED_RUNS = 4
_GAP = 0.3


@dataclass(frozen=True)
class MarginCall:
    """A call of `margin` on `samples` separable points of this `shape`, which their number seeds.

    The points are `gap` from a boundary. If `smooth`, neighbouring entries are alike, as in images.
    """

    samples: int
    shape: tuple[int, ...]
    networks: tuple[tuple[int, ...], ...]
    gap: float = _GAP
    smooth: bool = False


@dataclass(frozen=True)
class TrainCall:
    """A call of `train` on the samples z = y·x."""

    z: Array
    networks: tuple[tuple[int, ...], ...]
    mode: str
    epochs: int
    seeds: int = 1
    batch_size: int = 64


def _gaussian_points(samples: int, *shape: int, gap: float = _GAP, smooth: bool = False) -> Array:
    """Return Gaussian points z = y·x, labelled by a random direction and moved a little off its boundary."""
    rng = np.random.default_rng(samples)
    points, direction = rng.standard_normal((samples, *shape)), rng.standard_normal(shape)
    if smooth:
        points = points.cumsum(axis=-1)
    sides = np.sign(np.tensordot(points, direction, axes=len(shape))).reshape(-1, *(1,) * len(shape))
    return np.asarray(sides * points + gap * direction / norm(direction))


def _labelled(z: Array) -> tuple[Array, Array]:
    """Return samples x and alternating labels y with y·x = z."""
    labels = np.resize([1.0, -1.0], len(z))
    return z * labels.reshape(-1, *(1,) * (z.ndim - 1)), labels


def _in_band(optima: Margins, rows: Sequence[tuple[MaxMargin, float, float]]) -> Measurement:
    """Measure networks, each given as the optimum of its architecture, its signed margin and its excess cost."""
    z = optima.dataset.z
    distances, excess = np.array([row[1:] for row in rows]).T
    error = 10 * max(rounding_of(z, found) * found.robustness for found, _, _ in rows)
    return Measurement(
        {
            vocabulary.dim: z.ndim - 1,
            vocabulary.prod_s: [found.weights.architecture.size_product for found, _, _ in rows],
            vocabulary.margin: around(distances, error),
            vocabulary.eps: around(np.abs(distances), error),
            vocabulary.eps_dense: dense_robustness(z, optima.dense),
            claims.excess: around(excess, (1 + excess) * (error / np.abs(distances) + CERTAINLY / 10)),
        }
    )


_MARGIN_CALLS = (
    MarginCall(200, (16,), ((1,), (3,), (16,), (2, 3), (1, 4))),
    MarginCall(150, (6, 6), ((2,), (6,), (2, 2))),
    MarginCall(9, (9, 9), ((2,), (3,), (5,), (2, 2))),
    MarginCall(6, (25,), ((2,), (5,), (3, 3))),
    # So many samples are solved from a working set, with warm starts.
    MarginCall(5000, (4, 4), ((1,), (2,)), gap=1e-6, smooth=True),
    MarginCall(4, (80,), ((40,),)),  # So wide a kernel is transformed by the FFT.
)


@measures(claims.excess_cost, cases=_MARGIN_CALLS)
def optima_as_called(call: MarginCall) -> Measurement:
    """Solve Eq. 5 with the default options, and for few samples again through Gram matrices, as for photos."""
    z = _gaussian_points(call.samples, *call.shape, gap=call.gap, smooth=call.smooth)
    try:
        optima = margin(_labelled(z), call.networks, device=current_device())
    except (NotSeparableError, SolverError) as error:
        raise DisagreementError(
            f"The points were built with a margin of {call.gap}, but the solver says: {error}"
        ) from None
    grams = LagGrams(z, degree=2) if len(z) < z[0].size else None
    for found in optima.results:
        audit_optimum(z, found)
        if z.ndim == 2 and len(found.kernel_sizes) == 1:  # By spectral factorisation the certificate is tight.
            require_same(
                "The least cost of one layer on signals", found.cost, found.cost_lower_bound, 1e-4 * found.cost
            )
        # At these sizes the bound is that of the convex hull, and its sums of squares lose nothing.
        require_same("The hull's bound", found.cost_lower_bound, hull_ceiling(z, found), 1e-3 * found.cost)
        if grams:
            again = checked_optimum(z, found.weights.architecture, samples=grams)
            audit_optimum(z, again)
            audit_multipliers(z, again)
            bounds, costs = (again.cost_lower_bound, found.cost_lower_bound), (again.cost, found.cost)
            require_ordered("The least cost", max(bounds), min(costs))
    return _in_band(optima, [(found, found.robustness, 0.0) for found in optima.results])


def train_calls(draw: Draw) -> TrainCall:
    """Draw a short training by one of the paper's protocols, on samples too short for its steps to be unstable."""
    shape = generators.architectures(draw, sides=(6, 3), widest=(3, 2), depth=2)
    z = generators.separable_points(draw, shape, most=2)
    z = np.concatenate([z, z]) / max(map(norm, z)) * draw.real("longest", 1, 3)
    return TrainCall(z, (shape.kernel_sizes,), draw.one_of("mode", ("paper-photos", "paper")), epochs=20)


_TRAIN_CALLS = (
    TrainCall(_gaussian_points(70, 4), ((1,), (3,), (2, 3)), "paper", epochs=10),
    TrainCall(300 * _gaussian_points(5, 5, 5), ((2,), (4, 3)), "paper-photos", epochs=3, seeds=2, batch_size=2),
    # So many runs take the trainer's path through torch, as on a GPU.
    TrainCall(_gaussian_points(3, 24, 24), ((1,), (3,), (2, 2)), "paper", epochs=2, seeds=18, batch_size=2),
    TrainCall(_gaussian_points(12, 4, 4), ((1,), (3,), (2, 2)), "normalised", epochs=4),
    # This comes near the lower bound.
    TrainCall(np.array([[[1.05, 0.05], [0.05, 0.05]]] * 2), ((1,), (2,)), "normalised", epochs=8),
)


@measures(claims.excess_cost, over=train_calls, cases=_TRAIN_CALLS, examples=8, search=0)
@separability_assumed()
def training_as_called(call: TrainCall) -> Measurement:
    """Train, repeat a few of the runs literally, and measure those that classify every sample."""
    training = train(
        _labelled(call.z),
        call.networks,
        device=current_device(),
        mode=call.mode,
        epochs=call.epochs,
        seeds=call.seeds,
        batch_size=call.batch_size,
    )
    runs = training.results
    for run in runs[:: -(-len(runs) // _AUDITED_RUNS)]:
        audit_steps(call.z, run, training.protocol, call.epochs)
        audit_report(call.z, run)
    fitted = [(run.optimum, run.margin, run.cost_above_optimum) for run in runs if run.cost_above_optimum is not None]
    return _in_band(training.optima, fitted or [(run.optimum, run.margin, np.nan) for run in runs])
