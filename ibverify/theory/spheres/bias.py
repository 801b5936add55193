"""What a larger output bias does on a fixed training set."""

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Quantity
from ibverify.theory.spheres.accuracy import quantised_accuracy
from ibverify.theory.spheres.homogeneity import bias_shrinks_gamma, gamma_C
from ibverify.theory.spheres.vocabulary import PAPER, a_adv, beta, g

beta_other = Quantity("beta_other", "a second standard deviation of the output bias")
gamma_other = Quantity("gamma_other", "gamma at beta_other, on the same training set")
a_adv_other = Quantity("a_adv_other", "a_adv at beta_other, on the same training set")

_g_other = beta_other**2 * gamma_other
_deviations = (beta >= 0, beta_other >= 0)

g_always_rises = Claim(
    id="spheres.g_increasing",
    title="beta^2 gamma increases with the bias",
    source=PAPER.at("Section 5.3, growth of g"),
    setting=_deviations,
    given=(beta < beta_other,),
    states=g <= _g_other,
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.MISSING_HYPOTHESIS,
        "g has the sign of gamma_C, and falls with the bias on a training set where that is negative.",
        "It increases whenever gamma_C > 0, and the conclusion that a_adv never falls needs no such condition.",
    ),
    uses=(bias_shrinks_gamma,),
)

g_rises = Claim(
    id="spheres.g_increasing.corrected",
    title="With gamma_C > 0, beta^2 gamma increases with the bias",
    source=PAPER.at("Section 5.3, growth of g"),
    setting=_deviations,
    given=(beta < beta_other, gamma_C > 0),
    states=g < _g_other,
    uses=(bias_shrinks_gamma,),
)

accuracy_never_falls = Claim(
    id="spheres.adv_monotone",
    title="Adversarial accuracy never falls as the bias grows",
    source=PAPER.at("Section 5.3, growth of a_adv"),
    setting=_deviations,
    given=(beta <= beta_other,),
    states=a_adv <= a_adv_other,
    uses=(quantised_accuracy, g_rises),
    note="Where gamma_C <= 0, g stays below both thresholds, so a_adv is 0 at every bias.",
)
