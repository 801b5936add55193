"""The paper's figures, as trends with statistics fixed beforehand."""

from fractions import Fraction

from ibverify.theory.claim import Claim, Kind
from ibverify.theory.formula import Quantity, all_of, equal
from ibverify.theory.spheres.accuracy import quantised_accuracy
from ibverify.theory.spheres.bias import accuracy_never_falls
from ibverify.theory.spheres.eigenfunction import scale_and_sign
from ibverify.theory.spheres.expected_kernel import expected_gamma
from ibverify.theory.spheres.finite_width import any_interpolating_network
from ibverify.theory.spheres.vocabulary import PAPER, first_threshold, second_threshold

first_jump = Quantity("first_jump", "for each seed, the first step of the sweep with a_adv above 0")
second_jump = Quantity("second_jump", "the first step with a_adv = 1")
first_crossing = Quantity("first_crossing", "the first step with beta^2 gamma above r1/(r2 - r1)")
second_crossing = Quantity("second_crossing", "the first step with beta^2 gamma above r2/(r2 - r1)")
last_a_adv = Quantity("last_a_adv", "a_adv at the last step")
train_accuracy = Quantity("train_accuracy", "the least training accuracy over the sweep")
test_accuracy = Quantity("test_accuracy", "the test accuracy at the last step before the first jump")

_two_jumps = all_of(
    equal(first_jump, first_crossing),
    equal(second_jump, second_crossing),
    first_jump < second_jump,
    equal(last_a_adv, 1),
)
_two_transitions = all_of(_two_jumps, equal(train_accuracy, 1), test_accuracy >= Fraction(9, 10))

a_adv_below = Quantity("a_adv_below", "a_adv at n = 650, below the transitions")

misclassified_projections = Claim(
    id="spheres.fig1",
    title="A predictor that generalises can misclassify every projected training point",
    source=PAPER.at("Figure 1"),
    kind=Kind.TREND,
    states=all_of(
        equal(train_accuracy, 1), test_accuracy >= Fraction(9, 10), equal(a_adv_below, 0), equal(last_a_adv, 1)
    ),
    uses=(quantised_accuracy,),
    note=(
        "The paper's figure is a schematic in 2 dimensions. Ours is a 3-layer NTK with beta = 0.1 at d = 100, "
        "fitted to 650 points and then to 1200, where the effect is gone."
    ),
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

ridge_share = Quantity(
    "ridge_share", "the share of a grid in n and beta where a_adv is as the effective ridge predicts"
)
theorem5_share = Quantity("theorem5_share", "the share where it is as Theorem 5 predicts")

phase_diagram = Claim(
    id="spheres.extra.phase_diagram",
    title="The effective ridge places the phases in n and beta, and better than Theorem 5",
    source=PAPER.at("Section 5.3"),
    kind=Kind.TREND,
    states=all_of(ridge_share >= Fraction(19, 20), ridge_share > theorem5_share),
    uses=(quantised_accuracy, expected_gamma),
    note="A 3-layer NNGP at d = 100, on a logarithmic grid with n from 80 and beta from 0.008 to 0.4.",
)

a_adv_low = Quantity("a_adv_low", "for each seed, the trained network's a_adv if its output bias starts at 11")
a_adv_middle = Quantity("a_adv_middle", "its a_adv from a bias of 13.2")
a_adv_high = Quantity("a_adv_high", "its a_adv from a bias of 15.5")
bias_low = Quantity("bias_low", "the output bias after training from 11")
bias_middle = Quantity("bias_middle", "the output bias after training from 13.2")
bias_high = Quantity("bias_high", "the output bias after training from 15.5")

network_transitions = Claim(
    id="spheres.fig6",
    title="A larger bias takes a trained network of width 1000 through the same three phases",
    source=PAPER.at("Figure 6"),
    kind=Kind.TREND,
    states=all_of(
        equal(a_adv_low, 0),
        equal(a_adv_middle, Fraction(1, 2)),
        equal(a_adv_high, 1),
        bias_low < first_threshold,
        first_threshold < bias_middle,
        bias_middle < second_threshold,
        second_threshold < bias_high,
    ),
    uses=(any_interpolating_network,),
    note=(
        "Two hidden layers, torch's default weights, no hidden bias, d = 100, radii 1 and 1.11. The paper omits the "
        "rest; we use n = 100 and steps of 0.04 on half the mean squared error, until no residual exceeds 0.02. The "
        "output bias starts at +beta. A negative one, as a normal draw gives half the time, leaves a_adv at 0."
    ),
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
