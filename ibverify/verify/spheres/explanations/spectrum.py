"""The errata of Section 6.1, on the kernel's eigenvalues."""

import numpy as np

from ibverify.output.figure import Series
from ibverify.verify.engine.counterexample import Counterexample
from ibverify.verify.explanation.story import Story, measured, one_panel
from ibverify.verify.spheres.explanations import scripts

_POINTS_DRAWN = 32


def constant_harmonic(found: Counterexample) -> Story | None:
    """Tell how Theorem 6 fails."""
    harmonic, kernel = found.instance, found.instance["kernel"]
    if not (harmonic["relu"] and harmonic["degree"] == 0 and not kernel["powers"] and kernel["spheres"]["dim"] == 2):
        return None
    r1, r2, q, beta = (measured(found, name) for name in ("r1", "r2", "q", "beta"))
    unit, high, low = (measured(found, f"lambda_{name}") for name in ("unit", "high", "low"))
    square, betas = q * r1**2 + (1 - q) * r2**2, np.linspace(0, 2 * beta, 21).tolist()

    def ratio(bias: float) -> float:
        both = scripts.top_eigenvalue([r1, r2], [q, 1 - q], bias, _POINTS_DRAWN)
        return both / scripts.top_eigenvalue([1], [1], bias, _POINTS_DRAWN)

    return Story(
        printed="For a semi-homogeneous dot-product kernel, each eigenvalue $λ$ on the unit sphere gives the "
        "eigenvalue $λ̃ = λ E[R^2]$ under an isotropic distribution whose radius is $R$.",
        example=f"Take the NNGP of a ReLU network with one hidden layer, with $β = {beta:g}$, in $d = 2$. Let "
        f"$r_1 = {r1:g}$, $r_2 = {r2:g}$ and $q = {q:g}$. On the unit circle, the constant function has "
        f"$λ = {unit:.4g}$.",
        violation=f"The theorem gives $λ̃ = {unit:.4g}·{square:.4g} = {unit * square:.4g}$. But the functions that are "
        f"constant on each circle have the eigenvalues ${high:.4g}$ and ${low:.4g}$.",
        cause="In $K = C + β^2$ the part $C$ grows with the radius, and the bias does not. The bias acts only on the "
        "constant harmonic, so that is the one eigenvalue which does not scale. For a large bias it is near $β^2$ "
        "under any distribution.",
        correction="Assume $β = 0$, or a harmonic of degree 1 or more. For degree 0 on two spheres, the eigenvalues "
        "are the roots of $t^2 - (ρ E[R^2] + β^2) t + ρ β^2 Var(R)$, where $ρ$ is the mean of $C$ over independent "
        "unit vectors.",
        survives="The scaling holds for homogeneous kernels, and with a bias for every harmonic but the constant.",
        figure=one_panel(
            "The largest eigenvalue on the two circles, over that on the unit circle.",
            "output bias β",
            "ratio of the eigenvalues",
            Series("measured", betas, [*map(ratio, betas)]),
            Series("this example", [beta], [high / unit], "points"),
            Series("E[R²], as printed", (), [square], "level"),
        ),
        script=(scripts.nngp, scripts.circles, scripts.top_eigenvalue, scripts.eigenvalue_is_missing),
        inputs={"r1": r1, "r2": r2, "q": q, "beta": beta},
    )


def eigenvalue_count(found: Counterexample) -> Story | None:
    """Tell how two spheres can have one more eigenvalue."""
    if len(found.instance["powers"]) != 1:
        return None
    (weight,), beta = found.instance["powers"], found.instance["beta"]
    r1, r2 = (found.instance["spheres"][name] for name in ("r1", "r2"))
    radii = np.linspace(r1, 2 * r2 - r1, 41).tolist()
    second = [float(np.linalg.eigvalsh(scripts.norm_kernel([r1, radius], weight, beta))[-2]) for radius in radii]
    return Story(
        printed="Since $E[R^2] > 0$, a kernel has as many non-zero eigenvalues on two spheres as on the unit sphere.",
        example=f"Take the semi-homogeneous kernel $K(x, x') = {'' if weight == 1 else f'{weight:g} '}‖x‖ ‖x'‖ + "
        f"{beta**2:g}$ in $d = 2$, with $r_1 = {r1:g}$ and $r_2 = {r2:g}$.",
        violation=f"The number of non-zero eigenvalues is {measured(found, 'count_unit'):g} on the unit circle, and "
        f"{measured(found, 'count_spheres'):g} on the two circles.",
        cause="The norm and the constant are the same function on one sphere, and different functions on two.",
        correction="The two spheres have one more if $β > 0$ and the kernel without its bias has a positive mean.",
        figure=one_panel(
            "The extra eigenvalue, for balanced classes. It vanishes only where the two circles are one.",
            "outer radius",
            "second eigenvalue",
            Series("on the two circles", radii, second),
            Series("this example", [r2], role="mark"),
        ),
        script=(scripts.circles, scripts.norm_kernel, scripts.count_differs),
        inputs={"weight": weight, "beta": beta, "r1": r1, "r2": r2},
    )
