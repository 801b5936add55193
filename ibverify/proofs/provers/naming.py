"""Showing a statement about sums and entries from facts about them, by a lemma in which each of them is one number.

The normal forms of the sums give equations. A contraction that only these mention is eliminated from them, which leaves
the relations among the sums as they were written, such as |x − z|² = |x − y|² + 2⟨x − y, y − z⟩ + |y − z|².
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula, Node
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import is_out_of_patience, is_polynomial, solve
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.provers.facts import Fact, Indices
from ibverify.proofs.provers.scalar import prove_scalar
from ibverify.proofs.provers.sums import Atoms, Expansion, GaveUpError, Polynomial

Numbers: TypeAlias = dict[Polynomial, tuple[lang.Variable, Expr]]
"""For the symbol of each sum, entry and index: the variable that stands for it, and the term itself."""

_MOST_QUESTIONS, _MOST_LEMMAS = 150, 40
_MOST_NUMBERS = 16


def named_parts(*nodes: Node) -> Iterator[Expr]:
    """Yield the outermost sums, products, minima and entries in some terms."""
    for node in nodes:
        if isinstance(node, lang.Reduction | lang.Apply):
            yield node
        elif not isinstance(node, lang.Binder):
            yield from named_parts(*node.args)


def connected(goal: Formula, statements: Iterable[Formula]) -> set[Formula]:
    """Return the statements that share a symbol with the goal, directly or through others. Counts link nothing."""
    symbols = {statement: lang.free_symbols(statement) for statement in statements}
    reached, found = set(lang.free_symbols(goal)), set[Formula]()
    while True:
        new = set()
        for statement in symbols.keys() - found:
            links = {symbol for symbol in symbols[statement] if not isinstance(symbol, lang.Count)}
            if not reached.isdisjoint(links or symbols[statement]):
                new.add(statement)
        if not new:
            return found
        found |= new
        reached = reached.union(*(symbols[statement] for statement in new))


def is_enough(goal: Formula, statements: Iterable[Formula]) -> bool:
    """Return whether z3 soon derives a goal from these statements."""
    return solve([~goal, *statements]).is_possible is False


def _solved(lemma: Lemma) -> Lemma:
    """Return a lemma without the variables that its equations give, since the prover for exp and log takes only few.

    A variable under exp, log or a root stays, as z3 would not see that equal arguments give equal values.
    """
    parts = (lemma.states, *lemma.hypotheses)
    inside = {
        it
        for part in parts
        for call in part.atoms(f.Unary)
        for it in call.atoms(lang.Variable)
        if isinstance(call, f.Root) or not is_polynomial(call)
    }
    for equation in (it for it in lemma.hypotheses if isinstance(it, f.Equal)):
        atoms = Atoms(Indices(()))
        gap = atoms.polynomial(f.Minus(*equation.args))
        for symbol in sorted(gap.free_symbols, key=str):
            variable = atoms.terms[symbol]
            if type(variable) is lang.Variable and variable not in inside and gap.diff(symbol).is_Rational:
                value = {variable: atoms.term(sympy.expand(symbol - gap / gap.diff(symbol)))}
                others = tuple(it.xreplace(value) for it in lemma.hypotheses if it != equation)
                return _solved(Lemma(lemma.id, lemma.states.xreplace(value), others))
    return lemma


def _with_functions(lemma: Lemma) -> Proof | None:
    """Prove a lemma with exp or log. Failing that, put the bound on a number in its place under a logarithm."""
    proof = prove_scalar(lemma)
    for bound in (it for it in lemma.hypotheses if isinstance(it, f.AtMost) and not proof):
        small, large = map(f.log, bound.args)
        if isinstance(bound.args[0], lang.Variable) and lemma.states.has(small):
            stated = lemma.states.xreplace({small: large})
            others = tuple(it for it in lemma.hypotheses if not it.has(bound.args[0]))
            is_sufficient = is_enough(lemma.states, [stated, small <= large]) and is_enough(
                small.args[0] > 0, lemma.hypotheses
            )
            inner = prove_scalar(Lemma(f"{lemma.id}, at the bound", stated, others)) if is_sufficient else None
            proof = inner and Proof(lemma).qed(inner(), rules.same_order(small, large))
    return proof


class Naming:
    """Shows goals by the scalar prover. Each of the `expansions` applies other hypotheses."""

    def __init__(self, atoms: Atoms, expansions: Sequence[Expansion]) -> None:
        self.atoms, self.expansions = atoms, expansions
        self._questions = self._lemmas = self._used = 0
        self._failed: set[str] = set()
        self.is_named: Callable[[Node], bool] = lambda node: isinstance(node, lang.Reduction | lang.Apply)

    def shown(self, goal: Formula, facts: Sequence[Fact], *, by_laws: bool = True) -> Fact | None:
        """Return the goal as a fact, if it follows from these and from the laws of sums."""
        for fact in facts:
            if self.atoms.is_same(fact.statement, goal):
                return fact
        self._questions += 1
        if self._questions > _MOST_QUESTIONS or is_out_of_patience():
            raise GaveUpError
        if goal.has(lang.Every):  # Within `or` or `not`, it is no statement about finitely many numbers.
            return None
        facts = [fact for fact in facts if not fact.statement.has(lang.Every)]
        numbers: Numbers = {}
        stated, given = self._in_numbers(goal, facts, numbers, by_laws)
        question = as_text(f.all_of(stated, *given))
        if question in self._failed or (
            len(lang.free_symbols(stated).union(*map(lang.free_symbols, given))) > _MOST_NUMBERS
            and not isinstance(goal, f.Equal)
        ):
            return None
        self._failed.add(question)
        is_possible = solve([~stated, *given]).is_possible
        is_exact = all(map(is_polynomial, (stated, *given)))
        if is_possible and is_exact:
            return None
        hypotheses = list(given)
        if is_possible is False:
            for statement in reversed(given):
                others = [it for it in hypotheses if it != statement]
                if is_enough(f.all_of(stated, *obligations(f.all_of(stated, *others))), others):
                    hypotheses = others
        else:
            # What z3 cannot decide, and fractional powers, take the scalar prover longest.
            has_powers = not all(power.args[1].is_Integer for power in f.all_of(stated, *given).atoms(f.Power))
            self._lemmas += 12 if has_powers or is_possible is None else 1
            if self._lemmas > _MOST_LEMMAS:
                raise GaveUpError
        cited = [given[statement] for statement in hypotheses]
        lemma = Lemma(f"on numbers, {self._used + 1}", stated, tuple(hypotheses))
        is_step_with_roots = isinstance(goal, f.Implies) and stated.has(f.Root)  # Its equations hide a certificate.
        lemma = _solved(lemma) if is_step_with_roots or not is_exact else lemma
        proof = prove_scalar(lemma) if is_exact else _with_functions(lemma)
        if not proof:
            return None
        self._failed.remove(question)
        if not (proof.steps or proof.closing):
            return Fact(goal, tuple(cited))
        self._used += 1
        return Fact(goal, (*cited, proof(dict(numbers.values()))))

    def _in_numbers(
        self, goal: Formula, facts: Sequence[Fact], numbers: Numbers, by_laws: bool
    ) -> tuple[Formula, dict[Formula, Fact]]:
        """Return the goal about numbers, and the same of each fact and relation that bears on it."""
        if isinstance(goal, f.Implies):  # The step assumes the premise.
            facts, goal = [*facts, *(Fact(it, (), is_step=False) for it in f.conjuncts(goal.args[0]))], goal.args[1]
        stated = self._with_numbers(goal, numbers)
        relations = self._relations(goal, facts) if by_laws else []
        given = {self._with_numbers(it.statement, numbers): it for it in (*facts, *relations)}
        indices = [term for _, term in numbers.values() if isinstance(term, lang.Index)]
        for index in self.atoms.indices.free_in(*indices):
            inside = f.AtLeast(index, f.term(0)), f.AtMost(index, f.Minus(self.atoms.indices.count(index), f.term(1)))
            given |= {self._with_numbers(it, numbers): Fact(it, (), is_step=False) for it in inside}
        relevant = connected(stated, given)
        return stated, {statement: fact for statement, fact in given.items() if statement in relevant}

    def _with_numbers(self, node: Node, numbers: Numbers) -> Formula:
        """Return a statement with a variable for each sum, entry and index, and add the new ones to `numbers`."""
        if not (isinstance(node, Expr) and (self.is_named(node) or isinstance(node, lang.Index))):
            parts = [self._with_numbers(part, numbers) for part in node.args]
            return node.func(*parts) if parts else node  # type: ignore[return-value]
        symbol = self.atoms.symbol(node)
        if symbol not in numbers:
            stem = node.args[0].name if isinstance(node, lang.Apply) else "s"
            kind = lang.Count if isinstance(node, lang.Index) else lang.Variable
            numbers[symbol] = kind(f"{stem}_{len(numbers) + 1}"), node
        return numbers[symbol][0]  # type: ignore[return-value]

    def _relations(self, goal: Formula, facts: Sequence[Fact]) -> list[Fact]:
        """Return the equations among the sums and entries of a goal and its facts that the normal form gives."""
        atoms = self.atoms
        written = {atoms.symbol(part): part for part in named_parts(goal, *(fact.statement for fact in facts))}
        equations: list[tuple[Polynomial, list[Fact]]] = []
        for expansion in self.expansions:
            for symbol, part in written.items():
                used: list[Fact] = []
                equations.append((symbol - expansion.of(part, used), used))
        for place in range(len(equations)):
            gap, used = equations[place]
            hidden = (it for it in sorted(gap.free_symbols - written.keys(), key=str) if gap.diff(it).is_Rational)
            pivot = next((it for it in hidden if isinstance(atoms.terms[it], lang.Sum | lang.Apply)), None)
            for other, (equation, own) in enumerate(equations):
                if pivot is not None and equation.has(pivot):
                    equations[other] = sympy.expand(equation.subs(pivot, pivot - gap / gap.diff(pivot))), [*used, *own]
        return [Fact(f.equal(atoms.term(gap), 0), tuple(used), is_step=False) for gap, used in equations if gap != 0]
