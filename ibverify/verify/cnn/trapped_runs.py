"""Training runs that end at a local minimum. They stand apart from their measurement so that reading them is quick."""

from dataclasses import dataclass, replace

import numpy as np

from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Weights


@dataclass(frozen=True)
class TrainingRun:
    """Gradient descent on the samples `z`, from the weights `start`, with a fixed step size."""

    z: Array
    start: Weights
    step_size: float


TRAPPED_RUN = TrainingRun(
    np.array([[2.0, -1.0]]), Weights(np.array([1.1, 0.9]), (np.array([1.0, 0.9]), np.array([0.9, 1.1]))), 0.1
)

DEEPLY_TRAPPED_RUN = replace(TRAPPED_RUN, z=np.array([[5.0, -4.0]]))
"""The same start ends below even the weaker bound of Eq. 89."""

SHALLOW_RUN = TrainingRun(
    np.array([[4.0, 1.0, 4.0, 1.0], [17.0, 15.0, 17.0, 15.0]]),
    Weights(np.array([2.0, -3.4, 2.2, -3.6]), (np.array([2.2, -5.2, 2.0]),)),
    0.01,
)
"""A single layer has a local minimum below Theorem 6's band: the predictor (14, −13, 14, −13)/86.

Its basin is narrow, and opens only once the margins are large. So this start fits the data already.
"""
