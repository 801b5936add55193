"""Deriving a conjecture by z3 from claims of the ledger, which must then be proved in the same run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.language.formula import Formula, Part
from ibverify.language.parsing import parse
from ibverify.ledger.papers import KNOWN
from ibverify.proofs.arithmetic import Scope, follows
from ibverify.proofs.definedness import obligations
from ibverify.proofs.powers import power_laws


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


def premises_for(conjecture: Claim, known: Known, names: Mapping[str, f.Named]) -> tuple[Claim, ...] | None:
    """Return the fewest results from which z3 shows the conjecture to be defined and true, or None if none will do."""
    definitions, results = known.facts(names)
    replaced: dict[Part, Part] = {
        names[name]: parse(f"{text} = 0", names).args[0]
        for symbol in conjecture.symbols
        for name, text in known.spelt_out.get(symbol.name, {}).items()
    }
    goals = [goal.xreplace(replaced) for goal in (*obligations(conjecture.states), *f.conjuncts(conjecture.states))]

    def suffice(claims: Sequence[Claim]) -> bool:
        given = [*conjecture.hypotheses, *definitions, *(results[claim] for claim in claims)]
        facts = [fact.xreplace(replaced) for fact in given]
        laws = power_laws([*goals, *facts])
        return all(follows(goal, [*facts, *laws], Scope()) for goal in reversed(goals))

    try:
        choices = (choice for count in range(len(results) + 1) for choice in combinations(results, count))
        return next(filter(suffice, choices), None)
    except ProofError:
        return None
