"""The robustness of a linear CNN, against that of the dense linear model."""

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Quantity, all_of, equal, implies, least
from ibverify.theory.cnn.regulariser import regulariser_bounds, regulariser_bounds_2d
from ibverify.theory.cnn.training import limit_is_global
from ibverify.theory.cnn.vocabulary import (
    PAPER,
    SIZES,
    beta_norm,
    dim,
    eps,
    eps_dense,
    global_minimiser,
    margin,
    prod_s,
    score,
    training_limit,
)

lower_bound = eps_dense / prod_s ** (dim / 2)
within_band = all_of(lower_bound <= eps, eps <= eps_dense)

distance = Quantity("distance", "for each sample, the least norm of a perturbation that puts it on the boundary")
z_norm = Quantity("z_norm", "the norm of each sample")
attack_norm = Quantity("attack_norm", "the norm of Eq. 26's perturbation of each sample")
attack_score = Quantity("attack_score", "the predictor's value on that perturbation")

linear_robustness = Claim(
    id="cnn.lemma12",
    title="A linear model's robustness is its least score over its norm",
    source=PAPER.at("Lemma 12"),
    setting=(beta_norm > 0, z_norm >= 0),
    states=all_of(
        equal(distance, abs(score) / beta_norm),
        equal(attack_norm, distance),
        equal(attack_score, -score),
        equal(eps, least(abs(score)) / beta_norm),
        implies(z_norm > 0, equal(distance, abs(score / (beta_norm * z_norm)) * z_norm)),
    ),
)

robustness_of_minimiser = Claim(
    id="cnn.lemma4",
    title="A minimiser has a tight constraint, so its robustness is one over its norm",
    source=PAPER.at("Lemma 4", differs="minimisers of Eq. 5, not the limit of training"),
    setting=(beta_norm > 0,),
    given=(global_minimiser,),
    states=all_of(equal(margin, 1), equal(eps, 1 / beta_norm)),
    uses=(linear_robustness,),
    resolution=1e-5,
    note="This speaks of minimisers of Eq. 5. That training ends at one is Theorem 3.",
)

dense_is_most_robust = Claim(
    id="cnn.thm6.upper",
    title="No separator is more robust than the l2 max-margin one",
    source=PAPER.at("Theorem 6, upper bound"),
    setting=(eps >= 0, eps_dense > 0),
    given=(margin > 0,),
    states=eps <= eps_dense,
    uses=(linear_robustness,),
    resolution=1e-6,
)

trained_robustness_bounds = Claim(
    id="cnn.thm6",
    title="A trained network's robustness lies in a band set by its kernel sizes",
    source=PAPER.at("Theorem 6"),
    given=(training_limit,),
    states=within_band,
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.SUBSTANTIVE,
        "Through Theorem 3, a trained network can be less robust than the lower bound allows.",
        "Both bounds hold for global minimisers.",
    ),
    uses=(limit_is_global, regulariser_bounds, regulariser_bounds_2d),
    resolution=1e-3,
)

robustness_bounds = Claim(
    id="cnn.thm6.corrected",
    title="A global minimiser's robustness lies in that band",
    source=PAPER.at("Theorem 6"),
    setting=(*SIZES, eps_dense > 0),
    given=(global_minimiser,),
    states=within_band,
    uses=(regulariser_bounds, regulariser_bounds_2d),
    resolution=1e-3,
    note="eps is measured as an interval that covers every global minimiser, by branch and bound.",
)
