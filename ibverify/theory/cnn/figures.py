"""The paper's figures, as trends with statistics fixed beforehand."""

from fractions import Fraction

from ibverify.theory.claim import Claim, Kind
from ibverify.theory.cnn.robustness import robustness_bounds, within_band
from ibverify.theory.cnn.vocabulary import PAPER
from ibverify.theory.formula import Quantity, all_of

tau = Quantity("tau", "Kendall's rank correlation of robustness with the swept size, for each curve")

tau_trained = Quantity("tau_trained", "the same for the trained networks' mean signed margin")

_falls_within_band = all_of(tau <= Fraction(-1, 2), within_band)
_OPTIMA = (
    "All 12,665 MNIST images of 0 and 1. The paper plots trained networks; these are the cheapest predictors "
    "that the solver finds for Eq. 5, and those without a certificate of optimality are marked."
)

falls_with_kernel_size = Claim(
    id="cnn.fig1.kernel",
    title="On MNIST, robustness falls with kernel size",
    source=PAPER.at("Figure 1, left"),
    kind=Kind.TREND,
    states=_falls_within_band,
    uses=(robustness_bounds,),
    resolution=1e-6,
    note=_OPTIMA,
)

falls_on_photos = Claim(
    id="cnn.fig1.photos",
    title="On photos, robustness falls with kernel size",
    source=PAPER.at("Figure 1, centre"),
    kind=Kind.TREND,
    states=_falls_within_band,
    uses=(robustness_bounds,),
    resolution=1e-6,
    note=(
        "Two classes of photos in grayscale at 256 by 256, by default mini-ImageNet's finches and robins. The paper "
        "plots trained networks; these are the cheapest predictors that the solver finds for Eq. 5."
    ),
)

falls_with_depth = Claim(
    id="cnn.fig1.depth",
    title="On MNIST, robustness falls with depth",
    source=PAPER.at("Figure 1, right"),
    kind=Kind.TREND,
    states=_falls_within_band,
    uses=(robustness_bounds,),
    resolution=1e-6,
    note=_OPTIMA,
)

falls_trained_and_exact = Claim(
    id="cnn.fig2",
    title="On ten digits, robustness falls with kernel size for trained networks and for optima alike",
    source=PAPER.at("Figure 2"),
    kind=Kind.TREND,
    states=all_of(_falls_within_band, tau_trained <= Fraction(-1, 2)),
    uses=(robustness_bounds,),
    resolution=1e-6,
    note=(
        "The first five MNIST images of 0 and of 1, since the paper does not say which it took, trained by its "
        "protocol to the corrected stopping rule. Whether the optimum is the more robust is recorded, not judged."
    ),
)
