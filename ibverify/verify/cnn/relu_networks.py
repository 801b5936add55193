"""Measure Theorem 10 on ReLU networks, by the training that users' own modules get."""

from dataclasses import replace

import numpy as np

from ibverify.theory.cnn.training import relu_limit, stationarity
from ibverify.theory.training_run import kkt_residual, settled
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, between
from ibverify.verify.training_runs import TrainingRun, draw_run, measure_run

_EPOCHS = 30
_SETTLING = 0.04  # Twice the turn, for each unit of growth, that a settled run may still make.
_EXCLUSIVE_OR = TrainingRun(
    x=np.array([[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]]),
    y=np.array([1.0, 1.0, -1.0, -1.0]),
    hidden=(12,),
    seed=0,
    loss="exponential",
    epochs=_EPOCHS,
    stretch=0.0,
)


def long_runs(draw: Draw) -> TrainingRun:
    return replace(draw_run(draw, ("exponential",), 1), epochs=_EPOCHS)


@measures(relu_limit, over=long_runs, cases=[_EXCLUSIVE_OR, replace(_EXCLUSIVE_OR, epochs=2)], examples=10, search=0)
def relu_network_at_rest(run: TrainingRun) -> Measurement:
    """Train, and measure the KKT residual. The short run shows that fitting the data is not enough."""
    values = measure_run(run, None, None).values
    entries = values[kkt_residual]
    residual = entries[0] if isinstance(entries, tuple) else None
    least, most = residual.floats() if residual else (np.nan, np.nan)
    return Measurement({settled: values[settled], stationarity: between(1 - most, 1 - least + _SETTLING)})
