"""Proving a statement about finitely many numbers."""

from ibverify.language import formula as f
from ibverify.language.binders import Variable, free_symbols
from ibverify.proofs.arithmetic import solve
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.provers.elementary.search import prove_elementary
from ibverify.proofs.provers.squares import squares_for

_MOST_FOR_Z3 = 5  # With more unknowns than this, z3 seldom ends on a statement that is not linear or an identity.


def prove_scalar(lemma: Lemma) -> Proof | None:
    """Suggest a proof of a lemma without quantifiers, whose symbols are variables and counts.

    z3 proves it alone where it can. Otherwise it is handed a sum of squares, which leaves it only linear reasoning.
    """
    elementary = prove_elementary(lemma)
    if elementary:
        return elementary
    facts = list(lemma.hypotheses)
    symbols = frozenset().union(*map(free_symbols, (lemma.states, *facts)))
    numbers = sorted((symbol for symbol in symbols if isinstance(symbol, Variable)), key=lambda symbol: symbol.name)
    proof, steps = Proof(lemma), []
    for goal in f.conjuncts(lemma.states):
        is_tractable = len(numbers) <= _MOST_FOR_Z3 or isinstance(goal, f.Equal)
        is_possible = solve([~goal, *facts]).is_possible if is_tractable else None
        if is_possible:
            return None
        if is_possible is None:
            reasons = squares_for(goal, facts, numbers)
            if reasons is None:
                return None
            steps.append(proof.have(goal, *reasons))
    return proof.qed(*steps)
