"""Semi-homogeneous kernels, and what that makes of the projection between the spheres."""

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, all_of, equal
from ibverify.theory.spheres.vocabulary import PAPER, beta, gamma

alpha = Quantity("alpha", "a factor")
nngp = Quantity("nngp", "the NNGP kernel at (x, x'), for a 1-homogeneous activation")
nngp_scaled = Quantity("nngp_scaled", "the NNGP kernel at (alpha x, x')")
ntk = Quantity("ntk", "the NTK at (x, x')")
ntk_scaled = Quantity("ntk_scaled", "the NTK at (alpha x, x')")

r = Quantity("r", "the radius of a point x")
r_other = Quantity("r_other", "the radius of its projection P(x)")
k = Quantity("k", "a semi-homogeneous kernel with zeta = beta, at x and another point")
k_projected = Quantity("k_projected", "that kernel at P(x) and the other point")
f = Quantity("f", "kernel regression's prediction at x")
f_projected = Quantity("f_projected", "its prediction at P(x)")

gamma_C = Quantity("gamma_C", "gamma for the bias-free kernel C")
s_C = Quantity("s_C", "the sum of the entries of C(X,X)^-1")

semi_homogeneous_kernels = Claim(
    id="spheres.thm1",
    title="The NNGP and NTK are semi-homogeneous",
    source=PAPER.at("Theorem 1", differs="with the first layer's misprint corrected"),
    given=(alpha > 0,),
    states=all_of(
        equal(nngp_scaled, alpha * nngp + beta**2 * (1 - alpha)),
        equal(ntk_scaled, alpha * ntk + beta**2 * (1 - alpha)),
    ),
    note="Only the output layer has a bias.",
)

projected_kernel = Claim(
    id="spheres.lemma2",
    title="Projection changes a semi-homogeneous kernel through the radii alone",
    source=PAPER.at("Lemma 2"),
    setting=(r > 0, r_other > 0),
    states=equal(k_projected, r_other / r * k + beta**2 * (1 - r_other / r)),
)

projected_prediction = Claim(
    id="spheres.cor2_1",
    title="Projection changes a prediction through gamma alone",
    source=PAPER.at("Corollary 2.1"),
    setting=(r > 0, r_other > 0),
    states=equal(f_projected, r_other / r * f + beta**2 * (1 - r_other / r) * gamma),
    uses=(projected_kernel,),
    resolution=1e-6,
    note="For an invertible K(X,X), without which the predictor is not defined.",
)

bias_shrinks_gamma = Claim(
    id="spheres.lemma4",
    title="The bias enters gamma through one factor",
    source=PAPER.at("Lemma 4"),
    states=equal(gamma, gamma_C / (1 + beta**2 * s_C)),
    resolution=1e-6,
    note="For an invertible C(X,X).",
)
