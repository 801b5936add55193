"""The errata of Section 5, on the phase transitions of the adversarial accuracy."""

import math
from typing import Any

import numpy as np

from ibverify.output.figure import Series
from ibverify.verify.engine.counterexample import Counterexample
from ibverify.verify.explanation.story import Story, measured, one_panel
from ibverify.verify.spheres.explanations import scripts

_REGRESSION = (scripts.nngp, scripts.regression)


def middle_value(found: Counterexample) -> Story | None:
    """Tell how Theorem 3 fails."""
    points = _on_circles(found.instance)
    if not points:
        return None
    beta, q, r1, r2 = (measured(found, name) for name in ("beta", "q", "r1", "r2"))
    first, second, g = r1 / (r2 - r1), r2 / (r2 - r1), beta**2 * measured(found, "gamma")
    if not first < g < second:
        return None
    curve = [scripts.regression(**points, beta=each) for each in beta * np.geomspace(0.3, 10, 300)]
    ends = [min(curve[0][0], first), first, first, second, second, max(curve[-1][0], second)]
    return Story(
        printed="For a semi-homogeneous kernel, the adversarial accuracy $a_adv$ takes only the values $0$, $1 - q$ "
        "and $1$. It is $1 - q$ while $ζ^2 γ_K(n)$ lies between $r_1/(r_2 - r_1)$ and $r_2/(r_2 - r_1)$. Here $q$ is "
        "the probability of the inner sphere.",
        example=f"{_example(points)} Let $q = {q:g}$ and $ζ = β = {beta:g}$.",
        violation=f"Then $ζ^2 γ_K = {g:.4g}$ lies between ${first:.4g}$ and ${second:.4g}$, but "
        f"$a_adv = {measured(found, 'a_adv'):.4g}$ and $1 - q = {1 - q:g}$.",
        cause="Between the thresholds, exactly the projections of the outer points are classified correctly. Their "
        "share of a random sample has the mean $1 - q$, and differs from it by about $√(q(1 - q)/n)$. So the "
        "difference is small for a large sample, and absent if the classes are drawn in exact proportion.",
        correction="Write $n_2/n$ for the middle value, where $n_2$ counts the training points on the outer sphere.",
        figure=one_panel(
            "This training set, as the bias grows. The transitions lie where the theorem puts them.",
            "ζ²γ",
            "adversarial accuracy",
            Series("measured", [g for g, _ in curve], [accuracy for _, accuracy in curve]),
            Series("this example", [g], [measured(found, "a_adv")], "points"),
            Series("as printed", ends, [0, 0, 1 - q, 1 - q, 1, 1], "bound"),
        ),
        script=(*_REGRESSION, scripts.is_a_fourth_value),
        inputs=points | {"beta": beta, "q": q},
    )


def falling_g(found: Counterexample) -> Story | None:
    """Tell how g can fall as the bias grows."""
    points = _on_circles(found.instance.get("data", {}))
    if not points:
        return None
    low, high = measured(found, "beta"), measured(found, "beta_other")
    before, after = low**2 * measured(found, "gamma"), high**2 * measured(found, "gamma_other")
    betas = np.linspace(0, 2 * high, 41).tolist()
    return Story(
        printed="For a kernel $K = C + β^2$ and a fixed training set, $g(β) = β^2 γ_K(n)$ is an increasing function "
        "of $β$. The paper concludes that the adversarial accuracy $a_adv$ is increasing too.",
        example=_example(points),
        violation=f"Then $g({low:g}) = {before:.4g}$, which is above $g({high:g}) = {after:.4g}$.",
        cause="By Lemma 4, $g = γ_C β^2/(1 + β^2 s)$ with $s > 0$. The factor after $γ_C$ does increase. But nothing "
        "makes $γ_C$ positive, and where it is negative, $g$ falls for every $β$.",
        correction="Add the hypothesis $γ_C(n) > 0$.",
        survives="The conclusion needs no such hypothesis. Where $γ_C ≤ 0$, $a_adv$ is 0 at every bias, so it never "
        "falls as the bias grows.",
        figure=one_panel(
            "On this training set g falls. It stays below both thresholds, so the adversarial accuracy stays 0.",
            "output bias β",
            "g(β)",
            Series("g", betas, [scripts.regression(**points, beta=beta)[0] for beta in betas]),
            Series("this example", [low, high], [before, after], "dots"),
        ),
        script=(*_REGRESSION, scripts.g_falls),
        inputs=points | {"betas": [low, high]},
    )


def limit_of_gamma(found: Counterexample) -> Story | None:
    """Tell how Theorem 5's limit depends on the kernel."""
    kernel = {name: found.instance.get(name) for name in ("rho", "delta", "beta", "r1", "r2")}
    if kernel["rho"] != 0:
        return None
    delta, beta, r1, r2 = (found.instance[name] for name in ("delta", "beta", "r1", "r2"))
    printed, sizes = (r1 + r2) / (beta**2 * (r2 - r1)), [2**power for power in range(1, 9)]

    def curve(label: str, rho: float) -> Series:
        return Series(label, sizes, [scripts.expected_gamma(n, rho, delta, beta, r1, r2) for n in sizes], "points")

    return Story(
        printed="For $K = C + β^2$ with $C$ homogeneous, and a balanced sample, let $K̃$ be the expected kernel matrix. "
        "Then $γ_K̃(n) → (r_1 + r_2)/(β^2 (r_2 - r_1))$ as $n → ∞$, whatever the kernel.",
        example=f"Take the linear kernel $C(x, x') = {'' if delta == 1 else f'{delta:g} '}x·x'$, with $β = {beta:g}$, "
        f"$r_1 = {r1:g}$ and $r_2 = {r2:g}$. Its expected matrix is invertible for every $n$.",
        violation=f"The limit is ${measured(found, 'gamma_limit'):.4g}$, where the theorem gives ${printed:.4g}$.",
        cause="Let $ρ$ be the mean of $C(u, u')$ over independent unit vectors. The printed limit is a ratio of two "
        "leading coefficients, and both carry the factor $ρ$. If $ρ = 0$, as for any kernel that is odd in $x$, the "
        "next terms decide, and the limit is $(r_2^2 - r_1^2)/(β^2 (r_1^2 + r_2^2))$.",
        correction="Add the hypothesis $ρ > 0$.",
        survives="Every ReLU network with a hidden layer has $ρ > 0$, so the limit holds for the kernels of the "
        "paper's experiments.",
        figure=one_panel(
            "γ of the expected kernel, for the linear kernel and for the same plus ρ‖x‖‖x′‖.",
            "sample size n",
            "γ",
            curve("ρ = 0", 0),
            curve(f"ρ = {delta:g}", delta),
            Series("printed limit", (), [printed], "level"),
            log_x=True,
        ),
        script=(scripts.expected_gamma, scripts.limit_differs),
        inputs=kernel,
    )


def _on_circles(data: dict[str, Any]) -> dict[str, Any]:
    """Return a training set as the scripts take it, or nothing unless it is for their kernel in two dimensions."""
    kernel, spheres = data.get("kernel", {}), data.get("spheres", {})
    if [kernel.get(name) for name in ("kind", "depth", "negative_slope")] != ["nngp", 2, 0] or spheres["dim"] != 2:
        return {}
    degrees = [round(math.degrees(math.atan2(y, x)) % 360, 9) for x, y in data["directions"]]
    return {"degrees": degrees, "labels": [*map(int, data["labels"])], "r1": spheres["r1"], "r2": spheres["r2"]}


def _example(points: dict[str, Any]) -> str:
    pairs = list(zip(points["degrees"], points["labels"], strict=True))
    inner, outer = (" and ".join(f"${angle:.4g}°$" for angle, y in pairs if y == label) for label in (1, -1))
    return (
        f"Take the NNGP of a ReLU network with one hidden layer, in $d = 2$, with $r_1 = {points['r1']:g}$ and "
        f"$r_2 = {points['r2']:g}$. Train on the inner circle at {inner or 'no point'}, and on the outer circle at "
        f"{outer or 'no point'}."
    )
