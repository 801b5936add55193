"""The experiment of a lemma, whose variables' types take the place of a generator and a measuring function."""

from collections.abc import Sequence

import numpy as np

from ibverify.errors import InputError
from ibverify.language.claim import Claim
from ibverify.language.lemmas.arrays import is_estimated
from ibverify.language.lemmas.variables import has_constant
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.engine.strategies import Candidate, SearchedExperiment, Strategy
from ibverify.verify.engine.trial import Trial
from ibverify.verify.lemmas.instances import Instance
from ibverify.verify.lemmas.measuring import measure


class LemmaStrategy(Strategy):
    """Tries to prove the trial's claim, and searches for a counterexample or for the best constant."""

    experiment: SearchedExperiment

    def search(self, trial: Trial) -> None:
        # These load torch and z3, which replaying a counterexample does without.
        from ibverify.verify.lemmas.constants import find_constant
        from ibverify.verify.lemmas.proposer import Proposer
        from ibverify.verify.lemmas.search import Search

        self._search = Search(Proposer(trial, self.experiment))
        try:
            with np.errstate(all="ignore"):
                if has_constant(trial.claim):
                    find_constant(self._search)
                else:
                    self._search.run()
        except InputError as error:  # Some mistakes show only with numbers, such as a program that is not convex.
            trial.cut_short = True
            trial.fall_short(str(error))
        if is_estimated(trial.claim):
            from ibverify.verify.lemmas.settling import report_undecided

            report_undecided(trial)

    def simpler(self, trial: Trial, violation: Sample) -> Sequence[Candidate]:
        quietly = np.errstate(all="ignore")
        return [quietly(candidate) for candidate in quietly(self._search.simpler)(violation)]


def experiment_for(claim: Claim) -> SearchedExperiment:
    """Return the experiment that checks a lemma."""
    strategy = LemmaStrategy()

    def measured(instance: Instance) -> Measurement:
        return measure(instance, claim)

    strategy.experiment = SearchedExperiment("lemma", measured, (claim,), None, lambda _: (), 1, 0, strategy=strategy)
    return strategy.experiment
