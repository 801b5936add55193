"""Sections 4.1 and 4.2: the adversarial set is as likely as the training set, which makes uniform bounds vacuous."""

from fractions import Fraction

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Quantity, equal
from ibverify.theory.spheres.vocabulary import PAPER, q

mass = Quantity("mass", "for each of some regions of the spheres, the probability that x lies in it")
mass_projected = Quantity("mass_projected", "the probability that P(x) lies in it")

error_level = Quantity("error_level", "a level of test error")
fooled = Quantity("fooled", "the probability of a training set that gives a_adv = 0 and test error at most that level")
left_out = Quantity("left_out", "delta: the probability of the training sets that the bound does not cover")
uniform_bound = Quantity(
    "uniform_bound",
    "the largest gap between test error and error on a covered set, over the classifiers learnt from covered sets",
)

_balanced = equal(q, Fraction(1, 2))

always_invariant = Claim(
    id="spheres.invariance",
    title="The projection leaves the distribution unchanged",
    source=PAPER.at("Section 4.2, invariance"),
    setting=(q > 0, q < 1),
    states=equal(mass_projected, mass),
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.MISSING_HYPOTHESIS,
        "The projection exchanges the spheres, and with them their probabilities q and 1 - q.",
        "It holds for balanced classes, q = 1/2, and no later theorem relies on it.",
    ),
)

invariant = Claim(
    id="spheres.invariance.corrected",
    title="With q = 1/2, the projection leaves the distribution unchanged",
    source=PAPER.at("Section 4.2, invariance"),
    setting=(q > 0, q < 1),
    given=(_balanced,),
    states=equal(mass_projected, mass),
    note="The proof is for any regions. Those measured are parts of orthants, whose probabilities have a closed form.",
)

vacuous_bound = Claim(
    id="spheres.vacuity",
    title="Low test error with a_adv = 0 makes every uniform bound nearly 1",
    source=PAPER.at("Section 4.2, vacuous bounds", differs="q = 1/2, with finitely many directions"),
    setting=(q > 0, q < 1, error_level >= 0, error_level <= 1, left_out >= 0, fooled >= 0, fooled <= 1),
    given=(_balanced, fooled > 2 * left_out),
    states=uniform_bound >= 1 - error_level,
    uses=(invariant,),
    note=(
        "Some fooled training set is then covered together with its projection. The argument holds for any learner "
        "and any law of the directions, so it is checked exactly, by listing every training set over a few "
        "directions. That the NTK is fooled in this way is spheres.fig2."
    ),
)
