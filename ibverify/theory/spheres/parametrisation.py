"""Which network the recursions describe: its first layer, and its output bias."""

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Quantity, all_of, equal, sqrt
from ibverify.theory.spheres.homogeneity import alpha
from ibverify.theory.spheres.vocabulary import PAPER, beta

d = Quantity("d", "the dimension of the inputs")
inner_product = Quantity("inner_product", "x . x'")
covariance = Quantity("covariance", "the covariance of w . x / sqrt(d) + beta b at x and x', for standard normal w, b")
covariance_activated = Quantity("covariance_activated", "that covariance if ReLU is first applied to the input")
deep_kernel = Quantity("deep_kernel", "the NNGP and the NTK of a deeper network at x and x'")
deep_printed = Quantity("deep_printed", "the same from a first layer of x . x' / sqrt(d), with a bias of d^(1/4) beta")

tangent = Quantity("tangent", "a finite network's tangent kernel at (x, x'), with output bias beta b and b trained")
tangent_scaled = Quantity("tangent_scaled", "that kernel at (alpha x, x')")
direct = Quantity("direct", "its tangent kernel at (x, x') if the whole output bias is the trained parameter")
direct_scaled = Quantity("direct_scaled", "that second kernel at (alpha x, x')")

_first_layer = inner_product / d + beta**2

printed_scale = Claim(
    id="spheres.input_scale",
    title="The first layer's kernel is x . x' / sqrt(d) + beta^2",
    source=PAPER.at("Section 4.3, first layer"),
    setting=(d >= 1,),
    states=equal(covariance, inner_product / sqrt(d) + beta**2),
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.TYPO,
        "A layer scaled by 1/sqrt(d) has the covariance x . x' / d: the factor enters once for each input.",
        "The printed form only rescales the kernel, and gives the same predictor at d^(1/4) times the bias.",
    ),
)

input_scale = Claim(
    id="spheres.input_scale.corrected",
    title="The first layer's kernel is x . x' / d + beta^2, and the printed one only rescales",
    source=PAPER.at("Section 4.3, first layer"),
    setting=(d >= 1,),
    states=all_of(equal(covariance, _first_layer), equal(deep_printed, sqrt(d) * deep_kernel)),
)

activated_input = Claim(
    id="spheres.input_activation",
    title="The network that also activates its input has the first-layer kernel of Section 4.3",
    source=PAPER.at("Section 3, network"),
    setting=(d >= 1,),
    states=equal(covariance_activated, _first_layer),
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.WORDING,
        "Read at l = 0, the recursion applies the activation to the input, which the kernels do not.",
        "With the input passed on unchanged, as is usual and clearly meant, they describe the network.",
    ),
    note="The witness has d = 1, so it does not depend on how the first layer is scaled.",
)

plain_input = Claim(
    id="spheres.input_activation.corrected",
    title="The network that takes its input unchanged has that kernel",
    source=PAPER.at("Section 3, network"),
    setting=(d >= 1,),
    states=equal(covariance, _first_layer),
)

trained_bias = Claim(
    id="spheres.bias_parametrisation",
    title="The NTK has zeta = beta if the bias is beta b, and zeta = 1 if it is trained directly",
    source=PAPER.at("Section 4.3, bias"),
    given=(alpha > 0,),
    states=all_of(
        equal(tangent_scaled, alpha * tangent + beta**2 * (1 - alpha)),
        equal(direct_scaled, alpha * direct + (1 - alpha)),
    ),
    resolution=1e-6,
    clarification=True,
    note=(
        "Both networks start as the same function, with an output bias of variance beta^2 and no hidden bias. The "
        "recursion assumes the first, which is the usual convention. Both identities hold at every width."
    ),
)
