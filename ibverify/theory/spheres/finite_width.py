"""Theorem 3 needs no kernel. Without hidden biases, a ReLU network less its output bias is homogeneous."""

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, all_of, equal
from ibverify.theory.spheres.accuracy import share_recovered
from ibverify.theory.spheres.vocabulary import PAPER, RADII, a_adv, n, n_inner, n_outer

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

worst_residual = Quantity("worst_residual", "the greatest distance between output and label on the training set")

nearly_fitted_network = Claim(
    id="spheres.extra.nearly_fitted",
    title="A network that fits only to within a residual obeys Theorem 3 to within that residual",
    source=PAPER.at("Theorem 3"),
    setting=(*RADII, n >= 1, n_inner >= 0, n_outer >= 0, equal(n, n_inner + n_outer), worst_residual >= 0),
    given=(worst_residual < 1,),
    states=all_of(
        share_recovered(output_bias / (1 + worst_residual)) <= a_adv,
        a_adv <= share_recovered(output_bias / (1 - worst_residual)),
    ),
    note="For ReLU or leaky ReLU networks without hidden biases. It is measured on networks from `spheres-train`.",
)
