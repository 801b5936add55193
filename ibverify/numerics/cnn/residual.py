"""How far a network of any size is from a KKT point of Eq. 21."""

import numpy as np
import torch
from scipy.optimize import nnls

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.ensemble import Ensemble, Parameters

_CANDIDATES = 1000


def kkt_residual(z: Array, weights: Weights, margins: Array) -> float:
    """Measure the distance from a KKT point, from 0 at one to at most 1. The `margins` must be positive.

    It is the least, over multipliers λ ≥ 0 on the samples of least margin, of the root sum of squares of
    two relative errors: θ − Σλ_i·∇f(z_i), and the complementary slack (L + 1)·Σλ_i·(m_i − min m)/‖θ‖².
    """
    nearest = np.argsort(margins, kind="stable")[:_CANDIDATES]
    copies = Ensemble([weights.architecture] * len(nearest))
    parameters = copies.pack([weights] * len(nearest))
    gradients = _rows(copies.pull_back(parameters, copies.spectra(parameters), copies.coordinates(z[nearest])))
    theta = _rows(parameters)[0]
    size = float(np.linalg.norm(theta))
    system = np.column_stack([gradients, len(weights.layers) * (margins[nearest] - margins.min()) / size]).T
    try:
        return float(nnls(system / np.abs(system).max(), np.append(theta / size, 0), maxiter=30 * len(nearest))[1])
    except RuntimeError:
        raise SolverError("The multipliers of the KKT residual did not converge.") from None


def _rows(parameters: Parameters) -> Array:
    return torch.cat([torch.view_as_real(parameters.output).flatten(1), parameters.kernels.flatten(1)], 1).cpu().numpy()
