"""The phase transitions at the paper's dimension."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ibverify.numerics.spheres.distribution import Spheres
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.theory.spheres import figures as claims
from ibverify.verify.experiment import measures
from ibverify.verify.measurement import Measurement, between, exact, rounded
from ibverify.verify.settings import Settings
from ibverify.verify.spheres.predictions import thresholds
from ibverify.verify.spheres.transitions import Transitions, bias_steps, sweep_spheres


@dataclass(frozen=True)
class SizeSweep:
    kernel: NeuralKernel
    n: int
    seed: int


@dataclass(frozen=True)
class BiasSweep:
    kernel: NeuralKernel
    n: int
    least: float
    greatest: float
    seed: int


def ntk_sweep(settings: Settings) -> list[SizeSweep]:
    return [SizeSweep(NeuralKernel("ntk", 3, 0.1), 4000 if settings.profile == "paper" else 1650, settings.seed)]


@measures(claims.ntk_transitions, cases=ntk_sweep)
def ntk_by_sample_size(sweep: SizeSweep) -> Measurement:
    return _two_transitions(sweep_spheres(sweep.kernel, Spheres(), sweep.n, seed=sweep.seed), "spheres-fig2")


def nngp_sweep(settings: Settings) -> list[SizeSweep]:
    return [SizeSweep(NeuralKernel("nngp", 3, 0.1), 1000 if settings.profile == "paper" else 400, settings.seed)]


@measures(claims.nngp_transitions, cases=nngp_sweep)
def nngp_by_sample_size(sweep: SizeSweep) -> Measurement:
    result = sweep_spheres(sweep.kernel, Spheres(), sweep.n, seed=sweep.seed)
    return _two_transitions(result, "spheres-fig3")


def bias_sweep(settings: Settings) -> list[BiasSweep]:
    return [BiasSweep(NeuralKernel("nngp", 2, 0.0), 1000, 0.005, 0.1, settings.seed)]


@measures(claims.bias_transitions, cases=bias_sweep)
def nngp_by_bias(sweep: BiasSweep) -> Measurement:
    biases = bias_steps((sweep.least, sweep.greatest))
    result = sweep_spheres(sweep.kernel, Spheres(), sweep.n, biases=biases, seed=sweep.seed)
    return _two_transitions(result, "spheres-fig5")


def _first(reached: Any) -> Any:
    """For each seed, the number of the first step at which this is true, or one past the last step."""
    return np.where(reached.any(axis=1), reached.argmax(axis=1), reached.shape[1]) + 1


def _two_transitions(result: Transitions, name: str) -> Measurement:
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
