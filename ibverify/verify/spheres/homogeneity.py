"""Theorem 1, on the printed recursion in ball arithmetic and on the floating-point kernel together."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from flint import arb

from ibverify.errors import DisagreementError
from ibverify.language.evaluation import Entries
from ibverify.language.formula import Named
from ibverify.numerics.arrays import Array, norm
from ibverify.numerics.device import tensor
from ibverify.numerics.spheres.kernels import NeuralKernel
from ibverify.theory.spheres import homogeneity as claims
from ibverify.theory.spheres.ball_kernel import bias_free_kernels, precision, with_bias
from ibverify.theory.spheres.vocabulary import beta
from ibverify.verify.engine.draws import Draw
from ibverify.verify.engine.experiment import measures
from ibverify.verify.engine.measurement import Measurement, covering, exact, rounded
from ibverify.verify.spheres import generators

_DEEPEST_COMPARED = 4


@dataclass(frozen=True)
class ScaledPair:
    """Two points, a factor for the first, and the network whose kernels are evaluated there."""

    x: Array
    other: Array
    alpha: float
    depth: int
    beta: float
    negative_slope: float


# With this one, the proof's meanings are compared however few instances are drawn.
GENERIC_PAIR = ScaledPair(np.array([1.0, 2.0]), np.array([1.5, -0.25]), 3.0, 3, 0.5, 0.25)


def scaled_pairs(draw: Draw) -> ScaledPair:
    """Draw a pair of points. It is often parallel, antipodal or nearly so, where kernels lose digits."""
    x, other = draw.array("pair", 2, draw.integer("dim", 1, 6))
    side = draw.one_of("alignment", (0, 0, 1, -1))
    if side:
        other = side * x + (draw.magnitude("tilt", 1e-12, 1e-2) * other if draw.integer("tilted", 0, 1) else 0)
    alpha = draw.one_of("sign", (1, 1, 1, -1)) * draw.magnitude("alpha", 1e-2, 1e2)
    return ScaledPair(x, other, alpha, draw.integer("depth", 1, 8), generators.biases(draw), generators.slopes(draw))


@measures(claims.semi_homogeneous_kernels, over=scaled_pairs, cases=[GENERIC_PAIR], examples=200)
def kernels_of_scaled_input(pair: ScaledPair) -> Measurement:
    """Measure the NNGP and the NTK before and after the first point is scaled."""
    values: dict[Named, Entries] = {claims.alpha: exact(pair.alpha), beta: exact(pair.beta)}
    values[claims.nngp], values[claims.ntk] = _kernels(pair, 1.0)
    values[claims.nngp_scaled], values[claims.ntk_scaled] = _kernels(pair, pair.alpha)
    return Measurement(values, certified=True, objects=partial(recursion_objects, pair) if is_telling(pair) else None)


def is_telling(pair: ScaledPair) -> bool:
    """Say whether the pair is worth the quadratures that evaluate the proof's meanings, of which few are made.

    Without a hidden layer, in one dimension, or at zero or opposite points, a wrong recursion can give the right value.
    """
    is_generic = len(pair.x) > 1 and pair.alpha != 1 and pair.x @ pair.other > -0.9 * norm(pair.x) * norm(pair.other)
    return bool(is_generic) and 2 <= pair.depth <= _DEEPEST_COMPARED


def recursion_objects(pair: ScaledPair) -> dict[Named, object]:
    """Return the two points, the depth and the activation, under the names that Theorem 1's proof gives them."""
    from ibverify.theory.spheres.proofs import homogeneity as proof

    return {
        proof.d: len(pair.x),
        proof.hidden_layers: pair.depth - 1,
        proof.x: pair.x,
        proof.other: pair.other,
        proof.sigma: lambda u: u if u > 0 else pair.negative_slope * u,
        proof.slope: lambda u: 1 if u > 0 else pair.negative_slope,
    }


def _kernels(pair: ScaledPair, factor: float) -> list[Entries]:
    """Return the NNGP and NTK at (factor·x, other). Each interval covers the proven ball and the float."""
    with precision():
        x, other = [arb(factor) * entry for entry in pair.x.tolist()], [arb(entry) for entry in pair.other.tolist()]
        balls = with_bias(bias_free_kernels(x, other, pair.depth, pair.negative_slope), pair.beta)
    scale = pair.beta**2 + pair.depth * abs(factor) * norm(pair.x) * norm(pair.other) / len(pair.x)
    kernels = (NeuralKernel(kind, pair.depth, pair.beta, pair.negative_slope) for kind in ("nngp", "ntk"))
    floats = [float(kernel(tensor(factor * pair.x[np.newaxis]), tensor(pair.other[np.newaxis]))) for kernel in kernels]
    if not np.isfinite([*floats, *map(float, balls)]).all():
        raise DisagreementError(f"A kernel of finite points is not finite: {floats} in floats and {balls} in balls.")
    return [covering(ball, rounded(value, scale)) for ball, value in zip(balls, floats, strict=True)]
