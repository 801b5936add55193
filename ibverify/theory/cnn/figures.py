"""The paper's figures, as trends with statistics fixed beforehand."""

from fractions import Fraction

from ibverify.theory.claim import Claim, Kind
from ibverify.theory.cnn.robustness import robustness_bounds, within_band
from ibverify.theory.cnn.vocabulary import PAPER
from ibverify.theory.formula import Quantity, all_of

tau = Quantity("tau", "Kendall's rank correlation of robustness with the swept size, for each curve")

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
