"""Definition 1 for a linear model, solved as it is written and without Lemma 12's formula."""

import numpy as np
from scipy.linalg import lstsq

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array, norm


def distances(predictor: Array, z: Array) -> Array:
    """Return each sample's distance to the decision boundary.

    That is the norm of the shortest η with β·(z + η) = 0, found as the least-norm solution of this one equation.
    """
    if not predictor.any():
        raise SolverError("The zero predictor has no decision boundary.")
    equation = predictor.reshape(1, -1) / np.abs(predictor).max()
    perturbations = lstsq(equation, -equation @ z.reshape(len(z), -1).T)[0]
    return np.array([norm(perturbation) for perturbation in perturbations.T])
