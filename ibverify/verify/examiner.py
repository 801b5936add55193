"""From numerical verdicts to final ones: a tested claim is proved if its proof and all that it uses are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ibverify.theory.claim import Claim
from ibverify.theory.ledger import proof_of
from ibverify.theory.logic.checker import Checker
from ibverify.theory.logic.language import ProofError
from ibverify.theory.logic.proof import Proof
from ibverify.theory.logic.rules import TRUSTED
from ibverify.verify.deadline import OutOfTime, deadline
from ibverify.verify.engine import examine
from ibverify.verify.experiment import Experiment
from ibverify.verify.laboratory import Laboratory
from ibverify.verify.results import ClaimResult, Verdict


class Examiner:
    """Examines each claim once, also those that are only used by the ones asked for."""

    def __init__(self, laboratory: Laboratory, experiments_of: Callable[[Claim], Sequence[Experiment[Any]]]) -> None:
        self._laboratory, self._experiments_of = laboratory, experiments_of
        self._checker = Checker()
        self._results: dict[Claim, ClaimResult] = {}

    def result(self, claim: Claim) -> ClaimResult:
        if claim not in self._results:
            # Stored first, so that a claim that uses itself finds itself unproved.
            tested = self._results[claim] = examine(claim, self._experiments_of(claim), self._laboratory)
            if tested.verdict is Verdict.TESTED and (proof := proof_of(claim)):
                self._results[claim] = self._with_proof(tested, proof)
        return self._results[claim]

    def _with_proof(self, tested: ClaimResult, proof: Proof) -> ClaimResult:
        try:
            with deadline(self._laboratory.settings.seconds_per_claim):
                theorem = self._checker.check(proof)
        except (Exception, OutOfTime) as error:
            cause = error if isinstance(error, ProofError) else f"its check broke off with {error!r}."
            return replace(
                tested,
                verdict=Verdict.INCONCLUSIVE,
                evidence="proof failed",
                detail=f"The proof is not accepted: {cause}",
            )
        used = {*tested.claim.uses, *(each.target for each in theorem.proofs if isinstance(each.target, Claim))}
        unproved = [
            each.id for each in sorted(used, key=lambda c: c.id) if self.result(each).verdict is not Verdict.PROVED
        ]
        if unproved:
            return replace(
                tested, remarks=(*tested.remarks, f"Its proof is accepted, but rests on {', '.join(unproved)}.")
            )
        rules = tuple(rule.name for rule in TRUSTED if rule in theorem.rules)
        return replace(tested, verdict=Verdict.PROVED, evidence=f"proof, {tested.instances} tests", trusted_rules=rules)
