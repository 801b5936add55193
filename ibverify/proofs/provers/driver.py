"""Asking the provers. None of them is trusted: each only suggests a proof, which counts once the checker accepts it."""

from ibverify.language.binders import ProofError
from ibverify.proofs.checker import Checker
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.provers.scalar import prove_scalar


def prove(lemma: Lemma) -> Proof | None:
    """Return an accepted proof of a lowered statement, if a prover finds one."""
    return accepted(prove_scalar(lemma))


def accepted(proof: Proof | None) -> Proof | None:
    """Return a suggested proof if the checker accepts it."""
    try:
        if proof:
            Checker().check(proof)
    except ProofError:
        return None
    return proof
