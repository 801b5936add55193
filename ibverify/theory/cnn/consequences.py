"""Results around Theorem 6: forms that the paper mentions in passing, and bounds of our own."""

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Condition, Quantity, all_of, equal, sqrt, total
from ibverify.theory.cnn.regulariser import fourier_form, regulariser_bounds, regulariser_bounds_2d
from ibverify.theory.cnn.robustness import dense_is_most_robust, lower_bound, robustness_bounds, within_band
from ibverify.theory.cnn.training import limit_is_global
from ibverify.theory.cnn.vocabulary import (
    PAPER,
    SIZES,
    L,
    R,
    dim,
    eps,
    eps_dense,
    global_minimiser,
    margin,
    n,
    prod_s,
    s,
    theta_sq,
    training_limit,
)

b_abs = Quantity("b_abs", "the modulus of the predictor's DFT, at each frequency")
optimal_R = Quantity("optimal_R", "the regulariser of a predictor that solves Eq. 22")
optimal_sq = Quantity("optimal_sq", "theta_sq of weights that realise such a predictor, found by solving Eq. 21 itself")
weights_cost = Quantity("weights_cost", "Eq. 71 with theta_sq of the balanced weights in place of R")
excess = Quantity("excess", "the share by which the weights, scaled to margin 1, cost more than the solver's optimum")
q_min = Quantity("q_min", "the least, over the frequencies, of the product of the kernels' squared DFT moduli")
q_max = Quantity("q_max", "the greatest of those products")
cos_pi_n = Quantity("cos_pi_n", "cos(pi/n)")
odd_side = Condition("odd_side", "n is odd")
stationary_output = Condition(
    "stationary_output", "up to scale, the output weights meet the KKT conditions of Eq. 21 for these kernels"
)

problems_agree = Claim(
    id="cnn.eq21_22",
    title="A predictor solves Eq. 22 exactly when some weights that realise it solve Eq. 21",
    source=PAPER.at("Eq. 21-22"),
    setting=(optimal_R > 0, optimal_sq > 0, theta_sq >= 0),
    given=(margin >= 1,),
    states=all_of(theta_sq >= optimal_R, equal(optimal_sq, optimal_R)),
    resolution=1e-4,
    clarification=True,
    note=(
        "No feasible weights fall below the optimum of Eq. 22, and some attain it. The paper's argument shows this. "
        "Its last line must be read with 'some': unbalanced weights realise the same predictor at a larger norm."
    ),
)


_within_wide_band = all_of(eps_dense / prod_s <= eps, eps <= eps_dense)

trained_band_without_root = Claim(
    id="cnn.eq89",
    title="A trained network's robustness is at least the dense model's over the product of the kernel sizes",
    source=PAPER.at("Eq. 89"),
    given=(training_limit,),
    states=_within_wide_band,
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.SUBSTANTIVE,
        "It is Theorem 6's band in two dimensions, so it fails with that theorem and is no further error.",
        "Both bounds hold for global minimisers.",
        restates="cnn.thm6",
    ),
    uses=(limit_is_global,),
    resolution=1e-3,
)

band_without_root = Claim(
    id="cnn.eq89.corrected",
    title="A global minimiser's robustness is at least the dense model's over the product of the kernel sizes",
    source=PAPER.at("Eq. 89"),
    setting=(*SIZES, eps_dense > 0),
    given=(global_minimiser,),
    states=_within_wide_band,
    uses=(robustness_bounds,),
    resolution=1e-3,
    note=(
        "For images this is the corrected Theorem 6. For signals it is weaker: it lacks the square root that Eq. 88 "
        "gives and the theorem states."
    ),
)

full_width = Claim(
    id="cnn.full_width",
    title="With kernels as wide as the input, the regulariser is a quasi-norm of the spectrum",
    source=PAPER.at("Appendix A", differs="the regulariser's formula, not where training ends"),
    setting=(L >= 1, n >= 1, s >= 1, s <= n),
    given=(equal(s, n),),
    states=equal(R, (L + 1) * total(b_abs ** (2 / (L + 1)))),
    uses=(fourier_form,),
    resolution=1e-4,
    note="The paper cites this from Gunasekar et al. Here s holds the side of each kernel.",
)

cheap_predictor = Claim(
    id="cnn.extra.cheap_predictor",
    title="Any network of margin 1 that costs no more than the l2 solution lies in the band",
    source=PAPER.at("Theorem 6"),
    setting=(*SIZES, eps_dense > 0, weights_cost >= 0),
    given=(margin >= 1, weights_cost <= 1 / eps_dense),
    states=within_band,
    uses=(regulariser_bounds, regulariser_bounds_2d, dense_is_most_robust),
    resolution=1e-3,
    note=(
        "This needs no certificate of optimality. With impulses for kernels the l2 solution costs 1/eps_dense, so "
        "its least cost in the same architecture is no more, and a predictor that matches that is covered too."
    ),
)

excess_cost = Claim(
    id="cnn.extra.excess_cost",
    title="A network that fits the data falls below the band by no more than its excess cost",
    source=PAPER.at("Theorem 6"),
    setting=(margin > 0, eps > 0, eps_dense > 0, prod_s >= 1, 1 + excess > 0),
    states=all_of(lower_bound <= (1 + excess) * eps, eps <= eps_dense),
    uses=(regulariser_bounds, regulariser_bounds_2d, dense_is_most_robust),
    resolution=1e-3,
    note=(
        "This holds at any point of training, by Lemma 5, since the solver's optimum costs no more than the dense "
        "model. It is measured on what `margin` and `train` return, after the literal network has repeated their work."
    ),
)

kantorovich = Claim(
    id="cnn.extra.kantorovich",
    title="At every KKT point, the spread of the kernels' spectrum bounds the loss of robustness",
    source=PAPER.at("Theorem 6"),
    setting=(q_min >= 0, q_max > 0, eps >= 0, eps_dense > 0),
    given=(stationary_output,),
    states=all_of(eps >= eps_dense * 2 * sqrt(q_max * q_min) / (q_max + q_min), eps <= eps_dense),
    uses=(dense_is_most_robust,),
    resolution=1e-3,
    note=(
        "Stationarity in the output weights alone makes the predictor a multiple of Gu, with G the circulant of that "
        "spectrum and u in the convex hull of the samples of least margin. So eps is |u| cos(u, Gu), where "
        "|u| >= eps_dense and Kantorovich's inequality bounds the cosine. Trained networks obey this bound, also at "
        "local minima; it says nothing once a kernel blocks a frequency."
    ),
)

odd_side_bound = Claim(
    id="cnn.extra.odd_n",
    title="On signals of odd length, kernels of size 2 stay clear of the lower bound",
    source=PAPER.at("Theorem 6"),
    setting=(*SIZES, eps >= 0, eps_dense > 0, cos_pi_n >= 0, cos_pi_n < 1),
    given=(global_minimiser, equal(dim, 1), equal(s, 2), odd_side),
    states=eps**2 * (2**L - (2**L - 1) * (1 - cos_pi_n) ** L) >= eps_dense**2,
    uses=(robustness_bounds,),
    resolution=1e-3,
    note="No frequency is opposite to 0, so a kernel cannot both double one and block another. It is sharp for L = 1.",
)
