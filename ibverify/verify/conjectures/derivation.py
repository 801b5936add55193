"""Deriving a conjecture by z3 from claims of the ledger, which must then be proved in the same run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.language.formula import Formula, Node
from ibverify.language.parsing import parse
from ibverify.ledger.papers import KNOWN
from ibverify.proofs.arithmetic import Scope, follows
from ibverify.proofs.definedness import obligations
from ibverify.proofs.goal import Goal
from ibverify.proofs.powers import power_laws, power_rules
from ibverify.proofs.proof import Lemma, Proof, Reason
from ibverify.proofs.provers.driver import accepted


@dataclass(frozen=True)
class Known:
    """What is known of the names in a paper's conjectures. Its `known.py` may hold one, named `KNOWN`.

    Args:
        definitions: Statements that hold because of what the names mean.
        results: Claims of the ledger that speak of the same things. Each comes with those of its names that a
            conjecture spells differently.
        hidden: The numbers that these speak of, and that a conjecture cannot name.
        hidden_conditions: The same for conditions.
        spelt_out: For a name that a conjecture may use, other names and the terms that these then stand for.
    """

    definitions: Sequence[str]
    results: Sequence[tuple[Claim, Mapping[str, str]]]
    hidden: Sequence[str] = ()
    hidden_conditions: Sequence[str] = ()
    spelt_out: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def facts(self, names: Mapping[str, f.Named]) -> tuple[list[Formula], dict[Claim, Formula]]:
        """Return the definitions, and what each result says, in the symbols that have these names."""
        symbols: dict[str, f.Named] = {name: f.Quantity(name, "") for name in self.hidden}
        symbols |= {**{name: f.Condition(name, "") for name in self.hidden_conditions}, **names}
        results = {}
        for claim, spelling in self.results:
            stated = f.implies(f.all_of(*claim.hypotheses), claim.states) if claim.hypotheses else claim.states
            results[claim] = stated.xreplace({it: symbols[spelling.get(it.name, it.name)] for it in claim.symbols})
        return [parse(text, symbols) for text in self.definitions], results


def known_of(paper: str) -> Known | None:
    """Return what a paper offers for deriving conjectures, if it offers anything."""
    known: Known | None = KNOWN.of(paper)
    return known


def derivation(conjecture: Claim, known: Known, names: Mapping[str, f.Named]) -> Proof | None:
    """Return an accepted proof of the conjecture from the fewest of the known results, or None if none will do.

    What it proves is a lemma whose hypotheses are the conjecture's, the definitions, and the results that it `uses`.
    """
    definitions, results = known.facts(names)
    replaced: dict[Node, Node] = {
        names[name]: parse(f"{text} = 0", names).args[0]
        for symbol in conjecture.symbols
        for name, text in known.spelt_out.get(symbol.name, {}).items()
    }
    for count in range(len(results) + 1):
        for used in combinations(results, count):
            given = [*conjecture.hypotheses, *definitions, *(results[claim] for claim in used)]
            facts = tuple(fact.xreplace(replaced) for fact in given)
            with suppress(ProofError):
                proof = accepted(
                    _by_power_laws(Lemma(conjecture.id, conjecture.states.xreplace(replaced), facts, used))
                )
                if proof:
                    return proof
    return None


def _by_power_laws(lemma: Lemma) -> Proof | None:
    """Suggest the proof by z3 from the laws of powers, each of which is cited if its side conditions follow."""
    goals = [*f.conjuncts(lemma.states), *obligations(lemma.states)]
    facts = [*lemma.hypotheses, *power_laws([*goals, *lemma.hypotheses])]
    if not all(follows(goal, facts, Scope()) for goal in goals):
        return None
    shown, reasons = Goal(list(lemma.hypotheses)), list[Reason]()
    for use in power_rules([*goals, *lemma.hypotheses]):
        needs, result = use.rule.build(*use.arguments)
        if shown.shows(*needs):
            shown.assume(result)
            reasons.append(use)
    return Proof(lemma).qed(*reasons)
