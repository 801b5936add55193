"""Boland and Pinson's errata in their own notation. `verify.explanation.story` says how these are used."""

from ibverify.language.claim import Claim
from ibverify.theory.cnn import consequences, misprints, robustness, training
from ibverify.verify.cnn.explanations import appendix, trap
from ibverify.verify.explanation.story import Teller

STORIES: dict[Claim, Teller] = {
    training.limit_is_global: trap.local_minimum,
    robustness.trained_robustness_bounds: trap.below_the_band,
    consequences.trained_band_without_root: trap.below_the_wider_band,
    misprints.rescaling: appendix.exponent,
    misprints.rescaled_cost: appendix.reversed_chain,
    misprints.stopping_rule: appendix.stopping_rule,
}
