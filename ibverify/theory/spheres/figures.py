"""The paper's figures and what it reads from them, as trends with statistics fixed beforehand.

A "k-layer" network may have k weight layers or k hidden layers. Each claim's note says which reading it takes.
"""

from fractions import Fraction

from ibverify.language.claim import Claim, Expectation, Kind
from ibverify.language.formula import Quantity, all_of, equal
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

_BOTH_READINGS = "We count weight layers, as Section 3 does, and the paper profile also tries as many hidden layers."
_SWEEP = "d = 100, radii 1 and 1.11, alternating labels, 8 seeds."

a_adv_below = Quantity("a_adv_below", "a_adv at n = 650, below the transitions")

misclassified_projections = Claim(
    id="spheres.fig1",
    title="A predictor that generalises can misclassify every projected training point",
    source=PAPER.at("Figure 1", differs="a fitted predictor at d = 100, not the schematic"),
    kind=Kind.TREND,
    states=all_of(
        equal(train_accuracy, 1), test_accuracy >= Fraction(9, 10), equal(a_adv_below, 0), equal(last_a_adv, 1)
    ),
    uses=(quantised_accuracy,),
    note=(
        "The paper's figure is a schematic in 2 dimensions. Ours is an NTK of 3 weight layers with beta = 0.1 at "
        "d = 100, fitted to 650 points and then to 1200, where the effect is gone."
    ),
)

ntk_transitions = Claim(
    id="spheres.fig2",
    title="A 3-layer NTK generalises with a_adv = 0, then recovers in two jumps",
    source=PAPER.at("Figure 2"),
    kind=Kind.TREND,
    states=_two_transitions,
    uses=(quantised_accuracy,),
    note=f"{_SWEEP} The paper omits beta; we use 0.1. {_BOTH_READINGS}",
)

nngp_transitions = Claim(
    id="spheres.fig3",
    title="A 3-layer NNGP's a_adv jumps where gamma crosses the thresholds",
    source=PAPER.at("Figure 3"),
    kind=Kind.TREND,
    states=_two_jumps,
    uses=(quantised_accuracy,),
    note=f"{_SWEEP} The paper omits beta; we use 0.1. {_BOTH_READINGS}",
)

gap = Quantity("gap", "for each kernel and each n from 400, 1 - gamma_mean over the mean of gamma, at d = 100")

expected_kernel_fit = Claim(
    id="spheres.fig4",
    title="The expected kernel's gamma fits the measured one tightly, at moderately large n",
    source=PAPER.at("Figure 4"),
    kind=Kind.TREND,
    states=abs(gap) <= Fraction(1, 10),
    expected=Expectation.FAILS,
    uses=(expected_gamma,),
    note=(
        "NNGP and NTK with one hidden layer, beta = 0.1, 8 seeds. We read a tight fit as a gap of at most 10%, and "
        "take d = 100 as the paper's other figures do. It does not give this figure's settings, and the fit is far "
        'closer at d = 1000, so a miss contradicts nothing it prints. Its "1-layer" must count hidden layers: one '
        "weight layer is the linear kernel, which is singular for n > d + 1."
    ),
)

bias_transitions = Claim(
    id="spheres.fig5",
    title="At a fixed n, a larger bias takes a 2-layer NNGP's a_adv from 0 to 1 in two jumps",
    source=PAPER.at("Figure 5"),
    kind=Kind.TREND,
    states=_two_transitions,
    uses=(quantised_accuracy, accuracy_never_falls),
    note=f"{_SWEEP} The paper omits n; we use 1000. {_BOTH_READINGS}",
)

test_gain = Quantity("test_gain", "the mean test accuracy at the greatest bias, less that at the least")

_clear_gain = test_gain >= Fraction(1, 20)

generalisation_rises = Claim(
    id="spheres.generalisation",
    title="At a fixed n, a larger bias also raises a 2-layer NNGP's test accuracy",
    source=PAPER.at("Section 5.3, generalisation"),
    kind=Kind.TREND,
    states=_clear_gain,
    note=f"On the runs of Figure 5, from beta = 0.005 to 0.1. {_BOTH_READINGS}",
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
    note="An NNGP of 3 weight layers at d = 100, on a logarithmic grid with n from 80 and beta from 0.008 to 0.4.",
)

a_adv_low = Quantity("a_adv_low", "for each seed, the trained network's a_adv if its output bias starts low")
a_adv_middle = Quantity("a_adv_middle", "its a_adv from the middle start")
a_adv_high = Quantity("a_adv_high", "its a_adv from the high start")
bias_low = Quantity("bias_low", "the output bias after training from the low start")
bias_middle = Quantity("bias_middle", "the output bias after training from the middle start")
bias_high = Quantity("bias_high", "the output bias after training from the high start")

network_transitions = Claim(
    id="spheres.fig6",
    title="A larger bias takes a trained network of width 1000 through the same three phases",
    source=PAPER.at("Figure 6", differs="a positive output bias that is set, not drawn"),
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
        "output bias starts at 11, 13.2 and 15.5. A negative one, as a normal draw gives half the time, leaves a_adv "
        'at 0. The caption says "2-layer" and the text two hidden layers. The paper profile also tries two weight '
        "layers, from 16, 20.3 and 26."
    ),
)

network_generalisation_rises = Claim(
    id="spheres.generalisation.network",
    title="A larger bias also raises the test accuracy of a trained network of width 1000",
    source=PAPER.at("Section 5.3, generalisation at finite width", differs="the paper may mean only the NNGP"),
    kind=Kind.TREND,
    states=_clear_gain,
    expected=Expectation.FAILS,
    note=(
        "On the runs of Figure 6, from below the two jumps to above them. The paper reports the rise for the NNGP, and "
        "then the same phenomenon for finite networks, by which it may mean only the jumps. It omits the sample size "
        "and the parametrisation, and ours are n = 100 and torch's defaults, so a miss contradicts nothing it prints."
    ),
)

clean_test = Quantity("clean_test", "the dominant eigenfunction's mean test accuracy at the largest n")
clean_train = Quantity("clean_train", "its mean training accuracy there")
clean_early = Quantity("clean_early", "the dominant eigenfunction's mean a_adv at n = 500, below the transition")
clean_late = Quantity("clean_late", "its mean a_adv at n = 1000, past the transition")
full_early = Quantity("full_early", "the full predictor's mean a_adv at n = 500")
full_late = Quantity("full_late", "its mean a_adv at n = 1000")

_DOMINANT_SETTINGS = (
    "A 2-layer NNGP, d = 100, radii 1 and 1.11. The paper omits beta; we use 0.0316. "
    f"{_BOTH_READINGS} That kernel is half as large, so its beta is 0.0224."
)

dominant_eigenfunction = Claim(
    id="spheres.fig7",
    title="The dominant eigenfunction learns the data, and its a_adv lags behind",
    source=PAPER.at("Figure 7", differs="95% accuracy, not perfect, with the sign fixed"),
    kind=Kind.TREND,
    states=all_of(
        clean_train >= Fraction(19, 20),
        clean_test >= Fraction(19, 20),
        clean_early < clean_late,
        clean_late <= Fraction(9, 10),
    ),
    uses=(scale_and_sign,),
    note=f"The accuracies near 1 only as n grows: they are about 0.9 at n = 500. {_DOMINANT_SETTINGS}",
)

dominant_against_full = Claim(
    id="spheres.dominant",
    title="The dominant eigenfunction beats the full set below the transition, and loses past it",
    source=PAPER.at("Section 6.2, dominant eigenfunction", differs="against the full set alone"),
    kind=Kind.TREND,
    states=all_of(equal(full_early, 0), clean_early > full_early, clean_late < full_late),
    uses=(scale_and_sign, quantised_accuracy),
    clarification=True,
    note=f"That no other set of eigenfunctions does better can hold only below the transition. {_DOMINANT_SETTINGS}",
)

by_index_set = Quantity(
    "by_index_set", "for each seed, the lesser of training accuracy and a_adv, for the best set of eigenfunctions found"
)
by_bias = Quantity("by_bias", "that lesser accuracy for all eigenfunctions, at a larger bias")

only_the_bias = Claim(
    id="spheres.only_bias",
    title="On a fixed training set a larger bias removes the effect, and no set of eigenfunctions that we found does",
    source=PAPER.at("Section 6.2, only the bias helps", differs="one sample, and a greedy search of the sets"),
    kind=Kind.TREND,
    states=all_of(by_index_set < Fraction(9, 10), equal(by_bias, 1)),
    uses=(accuracy_never_falls, scale_and_sign),
    note=(
        'We read "only" as in its context, for one kernel and sample: more points remove the effect too (Figure 2). '
        "An NNGP of 2 weight layers at d = 100 and n = 500, with beta = 0.0316 and then 0.3. The sets are searched "
        "greedily, from the best of those ordered by eigenvalue or by alignment, so not all of them are tried."
    ),
)
