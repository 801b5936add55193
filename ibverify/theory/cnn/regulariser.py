"""The induced regulariser R: the least squared norm of weights that realise a predictor."""

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, all_of, equal, sqrt
from ibverify.theory.cnn.fourier import diagonal_network, kernel_spectrum_bound
from ibverify.theory.cnn.vocabulary import PAPER, SIZES, L, R, beta, beta_norm, dim, n, prod_s, theta_sq

norm_product = Quantity("norm_product", "the product of the layers' norms")
balanced_sq = Quantity("balanced_sq", "theta_sq after rescaling each layer to the geometric mean of the norms")
balanced_beta = Quantity("balanced_beta", "the predictor's entries after that rescaling")
fourier_sum = Quantity("fourier_sum", "the sum in Eq. 24 for these kernels at norm 1, with 0/0 = 0")
rebuilt_sq = Quantity("rebuilt_sq", "theta_sq of the balanced weights that Eq. 63 builds from those unit kernels")
rebuilt_beta = Quantity("rebuilt_beta", "the predictor's entries for those weights")

_balanced_value = (L + 1) * norm_product ** (2 / (L + 1))
_fourier_value = (L + 1) * fourier_sum ** (1 / (L + 1))

balanced_norms = Claim(
    id="cnn.amgm",
    title="Layers of equal norm are the cheapest way to a predictor",
    source=PAPER.at("Eq. 58-62"),
    setting=(L >= 1, norm_product > 0),
    states=all_of(theta_sq >= _balanced_value, equal(balanced_sq, _balanced_value), equal(balanced_beta, beta)),
)

fourier_form = Claim(
    id="cnn.lemma13",
    title="The regulariser is an infimum over unit kernels in Fourier space",
    source=PAPER.at("Lemma 13", differs="as witnesses both ways, in place of the two infima"),
    setting=(L >= 1,),
    states=all_of(_fourier_value <= theta_sq, equal(rebuilt_sq, _fourier_value), equal(rebuilt_beta, beta)),
    uses=(diagonal_network, balanced_norms),
    resolution=1e-7,
    note=(
        "Both sides are non-convex minimisations, so witnesses are carried both ways: any weights give unit "
        "kernels of no greater value, and those kernels give weights that attain it. So the infima agree."
    ),
)

_cost_1d = n ** (-L / 2) * (R / (L + 1)) ** ((L + 1) / 2)
_cost_2d = n**-L * (R / (L + 1)) ** ((L + 1) / 2)

regulariser_bounds = Claim(
    id="cnn.lemma5",
    title="The regulariser lies within a band around the l2 norm",
    source=PAPER.at("Lemma 5"),
    setting=(*SIZES, R >= 0, beta_norm >= 0),
    given=(equal(dim, 1),),
    states=all_of(sqrt(1 / prod_s) * beta_norm <= _cost_1d, _cost_1d <= beta_norm),
    uses=(diagonal_network, kernel_spectrum_bound),
    resolution=1e-6,
)

regulariser_bounds_2d = Claim(
    id="cnn.lemma5.2d",
    title="The same band for images",
    source=PAPER.at("Lemma 5 in 2D", differs="our own form, since only the 1D one is printed"),
    setting=(*SIZES, R >= 0, beta_norm >= 0),
    given=(equal(dim, 2),),
    states=all_of(beta_norm / prod_s <= _cost_2d, _cost_2d <= beta_norm),
    uses=(diagonal_network, kernel_spectrum_bound),
    resolution=1e-6,
    note="The paper does not print this form, but the 2D case of Theorem 6 needs it.",
)
