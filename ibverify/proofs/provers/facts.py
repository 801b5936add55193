"""Facts that a prover has derived, and the proof that is put together from those which it needed in the end."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula, Node
from ibverify.proofs.arithmetic import NormalForms
from ibverify.proofs.proof import At, Earlier, Lemma, Proof, Reason


@dataclass(frozen=True, eq=False)
class Fact:
    """A statement that holds at all values of its free indices, with the reasons and the other facts that give it.

    It becomes a step of the proof if it `is_step`. Otherwise a step that uses it cites its reasons in its place.
    One that `is_routine` only rearranges sums.
    """

    statement: Formula
    reasons: "tuple[Reason | Fact, ...]"
    is_step: bool = True
    is_routine: bool = False


class Indices:
    """The indices at which sums and `every` are opened.

    A range is opened at the first index of its count that lies deeper than all which are free in it. So two terms that
    differ only in their bound indices are opened alike.
    """

    def __init__(self, taken: Container[str]) -> None:
        self._names = [name for name in "ijklpqrsuvw" if name not in taken] or ["i"]
        self._made: dict[tuple[int, Expr], lang.Index] = {}
        self._places: dict[Node, tuple[int, Expr]] = {}

    def at(self, depth: int, count: Expr) -> lang.Index:
        if (depth, count) not in self._made:
            index = self._made[depth, count] = lang.Index(self._names[depth % len(self._names)])
            self._places[index] = depth, count
        return self._made[depth, count]

    def depth(self, index: Node) -> int:
        return self._places[index][0]

    def count(self, index: Node) -> Expr:
        return self._places[index][1]

    def free_in(self, *nodes: Node) -> list[lang.Index]:
        """Return the indices that are free in some terms or in the counts of those, from the outermost."""
        found = [symbol for node in nodes for symbol in lang.free_symbols(node) if symbol in self._places]
        behind = [outer for index in found for outer in self.free_in(self.count(index))]
        return sorted({*found, *behind}, key=lambda index: (self.depth(index), index.serial))

    def new(self, count: Expr, *around: Node) -> lang.Index:
        """Return the index at which a range is opened among these terms."""
        return self.at(1 + max(map(self.depth, self.free_in(count, *around)), default=-1), count)

    def opened(self, ranged: Any) -> tuple[lang.Index, Any]:
        """Return the index of a sum, a minimum or an `every`, and its body there."""
        index = self.new(ranged.length, ranged)
        return index, ranged.at(index)

    def total(self, summand: Expr, *indices: lang.Index) -> Any:
        """Return the sum over these indices, of which the first is the outermost."""
        for index in reversed(indices):
            bound = index.renamed()
            body = lang.substitute(summand, {index: bound})
            summand = lang.Sum(lang.Terms(sympy.Tuple(bound), self.count(index), body))
        return summand

    def closed(self, statement: Formula) -> Formula:
        """Return a statement for every value of its free indices."""
        for index in reversed(self.free_in(statement)):
            statement = lang.Every(sympy.Tuple(index), self.count(index), statement)
        return statement

    def tidied(self, node: Any, taken: Sequence[str]) -> Any:
        """Return a term in which each bound index has the first letter that is not taken around it."""
        if isinstance(node, lang.Ranged):
            index = lang.Index(next((name for name in self._names if name not in taken), "i"))
            body = self.tidied(node.at(index), [*taken, index.name])
            return node.func(sympy.Tuple(index), node.length, body)
        return node.func(*(self.tidied(part, taken) for part in node.args)) if node.args else node


def assembled(lemma: Lemma, indices: Indices, standing: Sequence[Fact], closing: Sequence[Fact | Reason]) -> Proof:
    """Return the proof whose steps are the `standing` facts, which every later step may use, and all that is cited.

    A routine step that only other such steps cite is set aside for the reader.
    """
    proof, steps, prominent = Proof(lemma), dict[Fact, Earlier](), set[Reason]()
    forms = NormalForms()

    def cited(reasons: Sequence[Fact | Reason], free: Sequence[lang.Index] = ()) -> list[Reason]:
        """Return reasons as a step with these indices cites them: the facts come first, since a rule may need them."""
        found: list[Reason] = []
        for fact in (reason for reason in reasons if isinstance(reason, Fact)):
            places = [it.where for it in fact.reasons if isinstance(it, At) and isinstance(it.where, Node)]
            is_out_of_reach = not set(indices.free_in(*places)) <= set(free)
            found += [step(fact)] if fact.is_step or is_out_of_reach else cited(fact.reasons, free)
        found += (reason for reason in reasons if not isinstance(reason, Fact))
        return [it for it in dict.fromkeys(found) if not _is_about_counts(it)]

    def step(fact: Fact) -> Earlier:
        if fact not in steps:
            reasons = cited(fact.reasons, indices.free_in(fact.statement))
            prominent.update(() if fact.is_routine else reasons)
            for earlier in (it for it in reasons if isinstance(it, Earlier)):
                same = proof.steps[earlier.number - 1]
                if forms.of(same.statement) == forms.of(indices.closed(fact.statement)):  # Nothing is stated twice.
                    proof.steps[earlier.number - 1] = replace(same, standing=same.standing or fact in standing)
                    return steps.setdefault(fact, earlier)
            tidy = indices.tidied(fact.statement, [index.name for index in indices.free_in(fact.statement)])
            steps[fact] = proof.have(indices.closed(tidy), *reasons, standing=fact in standing)
        return steps[fact]

    for fact in standing:
        step(fact)
    prominent.update(proof.qed(*cited(closing)).closing)
    for fact, earlier in steps.items():
        if fact.is_routine and earlier not in prominent:
            proof.steps[earlier.number - 1] = replace(proof.steps[earlier.number - 1], is_aside=True)
    return proof


def _is_about_counts(reason: Reason) -> bool:
    """Return whether a reason is a hypothesis such as n >= 1, which every step has at hand."""
    return isinstance(reason, f.AtLeast) and isinstance(reason.args[0], lang.Count) and reason.args[1].is_Rational


def signed(term: Expr, *, strictly: bool = False) -> Formula:
    """State that a term is positive, or at least not negative."""
    return (f.Above if strictly else f.AtLeast)(term, f.term(0))
