"""The literal network of Definitions 2, 7 and 8, in torch. It uses no lemma.

Its convolutions are direct sums, unless one sample would take over 16 million products. Such a layer goes through the
FFT, and some of its entries are compared with their direct sums.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ibverify.errors import DisagreementError
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.device import tensor
from ibverify.numerics.lazy_torch import torch

_MOST_PRODUCTS = 1 << 24
_SPOT_CHECKS = 8


def convolve(kernel: torch.Tensor, batch: torch.Tensor) -> torch.Tensor:
    """Return k ⊛ h for each h of the batch: the circular cross-correlation, over √n in 1D and over n in 2D."""
    shape = Architecture.for_input(tuple(batch.shape[1:]), len(kernel))
    wrapped = torch.nn.functional.pad(batch[:, None], (0, len(kernel) - 1) * shape.dim, mode="circular")
    correlate = torch.nn.functional.conv1d if shape.dim == 1 else torch.nn.functional.conv2d
    at_a_time = _MOST_PRODUCTS // (kernel.numel() * shape.n**shape.dim)  # torch holds all the products' factors.
    if at_a_time >= len(batch):
        sums = correlate(wrapped, kernel[None, None])[:, 0]
    elif at_a_time:
        sums = torch.cat([correlate(part, kernel[None, None])[:, 0] for part in wrapped.split(at_a_time)])
    else:
        sums = _by_fft(kernel, batch, wrapped[:, 0])
    return torch.div(sums, shape.n ** (shape.dim / 2))


def _by_fft(kernel: torch.Tensor, batch: torch.Tensor, wrapped: torch.Tensor) -> torch.Tensor:
    """Correlate through the FFT, and compare a few entries of the first sample with the definition."""
    sides = batch.shape[1:]
    sums: torch.Tensor = torch.fft.irfftn(torch.fft.rfftn(batch, sides) * torch.fft.rfftn(kernel, sides).conj(), sides)
    with torch.no_grad():
        tolerance = 1e-9 * kernel.abs().sum() * batch[0].abs().max()
        for place in np.random.default_rng(0).integers(sides[0], size=(_SPOT_CHECKS, len(sides))).tolist():
            window = wrapped[0][tuple(slice(first, first + len(kernel)) for first in place)]
            if ((window * kernel).sum() - sums[0][tuple(place)]).abs() > tolerance:
                raise DisagreementError("The convolution by FFT differs from its direct sum.")
    return sums


def forward(layers: Sequence[torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
    """Return the output f(x) for each x of the batch, with `layers` ordered as `Weights.layers`."""
    output, *kernels = layers
    return _hidden(kernels, batch).flatten(1) @ output.flatten()


def outputs(weights: Weights, batch: Array) -> Array:
    """Return the output f(x) for each x of the batch, from and to numpy."""
    return forward([tensor(layer) for layer in weights.layers], tensor(batch)).cpu().numpy()


def predictor(weights: Weights) -> Array:
    """Return the predictor β(θ). The network is linear, so this is its gradient in the input."""
    x = tensor(weights.output[None]).requires_grad_()
    (gradient,) = torch.autograd.grad(forward([tensor(layer) for layer in weights.layers], x).sum(), x)
    return gradient[0].cpu().numpy()


def last_layer(weights: Weights, x: Array) -> Array:
    """Return the last hidden layer h^(L)(x) for one sample."""
    return np.asarray(features(weights.kernels, x[None])[0])


def features(kernels: Sequence[Array], batch: Array) -> Array:
    """Return the last hidden layer h^(L)(x) for each x of the batch."""
    return _hidden([tensor(kernel) for kernel in kernels], tensor(batch)).cpu().numpy()


def _hidden(kernels: Sequence[torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
    for kernel in kernels:
        batch = convolve(kernel, batch)
    return batch
