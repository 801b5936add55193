"""Showing a statement about sums and entries from facts about them, by a lemma in which each of them is one number.

The normal forms of the sums give equations. A contraction that only these mention is eliminated from them, which leaves
the relations among the sums as they were written, such as |x − z|² = |x − y|² + 2⟨x − y, y − z⟩ + |y − z|².
"""

from collections.abc import Iterable, Iterator, Sequence

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula, Node
from ibverify.proofs.arithmetic import is_polynomial, solve
from ibverify.proofs.definedness import obligations
from ibverify.proofs.proof import Lemma
from ibverify.proofs.provers.facts import Fact
from ibverify.proofs.provers.scalar import prove_scalar
from ibverify.proofs.provers.sums import Atoms, Expansion, GaveUpError, Polynomial

_MOST_QUESTIONS, _MOST_LEMMAS = 150, 16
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


class Naming:
    """Shows goals by the scalar prover. Each of the `expansions` applies other hypotheses."""

    def __init__(self, atoms: Atoms, expansions: Sequence[Expansion]) -> None:
        self.atoms, self.expansions = atoms, expansions
        self._questions = self._lemmas = self._used = 0

    def shown(self, goal: Formula, facts: Sequence[Fact]) -> Fact | None:
        """Return the goal as a fact, if it follows from these and from the laws of sums."""
        for fact in facts:
            if self.atoms.is_same(fact.statement, goal):
                return fact
        self._questions += 1
        if self._questions > _MOST_QUESTIONS:
            raise GaveUpError
        numbers: dict[Polynomial, tuple[lang.Variable, Expr]] = {}
        stated = self._with_numbers(goal, numbers)
        given = {self._with_numbers(it.statement, numbers): it for it in (*facts, *self._relations(goal, facts))}
        for index in [term for _, term in numbers.values() if isinstance(term, lang.Index)]:
            inside = f.AtLeast(index, f.term(0)), f.AtMost(index, f.Minus(self.atoms.indices.count(index), f.term(1)))
            given |= {self._with_numbers(it, numbers): Fact(it, (), is_step=False) for it in inside}
        relevant = connected(stated, given)
        hypotheses = [statement for statement in given if statement in relevant]
        if len(lang.free_symbols(f.all_of(stated, *hypotheses))) > _MOST_NUMBERS and not isinstance(goal, f.Equal):
            return None
        is_possible = solve([~stated, *hypotheses]).is_possible
        if is_possible and all(map(is_polynomial, (stated, *hypotheses))):
            return None
        if is_possible is False:
            for statement in [
                it for it in reversed(hypotheses) if given[it].is_step or given[it].statement.has(lang.Sum)
            ]:
                others = [it for it in hypotheses if it != statement]
                if is_enough(f.all_of(stated, *obligations(f.all_of(stated, *others))), others):
                    hypotheses = others
        else:
            self._lemmas += 1
            if self._lemmas > _MOST_LEMMAS:
                raise GaveUpError
        proof = prove_scalar(Lemma(f"numbers {self._used + 1}", stated, tuple(hypotheses)))
        if not proof:
            return None
        cited = [given[statement] for statement in hypotheses]
        if not (proof.steps or proof.closing):
            return Fact(goal, tuple(cited))
        self._used += 1
        return Fact(goal, (*cited, proof(dict(numbers.values()))))

    def _with_numbers(self, node: Node, numbers: dict[Polynomial, tuple[lang.Variable, Expr]]) -> Formula:
        """Return a statement with a variable for each sum, entry and index, and add the new ones to `numbers`."""
        if not isinstance(node, lang.Reduction | lang.Apply | lang.Index):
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
