"""Measure the literal network, and the Fourier transforms of its parts."""

import math
from dataclasses import dataclass

import numpy as np

from ibverify.language.formula import Named, Quantity
from ibverify.numerics.arrays import Array, Spectrum, norm
from ibverify.numerics.cnn import network
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.fourier import dft
from ibverify.theory.cnn import fourier as claims
from ibverify.theory.cnn.vocabulary import dim, f, n, s
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, rounded


@dataclass(frozen=True)
class NetworkInput:
    """A network, and one input `x` to it."""

    weights: Weights
    x: Array


@dataclass(frozen=True)
class PaddedKernel:
    """A kernel `v`, to be padded with zeros to side `n`."""

    v: Array
    n: int


def network_inputs(draw: Draw) -> NetworkInput:
    shape = generators.architectures(draw)
    return NetworkInput(generators.weights(draw, shape), draw.array("x", *shape.input_shape))


def padded_kernels(draw: Draw) -> PaddedKernel:
    shape = generators.architectures(draw, sides=(16, 6), widest=(16, 6), depth=1)
    return PaddedKernel(draw.array("v", *shape.kernel_sizes * shape.dim), shape.n)


def gain_bound(weights: Weights) -> float:
    """Bound the factor by which the convolutions together stretch a vector. It is the scale of their rounding."""
    return math.prod(float(np.abs(kernel).sum()) / math.sqrt(weights.output.size) for kernel in weights.kernels)


def complex_parts(real: Quantity, imaginary: Quantity, spectrum: Spectrum, scale: float) -> dict[Named, object]:
    """Measure a spectrum as two real quantities, each rounded relative to `scale`.

    For n ≤ 2 every wave is real, so the imaginary part is exactly 0.
    """
    imaginary_part = rounded(spectrum.imag, scale) if len(spectrum) > 2 else [0] * spectrum.size
    return {real: rounded(spectrum.real, scale), imaginary: imaginary_part}


@measures(claims.diagonal_network, over=network_inputs)
def network_spectra(instance: NetworkInput) -> Measurement:
    """Transform the input, the weights, the last hidden layer and the predictor, each on its own."""
    weights, x = instance.weights, instance.x
    side, gain, output = len(x), gain_bound(weights), norm(weights.output)
    kernels = np.prod([dft(kernel, side) for kernel in weights.kernels], axis=0)
    return Measurement(
        {
            f: rounded(network.outputs(weights, x[None]), output * gain * norm(x)),
            **complex_parts(claims.x_re, claims.x_im, dft(x, side), norm(x)),
            **complex_parts(claims.h_re, claims.h_im, dft(network.last_layer(weights, x), side), gain * norm(x)),
            **complex_parts(claims.w_re, claims.w_im, dft(weights.output, side), output),
            **complex_parts(claims.K_re, claims.K_im, kernels, gain),
            **complex_parts(claims.b_re, claims.b_im, dft(network.predictor(weights), side), output * gain),
        },
        objects=objects_of(weights, x=x),
    )


@measures(claims.convolution_theorem, over=network_inputs)
def convolution_spectra(instance: NetworkInput) -> Measurement:
    """Transform the input, the first kernel and their literal convolution, each on its own."""
    layer, x = Weights(instance.weights.output, instance.weights.kernels[:1]), instance.x
    side, gain = len(x), gain_bound(layer)
    return Measurement(
        {
            **complex_parts(claims.x_re, claims.x_im, dft(x, side), norm(x)),
            **complex_parts(claims.k_re, claims.k_im, dft(layer.kernels[0], side), gain),
            **complex_parts(claims.c_re, claims.c_im, dft(network.last_layer(layer, x), side), gain * norm(x)),
        },
        objects=objects_of(layer, x=x, v=layer.kernels[0]),
    )


@measures(claims.parseval, claims.kernel_spectrum_bound, over=padded_kernels, examples=200)
def kernel_spectrum(instance: PaddedKernel) -> Measurement:
    v = instance.v
    spectrum = rounded(np.abs(dft(v, instance.n)), norm(v))
    return Measurement(
        {claims.v_hat: spectrum, claims.v_norm: rounded(norm(v)), s: len(v), n: instance.n, dim: v.ndim},
        objects=objects_of(Architecture(instance.n, v.ndim, (len(v),)), v=v),
    )
