"""What exact witnesses show: where the bounds are sharp, and where trends and shortcuts have exceptions."""

from fractions import Fraction

from ibverify.language.claim import Claim, Kind
from ibverify.language.formula import Condition, Quantity, all_of, equal, least, sqrt
from ibverify.theory.cnn.regulariser import fourier_form, regulariser_bounds
from ibverify.theory.cnn.robustness import lower_bound, robustness_bounds
from ibverify.theory.cnn.vocabulary import (
    PAPER,
    L,
    R,
    beta_norm,
    cost,
    dim,
    eps,
    eps_dense,
    global_minimiser,
    prod_s,
    s,
)

sole_minimiser = Condition("sole_minimiser", "in each network, Eq. 5 has this solution and no other")
eps_sq = Quantity("eps_sq", "the squared robustness of the minimiser")
eps_sq_next = Quantity("eps_sq_next", "eps_sq on the same data for a second network")
s_next = Quantity("s_next", "the side of the kernels in that network")
L_next = Quantity("L_next", "its number of convolutions")
relaxed_R = Quantity("relaxed_R", "the regulariser with any number of channels, which is a semidefinite program")

minimiser_not_unique = Claim(
    id="cnn.minimiser_not_unique",
    title="Minimisers of one problem can differ in robustness, across the whole band",
    source=PAPER.at("Eq. 7-8"),
    kind=Kind.EXISTENCE,
    states=all_of(global_minimiser, prod_s >= 2, equal(least(eps), lower_bound), equal(-least(-eps), eps_dense)),
    clarification=True,
    note=(
        "For n = s = 2 and the one point z = (1, 0), every kernel is optimal and gives a predictor (1, t) with "
        "|t| <= 1. So the paper's limit robustness belongs to a minimiser, and not to the architecture alone."
    ),
)

lower_bound_is_approached = Claim(
    id="cnn.extra.tight",
    title="Sole minimisers come within 1% of the lower bound on robustness",
    source=PAPER.at("Theorem 6"),
    kind=Kind.EXISTENCE,
    states=all_of(sole_minimiser, prod_s >= 2, eps <= Fraction(101, 100) * lower_bound),
    uses=(robustness_bounds,),
    note=(
        "The witness holds several problems in which s divides n. For one layer the data is a comb of period s, "
        "nudged toward a constant. For L layers of size 2 it is a constant and ((-1)^j + k)/(1 + k), with k just "
        "above 1/(2^((L + 1)/2) - 1). It shows these sizes, and not every size."
    ),
)

regulariser_bounds_are_attained = Claim(
    id="cnn.extra.tight_regulariser",
    title="Both bounds on the regulariser are attained by kernels wider than 1",
    source=PAPER.at("Lemma 5"),
    kind=Kind.EXISTENCE,
    states=all_of(
        global_minimiser,
        prod_s >= 2,
        equal(least(cost / beta_norm), sqrt(1 / prod_s)),
        equal(least(beta_norm / cost), 1),
    ),
    uses=(regulariser_bounds,),
    note="The lower bound at a constant predictor, and the upper one at an impulse.",
)

relaxation_has_a_gap = Claim(
    id="cnn.extra.sdp_gap",
    title="For images, the regulariser can exceed its multi-channel relaxation",
    source=PAPER.at("Lemma 13 in 2D"),
    kind=Kind.EXISTENCE,
    states=all_of(equal(dim, 2), equal(L, 1), relaxed_R < R),
    uses=(fourier_form,),
    note=(
        "For signals the two agree, by spectral factorisation. The witness's best spectrum, 1 + cos(a)cos(b), "
        "belongs to no single real 2 x 2 kernel. So for images the relaxation gives a lower bound only."
    ),
)

_NO_THEOREM = "The paper reports a trend and a falling lower bound. It does not claim that robustness always falls."

rises_with_kernel_size = Claim(
    id="cnn.extra.rises_with_kernel",
    title="A wider kernel can be more robust",
    source=PAPER.at("Section 4"),
    kind=Kind.EXISTENCE,
    states=all_of(sole_minimiser, equal(L, L_next), s < s_next, eps_sq < eps_sq_next),
    note=_NO_THEOREM,
)

rises_with_depth = Claim(
    id="cnn.extra.rises_with_depth",
    title="A deeper network can be more robust",
    source=PAPER.at("Section 4"),
    kind=Kind.EXISTENCE,
    states=all_of(sole_minimiser, equal(s, s_next), L < L_next, eps_sq < eps_sq_next),
    note=_NO_THEOREM,
)
