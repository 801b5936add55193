"""Proving formulas from facts, as Coq terms. It takes quantifiers apart and instantiates facts as the checker does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import substitute
from ibverify.language.formula import AnyNode, Expr, Formula, Named, Node, Term, equal, implies
from ibverify.proofs.arithmetic import Inverse
from ibverify.proofs.coq.notation import ANYTHING
from ibverify.proofs.coq.questions import Atoms, Fact

_OPENED = lang.Every | lang.ForAll | f.Implies
_ZERO = f.term(0)


def conjunction(proofs: Sequence[str]) -> str:
    """Return the proof of a conjunction from those of its parts."""
    return reduce(lambda rest, proof: f"(conj {proof} {rest})", reversed(proofs[:-1]), proofs[-1])


@dataclass
class Goal:
    """The facts at hand, with the definitions that are unfolded and the places where quantified facts are taken.

    Each of the `indices` comes with the length of its range, or None. Each of the `choices` gives values to symbols.
    """

    atoms: Atoms
    unfold: Sequence[lang.Fixed] = ()
    facts: list[Fact] = field(default_factory=list)
    indices: list[tuple[Expr, Expr | None]] = field(default_factory=list)
    choices: list[Mapping[Named, Node]] = field(default_factory=list)
    _made: dict[object, list[Fact]] = field(default_factory=dict)

    def opened(self, node: AnyNode) -> AnyNode:
        """Return the node with the definitions unfolded, which to Coq is the same term."""
        return substitute(node, {}, self.unfold) if self.unfold else node

    def assume(self, formula: Node, proof: str) -> None:
        self.facts += Fact(self.opened(formula), proof).parts

    def prove(self, goal: Formula) -> str:
        """Return a term that proves the goal."""
        goal, writer = self.opened(goal), self.atoms.writer
        if isinstance(goal, f.AllOf):
            return conjunction([self.prove(part) for part in goal.args])
        if isinstance(goal, lang.Whole) and lang.is_whole(goal.args[0]):
            return writer.wholeness(goal.args[0])
        skeleton = self.atoms.skeleton(goal)
        known = next((fact for fact in self.facts if self.atoms.skeleton(fact.formula) == skeleton), None)
        if known:
            return known.proof
        if isinstance(goal, _OPENED):
            inner = replace(self, facts=list(self.facts), indices=list(self.indices), choices=list(self.choices))
            names: dict[Named, Node] = {}
            binders, body = inner.enter(goal, names)
            return f"({binders}{inner.prove(substitute(body, names))})"
        return self.atoms.answer(goal, self._all_facts(goal))

    def enter(self, goal: Formula, names: dict[Named, Node]) -> tuple[str, Formula]:
        """Return Coq's binders for the goal's leading quantifiers and premises, and what is left of the goal.

        The constants that take the place of the bound symbols are added to `names`.
        """
        binders, writer = "", self.atoms.writer
        while isinstance(goal, _OPENED):
            if isinstance(goal, f.Implies):
                premise = substitute(goal.args[0], names)
                name = f"_premise{len(self.facts)}"
                binders += f"fun ({name} : {writer.text(premise, ANYTHING)}) => "
                self.assume(premise, name)
            else:
                fresh = {symbol: symbol.renamed() for symbol in goal.args[0]}
                guards = (
                    f"(_whole_{writer.name(each)} : {writer.guard(each)})" for each in fresh.values() if each.whole
                )
                binders += f"fun {' '.join([writer.typed(list(fresh.values())), *guards])} => "
                if isinstance(goal, lang.Every):
                    outer, (index,) = self.opened(substitute(goal, names)), fresh.values()
                    name = f"_range_{writer.name(index)}"
                    binders += f"fun ({name} : {writer.text(outer.covers(index), ANYTHING)}) => "
                    self.assume(outer.covers(index), name)
                    self.indices.append((index, outer.length))
                    self.atoms.indices.add(index)
                else:
                    self.choices.append({symbol.origin: constant for symbol, constant in fresh.items()})
                names.update(fresh)
            goal = goal.args[-1]
        return binders, goal

    def _all_facts(self, goal: Formula) -> list[Fact]:
        """Return the facts with their instances, and all that is known of each atom in them or in the goal."""
        atoms, facts = self.atoms, list(self.facts)
        for fact in facts:  # The list grows, here and below.
            facts += self._instances(fact.formula, fact)
        seen = {atoms.skeleton(fact.formula) for fact in facts if isinstance(fact.formula, lang.Binder)}
        calls: dict[object, list[Term]] = {}
        formulas = [goal, *(fact.formula for fact in facts)]
        for formula in formulas:
            for unknown in atoms.reached(formula):
                if unknown not in seen and unknown not in atoms.equations:
                    seen.add(unknown)
                    node = atoms.nodes[unknown]
                    new = [*self._axioms(node), *self._instances(node), *self._congruences(node, calls)]
                    facts += new
                    formulas += (fact.formula for fact in new)
        return facts

    def _instances(self, node: Node, known: Fact | None = None) -> Iterator[Fact]:
        """Yield what a quantified formula says at each place in scope: outright if `known`, or else if it holds."""
        places: list[tuple[Node, ...]]
        if isinstance(node, lang.Every):
            forms = self.atoms.forms
            places = [(i,) for i, count in self.indices if count is None or forms.of(count) == forms.of(node.length)]
        elif isinstance(node, lang.ForAll):
            origins = [symbol.origin for symbol in node.args[0]]
            places = [
                tuple(each[origin] for origin in origins) for each in self.choices if all(o in each for o in origins)
            ]
        else:
            return
        for values in places:
            if (node, known, values) not in self._made:
                self._made[node, known, values] = self._instance(node, known, values).parts
            yield from self._made[node, known, values]

    def _instance(self, node: lang.Every | lang.ForAll, known: Fact | None, values: Sequence[Any]) -> Fact:
        writer, body = self.atoms.writer, self.opened(node.at(*values))
        in_range = []
        if isinstance(node, lang.Every) and (values[0], node.length) in self.indices:
            in_range = [f"_range_{writer.name(values[0])}"]
        elif isinstance(node, lang.Every):
            body = implies(node.covers(values[0]), body)

        def proof() -> str:
            wholes = (writer.wholeness(value) for each, value in zip(node.args[0], values, strict=True) if each.whole)
            arguments = " ".join([*map(writer.text, values), *wholes, *in_range])
            return f"({known.proof} {arguments})" if known else f"(fun _all : {writer.text(node)} => _all {arguments})"

        return Fact(body if known else implies(node, body), proof)

    def _axioms(self, node: Node) -> list[Fact]:
        """Return what the library says of an operator that is no polynomial."""
        if node not in self._made:
            self._made[node], writer = [], self.atoms.writer
            stated = _stated_by_library(node)
            if isinstance(node, lang.Whole) and lang.is_whole(node.args[0]):
                self._made[node] = [Fact(node, lambda: writer.wholeness(node.args[0]))]
            elif stated:
                proof = f"({type(node).__name__.lower()}_facts {' '.join(map(writer.text, node.args))})"
                self._made[node] = Fact(f.AllOf(*stated), proof).parts
        return self._made[node]

    def _congruences(self, node: Node, calls: dict[object, list[Term]]) -> Iterator[Fact]:
        """Yield that a call equals each earlier one of the same function, if their arguments are equal."""
        if not isinstance(node, f.Power | lang.Apply):
            return
        head = type(node), *(self.atoms.forms.of(part) if _is_function(part) else None for part in node.args)
        for other in calls.setdefault(head, []):
            if (node, other) not in self._made:
                self._made[node, other] = self._congruence(node, other)
            yield from self._made[node, other]
        calls[head].append(node)

    def _congruence(self, node: Term, other: Term) -> list[Fact]:
        writer = self.atoms.writer
        pairs = [(a, b) for a, b in zip(node.args, other.args, strict=True) if a != b and not _is_function(a)]
        if any(isinstance(a, lang.Index) and isinstance(b, lang.Index) for a, b in pairs):
            return []  # Two plain indices are seldom equal.

        def proof() -> str:
            names = {(writer.text(a), writer.text(b)): f"_equal{place}" for place, (a, b) in enumerate(pairs)}
            binders = "".join(
                f"fun _equal{place} : {writer.text(f.Equal(*pair))} => " for place, pair in enumerate(pairs)
            )

            def operands(a: Node, b: Node) -> str:
                return names.get((writer.text(a), writer.text(b))) or self.atoms.same(a, b)

            return f"({binders}{self.atoms.congruence(node, other, operands)})"

        return [Fact(reduce(lambda rest, pair: implies(equal(*pair), rest), pairs[::-1], equal(node, other)), proof)]


def _is_function(node: Node) -> bool:
    return isinstance(node, lang.Family | lang.Lambda)


def _stated_by_library(node: Node) -> list[Node]:
    """Return the parts of the lemma `inverse_facts`, `root_facts` and so on, for this node."""
    if not node.args:
        return []
    x, y = node.args[0], node.args[-1]
    if isinstance(node, Inverse):
        signs = (implies(sign(x, _ZERO), sign(node, _ZERO)) for sign in (f.Above, f.Below))
        return [equal(x, 0) | equal(node * x, 1), *signs]
    if isinstance(node, f.Root):
        real = f.AtLeast(x, _ZERO)
        return [implies(real, node >= 0), implies(real, equal(node * node, x)), implies(f.Above(x, _ZERO), node > 0)]
    if isinstance(node, f.Magnitude):
        return [implies(f.AtLeast(x, _ZERO), equal(node, x)), implies(f.AtMost(x, _ZERO), equal(node, f.Negative(x)))]
    if isinstance(node, f.Smaller | f.Larger):
        first, second = (f.AtMost(x, y), f.AtMost(y, x))[:: 1 if isinstance(node, f.Smaller) else -1]
        return [implies(first, equal(node, x)), implies(second, equal(node, y))]
    if isinstance(node, f.Indicator):
        return [implies(x, equal(node, 1)), implies(~x, equal(node, 0))]
    return []
