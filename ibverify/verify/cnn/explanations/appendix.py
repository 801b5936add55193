"""The three misprints in the appendix."""

from typing import Any

import numpy as np

from ibverify.output.figure import Series
from ibverify.verify.cnn.explanations import scripts
from ibverify.verify.engine.counterexample import Counterexample
from ibverify.verify.explanation.story import Story, measured, one_panel, vector


def exponent(found: Counterexample) -> Story | None:
    """Tell how Eq. 43 fails."""
    inputs = _division(found)
    if not inputs:
        return None
    depth, delta, deltas = len(inputs["weights"]) - 1, inputs["delta"], np.linspace(0, 2 * inputs["delta"], 41)
    return Story(
        printed="In the proof of Lemma 4, dividing every weight by $(1 + δ)^(1/L)$ divides the predictor $β$ by "
        "$1 + δ$. Here $L$ is the number of convolutions, and $δ > 0$.",
        example=_example(inputs) + f" The predictor is $β = {measured(found, 'beta'):.4g}$.",
        violation=f"The divided weights give the predictor ${measured(found, 'shrunk_beta'):.4g}$, where Eq. 43 has "
        f"$β/(1 + δ) = {measured(found, 'beta') / (1 + delta):.4g}$.",
        cause="The predictor is a product of $L + 1$ layers, since the output weights $w$ count too. So it is divided "
        "by $(1 + δ)^((L + 1)/L)$, for all weights.",
        correction="Write the exponent $1/(L + 1)$.",
        survives="The step is then right, and Lemma 4 is unaffected.",
        figure=one_panel(
            f"What the printed division does to the predictor, for L = {depth}.",
            "δ",
            "factor on the predictor",
            Series("with the exponent 1/L", deltas.tolist(), ((1 + deltas) ** (-1 - 1 / depth)).tolist()),
            Series("this example", [delta], [measured(found, "shrunk_beta") / measured(found, "beta")], "points"),
            Series("1/(1 + δ), as intended", deltas.tolist(), (1 / (1 + deltas)).tolist(), "bound"),
        ),
        script=(scripts.network, scripts.exponent_is_off),
        inputs=inputs,
    )


def reversed_chain(found: Counterexample) -> Story | None:
    """Tell how Eq. 46 fails."""
    inputs = _division(found)
    if not inputs:
        return None
    depth, delta, deltas = len(inputs["weights"]) - 1, inputs["delta"], np.linspace(0, 2 * inputs["delta"], 41)
    before, after = measured(found, "theta_sq"), measured(found, "shrunk_sq")
    return Story(
        printed="In the proof of Lemma 4, let $θ̄$ be the cheapest weights for $β̄$, let $θ' = θ̄/(1 + δ)^(1/L)$ and "
        "$β̄' = β̄/(1 + δ)$, with $δ > 0$. Then $R(β̄') ≥ ‖θ'‖^2 > ‖θ̄‖^2 = R(β̄)$.",
        example=_example(inputs),
        violation=f"The chain needs $‖θ'‖^2 > ‖θ̄‖^2$, but ${after:.4g} < {before:.4g}$.",
        cause="Dividing weights by a number above 1 always shortens them. The sentence before Eq. 42 sets out to show "
        "that $R(β̄) > R(β̄')$, so the signs were evidently meant the other way round.",
        correction="With $θ' = θ̄/(1 + δ)^(1/(L + 1))$, write $R(β̄') ≤ ‖θ'‖^2 < ‖θ̄‖^2 = R(β̄)$.",
        survives="The chain then gives the contradiction that Lemma 4 needs, so the lemma is unaffected.",
        figure=one_panel(
            "The divided weights are shorter than the original ones for every δ > 0.",
            "δ",
            "squared norm",
            Series("after the division", deltas.tolist(), (before * (1 + deltas) ** (-2 / depth)).tolist()),
            Series("this example", [delta], [after], "points"),
            Series("before it", (), [before], "level"),
        ),
        script=(scripts.norm_shrinks,),
        inputs=inputs,
    )


def stopping_rule(found: Counterexample) -> Story:
    """Tell how Eq. 90 fails."""
    angles = np.geomspace(1e-6, 1, 61)
    cosines = Series("γ, as printed", angles.tolist(), np.log10(np.cos(angles)).tolist())
    return Story(
        printed="Training stops once the predictor has converged in direction. The test is $γ(t) < 10^(-8)$, where "
        "$γ(t)$ is the cosine between the predictor at epoch $t$ and that 25 epochs before.",
        example=f"Let the predictor be ${vector(found.instance['earlier'])}$ at one check and "
        f"${vector(found.instance['later'])}$ at the next, so that its direction has settled.",
        violation=f"Then $γ = {measured(found, 'gamma'):.10g} > 10^(-8)$, and training would go on.",
        cause="The cosine tends to 1 as the direction settles. The printed test asks for a turn of 90 degrees or more.",
        correction="Stop when $1 - γ(t) < 10^(-8)$, here and in the caption of Figure 1.",
        survives="This is presumably the rule that was run, in which case no experiment is affected.",
        figure=one_panel(
            "Only one minus the cosine falls below the threshold as the direction settles.",
            "angle between the two predictors, in radians",
            "logarithm to base 10",
            cosines,
            Series("1 − γ", angles.tolist(), np.log10(2 * np.sin(angles / 2) ** 2).tolist()),
            Series("threshold", (), [-8], "level"),
            log_x=True,
        ),
        script=(scripts.rule_stays_silent,),
        inputs=found.instance,
    )


def _division(found: Counterexample) -> dict[str, Any]:
    """Return the weights and δ as the scripts take them, or nothing unless each layer is one number."""
    layers = [found.instance["weights"]["output"], *found.instance["weights"]["kernels"]]
    if any(np.shape(layer) != (1,) for layer in layers):
        return {}
    return {"weights": layers, "delta": measured(found, "delta")}


def _example(inputs: dict[str, Any]) -> str:
    weights = [weight for (weight,) in inputs["weights"]]
    return (
        f"Take inputs of length $n = 1$, $L = {len(weights) - 1}$, the weights ${vector(weights)}$ and "
        f"$δ = {inputs['delta']:.4g}$."
    )
