"""The proof of a claim: the one that is written beside it, or for a lemma the one that the provers find."""

from weakref import WeakKeyDictionary

from ibverify.language.claim import Claim
from ibverify.language.variables import has_constant, is_lemma
from ibverify.ledger.index import proof_of
from ibverify.proofs.proof import Proof

_found: WeakKeyDictionary[Claim, Proof | None] = WeakKeyDictionary()


def proof_for(claim: Claim) -> Proof | None:
    """Return a claim's proof, if it has one. One that the provers find is about the lowered lemma."""
    written = proof_of(claim)
    if written or not is_lemma(claim) or has_constant(claim):
        return written
    if claim not in _found:
        from ibverify.verify.lemmas.decide import proof_at  # It loads z3.

        _found[claim] = proof_at(claim, {})
    return _found[claim]
