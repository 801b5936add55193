"""Measure the robustness of any linear predictor, by solving for the shortest attack."""

from dataclasses import dataclass

import numpy as np

from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.cnn.architecture import Architecture
from ibverify.numerics.cnn.attack import distances
from ibverify.studies.cnn.optimum import dense_optimum
from ibverify.theory.cnn import robustness as claims
from ibverify.theory.cnn.vocabulary import beta_norm, eps, eps_dense, margin, score
from ibverify.verify.cnn import generators
from ibverify.verify.cnn.objects import objects_of
from ibverify.verify.cnn.robustness import dense_robustness, separability_assumed
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, rounded


@dataclass(frozen=True)
class LinearModel:
    """Samples `z` and any predictor `beta`, which need not classify them."""

    z: Array
    beta: Array


@dataclass(frozen=True)
class TiltedSeparator:
    """Samples `z`, and the predictor that is their l2 max-margin direction, at norm 1, plus `tilt`."""

    z: Array
    tilt: Array


def linear_models(draw: Draw) -> LinearModel:
    shape = generators.architectures(draw, widest=(1, 1), depth=1).input_shape
    z = draw.array("z", draw.integer("samples", 1, 5), *shape)
    return LinearModel(z, draw.array("beta", *shape) * draw.magnitude("scale", 1e-3, 1e3))


def tilted_separators(draw: Draw) -> TiltedSeparator:
    shape = generators.architectures(draw, widest=(1, 1), depth=1)
    tilt = draw.array("tilt", *shape.input_shape) * draw.magnitude("size", 1e-4, 10)
    return TiltedSeparator(generators.separable_points(draw, shape, most=6), tilt)


@measures(claims.linear_robustness, over=linear_models)
def attacks(model: LinearModel) -> Measurement:
    """Measure each sample's distance to the boundary by solving Eq. 2, and the perturbation that Eq. 26 prescribes."""
    z, beta = model.z.reshape(len(model.z), -1), model.beta.ravel()
    shortest, lengths = distances(beta, z), np.array([norm(sample) for sample in z])
    unit = beta / np.abs(beta).max()
    attack = -np.outer(z @ unit / (unit @ unit), unit)
    return Measurement(
        {
            beta_norm: rounded(norm(beta)),
            score: rounded(z @ beta, lengths * norm(beta)),
            eps: rounded(shortest.min(), lengths.max()),
            claims.z_norm: [rounded(length) if length else 0 for length in lengths],
            claims.distance: rounded(shortest, lengths),
            claims.attack_norm: rounded([norm(row) for row in attack], lengths),
            claims.attack_score: rounded(attack @ beta, lengths * norm(beta)),
        },
        objects=objects_of(Architecture.for_input(model.beta.shape, 1), z=z, beta=beta),
    )


_FAR_BUT_WRONG = TiltedSeparator(np.array([[4.0, 1.0], [-4.0, 1.0]]), np.array([1.0, -1.0]))


@measures(claims.dense_is_most_robust, over=tilted_separators, cases=[_FAR_BUT_WRONG], examples=60, search=40)
def robustness_of_separators(instance: TiltedSeparator) -> Measurement:
    """Measure the margin and robustness of a predictor near the dense model's."""
    z = instance.z
    with separability_assumed():
        dense = dense_optimum(z)
    beta = dense.predictor * dense.robustness + instance.tilt
    longest = max(norm(sample) for sample in z)
    return Measurement(
        {
            margin: rounded((z.reshape(len(z), -1) @ beta.ravel()).min(), longest * norm(beta)),
            eps: rounded(distances(beta, z).min(), longest),
            eps_dense: dense_robustness(z, dense),
        },
        objects=objects_of(dense.weights.architecture, z=z, beta=beta, dense=dense.predictor),
    )
