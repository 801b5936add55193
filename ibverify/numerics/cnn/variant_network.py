"""A variant of the linear CNN as a torch module."""

import math

import numpy as np
import torch
from torch.nn import functional

from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Weights
from ibverify.numerics.cnn.variant import ChannelWeights, Variant
from ibverify.numerics.device import tensor

_GAIN = 0.1
_MOST_PRODUCTS = 1 << 26


def literal_predictor(weights: Weights) -> Array:
    """Return β as the gradient in the input of the literal network, whose convolutions are direct sums."""
    hidden = x = tensor(weights.output[None, :1]).requires_grad_()
    for kernel in map(tensor, weights.kernels):
        padding = [amount for side in reversed(kernel.shape[2:]) for amount in (0, side - 1)]
        wrapped = functional.pad(hidden, padding, mode="circular")
        correlate = functional.conv1d if x.ndim == 3 else functional.conv2d
        # torch holds all the products' factors at once, so a wide kernel goes a few rows at a time.
        rows = max(1, _MOST_PRODUCTS // (kernel[0, :, 0].numel() * x.numel()))
        parts = (
            correlate(wrapped.narrow(2, place * rows, x.shape[2] + part.shape[2] - 1), part)
            for place, part in enumerate(kernel.split(rows, 2))
        )
        hidden = sum(parts, tensor(0)) / math.sqrt(x.numel())
    return np.asarray(torch.autograd.grad((hidden * tensor(weights.output)).sum(), x)[0][0, 0].cpu().numpy())


class LinearCnn(torch.nn.Module):
    """The network for training, from Xavier's normal initialisation with gain 0.1 and a bias of 0.

    It forms its predictor by FFT, and never convolves the batch.
    """

    def __init__(self, variant: Variant, seed: int) -> None:
        super().__init__()
        rng, self._variant = np.random.default_rng(seed), variant

        def layer(shape: tuple[int, ...], fans: int) -> torch.nn.Parameter:
            return torch.nn.Parameter(torch.from_numpy(rng.normal(0, _GAIN * math.sqrt(2 / fans), shape)))

        kernels = (layer(shape, sum(shape[:2]) * math.prod(shape[2:])) for shape in variant.layer_shapes)
        self.kernels = torch.nn.ParameterList(kernels)
        shape = (variant.channels, *variant.input_shape)
        self.output = layer(shape, math.prod(shape) + 1)
        self.bias = torch.nn.Parameter(torch.zeros((), dtype=torch.float64), requires_grad=variant.bias)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        sides = self._variant.input_shape
        spectrum = torch.fft.rfftn(self.output, sides)
        for kernel in list(self.kernels)[::-1]:
            spectrum = (spectrum[:, None] * torch.fft.rfftn(kernel, sides, norm="ortho")).sum(0)
        return batch.flatten(1) @ torch.fft.irfftn(spectrum[0], sides).flatten() + self.bias  # type: ignore[no-any-return]

    def weights(self) -> ChannelWeights:
        output, *kernels = (np.array(layer.detach().cpu().numpy()) for layer in (self.output, *self.kernels))
        return ChannelWeights(output, tuple(kernels))
