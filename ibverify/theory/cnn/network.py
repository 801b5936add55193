"""The network as a function of its input and of its weights."""

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, equal, total
from ibverify.theory.cnn.vocabulary import PAPER, L, beta, f

x = Quantity("x", "the input's entries")
alpha = Quantity("alpha", "any real factor")
f_scaled = Quantity("f_scaled", "the output at x with every weight multiplied by alpha")

linear_in_input = Claim(
    id="cnn.linearity",
    title="The network is a linear predictor",
    source=PAPER.at("Eq. 4"),
    states=equal(f, total(beta * x)),
    note="The predictor's entries are the outputs at the unit vectors.",
)

homogeneous_in_weights = Claim(
    id="cnn.homogeneity",
    title="The network is homogeneous of degree L + 1 in its weights",
    source=PAPER.at("Definition 9"),
    states=equal(f_scaled, alpha ** (L + 1) * f),
)
