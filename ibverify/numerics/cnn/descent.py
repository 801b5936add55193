"""Gradient descent on the exponential loss (Definition 11), and where it is heading.

The loss falls like 1/t, so the margins grow like log t and no run of descent gets near its limit.
But the steps shrink with the loss, so the tail of a run is gradient flow, and the flow can be followed
in a time that counts the logarithm of ‖θ‖.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice, pairwise

import numpy as np
import torch
from scipy.integrate import ODEintWarning, odeint

from ibverify.errors import SolverError
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.kkt import FourierMargins
from ibverify.numerics.device import tensor

SHARPNESS = 1e5
"""The flow is followed as if the margins never grew past about this value."""

_FLOW_TIME = 1000.0
_SETTLED = 1e-7
_LEAST_DOUBLINGS, _DOUBLINGS = 20, 200  # More would overflow the gradient of a network of two convolutions.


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
    run = _descend(z, start, lambda state, _: step_size * math.exp(state.log_loss))
    return next(state for state in run if state.log_loss <= until_log_loss or state.steps == steps)


def descent_limit(z: Array, start: Weights) -> Descent:
    """Run descent on one sample, with steps as long as the weights, until their direction stops moving.

    Theorem 10 allows any step sizes. With one sample these are stable, and the direction converges geometrically.
    Nothing is asked of the point at which it stops.
    """
    run = _descend(z, start, lambda state, slope: norm(state.weights.flat()) / slope if slope > 0 else 0.0)
    for before, after in islice(pairwise(run), _DOUBLINGS):
        first, second = (state.weights.flat() / norm(state.weights.flat()) for state in (before, after))
        if norm(second - first) <= _SETTLED and after.steps >= _LEAST_DOUBLINGS:
            return after
    raise SolverError("The direction of the weights had not settled when descent was stopped.")


def _descend(z: Array, start: Weights, step_for: Callable[[Descent, float], float]) -> Iterator[Descent]:
    """Yield every point of a run of gradient descent on the literal network, from the start on.

    `step_for` takes the present point and the norm of the log-loss's gradient, and gives the step along that gradient.
    """
    batch, weights = tensor(z), start
    for step in count():
        layers = [tensor(layer).requires_grad_() for layer in weights.layers]
        loss = log_loss(network.forward(layers, batch))
        state = Descent(weights, step, loss.item())
        if not state.log_loss < 700:
            raise SolverError(f"Gradient descent diverged at step {step}. Use a smaller step size.")
        yield state
        gradients = [gradient.cpu().numpy() for gradient in torch.autograd.grad(loss, layers)]
        size = step_for(state, math.hypot(*map(np.linalg.norm, gradients)))
        output, *kernels = (layer - size * gradient for layer, gradient in zip(weights.layers, gradients, strict=True))
        weights = Weights(output, tuple(kernels))


def flow_limit(z: Array, start: Weights) -> Weights:
    """Return the direction in which gradient flow ends, scaled to least margin 1. This is for small networks.

    `start` must classify every sample. With θ = ρ·u and ‖u‖ = 1, the flow is along g = Σp_i·∇m_i(u),
    where m are the margins and p = softmax(−ρ^(L+1)·m). In the time s = log ρ, du/ds = g/(u·g) − u.
    """
    field = FourierMargins(start.architecture, z * math.exp(-start.architecture.log_gain))
    degree = len(start.layers)
    radius = math.sqrt(start.squared_norm)
    first = start.flat() / radius
    least = (field.jacobian(first) @ first).min() / degree
    if not least > 0:
        raise SolverError("The flow must start from weights that classify every sample. Train for longer.")

    def velocity(u: Array, time: float) -> Array:
        jacobian = field.jacobian(u)
        margins = jacobian @ u / degree
        sharpness = min(np.exp(degree * (math.log(radius) + time)), SHARPNESS / max(margins.min(), least))
        pull = np.exp(sharpness * (margins.min() - margins)) @ jacobian  # The softmax's divisor cancels below.
        return np.asarray(pull / (u @ pull) - u)

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ODEintWarning)  # The end point is checked below.
        last = odeint(velocity, first, [0, _FLOW_TIME], rtol=1e-8, atol=1e-11, mxstep=4000)[-1]
        settled = np.linalg.norm(velocity(last, _FLOW_TIME)) <= _SETTLED
    least = (field.jacobian(last) @ last).min() / degree
    if not (settled and least > 0):
        raise SolverError("The direction of the weights had not settled when the flow was stopped.")
    return start.with_entries(last / least ** (1 / degree))
