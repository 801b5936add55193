"""Fully connected networks with no bias but the output's, trained by gradient descent on the squared loss."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from ibverify.errors import SolverError, require_choice, require_integer, require_real
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.kernels import input_divisor

PARAMETRISATIONS = ("standard", "ntk")

_STANDARD_STEP = 0.04
_NTK_STEP = 1.5  # Over the greatest curvature of the loss.
_NTK_MOMENTUM = 0.95
_POWER_STEPS = 8


@dataclass(frozen=True)
class Design:
    """A network's shape, and how its parameters start. `depth` counts weight layers.

    "standard": weights start as torch's Linear has them, uniform within ±1/√fan-in, and the output bias is a
    parameter that starts at β. "ntk": all parameters start standard normal, a layer divides by √fan-in, and the
    output bias is β·b. Either way `input_scale="sqrt-d"` multiplies the inputs by d^(1/4).
    """

    parametrisation: str = "standard"
    width: int = 1000
    depth: int = 3
    negative_slope: float = 0.0
    input_scale: str = "d"

    def __post_init__(self) -> None:
        require_choice("parametrisation", self.parametrisation, PARAMETRISATIONS)
        require_integer("width", self.width, 1)
        require_integer("depth", self.depth, 1)
        require_real("negative_slope", self.negative_slope, -1, 1)
        input_divisor(self.input_scale, 1)

    def training_bytes(self, dim: int, n: int) -> int:
        """Estimate the memory for training on n points.

        It counts the weights with their gradients, velocities and float64 copies, the activations, and torch's
        objects.
        """
        hidden = self.depth - 1
        weights = dim * (self.width if hidden else 1) + max(hidden - 1, 0) * self.width**2 + self.width
        return 32 * weights + 32 * n * self.width * hidden + 8192 * self.depth


@dataclass(frozen=True)
class Descent:
    """The settings of full-batch descent on the mean of (f − y)²/2, until no residual exceeds `tolerance`.

    None takes the parametrisation's own value: a step of 0.04 without momentum for "standard", and for "ntk" 1.5 over
    the loss's greatest curvature at the start, with momentum 0.95.
    """

    step: float | None = None
    momentum: float | None = None
    tolerance: float = 0.02
    max_steps: int = 5000

    def __post_init__(self) -> None:
        if self.step is not None:
            require_real("step", self.step, 1e-20, 1e20)
        if self.momentum is not None:
            require_real("momentum", self.momentum, 0, 0.9999)
        require_real("tolerance", self.tolerance, 1e-5, 1)
        require_integer("max_steps", self.max_steps, 1)


class Mlp(torch.nn.Module):
    """A network of the given design, with random weights and an output bias set by `beta`.

    Its parameters are float32, which halves the time of training. It computes in the type of its input.
    """

    def __init__(self, design: Design, dim: int, beta: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.design, standard = design, design.parametrisation == "standard"
        shapes = [(new, old) for old, new in pairwise((dim, *[design.width] * (design.depth - 1), 1))]
        self._factors = [1.0 if standard else old**-0.5 for _, old in shapes]
        self._factors[0] *= math.sqrt(dim / input_divisor(design.input_scale, dim))
        self._bias_factor = 1.0 if standard else beta
        starts = (rng.uniform(-1, 1, s) / math.sqrt(s[1]) if standard else rng.standard_normal(s) for s in shapes)
        self.weights = torch.nn.ParameterList(tensor(start).float() for start in starts)
        self.bias = torch.nn.Parameter(tensor(beta if standard else rng.standard_normal()).float())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer, (weight, factor) in enumerate(zip(self.weights, self._factors, strict=True)):
            if layer:
                x = torch.nn.functional.leaky_relu(x, self.design.negative_slope)
            x = torch.nn.functional.linear(x if factor == 1 else x * factor, weight.to(x.dtype))
        return x[:, 0] + self._bias_factor * self.bias.to(x.dtype)

    @property
    def output_bias(self) -> float:
        return self._bias_factor * self.bias.item()

    def outputs(self, points: Array) -> Array:
        """Evaluate the network at these points in float64, without gradients."""
        with torch.no_grad():
            return np.asarray(torch.cat([self(batch) for batch in tensor(points).split(256)]).cpu())

    def curvature(self, x: torch.Tensor) -> float:
        """Estimate the loss's greatest curvature on these points, by power iteration.

        That is the greatest eigenvalue of the tangent kernel matrix, divided by the number of points.
        """
        outputs, vector = self(x), x.new_ones(len(x))
        for _ in range(_POWER_STEPS):
            probe = (vector / vector.norm()).requires_grad_()
            gradients = torch.autograd.grad(outputs, self._trained(), probe, create_graph=True)
            (vector,) = torch.autograd.grad(gradients, probe, [part.detach() for part in gradients], retain_graph=True)
        return float(vector.norm()) / len(x)

    def fit(self, points: Array, labels: Array, descent: Descent) -> int:
        """Train the network in place, and return the number of steps taken. Raise `SolverError` if it diverges."""
        x, y = tensor(points).float(), tensor(labels).float()
        step, momentum = descent.step or _STANDARD_STEP, descent.momentum or 0.0
        if self.design.parametrisation == "ntk":
            momentum = _NTK_MOMENTUM if descent.momentum is None else momentum
            step = descent.step or _NTK_STEP / max(self.curvature(x), 1e-20)
        # Written out because torch.optim imports torch's compiler, which takes longer than many a run.
        parameters = self._trained()
        velocities = [torch.zeros_like(parameter) for parameter in parameters]
        for taken in range(descent.max_steps + 1):
            residuals = self(x) - y
            worst = residuals.abs().max().item()
            if not worst < 1e30:
                raise SolverError(f"Gradient descent diverged after {taken} steps of {step:.3g}. Use a smaller step.")
            if worst <= descent.tolerance or taken == descent.max_steps:
                break
            gradients = torch.autograd.grad(residuals.square().mean() / 2, parameters)
            with torch.no_grad():
                for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
                    parameter.sub_(velocity.mul_(momentum).add_(gradient) if momentum else gradient, alpha=step)
        return taken

    def _trained(self) -> list[torch.nn.Parameter]:
        """Return the parameters that training moves: all but those frozen by `requires_grad_(False)`."""
        return [parameter for parameter in self.parameters() if parameter.requires_grad]
