"""The accuracy on the adversarial set, and its two phase transitions."""

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Term, all_of, equal, implies, indicator
from ibverify.theory.spheres import vocabulary
from ibverify.theory.spheres.homogeneity import projected_prediction
from ibverify.theory.spheres.vocabulary import PAPER, RADII, a_adv, first_threshold, g, n, q, second_threshold


def share_recovered(intercept: Term) -> Term:
    """Return the share of projected points that an interpolating predictor with this intercept gets right."""
    outer, inner = vocabulary.n_outer / n, vocabulary.n_inner / n
    return outer * indicator(intercept > first_threshold) + inner * indicator(intercept > second_threshold)


quantised_by_probability = Claim(
    id="spheres.thm3",
    title="Adversarial accuracy is 0, 1 - q or 1",
    source=PAPER.at("Theorem 3"),
    states=all_of(
        implies(g <= first_threshold, equal(a_adv, 0)),
        implies(all_of(first_threshold <= g, g <= second_threshold), equal(a_adv, 1 - q)),
        implies(g >= second_threshold, equal(a_adv, 1)),
    ),
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.IMPRECISE,
        "The middle value is the sample's share of outer points, of which 1 - q is only the mean.",
        "Both transitions lie exactly where the paper puts them.",
    ),
    uses=(projected_prediction,),
)

quantised_accuracy = Claim(
    id="spheres.thm3.corrected",
    title="Adversarial accuracy is 0, the share of outer points, or 1",
    source=PAPER.at("Theorem 3"),
    setting=(*RADII, n >= 1),
    states=equal(a_adv, share_recovered(g)),
    uses=(projected_prediction,),
    note="This form also settles the two boundaries, and beta = 0.",
)
