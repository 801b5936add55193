"""Finite ReLU networks that fit their training sets exactly, evaluated on the projected points in fractions."""

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from flint import fmpq, fmpq_mat

from ibverify.errors import InputError
from ibverify.language.interval import rational
from ibverify.numerics.arrays import Array
from ibverify.numerics.spheres.distribution import Spheres
from ibverify.studies.spheres.predictions import thresholds
from ibverify.theory.spheres import finite_width as claims
from ibverify.theory.spheres.exact_network import Matrix, fitted_readout, last_hidden_layer, on_unit_sphere
from ibverify.theory.spheres.vocabulary import a_adv
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.spheres import generators


@dataclass(frozen=True)
class ReluNetwork:
    """A ReLU network without hidden biases, and its training set.

    `coordinates` give the points' directions stereographically. The last of the `weights` is the readout. If
    `trained`, the readout is moved until the network fits the labels, where its features allow that.
    """

    r1: float
    r2: float
    coordinates: Array
    labels: Array
    weights: tuple[Array, ...]
    output_bias: float
    trained: bool

    def __post_init__(self) -> None:
        Spheres(r1=self.r1, r2=self.r2)
        if any(array.ndim != 2 for array in (self.coordinates, *self.weights)):
            raise InputError("A network's weights and its points' coordinates must be matrices.")
        widths = [self.coordinates.shape[1] + 1, *(weight.shape[1] for weight in self.weights)]
        if [*(weight.shape[0] for weight in self.weights), 1] != widths or not self.weights:
            raise InputError("A network's layers must lead from the points' dimension to one output.")
        if self.labels.shape != self.coordinates.shape[:1] or not (np.abs(self.labels) == 1).all():
            raise InputError("A network needs one label of +1 or -1 for each point.")


@dataclass(frozen=True)
class Misfit:
    """A network that is fitted to its labels times 1 + `errors`, and so misses each by a known amount."""

    network: ReluNetwork
    errors: Array

    def __post_init__(self) -> None:
        if self.errors.shape != self.network.labels.shape:
            raise InputError("A misfit needs one error for each point.")


# With radii 1 and 2 the thresholds are 1 and 2.
_ON_THE_THRESHOLDS = [
    ReluNetwork(1.0, 2.0, np.array([[0.0], [1.0]]), np.array([1.0, -1.0]), (np.eye(2), np.zeros((2, 1))), bias, True)
    for bias in (0.99, 1.0, 1.01, 1.99, 2.0, 2.01)
]

# Errors of 1/2 move each threshold by half of itself, up or down. These biases lie on and just beyond the moved ones.
_MISSED_BY_HALF = [
    Misfit(replace(_ON_THE_THRESHOLDS[0], output_bias=level * (1 + error) + offset), np.full(2, error))
    for level, error, offset in product((1.0, 2.0), (-0.5, 0.5), (0.0, 0.01))
]


def relu_networks(draw: Draw) -> ReluNetwork:
    inner, outer = generators.radii(draw)
    dim, count = draw.integer("dim", 2, 4), draw.integer("n", 1, 5)
    labels = np.array([draw.one_of(f"y{index}", (1.0, -1.0)) for index in range(count)])
    widths = [dim] + [draw.integer("width", 6, 12)] * draw.integer("hidden_layers", 1, 3) + [1]
    rng = np.random.default_rng(draw.integer("weights", 0, 2**31))
    weights = tuple(np.round(4 * rng.standard_normal(shape)) / 4 for shape in pairwise(widths))
    bias = draw.real("output_bias", -0.5, 2) * thresholds(Spheres(dim, inner, outer))[1]
    coordinates = draw.array("coordinates", count, dim - 1)
    return ReluNetwork(inner, outer, coordinates, labels, weights, bias, draw.integer("untrained", 0, 4) < 4)


def misfits(draw: Draw) -> Misfit:
    """Draw a network and its errors. They often all have the greatest size, where the bounds are tight."""
    network, size = relu_networks(draw), draw.magnitude("size", 0.03, 2)
    return Misfit(network, size * np.clip(4 * draw.array("errors", len(network.labels)), -1, 1))


def _matrix(values: Array) -> Matrix:
    return fmpq_mat([[rational(entry) for entry in row] for row in values.tolist()])


@measures(claims.any_interpolating_network, over=relu_networks, cases=_ON_THE_THRESHOLDS, examples=60)
def network_on_projected_points(network: ReluNetwork) -> Measurement:
    """Measure the network's residuals and its adversarial accuracy, exactly."""
    return _measured(network, np.zeros_like(network.labels))


@measures(claims.nearly_fitted_network, over=misfits, cases=_MISSED_BY_HALF, examples=60, search=0)
def misfit_on_projected_points(misfit: Misfit) -> Measurement:
    """Measure the same for a network that does not quite fit."""
    return _measured(misfit.network, misfit.errors)


def _measured(network: ReluNetwork, errors: Array) -> Measurement:
    labels, bias = [int(label) for label in network.labels], rational(network.output_bias)
    *hidden, readout = map(_matrix, network.weights)
    directions = [on_unit_sphere(row) for row in _matrix(network.coordinates).tolist()]

    def features(side: int) -> Matrix:
        radii = (rational(network.r1 if side * label > 0 else network.r2) for label in labels)
        points = [[radius * entry for entry in row] for radius, row in zip(radii, directions, strict=True)]
        return last_hidden_layer(fmpq_mat(points), hidden)

    own, projected = features(1), features(-1)
    targets = [[label * (1 + rational(error)) - bias] for label, error in zip(labels, errors.tolist(), strict=True)]
    fitted = fitted_readout(own, readout, fmpq_mat(targets)) if network.trained else None
    outputs, adversarial = ((rows * (readout if fitted is None else fitted)).entries() for rows in (own, projected))
    correct = sum((output + bias) * label < 0 for output, label in zip(adversarial, labels, strict=True))
    residuals = [output + bias - label for output, label in zip(outputs, labels, strict=True)]
    return Measurement(
        {
            **generators.counts_and_radii(network.labels, network.r1, network.r2),
            claims.output_bias: bias,
            claims.residual: residuals,
            claims.worst_residual: max(map(abs, residuals)),
            a_adv: fmpq(correct, len(labels)),
        },
        certified=True,
    )
