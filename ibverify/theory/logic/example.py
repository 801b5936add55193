"""Contradictory hypotheses prove anything, so each proof names an example in which they all hold."""

from collections.abc import Iterator
from functools import reduce

from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory.formula import Formula, Part
from ibverify.theory.logic.arithmetic import NormalForms
from ibverify.theory.logic.proof import Proof
from ibverify.theory.logic.rules import cells, dim

_SIDE = lang.Count("s")
_BLOCKS = {f.term(1): _SIDE, f.term(2): _SIDE * _SIDE}
_COMBINE: dict[type, Part] = {
    lang.Sum: f.Plus,
    lang.Product: f.Times,
    lang.Every: f.AllOf,
    lang.Minimum: f.Smaller,
}


def example_goals(proof: Proof, hypotheses: list[Formula]) -> Iterator[Formula]:
    """Return the hypotheses under the example's values, with their sums and products written out.

    A claim's own hypothesis about an infimum cannot be written out. It is left to the numerics, without
    whose instances no claim is `proved`.
    """
    values = {symbol: lang.argument(value) for symbol, value in proof.example.items()}
    if any(isinstance(symbol, lang.Fixed) or not lang.fits(symbol, value) for symbol, value in values.items()):
        raise lang.ProofError(f"{proof.target.id}: the example gives a symbol a value of the wrong kind.")
    modelled = [part for whole in proof.model for part in f.conjuncts(whole)]
    for hypothesis in hypotheses:
        definitions = [symbol for symbol in lang.free_symbols(hypothesis) if isinstance(symbol, lang.Definition)]
        opened = lang.substitute(hypothesis, {}, definitions)
        if hypothesis in modelled or not opened.atoms(lang.Infimum):
            if dim in values:
                opened = opened.xreplace({cells: lang.bind(lang.Lambda, [_SIDE], _BLOCKS[values[dim]])})
            yield _written_out(lang.substitute(opened, values))


def _written_out(node: Part) -> Part:
    """Return the node with each sum, product, minimum and `every` of a known length written term by term."""
    if type(node) in _COMBINE:
        length = NormalForms().of(node.length)
        if length.is_Integer and length >= 1:
            return reduce(_COMBINE[type(node)], (_written_out(node.at(index)) for index in range(length)))
        if isinstance(node, lang.Sum) and node.terms.args[0][0] not in lang.free_symbols(node.terms.args[2]):
            return f.indicator(node.length >= 0) * node.length * _written_out(node.terms.args[2])
    return type(node)(*map(_written_out, node.args)) if node.args else node
