"""The best output weights for fixed kernels: an SVM on the literal network's last hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.svm import separate

_RANGE = 1e100


@dataclass(frozen=True)
class Readout:
    """The best output weights for fixed kernels.

    `weights` has the SVM's own solution as its output layer. Nothing rescales it to margin 1.

    No output weights of norm 1 reach a margin above `widest` with these kernels.
    """

    weights: Weights
    widest: float


def best_readout(z: Array, kernels: Sequence[Array]) -> Readout:
    """Solve the SVM on the features that the literal network computes with these kernels."""
    rows = network.features(kernels, z).reshape(len(z), -1)
    lengths = [norm(row) for row in rows]
    if not 1 / _RANGE < min(lengths) <= max(lengths) < _RANGE:
        raise SolverError("A sample vanishes or overflows under these kernels.")
    separator = separate(rows)
    # The least margin is at most the margin of any point in the samples' convex hull.
    nearest = separator.multipliers @ rows[separator.support] / separator.multipliers.sum()
    return Readout(Weights(separator.w.reshape(z.shape[1:]), tuple(kernels)), norm(nearest))
