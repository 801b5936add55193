"""The proof of a claim: the one that is written beside it, or for a lemma the one that the provers find."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ibverify.language.claim import Claim
from ibverify.language.variables import has_constant, is_lemma
from ibverify.ledger.index import proof_of
from ibverify.proofs.proof import Proof

if TYPE_CHECKING:
    from ibverify.proofs.provers.driver import Found

_found: "WeakKeyDictionary[Claim, Found | None]" = WeakKeyDictionary()


def proof_for(claim: Claim) -> Proof | None:
    """Return a claim's proof, if it has one. One that the provers find is about the lowered lemma."""
    found = found_for(claim)
    return found.proof if found else proof_of(claim)


def found_for(claim: Claim) -> "Found | None":
    """Return what the provers find for a lemma that has no written proof. They are asked once."""
    if not is_lemma(claim) or has_constant(claim) or proof_of(claim):
        return None
    if claim not in _found:
        from ibverify.proofs.provers.driver import prove_typed  # It loads z3.

        _found[claim] = prove_typed(claim)
    return _found[claim]
