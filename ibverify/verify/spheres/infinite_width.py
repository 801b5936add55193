"""Random finite networks beside the recursions, and gradient flow beside a fresh solve."""

from dataclasses import dataclass

import numpy as np
from flint import arb

from ibverify.errors import InputError, require_integer
from ibverify.language.evaluation import Entries
from ibverify.language.formula import Named
from ibverify.language.interval import Interval, rational
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.seeds import random_stream
from ibverify.numerics.spheres.finite import Networks
from ibverify.numerics.spheres.kernels import KINDS, NeuralKernel
from ibverify.theory.spheres import homogeneity
from ibverify.theory.spheres import infinite_width as claims
from ibverify.theory.spheres.ball_kernel import precision, with_bias
from ibverify.theory.spheres.flow import total_change
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, exact, rounded, sample_mean
from ibverify.verify.engine.settings import Settings
from ibverify.verify.spheres.generators import TrainingSet, small_training_sets
from ibverify.verify.spheres.regression import BallRegression
from ibverify.verify.spheres.widths import kernels_by_width

# An acute, a nearly right and an obtuse angle, and two lengths.
_POINTS = np.array([[1.5, 0.0], [1.2, 0.9], [-1.1, 1.25]])
_PAIRS = np.triu_indices(len(_POINTS))
_BETA = 0.2
_BATCHES = 100
_NARROW_BATCH = 1600

# Student's interval is exact for Gaussian batches. These are a little skewed, which by Cramér's expansion
# raises a tail by exp(z³·skew/(3√N)): under 10 for z = 6 at the sizes used. So each asks for less than its share.
_SKEW_MARGIN = 30

_SYMBOLS = {
    "nngp": (claims.nngp_limit, claims.nngp_recursion, claims.nngp_wide, claims.nngp_error_8, claims.nngp_error_32),
    "ntk": (claims.ntk_limit, claims.ntk_recursion, claims.ntk_wide, claims.ntk_error_8, claims.ntk_error_32),
}


@dataclass(frozen=True)
class Ensemble:
    """A sample of random networks: for each depth up to `depth`, 100 batches of `batch` networks."""

    depth: int
    width: int
    batch: int
    seed: int

    def __post_init__(self) -> None:
        for name, least in (("depth", 1), ("width", 1), ("batch", 1), ("seed", 0)):
            require_integer(name, getattr(self, name), least)


@dataclass(frozen=True)
class Flow:
    """A training set, and the values of f_0 at its points and then at its probe."""

    data: TrainingSet
    start: Array

    def __post_init__(self) -> None:
        if self.start.shape != (len(self.data.labels) + 1,):
            raise InputError("A flow needs one starting value for each training point, and one for the probe.")


def ensembles(settings: Settings) -> list[Ensemble]:
    return [
        Ensemble(4, 160, 100, settings.seed) if settings.profile == "paper" else Ensemble(3, 64, 100, settings.seed)
    ]


def flows(draw: Draw) -> Flow:
    data = small_training_sets(draw)
    count = len(data.labels) + 1
    return Flow(data, draw.array("start", count) if draw.integer("from_elsewhere", 0, 3) == 3 else np.zeros(count))


def sampled_kernels(depth: int, width: int, batch: int, seed: int) -> dict[str, tuple[Array, Array]]:
    """Return for each kind of kernel the recursion's values, and random networks' values by batch.

    Both are divided by the recursion's largest entry.
    """
    rng = random_stream(seed, "finite networks", depth, width)
    widths = [_POINTS.shape[1]] + [width] * (depth - 1)
    batches = [Networks.sample(batch, widths, _BETA, 0.0, rng).kernels(_POINTS) for _ in range(_BATCHES)]
    found = {}
    for kind in KINDS:
        limit = NeuralKernel(kind, depth, _BETA)(tensor(_POINTS), tensor(_POINTS)).cpu().numpy()[_PAIRS]
        samples = np.array([kernels[kind][:, *_PAIRS] for kernels in batches])
        found[kind] = limit / limit.max(), samples / limit.max()
    return found


@measures(claims.nngp_limit, claims.ntk_limit, cases=ensembles)
def kernels_of_random_networks(ensemble: Ensemble) -> Measurement:
    """Measure the mean kernels of wide networks, and how far single narrow networks lie from the limit."""
    depths = range(1, ensemble.depth + 1)
    wide = [sampled_kernels(depth, ensemble.width, ensemble.batch, ensemble.seed) for depth in depths]
    narrow = [sampled_kernels(2, width, _NARROW_BATCH, ensemble.seed) for width in (8, 32)]
    values: dict[Named, object] = {}
    for kind, (claim, recursion, mean, *errors) in _SYMBOLS.items():
        miss = claim.false_alarm / _SKEW_MARGIN / (len(wide) + len(narrow))
        values[recursion] = [rounded(found[kind][0], 1.0) for found in wide]
        values[mean] = [
            _widened(sample_mean(found[kind][1].mean(axis=1), miss), max(depth - 2, 0) / ensemble.width)
            for depth, found in zip(depths, wide, strict=True)
        ]
        for error, found in zip(errors, narrow, strict=True):
            limit, samples = found[kind]
            (square,) = sample_mean(np.square(samples - limit).mean(axis=(1, 2)), miss)
            values[error] = square and abs(square).sqrt()
    return Measurement(values, figure=kernels_by_width(16 * ensemble.width, ensemble.seed))


def _widened(entries: Entries, allowance: float) -> Entries:
    either_way = Interval(rational(-allowance), rational(allowance))
    return tuple(entry and entry + either_way for entry in entries)


@measures(claims.flow_ends_at_regression, over=flows, examples=40)
def end_of_gradient_flow(flow: Flow) -> Measurement:
    """Follow gradient flow to its end, and solve the regression beside it."""
    data, bias = flow.data, flow.data.kernel.beta
    *at_points, at_probe = flow.start.tolist()
    with precision():
        model = BallRegression(data)
        probe = model.row(model.place(data.probe, data.probe_label))
        *matrix, row = (with_bias(entries, bias) for entries in (*model.bias_free, probe))
        residuals = [arb(value) - label for value, label in zip(at_points, data.labels.tolist(), strict=True)]
        change = total_change(matrix, row, residuals)
        values: dict[Named, object] = {
            claims.f_0: exact(flow.start),
            claims.f_infinity: None if change is None else change + at_probe,
            homogeneity.f: model.predict(bias, probe),
        }
    return Measurement(values, certified=True)
