"""Gradient descent on the exponential loss (Definition 11), and where it is heading.

The loss falls like 1/t, so the margins grow like log t and no run of descent gets near its limit.
But the steps shrink with the loss, so the tail of a run is gradient flow, and the flow can be followed
in a time that counts the logarithm of ‖θ‖.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from scipy.integrate import ODEintWarning, odeint
from scipy.special import softmax

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.fourier import waves
from ibverify.numerics.device import tensor

SHARPNESS = 1e5
"""The flow is followed as if the margins never grew past about this value."""

_FLOW_TIME = 1000.0
_SETTLED = 1e-7


@dataclass(frozen=True)
class Descent:
    """Where gradient descent stopped: the weights, the steps taken, and the logarithm of the loss."""

    weights: Weights
    steps: int
    log_loss: float


def log_loss(margins: torch.Tensor) -> torch.Tensor:
    """Return the logarithm of the mean exponential loss, which is finite for any finite margins."""
    return torch.logsumexp(-margins, dim=-1) - math.log(margins.shape[-1])


def gradient_descent(z: Array, start: Weights, step_size: float, *, steps: int, until_log_loss: float) -> Descent:
    """Run plain full-batch descent on the literal network, until the loss is low or the steps are used."""
    batch = tensor(z)
    layers = [tensor(layer).requires_grad_() for layer in start.layers]
    for step in range(steps + 1):
        loss = log_loss(network.forward(layers, batch))
        reached = loss.item()
        if not reached < 700:
            raise SolverError(f"Gradient descent diverged at step {step}. Use a smaller step size.")
        if reached <= until_log_loss or step == steps:
            break
        gradients = torch.autograd.grad(loss, layers)
        with torch.no_grad():
            for layer, gradient in zip(layers, gradients, strict=True):
                layer.sub_(gradient, alpha=step_size * math.exp(reached))
    output, *kernels = (layer.detach().cpu().numpy() for layer in layers)
    return Descent(Weights(output, tuple(kernels)), step, reached)


def flow_limit(z: Array, start: Weights) -> Weights:
    """Return the direction in which gradient flow ends, scaled to least margin 1. This is for small networks.

    `start` must classify every sample. With θ = ρ·u and ‖u‖ = 1, the flow is along g = Σp_i·∇m_i(u),
    where m are the margins and p = softmax(−ρ^(L+1)·m). In the time s = log ρ, du/ds = g/(u·g) − u.
    """
    field = _Margins(z, start)
    degree = len(start.layers)
    radius = math.sqrt(start.squared_norm)
    first = start.flat() / radius
    least = field.at(first)[0].min()
    if not least > 0:
        raise SolverError("The flow must start from weights that classify every sample. Train for longer.")

    def velocity(u: Array, time: float) -> Array:
        margins, jacobian = field.at(u)
        sharpness = min(np.exp(degree * (math.log(radius) + time)), SHARPNESS / max(margins.min(), least))
        pull = softmax(-sharpness * margins) @ jacobian
        return np.asarray(pull / (u @ pull) - u)

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ODEintWarning)  # The end point is checked below.
        last = odeint(velocity, first, [0, _FLOW_TIME], rtol=1e-8, atol=1e-11, mxstep=4000)[-1]
        settled = np.linalg.norm(velocity(last, _FLOW_TIME)) <= _SETTLED
    least = field.at(last)[0].min()
    if not (settled and least > 0):
        raise SolverError("The direction of the weights had not settled when the flow was stopped.")
    return start.with_entries(last / least ** (1 / degree))


class _Margins:
    """Computes the margins and their Jacobian in the flattened weights, in Fourier space (Lemma 16)."""

    def __init__(self, z: Array, like: Weights) -> None:
        shape = like.architecture
        sides = (waves(shape.n, len(layer)) for layer in like.layers)
        bases = [side if shape.dim == 1 else np.kron(side, side) for side in sides]
        self._bases = np.hstack(bases) / math.sqrt(z[0].size)
        self._layer_of = np.repeat(np.arange(len(bases)), [layer.size for layer in like.layers])
        self._members = self._layer_of[:, None] == np.arange(len(bases))
        self._others = ~np.eye(len(bases), dtype=bool)
        self._data = (z.reshape(len(z), -1) @ self._bases[:, : z[0].size]).conj()

    def at(self, flat: Array) -> tuple[Array, Array]:
        spectra = (self._bases * flat) @ self._members
        without = np.where(self._others, spectra[:, None, :], 1).prod(axis=2)
        jacobian = (self._data @ (self._bases * without[:, self._layer_of])).real
        return jacobian @ flat / len(self._others), jacobian
