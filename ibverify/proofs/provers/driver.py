"""Asking the provers. None of them is trusted: each only suggests a proof, which counts once the checker accepts it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.proofs.arithmetic import patience
from ibverify.proofs.checker import Checker
from ibverify.proofs.lowering.lemmas import LONGEST, LoweredLemma, extent
from ibverify.proofs.lowering.terms import NotLowerableError
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.provers.arrays import prove_arrays
from ibverify.proofs.provers.induction import is_sequential, prove_by_induction
from ibverify.proofs.provers.scalar import prove_scalar

Prover: TypeAlias = Callable[[Lemma], Proof | None]

_MOST_NUMBERS = 12
_SECONDS = 30

_log = logging.getLogger("ibverify")


@dataclass(frozen=True)
class Found:
    """An accepted proof of a lemma in this lowered form. The `checker` remembers it, so that it is checked once."""

    lowered: LoweredLemma
    proof: Proof
    checker: Checker


def prove_typed(claim: Claim) -> Found | None:
    """Lower a typed lemma, and return a proof of that if a prover finds one.

    Ranges of a known length are first written out. If that leads nowhere, they are treated as those of any length are.
    """
    for longest in (LONGEST, 0):
        with suppress(NotLowerableError, ProofError), patience(_SECONDS):
            lowered = LoweredLemma(claim, {}, longest)
            checker = Checker()
            suggestions = (_suggested(prover, lowered.lemma) for prover in _provers_for(lowered))
            proof = next((it for it in suggestions if accepted(it, checker)), None)
            if proof:
                return Found(lowered, proof, checker)
            if not lowered.terms.has_written_out:
                break
    return None


def _provers_for(lowered: LoweredLemma) -> list[Prover]:
    """Return the provers that may succeed, the likeliest first."""
    is_easy = all(isinstance(goal, f.Equal) or extent(goal)[1] <= 1 for goal in lowered.goals)
    if len(lowered.unknowns) > _MOST_NUMBERS and lowered.is_scalar and not is_easy:
        return []
    direct = prove_scalar if lowered.is_scalar else prove_arrays
    if any(map(is_sequential, (*lowered.facts, *lowered.goals))):
        return [prove_by_induction, direct]
    has_matrices = any(dims[1:] for dims in lowered.unknowns.values())
    return [direct] if lowered.is_scalar or has_matrices else [direct, prove_by_induction]


def _suggested(prover: Prover, lemma: Lemma) -> Proof | None:
    try:
        return prover(lemma)
    except (ProofError, RecursionError):
        return None
    except Exception as error:  # The search for a counterexample must not be lost with the prover.
        _log.warning("A prover broke off on %s with %r. This is a fault in ibverify.", lemma.id, error)
        return None


def accepted(proof: Proof | None, checker: Checker | None = None) -> Proof | None:
    """Return a suggested proof if the checker accepts it."""
    try:
        if proof:
            (checker or Checker()).check(proof)
    except ProofError:
        return None
    return proof
