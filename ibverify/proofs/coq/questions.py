"""One question of arithmetic as a Coq lemma about plain unknowns, and the term that applies it.

Each part that is no polynomial, an atom, becomes an unknown. The checker merges atoms that differ only by the ring
laws, and Coq does not. So here the first of them is kept, and each other gets an equation with its proof.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import substitute
from ibverify.language.formula import Expr, Formula, Named, Node
from ibverify.proofs.arithmetic import Inverse, NormalForms
from ibverify.proofs.coq.known import named
from ibverify.proofs.coq.notation import ANYTHING, PREMISE, Hole, Raised, Writer
from ibverify.proofs.coq.refutation import Search
from ibverify.proofs.coq.signs import Ring

_KEPT = f.Plus | f.Minus | f.Times | f.Negative | f.Comparison | f.AllOf | f.AnyOf | f.Not | f.Implies | Raised


@dataclass(eq=False)
class Fact:
    """A formula with its proof. Most facts are never needed, so the proof may be a function that writes it."""

    formula: Node
    source: str | Callable[[], str]

    @cached_property
    def proof(self) -> str:
        return self.source if isinstance(self.source, str) else self.source()

    @cached_property
    def parts(self) -> "list[Fact]":
        """The facts that a conjunction consists of."""
        if not isinstance(self.formula, f.AllOf):
            return [self]
        first, *rest = self.formula.args
        if not rest:
            return Fact(first, self.source).parts
        return [
            *Fact(first, lambda: f"(proj1 {self.proof})").parts,
            *Fact(f.AllOf(*rest), lambda: f"(proj2 {self.proof})").parts,
        ]


@dataclass
class Lemmas:
    """The lemmas of arithmetic in one file. `pending` are those that have not been placed in it yet."""

    names: dict[str, str] = field(default_factory=dict)
    pending: list[str] = field(default_factory=list)

    def add(self, statement: str, script: str) -> str:
        """Return the name of a lemma with this statement, and add it if it is new."""
        numbers: dict[str, int] = {}

        def renumbered(text: str) -> str:
            return re.sub(r"\b([uhd])\d+\b", lambda name: f"{name[1]}{numbers.setdefault(name[0], len(numbers))}", text)

        statement = renumbered(statement)
        if statement not in self.names:
            name = self.names[statement] = f"_arithmetic{len(self.names) + 1}"
            self.pending.append(f"Local Lemma {name} : {statement}.\nProof.\n{renumbered(script)}\nQed.\n")
        return self.names[statement]


@dataclass
class Atoms:
    """The atoms of one step. The `recursions` are unfolded at level 0, and at i + 1 for each i among the `indices`."""

    writer: Writer
    lemmas: Lemmas
    forms: NormalForms
    recursions: Collection[Node] = ()
    indices: set[Node] = field(default_factory=set)
    nodes: dict[Node, Node] = field(default_factory=dict)
    """The atom that each unknown stands for."""
    equations: dict[Node, Fact] = field(default_factory=dict)
    """For an unknown that is not kept: what its atom equals, with the proof of that."""
    _unknowns: dict[str, Node] = field(default_factory=dict)
    _kept: dict[Node, Node] = field(default_factory=dict)
    _skeletons: dict[Node, Node] = field(default_factory=dict)
    _reached: dict[Node, list[Named]] = field(default_factory=dict)

    def skeleton(self, node: Node) -> Node:
        """Return the node with an unknown in the place of each atom."""
        if node not in self._skeletons:
            self._skeletons[node] = self._abstracted(node)
        return self._skeletons[node]

    def _abstracted(self, node: Node) -> Node:
        if node.is_Rational:
            return node
        if isinstance(node, f.Quotient) and not (isinstance(node.args[1], sympy.Rational) and node.args[1] != 0):
            return self.skeleton(f.Times(node.args[0], Inverse(node.args[1])))
        if isinstance(node, _KEPT | f.Quotient):
            return type(node)(*map(self.skeleton, node.args))
        text = self.writer.text(node)
        if text not in self._unknowns:
            kind = f.Condition if isinstance(node, f.Formula) else f.Quantity
            unknown = self._unknowns[text] = kind(f"u{len(self._unknowns)}", "")
            self.nodes[unknown] = node
            equation = self._equation(node)
            if equation:
                self.equations[unknown] = equation
        return self._unknowns[text]

    def _equation(self, node: Node) -> Fact | None:
        """Return a simpler term that the atom equals, with the proof. None means that the atom is kept."""
        call = next(self._unfoldable(node), None)
        if call:
            return self._unfolded(node, *call.args[:2])
        first: Node
        power = self.forms.literal_power(node)
        if power is not None:
            base, literal = node.args[0], f.term(power)
            if node.args[1] == literal:
                return Fact(Raised(base, literal), lambda: f"(power_literal {self.writer.text(base)} {power})")
            first = f.Power(base, literal)
        else:
            first = self._kept.setdefault(self.forms.of(node), node)
            if first is node:
                return None
        return Fact(first, lambda: self.congruence(node, first, self.same))

    def _unfoldable(self, node: Node) -> Iterator[Node]:
        if self.recursions:
            for call in (part for part in sympy.preorder_traversal(node) if isinstance(part, lang.Apply)):
                if isinstance(call.args[0], lang.Recursion) and call.args[0] in self.recursions:
                    level = call.args[1]
                    if level == 0 or (
                        isinstance(level, f.Plus) and level.args[0] in self.indices and level.args[1] == 1
                    ):
                        yield call

    def _unfolded(self, node: Node, function: lang.Recursion, level: Expr) -> Fact:
        """Return the atom with one recursion unfolded at one level."""
        hole = lang.Variable("hole")
        name = self.writer.names[hole] = "_hole"

        def rebuilt(part: Node, put: Callable[..., Node]) -> Node:
            operands = [rebuilt(each, put) for each in part.args]
            if isinstance(part, lang.Apply) and part.args[:2] == (function, level):
                return put(*operands[2:])
            return type(part)(*operands) if operands else part

        def proof() -> str:
            equation = f"_base_{self.writer.name(function)}"
            if level != 0:
                index = self.writer.name(level.args[0])
                equation = f"_step_{self.writer.name(function)} {index} _whole_{index} (proj1 _range_{index})"
            around = self.writer.text(rebuilt(node, lambda *arguments: Hole(hole, *arguments)), ANYTHING)
            return f"(rewritten ({equation}) (fun {name} => {around}))"

        body = function.base.at if level == 0 else lambda *arguments: function.step.at(level.args[0], *arguments)
        definitions = [each for each in self.recursions if isinstance(each, lang.Definition)]
        return Fact(substitute(rebuilt(node, body), {}, definitions), proof)

    def reached(self, node: Node) -> list[Named]:
        """Return the unknowns of a formula, with those of their equations."""
        if node not in self._reached:
            found: dict[Named, None] = {}
            for part in sympy.preorder_traversal(self.skeleton(node)):
                if isinstance(part, f.Named) and part not in found:
                    found[part] = None
                    found |= dict.fromkeys(self.reached(self.equations[part].formula) if part in self.equations else ())
            self._reached[node] = list(found)
        return self._reached[node]

    def same(self, first: Node, second: Node) -> str:
        """Return the proof that two parts with one normal form are equal."""
        text = self.writer.text(first)
        if text == self.writer.text(second):
            return f"(@eq_refl _ {text})"
        if isinstance(first, f.Formula):
            return self.congruence(first, second, self.same)
        if isinstance(first, lang.Family | lang.Lambda):
            assert isinstance(second, lang.Family | lang.Lambda)
            return self._same_under(*_opened(first), *_opened(second), self.same)
        return self.answer(f.Equal(first, second), [])

    def congruence(self, first: Node, second: Node, equal: Callable[[Node, Node], str]) -> str:
        """Return the proof that one operator has equal values at operands that `equal` proves equal."""
        holes, proofs = list[str](), list[str]()

        def opened(mine: Node, other: Node) -> Node:
            is_binder = isinstance(mine, lang.Binder)
            operands = list(mine.args[:1]) if is_binder else []
            for place, (a, b) in list(enumerate(zip(mine.args, other.args, strict=True)))[len(operands) :]:
                binds = is_binder and not (isinstance(mine, lang.Ranged) and place == 1)
                symbols, others = (mine.args[0], other.args[0]) if binds else ((), ())
                if isinstance(a, lang.Terms):
                    operands.append(opened(a, b))
                elif not binds and self.writer.text(a) == self.writer.text(b):
                    operands.append(a)
                else:
                    hole = lang.Count("hole")  # It may stand for the length of a range, which must be whole.
                    holes.append(self.writer.names.setdefault(hole, f"_hole{len(holes)}"))
                    operands.append(hole if not binds and isinstance(mine, lang.Ranged) else Hole(hole, *symbols))
                    proofs.append(self._same_under(symbols, a, others, b, equal))
            return type(mine)(*operands)

        around = self.writer.text(opened(first, second), ANYTHING)
        proof = f"(@eq_refl _ (fun {' '.join(holes)} => {around}))" if holes else f"(@eq_refl _ ({around}))"
        for each in proofs:
            proof = f"(same_value {proof} {each})"
        return proof

    def _same_under(
        self,
        symbols: Sequence[lang.Local],
        first: Node,
        others: Sequence[Node],
        second: Node,
        equal: Callable[..., str],
    ) -> str:
        """Return the proof that two bodies are equal as functions of their symbols."""
        fresh = [symbol.renamed() for symbol in symbols]
        first, second = (
            substitute(body, dict(zip(own, fresh, strict=True))) for own, body in ((symbols, first), (others, second))
        )
        proof, left, right = equal(first, second), self.writer.text(first), self.writer.text(second)
        for symbol in reversed(fresh):
            left, right, proof = (f"(fun {self.writer.typed([symbol])} => {body})" for body in (left, right, proof))
            proof = f"(same_function {left} {right} {proof})"
        return proof

    def answer(self, goal: Formula, facts: Sequence[Fact]) -> str:
        """Return a term that proves the goal from those of the facts that it needs."""
        unknowns = self._unknowns_of([goal, *(fact.formula for fact in facts)])
        equations = {each: self.skeleton(self.equations[each].formula) for each in unknowns if each in self.equations}
        ring = Ring([each for each in unknowns if each not in equations], equations)
        given = {f"h{number}": fact for number, fact in enumerate(facts, start=1)}
        clauses = [named(name, ring.clause(self.skeleton(fact.formula))) for name, fact in given.items()]
        script = Search().refute([named("h0", ring.clause(self.skeleton(goal), holds=False)), *clauses])

        given = {name: fact for name, fact in given.items() if name in script.uses}
        formulas = [*(fact.formula for fact in given.values()), goal]
        unknowns = self._unknowns_of(formulas)
        defined = [each for each in unknowns if each in equations]
        plain = Writer(names={each: each.name for each in unknowns})
        premises = [f"{each.name} = {plain.text(equations[each], 69)}" for each in defined]
        statement = " -> ".join([*premises, *(plain.text(self.skeleton(each), PREMISE) for each in formulas)])
        truths = (each.name for each in unknowns if isinstance(each, f.Condition) and each not in equations)
        opening = [
            f"intros {' '.join([*plain.names.values(), *('->' for _ in defined)])}." if unknowns else "",
            *(f"destruct (as_sign {name}) as [x ->]; rename x into {name}." for name in truths),
            f"intros {' '.join(given)}." if given else "",
            "apply by_contradiction; intro h0.",
        ]
        quantified = f"forall {plain.typed(unknowns)}, {statement}" if unknowns else statement
        lemma = self.lemmas.add(quantified, f"{' '.join(filter(None, opening))}\n{script.text}")
        values = (self.writer.text(self.nodes[each]) for each in unknowns)
        proofs = (fact.proof for fact in (*(self.equations[each] for each in defined), *given.values()))
        return f"({' '.join([lemma, *values, *proofs])})"

    def _unknowns_of(self, formulas: Iterable[Node]) -> list[Named]:
        return list(dict.fromkeys(unknown for formula in formulas for unknown in self.reached(formula)))


def _opened(function: lang.Family | lang.Lambda) -> tuple[Sequence[lang.Local], Node]:
    """Return a function's parameters and its body."""
    if isinstance(function, lang.Lambda):
        return function.args[0], function.args[1]
    symbols = [lang.Variable("x") for _ in range(function.arity)]
    return symbols, function(*symbols)
