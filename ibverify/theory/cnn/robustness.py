"""The robustness of a linear CNN, against that of the dense linear model."""

from ibverify.theory.claim import Claim, Erratum, Expectation, Severity
from ibverify.theory.cnn.regulariser import regulariser_bounds, regulariser_bounds_2d
from ibverify.theory.cnn.training import limit_is_global
from ibverify.theory.cnn.vocabulary import PAPER, dim, eps, eps_dense, global_minimiser, prod_s, training_limit
from ibverify.theory.formula import all_of

lower_bound = eps_dense / prod_s ** (dim / 2)
within_band = all_of(lower_bound <= eps, eps <= eps_dense)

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
    given=(global_minimiser,),
    states=within_band,
    uses=(regulariser_bounds, regulariser_bounds_2d),
    resolution=1e-3,
    note="eps is measured as an interval that covers every global minimiser, by branch and bound.",
)
