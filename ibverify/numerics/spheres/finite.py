"""Networks of finite width in the NTK parametrisation, and their kernels by autograd."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch

from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor


@dataclass(frozen=True)
class Networks:
    """A batch of independent networks, stacked along the first axis of each parameter.

    A layer maps a to W·a/√(its fan-in). The only bias is the output's, `bias_factor`·`bias`, and `bias` is the
    parameter that is trained.
    """

    weights: tuple[torch.Tensor, ...]
    bias: torch.Tensor
    bias_factor: float
    negative_slope: float = 0.0

    @classmethod
    def sample(
        cls, count: int, widths: Sequence[int], beta: float, negative_slope: float, rng: np.random.Generator
    ) -> "Networks":
        """Draw `count` networks whose parameters are all standard normal.

        `widths` begins with the input's dimension and omits the output.
        """
        weights = tuple(tensor(rng.standard_normal((count, new, old))) for old, new in pairwise((*widths, 1)))
        return cls(weights, tensor(rng.standard_normal(count)), beta, negative_slope)

    def with_bias_trained_directly(self) -> "Networks":
        """Return the same functions, with the whole output bias as the trained parameter."""
        return replace(self, bias=self.bias_factor * self.bias, bias_factor=1.0)

    def without_cancellation(self) -> "Networks":
        """Return networks with all weights made positive, for bounding rounding errors.

        On positive inputs their kernels bound the size of every term in these networks' kernels.
        """
        return replace(self, weights=tuple(weight.abs() for weight in self.weights))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        """Return each network's output at one point."""
        signal = x.expand(len(self.bias), -1)
        for layer, weight in enumerate(self.weights):
            if layer:
                signal = torch.nn.functional.leaky_relu(signal, self.negative_slope)
            signal = torch.einsum("nij,nj->ni", weight, signal) / weight.shape[2] ** 0.5
        return signal[:, 0] + self.bias_factor * self.bias

    def kernels(self, points: Array) -> dict[str, Array]:
        """Return each network's empirical NNGP and NTK matrices at these points.

        Both are Gram matrices of the output's gradients. "ntk" takes all parameters. "nngp" takes the last layer's:
        the output is linear in those, and they are standard normal, so that is the outputs' covariance given the
        layers before.
        """
        *weights, bias = parameters = [part.detach().requires_grad_() for part in (*self.weights, self.bias)]
        live = replace(self, weights=tuple(weights), bias=bias)
        with torch.enable_grad():
            gradients = [torch.autograd.grad(live(x).sum(), parameters) for x in tensor(points)]
        grams = []
        for by_point in zip(*gradients, strict=True):
            rows = torch.stack([gradient.reshape(len(bias), -1) for gradient in by_point], dim=1)
            grams.append((rows @ rows.mT).cpu().numpy())
        return {"nngp": grams[-2] + grams[-1], "ntk": np.sum(grams, axis=0)}
