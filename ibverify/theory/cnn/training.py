"""Where gradient descent ends."""

from ibverify.language.claim import Claim, Erratum, Expectation, Severity
from ibverify.language.formula import Quantity, all_of, equal, total
from ibverify.theory import training_run as run
from ibverify.theory.cnn.vocabulary import PAPER, cost, least_cost, score, training_limit

theta = Quantity("theta", "the limit of the weights' direction, scaled to margin 1")
pull = Quantity("pull", "the sum over samples of multiplier times the gradient of f in the weights")
multiplier = Quantity("multiplier", "one number for each sample, fitted to those of least margin")
stationarity = Quantity("stationarity", "1 less the relative error in the KKT conditions, at the limit of training")

limit_is_global = Claim(
    id="cnn.thm3",
    title="Training ends at a global minimiser of the regulariser",
    source=PAPER.at("Theorem 3"),
    given=(training_limit,),
    states=cost <= least_cost,
    expected=Expectation.FAILS,
    erratum=Erratum(
        Severity.SUBSTANTIVE,
        "Gradient descent can end at a local minimum, from an open set of starts and datasets.",
        "The limit is a stationary (KKT) point, as the cited Theorem 10 says.",
    ),
    resolution=1e-3,
)

_kkt_conditions = all_of(equal(theta, pull), multiplier >= 0, equal(total(multiplier * score), total(multiplier)))

homogeneous_limit = Claim(
    id="cnn.thm10",
    title="Training a homogeneous network ends at a first-order stationary point",
    source=PAPER.at("Theorem 10", differs="linear CNNs only, with gradient flow for the last stretch"),
    given=(training_limit,),
    states=_kkt_conditions,
    resolution=1e-2,
    note=(
        "The paper cites this from Gunasekar et al. and does not prove it. Here it is tested on small linear CNNs, "
        "which the paper applies it to. On one sample, gradient descent runs with growing "
        "steps until its direction stops moving, wherever that is. On several, gradient flow takes over."
    ),
)

relu_limit = Claim(
    id="cnn.thm10.relu",
    title="Training a ReLU network without biases ends at a first-order stationary point",
    source=PAPER.at("Theorem 10"),
    given=(run.settled,),
    states=equal(stationarity, 1),
    resolution=0.1,
    note=(
        "The paper states the theorem for every homogeneous network. These have one or two hidden layers, and up to "
        "six samples. At a ReLU's kink, stationary is meant in Clarke's sense. Plain descent would take for ever, so "
        "the steps are divided by the loss and carry momentum. A finite run only comes near its limit, and is "
        "allowed an error of 0.04 for that."
    ),
)

limit_is_stationary = Claim(
    id="cnn.thm3.corrected",
    title="Training ends at a KKT point of Eq. 21",
    source=PAPER.at("Theorem 3", differs="with gradient flow for the last stretch"),
    given=(training_limit,),
    states=_kkt_conditions,
    uses=(homogeneous_limit,),
    resolution=1e-2,
    note=(
        "Plain gradient descent runs until the data is fitted. From there its small-step limit, gradient flow, "
        "is followed in logarithmic time until the direction stops moving."
    ),
)
