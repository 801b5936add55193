"""Conjectures that name a vector, such as `cost >= norm(fft(predictor), 1) / sqrt(n)`.

They are parsed in the language of lemmas. Each number that is made of the vector then becomes a quantity of its own,
named as it is written, so the rest of the engine sees a statement about numbers.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

from ibverify.errors import InputError, suggestion
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import parsing
from ibverify.language.formula import Part
from ibverify.language.lemmas import arrays as ar
from ibverify.language.lemmas import derived as de
from ibverify.language.lemmas.expressions import LemmaBuilder, Syntax
from ibverify.language.lemmas.shapes import shape_of
from ibverify.language.lemmas.variables import Typed, variable
from ibverify.language.notation import as_text
from ibverify.verify.conjectures.vocabulary import Vocabulary

ENTRIES = variable("entries", "count")
"""The length of the vector, which a statement cannot name."""

_ON_NUMBERS = (f.Unary, f.Binary, f.Pi, f.Indicator, f.Formula)
_ON_VECTORS = (
    *(f.MatMul, lang.Sum, lang.Product, lang.Minimum, de.Maximum, de.Mean, de.Length, de.VectorNorm, de.MaxNorm),
    *(ar.Item, ar.Fourier, de.Modulus, de.RealPart, de.ImaginaryPart),
)


class Summary(f.Quantity):
    """A number that is made of a `vector`. Its `term` may also name sizes."""

    term: Part
    vector: Typed


def parse(text: str, names: Mapping[str, f.Named], vocabulary: Vocabulary) -> f.Formula:
    """Return the statement in `text`, over these names and the vocabulary's vectors."""
    named = [name for name in vocabulary.vectors if isinstance(text, str) and re.search(rf"\b{name}\b", text)]
    if not named:
        if vocabulary.vectors and isinstance(text, str) and (found := re.search(r"\b(fft|norm)\b", text)):
            remedy = f"Write, for example, norm(fft({next(iter(vocabulary.vectors))}), 1)."
            raise parsing.ParseError(f"{found[0]} needs a vector. {remedy}", text, *found.span())
        return parsing.parse(text, names)
    vectors = {name: variable(name, "vector", ENTRIES) for name in named}
    builder = _Builder(text, {**names, **vectors}, _NothingDeclared(), vocabulary)
    statement: f.Formula = _summarised(builder.statement(parsing.syntax_tree(text), 0))
    return statement


class _NothingDeclared:
    def lookup(self, name: str) -> None:
        return None

    def size(self, name: str) -> NoReturn:
        raise InputError(f"{name[:40]} is no known name.")

    def big_o(self) -> NoReturn:
        raise InputError("O(...) is for lemmas. Write the constant out.")

    def known(self) -> list[str]:
        return []


@dataclass(frozen=True)
class _Builder(LemmaBuilder):
    """Builds only what means the same for a signal and for an image whose rows are laid end to end."""

    vocabulary: Vocabulary

    def _build_name(self, tree: Syntax, parts: list[Syntax], depth: int) -> Part:
        name = parsing.spelt(str(tree.children[0]))
        if name not in (*self.names, "pi", "fft", "norm", *parsing.functions()):
            raise InputError(f"{name[:40]} is no known name.{suggestion(name, self.names)}")
        return super()._build_name(tree, parts, depth)

    def _checked(self, node: Part, tree: Syntax) -> Part:
        node = super()._checked(node, tree)
        of_vector = any(map(_is_of_vector, node.args))
        allowed = _ON_VECTORS + _ON_NUMBERS if of_vector else _ON_NUMBERS
        if isinstance(node, f.Operator) and (not isinstance(node, allowed) or node.atoms(lang.Binder, ar.Tanh)):
            raise self._error(
                "This is for lemmas. Of a vector a conjecture may take fft, re, im, abs, norm, sum, mean, min, max, an "
                "entry, and arithmetic entry by entry.",
                tree,
            )
        if isinstance(node, ar.Fourier) and not isinstance(node.args[0], Typed):
            raise self._error("Here fft applies to the named vector itself. Move the rest outside it.", tree)
        if isinstance(node, f.Formula) and of_vector:
            raise self._error("Only real numbers can be compared. Take a norm, max, abs, re or im first.", tree)
        if isinstance(node, ar.Item) and not node.args[1].is_Integer:
            raise self._error("An entry's index must be a whole number, written out.", tree)
        if of_vector:
            inside = {symbol.name for symbol in node.atoms(f.Named) if not isinstance(symbol, Typed)}
            if measured := sorted(inside - set(self.vocabulary.whole_numbers)):
                raise self._error(f"Only sizes can stand beside a vector. Move {measured[0]} outside this.", tree)
        return node


def _is_of_vector(node: Part) -> bool:
    """Say whether a term is a vector, or a complex entry of one."""
    return bool(shape_of(node).dims) or shape_of(node).is_complex


def _summarised(node: Part) -> Part:
    """Replace each real number that is made of a vector by a `Summary`."""
    if not node.atoms(Typed):
        return node
    if not any(map(_is_of_vector, node.args)):
        return type(node)(*map(_summarised, node.args))
    (vector,) = node.atoms(Typed)
    summary = Summary(as_text(node), f"this function of the {vector.name}")
    summary.term, summary.vector = node, vector
    return summary
