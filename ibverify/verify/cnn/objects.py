"""The objects of the proofs (`theory.cnn.proofs.model`) on a measured instance.

With them the engine evaluates what each quantity means in a proof, and compares that with what was measured.
Images are flattened row by row, as in Eq. 12.
"""

from collections.abc import Callable

from ibverify.language.formula import Node
from ibverify.numerics.arrays import Array
from ibverify.numerics.cnn.architecture import Architecture, Weights
from ibverify.numerics.cnn.solver import CERTIFIED_GAP, MaxMargin
from ibverify.proofs import rules
from ibverify.theory.cnn.proofs import model
from ibverify.theory.cnn.proofs.robustness import dense as dense_predictor
from ibverify.verify.engine.measurement import Objects, around, between, exact

_MOST_CELLS, _MOST_LAYERS, _MOST_SAMPLES = 9, 3, 6  # The meanings are nested sums, evaluated in ball arithmetic.


def objects_of(
    network: Weights | Architecture,
    *,
    x: Array | None = None,
    v: Array | None = None,
    z: Array | None = None,
    beta: Array | None = None,
    dense: Array | None = None,
    error: float | None = None,
    optimum: MaxMargin | None = None,
) -> Callable[[], Objects]:
    """Return a function that gives the proofs' objects, or none of them if the instance is large.

    `x` is an input, `v` a single kernel, `z` the samples, `beta` a predictor, and `dense` the l2 max-margin one.
    `error` is the relative error of these vectors, where the claim's resolution would overstate it. If `beta` is a
    global minimiser, the certificate of the solver's `optimum` encloses its regulariser.
    """

    def objects() -> Objects:
        shape = network.architecture if isinstance(network, Weights) else network
        if shape.n**shape.dim > _MOST_CELLS or shape.depth > _MOST_LAYERS or (z is not None and len(z) > _MOST_SAMPLES):
            return {}
        given: dict[Node, object] = {rules.n: shape.n, rules.dim: shape.dim}
        given |= {model.L: shape.depth, model.s: list(shape.kernel_sizes)}
        if isinstance(network, Weights):
            given |= {model.w: network.output.ravel(), model.k: [kernel.ravel().tolist() for kernel in network.kernels]}
        if v is not None:
            given[model.side] = len(v)
        if z is not None:
            given |= {model.samples: len(z), model.z: [exact(sample) for sample in z]}
        vectors = {model.x: x, model.v: v, model.beta: beta, dense_predictor: dense}
        for symbol, vector in vectors.items():
            if vector is not None:
                given[symbol] = vector.ravel() if error is None else around(vector, error * abs(vector).max())
        if optimum is not None:
            costs = optimum.cost_lower_bound * (1 - CERTIFIED_GAP), optimum.cost * (1 + CERTIFIED_GAP)
            given[model.R(model.beta)] = between(*map(shape.squared_norm_at, costs))
        return given

    return objects
