"""Inequalities that hold of sums of any length, as facts for the scalar prover to combine."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations, product
from typing import Any, TypeAlias

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.provers.facts import Fact, signed
from ibverify.proofs.provers.naming import named_parts
from ibverify.proofs.provers.sums import Atoms, Graph, Polynomial, product_of

Vector: TypeAlias = tuple[tuple[lang.Index, ...], Expr]
"""Some indices, and an entry at these. With two it is a matrix, under the Frobenius inner product."""

_MOST_PIECES, _MOST_TERMS = 4, 8
_FUNCTIONS: dict[type, Any] = {f.Exponential: sympy.exp, f.Logarithm: sympy.log}


def halves(total: lang.Sum, atoms: Atoms) -> Iterator[tuple[tuple[lang.Index, ...], Expr, Expr]]:
    """Yield the ways to read a sum as an inner product Σ u·v, each as the indices of that sum, u and v.

    Take one or two indices out of the sum's graph. It then falls into pieces, which are dealt out to u and v.
    """
    graph, indices = Graph().add(total), atoms.indices
    for outer in (*permutations(graph.counts, 1), *permutations(graph.counts, 2)):
        places: list[lang.Index] = []
        for index in outer:
            places.append(indices.new(graph.counts[index], total, *places))
        values = dict(zip(outer, places, strict=True))
        pieces = [lang.substitute(piece, values) for piece in _pieces(graph, set(graph.counts) - set(outer))]
        for sides in product((0, 1), repeat=len(pieces) - 1) if len(pieces) <= _MOST_PIECES else ():
            u, v = (product_of([it for it, to in zip(pieces, (0, *sides), strict=True) if to == k]) for k in (0, 1))
            if len(places) == 1 or all(set(places) <= lang.free_symbols(side) for side in (u, v)):
                yield tuple(places), u, v


def _pieces(graph: Graph, inner: set[lang.Index]) -> list[Expr]:
    """Return the graph's factors with these indices summed, each over just the factors that it joins."""
    pieces = list(graph.factors)
    for index in (index for index in reversed(graph.counts) if index in inner):
        joined = [piece for piece in pieces if index in lang.free_symbols(piece)]
        pieces = [piece for piece in pieces if index not in lang.free_symbols(piece)]
        pieces.append(lang.Sum(lang.Terms(sympy.Tuple(index), graph.counts[index], product_of(joined))))
    return pieces


def cauchy_schwarz(indices: Sequence[lang.Index], terms: Sequence[Expr], atoms: Atoms, *reasons: Fact) -> Fact:
    """Return that (Σw)² ≤ Σa·Σb, for terms w, a and b of which the reasons give w² ≤ a·b and a, b ≥ 0."""
    sums = [atoms.indices.total(term, indices[-1]) for term in terms]
    fact = Fact(rules.cauchy_schwarz_of_terms.build(*sums)[1], (rules.cauchy_schwarz_of_terms(*sums), *reasons))
    return cauchy_schwarz(indices[:-1], sums, atoms, fact) if indices[1:] else fact


def inner_products(sums: Sequence[lang.Sum], atoms: Atoms, is_known: Callable[[Expr], bool]) -> list[Fact]:
    """Return the Cauchy-Schwarz inequality for each two halves of the sums, if all three inner products are known."""
    total, vectors = atoms.indices.total, dict[object, Vector]()
    for places, *sides in (split for each in sums for split in halves(each, atoms)):
        for side in sides:
            key = places, atoms.forms.of(side)
            if key not in vectors and is_known(total(side**2, *places)):
                vectors[key] = places, side
    found = {}
    for (places, u), (others, v) in combinations(sorted(vectors.values(), key=lambda it: len(as_text(it[1]))), 2):
        if places == others and is_known(total(f.Times(u, v), *places)):
            terms = product_of([it for it in (u, v) if it != 1]), u**2, v**2
            fact = cauchy_schwarz(places, terms, atoms)
            found[atoms.forms.of(fact.statement)] = fact
    return list(found.values())


def weighted_products(sums: Sequence[lang.Sum], atoms: Atoms, show: Callable[[Formula], Fact | None]) -> Iterator[Fact]:
    """Yield the same for any three sums whose terms have w² = a·b, as p·x·y, p·x² and p·y² or 1, x and 1/x have."""
    for count in dict.fromkeys(each.length for each in sums):
        index = atoms.indices.new(count, *sums)
        terms = [f.term(1), *(each.at(index) for each in sums if each.length == count)][:_MOST_TERMS]
        forms = {term: algebraic(term, atoms) for term in terms}
        for w, (a, b) in product(forms, combinations(forms, 2)):
            if w not in (a, b) and sympy.expand(forms[w] ** 2 / (forms[a] * forms[b])) == 1:
                pointwise = show(f.all_of(signed(a), signed(b), f.AtMost(f.Power(w, f.term(2)), f.Times(a, b))))
                if pointwise:
                    yield cauchy_schwarz([index], (w, a, b), atoms, pointwise)


def tangents(total: lang.Sum, atoms: Atoms, value_of: Callable[[Expr], Expr]) -> Iterator[Expr]:
    """Yield tangent planes of a sum's term, as a function of the entries in it. Summed, each gives Jensen's inequality.

    One touches where each entry is at its mean. If an entry is a weight that adds up to 1, another touches the rest
    of the term at the weighted means. `value_of` gives the value of a sum that a hypothesis fixes, and else the sum.
    """
    index, body = atoms.indices.opened(total)
    entries = {atoms.symbol(part): part for part in named_parts(body) if index in lang.free_symbols(part)}
    function = algebraic(body, atoms)
    if not entries or any(index in lang.free_symbols(atoms.terms[it]) for it in function.free_symbols - entries.keys()):
        return

    def summed(term: Expr) -> Polynomial:
        return algebraic(value_of(atoms.indices.total(term, index)), atoms)

    for weight in (None, *entries):
        rest = function if weight is None else sympy.cancel(function / weight)
        if weight is None:
            centre = {symbol: summed(entry) / algebraic(total.length, atoms) for symbol, entry in entries.items()}
        elif summed(entries[weight]) == 1 and not rest.has(weight):
            centre = {it: summed(f.Times(entries[weight], entry)) for it, entry in entries.items() if it != weight}
        else:
            continue
        plane = rest.subs(centre) + sum(rest.diff(it).subs(centre) * (it - at) for it, at in centre.items())
        plane = sympy.expand(
            sympy.expand_log(sympy.powdenest(plane, force=True), force=True), power_exp=False, log=False
        )
        if sympy.expand(plane - rest) != 0 and not plane.has(sympy.zoo, sympy.nan, sympy.I):
            yield (
                from_algebraic(plane, atoms)
                if weight is None
                else f.Times(entries[weight], from_algebraic(plane, atoms))
            )


def algebraic(node: Expr, atoms: Atoms) -> Any:
    """Return a term in sympy's own algebra, which cancels quotients and roots, and differentiates."""
    if node.is_Rational:
        return node
    operation = _FUNCTIONS.get(type(node), getattr(node, "in_sympy", None))
    if operation is None or isinstance(node, f.Magnitude):
        return atoms.symbol(node)
    return operation(*(algebraic(part, atoms) for part in node.args))


def from_algebraic(expression: Any, atoms: Atoms) -> Expr:
    """Undo `algebraic`."""

    def is_atom(part: Any) -> bool:
        is_polynomial = part.is_Pow and part.exp.is_Integer and part.exp > 0
        return bool(part == sympy.E or isinstance(part, sympy.exp | sympy.log) or (part.is_Pow and not is_polynomial))

    def symbol(part: Any) -> Polynomial:
        if isinstance(part, sympy.log):
            return atoms.symbol(f.log(atoms.term(part.args[0])))
        base, exponent = part.as_base_exp()
        if base == sympy.E:
            return atoms.symbol(f.exp(atoms.term(exponent)))
        is_inverse = exponent.could_extract_minus_sign()
        size = -exponent if is_inverse else exponent
        powers = {1: atoms.term(base), sympy.S.Half: f.Root(atoms.term(base))}
        power = powers.get(size, f.Power(atoms.term(base), atoms.term(size)))
        return atoms.symbol(f.Quotient(f.term(1), power) if is_inverse else power)

    return atoms.term(expression.replace(is_atom, symbol))
