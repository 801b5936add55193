"""Broken versions of a proof: of its steps, for the checker to reject, and of what it assumes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import AnyNode, Formula, Node
from ibverify.language.notation import as_text
from ibverify.proofs.narrowing import alias_of
from ibverify.proofs.proof import At, Earlier, Entries, Identity, Lemma, Proof, Reason, RuleUse, Step, Use
from ibverify.proofs.reading import meanings_of, model_of

_FACTOR = f.term(Fraction(21, 20))
_STRICT = {f.AtMost: f.Below, f.AtLeast: f.Above}


@dataclass(frozen=True)
class BrokenProof:
    """A proof with one change, to which the checker should object at one of the steps `suspects`.

    If `false`, the changed step contradicts an accepted one, so to accept it would be unsound. Otherwise a
    step was left out, and to accept that only shows that the step was not needed.
    """

    proof: Proof
    change: str
    suspects: list[int]
    false: bool


def broken_versions(proof: Proof) -> Iterator[BrokenProof]:
    """Yield the proof with each step contradicted, and with each step left out."""
    reasons = [*(step.reasons for step in proof.steps), proof.closing]

    def with_step(number: int, step: Step) -> Proof:
        return replace(proof, steps=[*proof.steps[: number - 1], step, *proof.steps[number:]])

    for number, step in enumerate(proof.steps, start=1):
        contrary = with_step(number, replace(step, statement=contrary_of(step.statement)))
        yield BrokenProof(contrary, f"contradict step {number}", [number], false=True)
        following = enumerate(reasons[number:], start=number + 1)
        later = [other for other, cited in following if step.standing or Earlier(number) in cited]
        yield BrokenProof(with_step(number, Step(f.equal(0, 0), ())), f"skip step {number}", later, false=False)


def contrary_of(node: Formula) -> Formula:
    """Return the formula with its last inequality reversed, or its last equation off by one."""
    if type(node) in f.OPPOSITE:
        return f.OPPOSITE[type(node)](*node.args)
    if isinstance(node, f.Equal):
        return f.Equal(node.args[0], f.Plus(node.args[1], f.term(1)))
    if isinstance(node, lang.Every | lang.ForAll | f.Implies | f.AllOf):
        return type(node)(*node.args[:-1], contrary_of(node.args[-1]))
    return f.Not(node)


def wrong_assumptions(proof: Proof) -> Iterator[tuple[str, Proof]]:
    """Yield the proof with each meaning changed, each definition that the meanings use, and each part of the model.

    A definition is changed in every step and lemma too, so the checker may well accept the result.
    """
    meanings, model = meanings_of(proof), model_of(proof)
    for symbol, meaning in meanings.items():
        for change, wrong in _wrong_meanings(meaning):
            yield f"{change} the meaning of {symbol.name}", replace(proof, meanings={**proof.meanings, symbol: wrong})
    used = frozenset().union(*map(lang.free_symbols, meanings.values()))
    for function in sorted(
        (s for s in used if isinstance(s, lang.Definition | lang.Recursion)), key=lambda s: s.serial
    ):
        name = "body" if isinstance(function, lang.Definition) else "step"
        symbols, body = getattr(function, name).args
        scaled = lang.Lambda(symbols, f.Times(_FACTOR, body))
        yield f"add 5% to the definition of {function.name}", redefined(proof, function, **{name: scaled})
    for part in model:
        changed = tuple(contrary_of(other) if other == part else other for other in model)
        yield f"contradict the model's {as_text(part)}", replace(proof, model=changed)


def weaker_models(proof: Proof) -> Iterator[tuple[str, Proof]]:
    """Yield the proof without each part of its model."""
    model = model_of(proof)
    for part in model:
        yield (
            f"drop the model's {as_text(part)}",
            replace(proof, model=tuple(other for other in model if other != part)),
        )


def _wrong_meanings(meaning: Node) -> Iterator[tuple[str, Node | Entries]]:
    """Yield changes to a meaning. One that only gives a quantity another name says nothing that could be wrong."""
    if alias_of(meaning) is not None:
        return
    if isinstance(meaning, Formula):
        yield "contradict", contrary_of(meaning)
        strict = _strict(meaning)
        if strict != meaning and meaning.atoms(lang.ForAll):
            yield "make strict", strict
    elif isinstance(meaning, lang.Terms):
        yield "add 5% to", Entries(meaning.length, lambda i: f.Times(_FACTOR, meaning.at(i)))
    else:
        yield "add 1 to", f.Plus(meaning, f.term(1))
        if meaning != 0:
            yield "add 5% to", f.Times(_FACTOR, meaning)


def _strict(node: Formula) -> Formula:
    """Return the formula with its last inequality strict."""
    if isinstance(node, lang.Every | lang.ForAll | f.Implies | f.AllOf):
        return type(node)(*node.args[:-1], _strict(node.args[-1]))
    return _STRICT[type(node)](*node.args) if isinstance(node, f.Comparison) and type(node) in _STRICT else node


def redefined(proof: Proof, function: lang.Fixed, **parts: lang.Lambda) -> Proof:
    """Return a copy of the proof and of its lemmas in which a function has another `body`, `base` or `step`."""
    return _Redefinition(function, parts).proof(proof)


class _Redefinition:
    """Copies each function, term and proof that depends on one function."""

    def __init__(self, function: lang.Fixed, parts: dict[str, lang.Lambda]) -> None:
        self.function, self.parts = function, parts
        self.copies: dict[Proof | lang.Fixed, Any] = {}
        self.changes = 0

    def proof(self, proof: Proof) -> Proof:
        if proof not in self.copies:
            target, before = proof.target, self.changes
            if isinstance(target, Lemma):
                target = Lemma(target.id, self.node(target.states), tuple(map(self.node, target.hypotheses)))
            meanings: dict[f.Named, Node | Entries] = {
                symbol: self.node(meaning) for symbol, meaning in meanings_of(proof).items()
            }
            meanings |= {s: Entries(m.length, m.at) for s, m in meanings.items() if isinstance(m, lang.Terms)}
            steps = [Step(self.node(s.statement), tuple(map(self.reason, s.reasons)), s.standing) for s in proof.steps]
            model, closing = tuple(map(self.node, proof.model)), tuple(map(self.reason, proof.closing))
            copy = Proof(target, meanings, model, proof.example, steps, closing)
            self.copies[proof] = copy if self.changes > before else proof  # The checker remembers the original.
        self.changes += self.copies[proof] is not proof
        return self.copies[proof]  # type: ignore[no-any-return]

    def reason(self, reason: Reason) -> Reason:
        if isinstance(reason, Use):
            return Use(self.proof(reason.proof), {symbol: self.node(value) for symbol, value in reason.values.items()})
        if isinstance(reason, RuleUse):
            return RuleUse(reason.rule, tuple(map(self.node, reason.arguments)))
        if isinstance(reason, Identity):
            return Identity(self.node(reason.left), self.node(reason.right))
        if isinstance(reason, At):
            where = reason.where
            return At(
                {s: self.node(value) for s, value in where.items()} if isinstance(where, Mapping) else self.node(where)
            )
        return self.node(reason) if isinstance(reason, Formula | lang.Fixed) else reason

    def node(self, node: AnyNode) -> AnyNode:
        return node.xreplace({symbol: self._function(symbol) for symbol in node.atoms(lang.Fixed)})

    def _function(self, function: Any) -> Any:
        if function not in self.copies and self.function in lang.free_symbols(function):
            copy = self.copies[function] = function.renamed()
            parts = {name: getattr(function, name) for name in ("body", "base", "step") if hasattr(function, name)}
            parts |= self.parts if function == self.function else {}
            vars(copy).update({name: self.node(part) for name, part in parts.items()})
            copy.ambient = frozenset(map(self._function, function.ambient))
            if isinstance(function, lang.Recursion):
                copy.group = tuple(map(self._function, function.group))
        self.changes += function in self.copies
        return self.copies.get(function, function)
