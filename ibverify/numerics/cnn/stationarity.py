"""The optimality conditions of Eq. 21 at given weights, by autograd through the literal network."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import null_space
from scipy.optimize import nnls

from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.device import tensor


@dataclass(frozen=True)
class Stationarity:
    """The terms of the KKT conditions at some weights.

    At a KKT point `pull` = Σλ_i·∇f(z_i) equals the flattened weights, and λ_i = 0 unless margin i is 1.

    `curvature` is the least eigenvalue of the Lagrangian's Hessian along the tight constraints. Where it
    is positive, a KKT point is a strict local minimum.
    """

    margins: Array
    multipliers: Array
    pull: Array
    curvature: float


def margin_gradients(z: Array, weights: Weights) -> Array:
    """Return the gradient of each sample's margin in the flattened weights, as a row."""
    layers = [tensor(layer).requires_grad_() for layer in weights.layers]
    rows = np.empty((len(z), sum(layer.size for layer in weights.layers)))
    for row, sample in zip(rows, z, strict=True):
        gradients = torch.autograd.grad(network.forward(layers, tensor(sample[None]))[0], layers)
        row[:] = torch.cat([gradient.flatten() for gradient in gradients]).cpu().numpy()
    return rows


def kkt_distance(z: Array, weights: Weights) -> float:
    """Return the least ‖θ − Σλ_i·∇f(z_i)‖/‖θ‖ over λ ≥ 0, for a network of any size. `z` are its tight samples.

    The multipliers are fitted in the span of the gradients, which has at most one dimension for each sample.
    """
    rows, theta = margin_gradients(z, weights), weights.flat()
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 1e-14 * values[-1]
    roots, basis = np.sqrt(values[kept]), vectors[:, kept].T
    multipliers = nnls(roots[:, None] * basis, basis @ (rows @ theta) / roots, maxiter=100 * len(z))[0]
    return norm(theta - multipliers @ rows) / norm(theta)


def stationarity(z: Array, weights: Weights, tight: float) -> Stationarity:
    """Fit multipliers λ ≥ 0 to the samples whose margin is within `tight` of the least."""
    batch = tensor(z)
    sizes = [layer.size for layer in weights.layers]

    def margins_at(flat: torch.Tensor) -> torch.Tensor:
        layers = [part.reshape(layer.shape) for part, layer in zip(flat.split(sizes), weights.layers, strict=True)]
        return network.forward(layers, batch)

    point = tensor(weights.flat())
    margins = margins_at(point).cpu().numpy()
    jacobian = margin_gradients(z, weights)
    support = margins <= margins.min() + tight
    multipliers = np.zeros(len(z))
    multipliers[support] = nnls(jacobian[support].T, weights.flat(), maxiter=1000)[0]

    fixed = tensor(multipliers)
    hessian = torch.autograd.functional.hessian(lambda flat: fixed @ margins_at(flat), point).cpu().numpy()
    tangent = null_space(jacobian[multipliers > tight * multipliers.max()])
    curvatures = np.linalg.eigvalsh(tangent.T @ (np.eye(len(hessian)) - hessian) @ tangent)
    return Stationarity(margins, multipliers, multipliers @ jacobian, float(curvatures.min(initial=np.inf)))
