"""Three slips in the appendix. None of them changes a result."""

from fractions import Fraction

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Condition, Quantity, all_of, equal
from ibverify.theory.cnn.network import homogeneous_in_weights
from ibverify.theory.cnn.vocabulary import PAPER, L, beta, theta_sq

delta = Quantity("delta", "how far the least margin exceeds 1")
divisor = Quantity("divisor", "the number by which every weight is divided")
shrunk_beta = Quantity("shrunk_beta", "the predictor's entries after that division")
shrunk_sq = Quantity("shrunk_sq", "theta_sq after that division")
reduced_R = Quantity("reduced_R", "the regulariser of the predictor over 1 + delta")
cheapest_weights = Condition("cheapest_weights", "theta_sq is the predictor's regulariser (Eq. 42)")
gamma = Quantity("gamma", "the cosine between two predictors (Eq. 90)")
chord = Quantity("chord", "the distance between those predictors at norm 1")
rule_fired = Condition("rule_fired", "the trainer, which applies the corrected rule, stops at this check")

_DIVISION = (L >= 1, divisor > 0, 1 + delta > 0)
_printed_root = equal(divisor**L, 1 + delta)
_corrected_root = equal(divisor ** (L + 1), 1 + delta)
_reduces_predictor = equal(shrunk_beta, beta / (1 + delta))

rescaling = Claim(
    id="cnn.eq43",
    title="Dividing the weights by the L-th root of a number divides the predictor by it",
    source=PAPER.at("Eq. 43"),
    setting=_DIVISION,
    given=(delta > 0, _printed_root),
    states=_reduces_predictor,
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.TYPO,
        "The exponent 1/L leaves out the output layer: for L = 1 and delta = 1 it gives a quarter of the predictor.",
        "With 1/(L + 1) the step is right, and Lemma 4 is unaffected.",
    ),
)

corrected_rescaling = Claim(
    id="cnn.eq43.corrected",
    title="Dividing the weights by the (L + 1)-th root of a number divides the predictor by it",
    source=PAPER.at("Eq. 43"),
    setting=_DIVISION,
    given=(_corrected_root,),
    states=_reduces_predictor,
    uses=(homogeneous_in_weights,),
)

rescaled_cost = Claim(
    id="cnn.eq46",
    title="Smaller weights have a larger norm, and bound the regulariser from below",
    source=PAPER.at("Eq. 46"),
    setting=_DIVISION,
    given=(cheapest_weights, theta_sq > 0, delta > 0, _printed_root),
    states=all_of(reduced_R >= shrunk_sq, shrunk_sq > theta_sq),
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.TYPO,
        "The chain points the wrong way: the sentence before it asks for a smaller regulariser.",
        "With both signs reversed and Eq. 43's exponent corrected, it holds and proves Lemma 4.",
    ),
    note="The second relation is the false one. The first happens to hold as printed, through the exponent 1/L.",
)

corrected_rescaled_cost = Claim(
    id="cnn.eq46.corrected",
    title="Smaller weights have a smaller norm, and bound the regulariser from above",
    source=PAPER.at("Eq. 46"),
    setting=(*_DIVISION, reduced_R >= 0, shrunk_sq >= 0, theta_sq >= 0),
    given=(theta_sq > 0, delta > 0, _corrected_root),
    states=all_of(reduced_R <= shrunk_sq, shrunk_sq < theta_sq),
    uses=(corrected_rescaling,),
    resolution=1e-6,
    note="This holds for any weights. For the cheapest, which the paper takes, the first relation is an equality.",
)

THRESHOLD = Fraction(1, 10**8)
_settled = chord**2 < 2 * THRESHOLD

stopping_rule = Claim(
    id="cnn.stopping_rule",
    title="Once the direction has settled, the cosine falls below 1e-8",
    source=PAPER.at("Eq. 90"),
    given=(_settled,),
    states=gamma < THRESHOLD,
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.TYPO,
        "Equal directions have cosine 1, so the stopping rule as printed does not fire when training settles.",
        "One minus the cosine does fall below 1e-8, which is presumably what was run.",
    ),
)

corrected_stopping_rule = Claim(
    id="cnn.stopping_rule.corrected",
    title="Once the direction has settled, one minus the cosine falls below 1e-8",
    source=PAPER.at("Eq. 90"),
    setting=(chord >= 0,),
    given=(_settled,),
    states=all_of(1 - gamma < THRESHOLD, equal(chord**2, 2 * (1 - gamma)), rule_fired),
    resolution=1e-6,
    note=(
        "The chord and the decision are the trainer's, and the cosine is the literal network's. The rule detects a "
        "direction that moves slowly, which may still be far from its limit."
    ),
)
