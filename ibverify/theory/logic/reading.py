"""A claim in the language of proofs, and what it takes for a formula to be defined."""

from collections.abc import Iterator

import sympy

from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.formula import Formula, Part
from ibverify.theory.language import ProofError
from ibverify.theory.logic.proof import Entries, Proof


def hypotheses_of(proof: Proof) -> list[Formula]:
    """Return all that the proof may assume: its model, and its target's hypotheses under its meanings."""
    stated = (read(part, proof) for part in proof.target.hypotheses)
    return [part for whole in (*proof.model, *stated) for part in f.conjuncts(whole)]


def statement_of(proof: Proof) -> Formula:
    """Return what the proof must show: its target's statement under its meanings."""
    parts = [read(part, proof) for part in f.conjuncts(proof.target.states)]
    return f.all_of(*parts) if len(parts) > 1 else parts[0]


def read(statement: Formula, proof: Proof) -> Formula:
    """Replace each quantity by its meaning. A statement about arrays becomes one about every entry."""

    def counts(node: Part) -> set[Part]:
        if isinstance(meaning := proof.meanings.get(node), Entries):
            return {f.term(meaning.count)}
        return set() if isinstance(node, lang.Reduction) else set().union(*map(counts, node.args))

    def ranged(binder: Part, node: Part) -> Part:
        if len(found := counts(node)) != 1:
            raise ProofError("Arrays that are combined need meanings with one and the same count.")
        return binder(found.pop(), lambda i: entry(node, i))

    def entry(node: Part, index: Part) -> Part:
        if node in proof.meanings:
            meaning = proof.meanings[node]
            return meaning.entry(index) if isinstance(meaning, Entries) else meaning
        if isinstance(node, lang.Reduction) and not isinstance(node.args[0], lang.Terms):
            return ranged(node.over, node.args[0])
        return type(node)(*(entry(part, index) for part in node.args)) if node.args else node

    return ranged(lang.every, statement) if counts(statement) else entry(statement, None)  # type: ignore[no-any-return]


def obligations(node: Part) -> Iterator[Formula]:
    """Yield what must hold for the node to be defined.

    No divisor is zero, no root is of a negative number, every logarithm is of a positive one, and every power is real.
    """
    zero = f.term(0)
    if isinstance(node, lang.Ranged):
        yield from (lang.Every(node.args[0], node.length, need) for need in obligations(node.args[2]))
    elif isinstance(node, lang.Lambda):
        # A family is read at some indices only. What depends on them falls due when it is applied.
        yield from (need for need in obligations(node.args[1]) if lang.free_symbols(need).isdisjoint(node.args[0]))
    elif isinstance(node, lang.Binder):
        body = f.Implies(*node.args[1:]) if isinstance(node, lang.Infimum) else node.args[1]
        yield from (lang.ForAll(node.args[0], need) for need in obligations(body))
    elif isinstance(node, f.Implies):
        yield from obligations(node.args[0])
        yield from (f.Implies(node.args[0], need) for need in obligations(node.args[1]))
    else:
        for part in node.args:
            yield from obligations(part)
    if isinstance(node, f.Quotient | f.Remainder):
        yield ~f.equal(node.args[1], 0)
    elif isinstance(node, f.Logarithm):
        yield f.Above(node.args[0], zero)
    elif isinstance(node, f.Root):
        yield f.AtLeast(node.args[0], zero)
    elif isinstance(node, f.Power) and not (isinstance(node.args[1], sympy.Integer) and node.args[1] >= 0):
        base, exponent = node.args
        yield f.any_of(
            f.Above(base, zero),
            f.AtLeast(base, zero) & f.Above(exponent, zero),
            lang.Whole(exponent) & f.AtLeast(exponent, zero),
        )
