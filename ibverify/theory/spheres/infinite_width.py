"""Section 4.3: the kernels that wide networks tend to, and the predictor that training ends at."""

from fractions import Fraction

from ibverify.language.claim import Claim, Kind
from ibverify.language.formula import Quantity, all_of, equal
from ibverify.theory.spheres.homogeneity import f
from ibverify.theory.spheres.vocabulary import PAPER

nngp_recursion = Quantity("nngp_recursion", "the NNGP recursion for each depth and pair of points, over its largest")
nngp_wide = Quantity("nngp_wide", "the covariance of a wide random network's outputs, in the same units")
nngp_error_8 = Quantity("nngp_error_8", "the root-mean-square gap to the NNGP of one network with 8 hidden units")
nngp_error_32 = Quantity("nngp_error_32", "that gap to the NNGP with 32 hidden units")

ntk_recursion = Quantity("ntk_recursion", "the NTK recursion for each depth and pair of points, over its largest")
ntk_wide = Quantity("ntk_wide", "the mean product of a wide random network's gradients, in the same units")
ntk_error_8 = Quantity("ntk_error_8", "the root-mean-square gap to the NTK of one network with 8 hidden units")
ntk_error_32 = Quantity("ntk_error_32", "that gap to the NTK with 32 hidden units")

f_0 = Quantity("f_0", "the function that training starts from, at x and at the training points")
f_infinity = Quantity("f_infinity", "the limit at x of gradient flow on the squared loss, under a constant kernel")

_SAMPLING = (
    "By autograd on ReLU networks, with a first layer of x . x' / d. Up to one hidden layer the mean is exact at any "
    "width. Each further layer biases it by O(1/width), for which the error bar allows 1/width, about three times "
    "what narrow networks show. The second part says that single networks close in like 1/sqrt(width)."
)

nngp_limit = Claim(
    id="spheres.nngp_limit",
    title="The covariance of wide networks follows the NNGP recursion",
    source=PAPER.at("Section 4.3, NNGP", differs="ReLU covariances, with the first layer corrected"),
    kind=Kind.STATISTICAL,
    states=all_of(equal(nngp_wide, nngp_recursion), equal(nngp_error_8, 2 * nngp_error_32)),
    resolution=0.1,
    false_alarm=1e-5,
    note=f"{_SAMPLING} That the outputs become Gaussian follows: they are so given the hidden layers.",
)

ntk_limit = Claim(
    id="spheres.ntk_limit",
    title="The tangent kernel of wide networks follows the NTK recursion",
    source=PAPER.at("Section 4.3, NTK", differs="ReLU networks, with the first layer corrected"),
    kind=Kind.STATISTICAL,
    states=all_of(equal(ntk_wide, ntk_recursion), equal(ntk_error_8, 2 * ntk_error_32)),
    resolution=0.1,
    false_alarm=1e-5,
    note=f"{_SAMPLING} This is at initialisation; spheres.ntk_constant follows the kernel through training.",
)

flow_ends_at_regression = Claim(
    id="spheres.f_infinity",
    title="Gradient flow from the zero function ends at kernel regression",
    source=PAPER.at("Section 4.3, trained network", differs="a constant kernel, from the zero function"),
    given=(equal(f_0, 0),),
    states=equal(f_infinity, f),
    note="For an invertible K(X,X). From a random start of mean zero, this is the mean of the limit.",
)

drift_narrower = Quantity("drift_narrower", "for each width but the last, the NTK matrix's relative change in training")
drift_wider = Quantity("drift_wider", "that change at the next width")
drift_widest = Quantity("drift_widest", "that change at the greatest width")

_TRAINING = (
    "Means over training sets of 6 points in 10 dimensions, with radii 2 and 3 and beta = 0.1, after descent without "
    "momentum until no residual exceeds 0.005. Finite widths show a trend, and cannot establish the limit."
)

constant_tangent_kernel = Claim(
    id="spheres.ntk_constant",
    title="The wider the network, the less training moves its tangent kernel",
    source=PAPER.at("Section 4.3, constant kernel", differs="a trend at finite widths, not the limit"),
    kind=Kind.TREND,
    states=all_of(drift_wider < drift_narrower, drift_widest <= Fraction(1, 10)),
    uses=(ntk_limit,),
    note=f"ReLU networks with two hidden layers. {_TRAINING}",
)

gap_narrower = Quantity(
    "gap_narrower",
    "for each width but the last, the relative gap between what training the last layer adds to the network "
    "and NNGP regression on its first residuals",
)
gap_wider = Quantity("gap_wider", "that gap at the next width")
gap_widest = Quantity("gap_widest", "that gap at the greatest width")
gap_to_ntk = Quantity("gap_to_ntk", "the gap at the greatest width, with the NTK in place of the NNGP")

last_layer_limit = Claim(
    id="spheres.last_layer",
    title="Training only the last layer of ever wider networks tends to regression with the NNGP, not the NTK",
    source=PAPER.at("Section 4.3, last layer", differs="a trend at finite widths, not the limit"),
    kind=Kind.TREND,
    states=all_of(gap_wider < gap_narrower, gap_widest <= Fraction(1, 10), gap_widest < gap_to_ntk / 2),
    uses=(nngp_limit,),
    note=f"ReLU networks with one hidden layer. {_TRAINING}",
)
