"""The paper's figures, as trends with statistics fixed beforehand."""

from fractions import Fraction

from ibverify.theory.claim import Claim, Kind
from ibverify.theory.formula import Quantity, all_of, equal
from ibverify.theory.spheres.accuracy import quantised_accuracy
from ibverify.theory.spheres.vocabulary import PAPER

first_jump = Quantity("first_jump", "for each seed, the first step of the sweep with a_adv above 0")
second_jump = Quantity("second_jump", "the first step with a_adv = 1")
first_crossing = Quantity("first_crossing", "the first step with beta^2 gamma above r1/(r2 - r1)")
second_crossing = Quantity("second_crossing", "the first step with beta^2 gamma above r2/(r2 - r1)")
last_a_adv = Quantity("last_a_adv", "a_adv at the last step")
train_accuracy = Quantity("train_accuracy", "the least training accuracy over the sweep")
test_accuracy = Quantity("test_accuracy", "the test accuracy just before the first jump")

_two_transitions = all_of(
    equal(first_jump, first_crossing),
    equal(second_jump, second_crossing),
    first_jump < second_jump,
    equal(last_a_adv, 1),
    equal(train_accuracy, 1),
    test_accuracy >= Fraction(9, 10),
)

ntk_transitions = Claim(
    id="spheres.fig2",
    title="A 3-layer NTK generalises with a_adv = 0, then recovers in two jumps",
    source=PAPER.at("Figure 2"),
    kind=Kind.TREND,
    states=_two_transitions,
    uses=(quantised_accuracy,),
    note="d = 100, radii 1 and 1.11, alternating labels, 8 seeds. The paper omits beta; we use 0.1.",
)
