"""Leaving a lemma of a written proof to the provers. The proof that they find is checked like any other."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from ibverify.errors import InputError
from ibverify.language.binders import Apply, ProofError, Ranged
from ibverify.language.formula import all_of
from ibverify.proofs.proof import Lemma, Proof, Reason, Step


class FoundProof(Proof):
    """The proof of a lemma, which the provers look for when its steps are first read.

    If they find none it has no steps, and the checker then names the lemma and the statement that does not follow.

    Args:
        target: The lemma, in a proof's own symbols. The provers know nothing but its hypotheses, so list that each
            count is at least 1. They unfold every definition.

    Example:
        >>> from ibverify.claims import language
        >>> n, x = language.Count("n"), language.Family("x")
        >>> linear, squared = language.total(n, lambda i: x(i)), language.total(n, lambda i: x(i) ** 2)
        >>> bound = FoundProof(Lemma("the square of a sum", linear**2 <= n * squared, (n >= 1,)))
        >>> reason = bound({n: 3})
    """

    def __init__(self, target: Lemma, **parts: Any) -> None:
        if not isinstance(target, Lemma):
            raise InputError("FoundProof takes a Lemma. For a claim, write a Proof with its meanings that cites one.")
        super().__init__(target, **parts)
        if not parts:  # They are given only by `dataclasses.replace`, whose copy keeps the steps that it is handed.
            del self.steps, self.closing

    @cached_property
    def _found(self) -> Proof:
        from ibverify.proofs.provers.arrays import prove_arrays
        from ibverify.proofs.provers.scalar import prove_scalar

        lemma = self.target
        assert isinstance(lemma, Lemma)
        prover = prove_arrays if all_of(lemma.states, *lemma.hypotheses).has(Ranged, Apply) else prove_scalar
        with suppress(ProofError, RecursionError):
            return prover(lemma) or Proof(lemma)
        return Proof(lemma)

    @cached_property
    def steps(self) -> list[Step]:  # type: ignore[override]
        return self._found.steps

    @cached_property
    def closing(self) -> tuple[Reason, ...]:  # type: ignore[override]
        return self._found.closing
