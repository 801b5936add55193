"""Results that a refutation rests on. They are no claims of the ledger, but `certify` takes them by their ids."""

from dataclasses import replace
from fractions import Fraction

from ibverify.language.claim import Claim
from ibverify.theory.cnn.proofs import trap_step as step
from ibverify.theory.cnn.proofs.trap import CONVERGES, START, T
from ibverify.theory.cnn.vocabulary import PAPER

_trap = Claim(
    id="cnn.extra.trap",
    title="From an open set of samples and starts, gradient descent converges to the constant predictor",
    source=PAPER.at("our counterexample to Theorem 3"),
    given=CONVERGES.target.hypotheses,
    states=CONVERGES.target.states,
)
_TENTH = Fraction(1, 10)
_EXAMPLE = {  # The sample is (2, −1), and every weight starts at 1.
    **{weight: 1 for layer in START for weight in layer},
    **{step.A: 1, step.B: 3, step.eta: _TENTH, step.epsilon: _TENTH},
    **{step.floor: 1, step.ceiling: 1, step.spread: 1, step.ratio: _TENTH, step.share: 9 * _TENTH},
    **{step.tilt: 4, step.error: 10, T: 0},
}

PROOFS = (replace(CONVERGES, target=_trap, example=_EXAMPLE),)
