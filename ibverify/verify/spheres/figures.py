"""The phase transitions at the paper's dimension."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ibverify.errors import InputError, SolverError
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.numerics.spheres.mlp import Descent, Design
from ibverify.studies.spheres.networks import train_networks
from ibverify.studies.spheres.predictions import thresholds
from ibverify.studies.spheres.transitions import Transitions, bias_steps, sweep_spheres
from ibverify.theory.formula import Named
from ibverify.theory.spheres import figures as claims
from ibverify.theory.spheres.vocabulary import r1, r2
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, between, exact, rounded
from ibverify.verify.engine.settings import Settings

_JUDGED_BIASES = {
    11.0: (claims.a_adv_low, claims.bias_low),
    13.2: (claims.a_adv_middle, claims.bias_middle),
    15.5: (claims.a_adv_high, claims.bias_high),
}


@dataclass(frozen=True)
class SizeSweep:
    """A kernel, to be measured at every sample size up to n."""

    kernel: NeuralKernel
    n: int
    seed: int


@dataclass(frozen=True)
class BiasSweep:
    """A kernel, to be measured on n points at biases from `least` to `greatest`."""

    kernel: NeuralKernel
    n: int
    least: float
    greatest: float
    seed: int


@dataclass(frozen=True)
class NetworkSweep:
    """The output biases from which finite networks are trained, each on `seeds` training sets."""

    biases: tuple[float, ...]
    seeds: int
    seed: int

    def __post_init__(self) -> None:
        if not set(_JUDGED_BIASES) <= set(self.biases):
            raise InputError(f"The biases must include {', '.join(map(str, _JUDGED_BIASES))}.")


def ntk_sweep(settings: Settings) -> list[SizeSweep]:
    return [SizeSweep(NeuralKernel("ntk", 3, 0.1), 4000 if settings.profile == "paper" else 1650, settings.seed)]


@measures(claims.ntk_transitions, cases=ntk_sweep)
def ntk_by_sample_size(sweep: SizeSweep) -> Measurement:
    return _two_transitions(sweep_spheres(sweep.kernel, Spheres(), sweep.n, seed=sweep.seed), "spheres-fig2")


def nngp_sweep(settings: Settings) -> list[SizeSweep]:
    return [SizeSweep(NeuralKernel("nngp", 3, 0.1), 1000 if settings.profile == "paper" else 400, settings.seed)]


@measures(claims.nngp_transitions, cases=nngp_sweep)
def nngp_by_sample_size(sweep: SizeSweep) -> Measurement:
    return _two_transitions(sweep_spheres(sweep.kernel, Spheres(), sweep.n, seed=sweep.seed), "spheres-fig3")


def bias_sweep(settings: Settings) -> list[BiasSweep]:
    return [BiasSweep(NeuralKernel("nngp", 2, 0.0), 1000, 0.005, 0.1, settings.seed)]


@measures(claims.bias_transitions, cases=bias_sweep)
def nngp_by_bias(sweep: BiasSweep) -> Measurement:
    biases = bias_steps((sweep.least, sweep.greatest))
    result = sweep_spheres(sweep.kernel, Spheres(), sweep.n, biases=biases, seed=sweep.seed)
    return _two_transitions(result, "spheres-fig5")


def network_sweep(settings: Settings) -> list[NetworkSweep]:
    if settings.profile == "paper":
        further = (6.0, 9.0, 12.0, 12.4, 12.8, 13.6, 14.0, 14.5, 18.0)
        return [NetworkSweep(tuple(sorted((*_JUDGED_BIASES, *further))), 8, settings.seed)]
    return [NetworkSweep(tuple(_JUDGED_BIASES), 1, settings.seed)]


@measures(claims.network_transitions, cases=network_sweep)
def networks_by_bias(sweep: NetworkSweep) -> Measurement:
    """Measure Figure 6: train a network from each bias, and read its adversarial accuracy and final bias."""
    spheres = Spheres()
    result = train_networks(
        Design(), Descent(), spheres, 100, sweep.biases, seeds=sweep.seeds, test_points=500, seed=sweep.seed
    )
    if not result.curve("fitted").all():
        raise SolverError("A network did not fit its training set.")
    values: dict[Named, object] = {r1: exact(spheres.r1), r2: exact(spheres.r2)}
    remarks = []
    for start, symbols in _JUDGED_BIASES.items():
        accuracy, bias = (result.curve(name)[:, sweep.biases.index(start)] for name in ("adversarial", "output_bias"))
        values |= dict(zip(symbols, map(exact, (accuracy, bias)), strict=True))
        remarks.append(f"From {start:g} the output bias ends at {bias.mean():.2f}, with a_adv = {accuracy.mean():.2f}.")
    return Measurement(values, figure=replace(result.figures[0], name="spheres-fig6"), remarks=tuple(remarks))


def _first(reached: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return for each seed the number of the first step at which this is true, or one past the last step."""
    return np.asarray(np.where(reached.any(axis=1), reached.argmax(axis=1), reached.shape[1]) + 1)


def _two_transitions(result: Transitions, name: str) -> Measurement:
    """Read from a sweep where the adversarial accuracy jumps, and where g crosses the thresholds."""
    adversarial, g = result.curve("adversarial"), result.curve("g")
    error = np.abs(g / result.curve("gamma")) * result.curve("gamma_error")
    first_jump = _first(adversarial > 0)
    crossings = [between(_first(g + error > level), _first(g - error > level)) for level in thresholds(result.spheres)]
    before = result.curve("test")[np.arange(len(g)), np.maximum(first_jump - 2, 0)]
    table = result.table()
    return Measurement(
        {
            claims.first_jump: first_jump,
            claims.second_jump: _first(adversarial == 1),
            claims.first_crossing: crossings[0],
            claims.second_crossing: crossings[1],
            claims.last_a_adv: exact(adversarial[:, -1]),
            claims.train_accuracy: exact(result.curve("train").min(axis=1)),
            claims.test_accuracy: rounded(before),
        },
        figure=replace(result.figures[0], name=name),
        remarks=tuple(
            f"{table.header[0].capitalize()}, {source}: {first} and {second}." for source, first, second in table.rows
        ),
    )
