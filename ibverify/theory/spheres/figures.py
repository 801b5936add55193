"""The paper's figures, as trends with statistics fixed beforehand."""

from fractions import Fraction

from ibverify.theory.claim import Claim, Kind
from ibverify.theory.formula import Quantity, all_of, equal
from ibverify.theory.spheres.accuracy import quantised_accuracy
from ibverify.theory.spheres.bias import accuracy_never_falls
from ibverify.theory.spheres.eigenfunction import scale_and_sign
from ibverify.theory.spheres.expected_kernel import expected_gamma
from ibverify.theory.spheres.vocabulary import PAPER

first_jump = Quantity("first_jump", "for each seed, the first step of the sweep with a_adv above 0")
second_jump = Quantity("second_jump", "the first step with a_adv = 1")
first_crossing = Quantity("first_crossing", "the first step with beta^2 gamma above r1/(r2 - r1)")
second_crossing = Quantity("second_crossing", "the first step with beta^2 gamma above r2/(r2 - r1)")
last_a_adv = Quantity("last_a_adv", "a_adv at the last step")
train_accuracy = Quantity("train_accuracy", "the least training accuracy over the sweep")
test_accuracy = Quantity("test_accuracy", "the test accuracy just before the first jump")

_two_jumps = all_of(
    equal(first_jump, first_crossing),
    equal(second_jump, second_crossing),
    first_jump < second_jump,
    equal(last_a_adv, 1),
)
_two_transitions = all_of(_two_jumps, equal(train_accuracy, 1), test_accuracy >= Fraction(9, 10))

ntk_transitions = Claim(
    id="spheres.fig2",
    title="A 3-layer NTK generalises with a_adv = 0, then recovers in two jumps",
    source=PAPER.at("Figure 2"),
    kind=Kind.TREND,
    states=_two_transitions,
    uses=(quantised_accuracy,),
    note="d = 100, radii 1 and 1.11, alternating labels, 8 seeds. The paper omits beta; we use 0.1.",
)

nngp_transitions = Claim(
    id="spheres.fig3",
    title="A 3-layer NNGP's a_adv jumps where gamma crosses the thresholds",
    source=PAPER.at("Figure 3"),
    kind=Kind.TREND,
    states=_two_jumps,
    uses=(quantised_accuracy,),
    note="d = 100, radii 1 and 1.11, alternating labels, 8 seeds. The paper omits beta; we use 0.1.",
)

gap_100 = Quantity("gap_100", "for each kernel and n, 1 - gamma_mean over the mean of gamma, at d = 100")
gap_1000 = Quantity("gap_1000", "that gap at d = 1000")

expected_kernel_fit = Claim(
    id="spheres.fig4",
    title="The expected kernel's gamma is too low at d = 100, and closer at d = 1000",
    source=PAPER.at("Figure 4"),
    kind=Kind.TREND,
    states=all_of(gap_100 > 0, abs(gap_1000) < gap_100),
    uses=(expected_gamma,),
    clarification=True,
    note=(
        "NNGP and NTK with one hidden layer, beta = 0.1, 8 seeds. The paper reports a tight fit without giving the "
        "figure's settings, so we report the gap by dimension and neither confirm nor contradict it."
    ),
)

bias_transitions = Claim(
    id="spheres.fig5",
    title="At a fixed n, a larger bias takes a 2-layer NNGP's a_adv from 0 to 1 in two jumps",
    source=PAPER.at("Figure 5"),
    kind=Kind.TREND,
    states=_two_transitions,
    uses=(quantised_accuracy, accuracy_never_falls),
    note="d = 100, radii 1 and 1.11, alternating labels, 8 seeds. The paper omits n; we use 1000.",
)

clean_test = Quantity("clean_test", "the dominant eigenfunction's mean test accuracy at the largest n")
clean_train = Quantity("clean_train", "its mean training accuracy there")
clean_early = Quantity("clean_early", "the dominant eigenfunction's mean a_adv at n = 500, below the transition")
clean_late = Quantity("clean_late", "its mean a_adv at n = 1000, past the transition")
full_early = Quantity("full_early", "the full predictor's mean a_adv at n = 500")
full_late = Quantity("full_late", "its mean a_adv at n = 1000")

_DOMINANT_SETTINGS = "A 2-layer NNGP, d = 100, radii 1 and 1.11. The paper omits beta; we use 0.0316."

dominant_eigenfunction = Claim(
    id="spheres.fig7",
    title="The dominant eigenfunction learns the data, and its a_adv lags behind",
    source=PAPER.at("Figure 7"),
    kind=Kind.TREND,
    states=all_of(
        clean_train >= Fraction(19, 20),
        clean_test >= Fraction(19, 20),
        clean_early < clean_late,
        clean_late <= Fraction(9, 10),
    ),
    uses=(scale_and_sign,),
    note=f"{_DOMINANT_SETTINGS} There the accuracies near 1 only as n grows: they are about 0.9 at n = 500.",
)

dominant_against_full = Claim(
    id="spheres.dominant",
    title="The dominant eigenfunction beats the full set below the transition, and loses past it",
    source=PAPER.at("Section 6.2, dominant eigenfunction"),
    kind=Kind.TREND,
    states=all_of(equal(full_early, 0), clean_early > full_early, clean_late < full_late),
    uses=(scale_and_sign, quantised_accuracy),
    clarification=True,
    note=f"That no other set of eigenfunctions does better can hold only below the transition. {_DOMINANT_SETTINGS}",
)
