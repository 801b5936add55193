"""Measure the stopping rule of Eq. 90: as printed on given directions, and as corrected on the trainer itself."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ibverify.errors import DisagreementError, SolverError
from ibverify.language.interval import Interval
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.trainer import Protocol, Stop, Trainer
from ibverify.theory.cnn import misprints as claims
from ibverify.theory.cnn.exact_network import dot, grid
from ibverify.theory.cnn.proofs import misprints as proof
from ibverify.verify.cnn.agreement import require_same
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import ROUNDING, Measurement, around

_EPOCHS_APART = 25  # Eq. 90.
_MOST_CHECKS = 200
_Z = np.array([[3.0, 1.0, 0.0, -1.0], [1.0, 2.0, 2.0, 0.0]])
_NETWORKS = ((1,), (2,), (4,), (2, 3))
_SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Directions:
    """Two successive predictors of a training run."""

    earlier: Array
    later: Array


@dataclass(frozen=True)
class RuleCheck:
    """One use of the stopping rule in one of a few fixed runs. `before_end` counts back from the run's last check."""

    run: int
    before_end: int


@dataclass(frozen=True)
class _Check:
    """A run at one check: its weights, and what the trainer found."""

    weights: Weights
    turn: float
    stop: Stop


def nearby_directions(draw: Draw) -> Directions:
    earlier = draw.array("earlier", draw.integer("n", 2, 8))
    turn = draw.array("turn", len(earlier)) * draw.magnitude("size", 1e-6, 1e-3)
    return Directions(earlier, (earlier + turn) * draw.magnitude("growth", 1, 10))


def _direction(predictor: Array) -> list[Interval]:
    """Enclose the entries of a predictor at norm 1."""
    entries = grid(predictor.tolist())
    length = Interval.point(dot(entries, entries)).sqrt()
    return [Interval.point(entry) / length for entry in entries.values()]


def _cosine_and_chord(earlier: Array, later: Array) -> tuple[Interval, Interval]:
    """Enclose the cosine between two predictors, and the distance between their directions."""
    if not (earlier.any() and later.any() and earlier.shape == later.shape):
        raise SolverError("The predictors must have one shape, and neither may be zero.")
    first, second = grid(earlier.tolist()), grid(later.tolist())
    lengths = Interval.point(dot(first, first) * dot(second, second)).sqrt()
    steps = (a - b for a, b in zip(_direction(earlier), _direction(later), strict=True))
    squared_chord = sum((abs(step) * abs(step) for step in steps), Interval.point(0))
    return Interval.point(dot(first, second)) / lengths, squared_chord.sqrt()


_TURNS = [Directions(np.array([1.0, 0.0]), np.array([1.0, turn])) for turn in (0.0, 1.41e-4, 2e-4)]


@measures(claims.stopping_rule, over=nearby_directions, cases=_TURNS, search=40)
def angle_between(instance: Directions) -> Measurement:
    cosine, chord = _cosine_and_chord(instance.earlier, instance.later)
    return Measurement({claims.gamma: cosine, claims.chord: chord}, certified=True)


@lru_cache(maxsize=1)
def checks_of_runs() -> list[list[_Check]]:
    """Train the fixed runs together, and record each of them every 25 epochs until it stops."""
    shapes = [Architecture.for_input(_Z.shape[1:], sizes) for sizes in _NETWORKS]
    trainer = Trainer(_Z, shapes, _SEEDS, Protocol("paper", step_size=0.3))
    history: list[list[_Check]] = [[] for _ in range(len(shapes) * len(_SEEDS))]
    for _ in range(_MOST_CHECKS):
        state = trainer.state
        for run, (checks, weights) in enumerate(zip(history, trainer.ensemble.unpack(state.parameters), strict=True)):
            if not checks or checks[-1].stop is Stop.RUNNING:
                checks.append(_Check(weights, float(state.turn[run]), Stop(int(state.stops[run]))))
        if trainer.finished:
            break
        for _ in range(_EPOCHS_APART):
            trainer.run_epoch()
    return history


_CHECKS = [RuleCheck(run, before_end) for run in range(len(_NETWORKS) * len(_SEEDS)) for before_end in (0, 1)]


@measures(claims.corrected_stopping_rule, cases=_CHECKS)
def rule_in_training(instance: RuleCheck) -> Measurement:
    """Take the chord and the decision from the trainer, and the cosine from the literal network's predictors."""
    checks = checks_of_runs()[instance.run]
    if not 0 <= instance.before_end < len(checks) - 1:
        raise SolverError("The run has no such check.")
    earlier, later = checks[-2 - instance.before_end], checks[-1 - instance.before_end]
    first, second = network.predictor(earlier.weights), network.predictor(later.weights)
    cosine, chord = _cosine_and_chord(first, second)
    fired = later.stop is Stop.STOPPING_RULE
    if later.stop is not Stop.RUNNING and chord.floats()[0] ** 2 / 2 > 1.001 * claims.THRESHOLD:
        raise DisagreementError(f"The trainer stopped a run whose direction still moved by {chord.floats()[0]:.3g}.")
    # A turn that is reported too large would otherwise only keep the claim's hypothesis from being met.
    require_same("The trainer's turn, as a chord,", np.sqrt(2 * later.turn), chord.floats()[0], 1e-9)
    reported = around(np.sqrt(2 * later.turn), 10 * ROUNDING)
    objects = {proof.size: len(first), proof.earlier: _direction(first), proof.later: _direction(second)}
    return Measurement({claims.gamma: cosine, claims.chord: reported, claims.rule_fired: fired}, objects=objects)
