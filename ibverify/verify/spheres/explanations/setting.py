"""The errata of Sections 3 and 4, which set out the network and the data."""

import numpy as np

from ibverify.output.figure import Series
from ibverify.verify.engine.counterexample import Counterexample
from ibverify.verify.explanation.story import Story, measured, one_panel, vector
from ibverify.verify.spheres.explanations import scripts


def input_scale(found: Counterexample) -> Story:
    """Tell how the first layer's printed kernel fails."""
    d, product, beta = (measured(found, name) for name in ("d", "inner_product", "beta"))
    dims = np.arange(1, 17)
    return Story(
        printed="With each layer scaled by $1/√(d)$ and weights from $N(0, 1)$, the first layer's covariance is "
        "$Σ(x, x') = x·x'/√(d) + β^2$, for inputs of dimension $d$.",
        example=_example(found),
        violation=f"The layer's outputs have the covariance ${measured(found, 'covariance'):.4g}$, where the formula "
        f"gives ${product / d**0.5 + beta**2:.4g}$.",
        cause="A covariance multiplies two outputs, and each carries the factor $1/√(d)$.",
        correction="Write $Σ(x, x') = x·x'/d + β^2$.",
        survives="The printed form only rescales the kernel. It gives the same predictor at $d^(1/4)$ times the bias.",
        figure=one_panel(
            "The variance of the first layer's output at x = (1, …, 1), without a bias.",
            "dimension d",
            "variance",
            Series("the network", dims.tolist(), [float(np.sum(np.ones(n) / n)) for n in dims], "points"),
            Series("as printed", dims.tolist(), np.sqrt(dims).tolist(), "bound"),
        ),
        script=(scripts.sampled_covariance, scripts.scale_is_off),
        inputs={name: found.instance[name] for name in ("x", "other", "beta")},
    )


def activated_input(found: Counterexample) -> Story:
    """Tell what follows if the network's recursion is read to the letter."""
    d, product, beta = (measured(found, name) for name in ("d", "inner_product", "beta"))
    x = np.linspace(-1.5, 1.5, 61)
    return Story(
        printed="The network is $f_(l + 1) = W α_l + b$ with $α_l = σ(f_l)$ for $l = 0, …, L - 1$, and $f_0 = x$. "
        "Section 4.3 gives its first layer the kernel of a linear map of $x$.",
        example=_example(found) + " The activation $σ$ is ReLU.",
        violation="To the letter, the first layer sees $σ(x)$. Its outputs then have the covariance "
        f"${measured(found, 'covariance_activated'):.4g}$, where the kernel is ${product / d + beta**2:.4g}$.",
        cause="The range of $l$ includes 0, so the input is activated too, and loses its negative entries.",
        correction="Write $α_0 = x$.",
        survives="This is the usual reading, and clearly the one that is meant. No result is affected.",
        figure=one_panel(
            "The variance of the first layer's output in one dimension, without a bias.",
            "input x",
            "variance",
            Series("read to the letter", x.tolist(), (np.maximum(x, 0) ** 2).tolist()),
            Series("the kernel of Section 4.3", x.tolist(), (x**2).tolist(), "bound"),
        ),
        script=(scripts.sampled_covariance, scripts.activation_shows),
        inputs={name: found.instance[name] for name in ("x", "other", "beta")},
    )


def invariance(found: Counterexample) -> Story:
    """Tell how the projection changes the distribution."""
    spheres, q = found.instance, found.instance["q"]
    return Story(
        printed="The data lie on the inner sphere with probability $q$, for any $0 < q < 1$, and otherwise on the "
        "outer one. Their distribution is invariant under the projection $P$ onto the other sphere.",
        example=f"Take $d = {spheres['dim']}$, $r_1 = {spheres['r1']:g}$, $r_2 = {spheres['r2']:g}$ and $q = {q:g}$.",
        violation=f"A point lies on the inner sphere with probability ${q:g}$, and its projection with probability "
        f"${1 - q:g}$. For one part of that sphere, the two are ${measured(found, 'mass'):.4g}$ and "
        f"${measured(found, 'mass_projected'):.4g}$.",
        cause="$P$ keeps each sphere's uniform law, as the paper says. But it exchanges the spheres, and with them "
        "their weights $q$ and $1 - q$.",
        correction="Assume $q = 1/2$ for this remark, as Section 5.2 does.",
        survives="The remark holds for balanced classes, and no later theorem relies on it.",
        figure=one_panel(
            "The two probabilities agree only for balanced classes.",
            "q",
            "chance of the inner sphere",
            Series("for x", [0, 0.5, 1], [0, 0.5, 1]),
            Series("for P(x)", [0, 0.5, 1], [1, 0.5, 0]),
            Series("this example", [q], role="mark"),
        ),
        script=(scripts.shares_change,),
        inputs=spheres,
    )


def _example(found: Counterexample) -> str:
    pair = found.instance
    x, other = vector(pair["x"]), vector(pair["other"])
    return f"Take $d = {len(pair['x'])}$, $x = {x}$, $x' = {other}$ and $β = {pair['beta']:g}$."
