"""Theorem 3 needs no kernel. Without hidden biases, a ReLU network less its output bias is homogeneous."""

from ibverify.theory.claim import Claim
from ibverify.theory.formula import Quantity, equal
from ibverify.theory.spheres.accuracy import share_recovered
from ibverify.theory.spheres.vocabulary import PAPER, RADII, a_adv, n

residual = Quantity("residual", "the network's output less the label, at each training point")
output_bias = Quantity("output_bias", "the network's output bias, after training")

any_interpolating_network = Claim(
    id="spheres.extra.finite_width",
    title="Any interpolating ReLU network without hidden biases obeys the corrected Theorem 3",
    source=PAPER.at("Theorem 3"),
    setting=(*RADII, n >= 1),
    given=(equal(residual, 0),),
    states=equal(a_adv, share_recovered(output_bias)),
    note="At any width and depth, however it was trained. The output bias takes the place of beta^2 gamma.",
)
