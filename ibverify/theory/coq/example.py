"""The theorem that a claim's premises can hold together, which is proved at the proof's example."""

from dataclasses import dataclass
from functools import reduce

import sympy

from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.coq.goals import Goal
from ibverify.theory.coq.notation import Writer, comment
from ibverify.theory.coq.questions import Atoms, Fact, Lemmas
from ibverify.theory.coq.statement import Statement, is_counted
from ibverify.theory.coq.steps import zero_for
from ibverify.theory.formula import Part
from ibverify.theory.language import substitute
from ibverify.theory.logic import rules
from ibverify.theory.logic.arithmetic import NormalForms
from ibverify.theory.logic.example import example_values, has_infimum
from ibverify.theory.logic.reading import model_of
from ibverify.theory.notation import as_text

_JOINED = {lang.Sum: (f.Plus, "Rplus 0"), lang.Product: (f.Times, "Rmult 1"), lang.Minimum: (f.Smaller, "Rmin _")}


def left_out(statement: Statement) -> list[Part]:
    """Return the claim's hypotheses that speak of an infimum. No example can be written out for those."""
    return [stated for stated, meant in statement.hypotheses if has_infimum(meant)]


def example_theorem(name: str, statement: Statement, writer: Writer, lemmas: Lemmas) -> str:
    """Return the theorem that some values meet the premises, but for those `left_out`, with its proof."""
    omitted = left_out(statement)
    premises = [*model_of(statement.proof), *(meant for stated, meant in statement.hypotheses if stated not in omitted)]
    premises = [part for whole in premises for part in f.conjuncts(whole)]
    given = example_values(statement.proof)
    values = {symbol: given.get(symbol, zero_for(symbol)) for symbol in statement.symbols}
    if statement.has_gaussians:
        values[rules.gauss] = zero_for(rules.gauss)
    stated = " /\\\n  ".join([*statement.guards(writer), *(writer.readable(part, 79) for part in premises), "True"])

    cells = lang.Fixed("cells", whole=True)  # It stands for `rules.cells` at the example's dimension.
    dimension = values.get(rules.dim, f.term(0))
    writer.names[cells] = f"cells {writer.text(dimension)}"
    goal = Goal(_WrittenOut(writer, lemmas, NormalForms(), cells=cells, dimension=dimension))
    proofs = [writer.wholeness(values[symbol]) for symbol in statement.symbols if is_counted(symbol)]
    proofs += ["ltac:(red; intros; ring)"] if statement.has_gaussians else []
    for premise in premises:
        proofs.append(
            goal.prove(substitute(substitute(premise, {}, lang.DEFINITIONS).xreplace({rules.cells: cells}), values))
        )
    tactics = [f"split; [exact {proof}|]." for proof in proofs]
    if statement.symbols:
        stated = f"exists {writer.typed(statement.symbols)},\n  {stated}"
        tactics.insert(0, f"exists {', '.join(map(writer.text, values.values()))}.")
    heading = "Some values meet the premises, so the theorem is not empty."
    if omitted:
        heading = f"Some values meet the premises other than these: {', '.join(map(as_text, omitted))}"
    script = "\n  ".join([*tactics, "exact I."])
    return f"\n{comment(heading)}\nTheorem {name} :\n  {stated}.\nProof.\n  {script}\nQed.\n"


@dataclass
class _WrittenOut(Atoms):
    """Atoms of which each sum, product, minimum and `every` of a known length equals its terms, written out."""

    cells: Part = None
    dimension: Part = None

    def _equation(self, node: Part) -> Fact | None:
        text = self.writer.text
        if isinstance(node, lang.Apply) and node.args[0] == self.cells and self.dimension in (1, 2):
            side = node.args[1]
            proof = f"(cells_{self.dimension} {text(side)} {self.writer.wholeness(side)})"
            return Fact(side if self.dimension == 1 else f.Times(side, side), proof)
        if not isinstance(node, lang.Reduction | lang.Every):
            return super()._equation(node)
        ranged = node if isinstance(node, lang.Every) else node.terms
        (index,), length, body = ranged.args
        if not isinstance(length, sympy.Integer) and (known := self._value(length)).is_Integer:
            literal: Part = type(ranged)(ranged.args[0], known, body)
            literal = literal if ranged is node else type(node)(literal)
            return Fact(literal, lambda: self.congruence(node, literal, self.same))
        if isinstance(length, sympy.Integer) and length >= 1:
            terms, fresh = [ranged.at(place) for place in range(length)], index.renamed()
            function = f"(fun {self.writer.typed([fresh])} => {text(ranged.at(fresh))})"
            if isinstance(node, lang.Every):
                return Fact(reduce(f.AllOf, terms), f"(every_literal {length - 1} {function})")
            join, operands = _JOINED[type(node)]
            first = terms[0] if join is f.Smaller else f.term(int(join is f.Times))
            return Fact(
                reduce(join, terms, first), f"(fold_literal {operands.replace('_', text(first))} {length} {function})"
            )
        if isinstance(node, lang.Sum) and index not in lang.free_symbols(body):
            proof = f"(sum_of_constant {text(length)} {text(body)} {self.writer.wholeness(length)})"
            return Fact(f.larger(length, 0) * body, proof)
        return super()._equation(node)

    def _value(self, length: Part) -> Part:
        if self.dimension in (1, 2):
            side = lang.Count("s")
            block = lang.bind(lang.Lambda, [side], side if self.dimension == 1 else side * side)
            length = substitute(length, {self.cells: block})
        return self.forms.of(length)
