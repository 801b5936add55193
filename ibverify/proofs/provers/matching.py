"""Finding the values at which an earlier lemma says something about a goal.

Each side of the lemma, and each sum or function value in it, is a pattern. It is laid over the parts of the goal. A
variable that the pattern leaves open stands for the variable of the same name.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.formula import Expr, Formula, Node
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.provers.facts import Indices
from ibverify.proofs.provers.sums import Atoms

_MOST_INSTANCES = 6


def instances(proof: Proof, goal: Formula, lemma: Lemma) -> Iterator[tuple[dict[Node, Node], list[Formula], Formula]]:
    """Yield values for a proof's symbols, with its hypotheses and its statement there. `lemma` is being proved."""
    target, atoms, seen = proof.target, Atoms(Indices(())), set[object]()
    symbols = lang.free_symbols(f.all_of(target.states, *target.hypotheses))
    named = {symbol.name: symbol for symbol in lang.free_symbols(f.all_of(lemma.states, *lemma.hypotheses))}
    sides = [side for part in f.conjuncts(target.states) if isinstance(part, f.Comparison) for side in part.args]
    calls = [it for it in _subterms(target.states) if isinstance(it, lang.Reduction | f.Unary | f.Power)]
    patterns = [it for it in (*sides, *calls) if it.args]
    matches = [_match(pattern, part, {}, {}, atoms) for pattern, part in product(patterns, _subterms(goal))]
    for match in (*sorted(filter(None, matches), key=len, reverse=True), {}):
        values = {symbol: match.get(symbol, named.get(symbol.name)) for symbol in symbols}
        fitting: dict[Node, Node] = {
            symbol: value for symbol, value in values.items() if value is not None and lang.fits(symbol, value)
        }
        if len(fitting) == len(symbols) and len(seen) < _MOST_INSTANCES:
            with suppress(ProofError):  # The symbols of an iteration cannot be replaced.
                statement, *hypotheses = (lang.substitute(it, fitting) for it in (target.states, *target.hypotheses))
                if atoms.forms.of(statement) not in seen:
                    seen.add(atoms.forms.of(statement))
                    yield fitting, hypotheses, statement


def _subterms(node: Node) -> list[Node]:
    """Return a node and its parts, but for those under a binder."""
    return [] if isinstance(node, lang.Binder) else [node, *(it for part in node.args for it in _subterms(part))]


def _match(
    pattern: Node, node: Node, values: dict[Node, Node], bound: dict[Node, Node], atoms: Atoms
) -> dict[Node, Node] | None:
    """Return the values with those added that make the pattern the node. `bound` pairs the indices of their sums."""
    if isinstance(pattern, Expr) and isinstance(node, Expr) and f.sort_of(pattern) == f.sort_of(node) == f.NUMBER:
        offset, rest = atoms.polynomial(pattern).as_coeff_Add()
        slope, symbol = rest.as_coeff_Mul()
        unknown = atoms.terms.get(symbol)
        if isinstance(unknown, lang.Variable) and unknown not in bound:  # A pattern such as 1 + x is solved for x.
            value = node if pattern == unknown else atoms.term(sympy.expand((atoms.polynomial(node) - offset) / slope))
            return _with_value(unknown, value, values, bound, atoms)
        if isinstance(pattern, lang.Apply) and bound.keys() >= set(pattern.args[1:]):
            parameters = {bound[index]: lang.Count("i") for index in pattern.args[1:]}
            function = lang.bind(lang.Lambda, list(parameters.values()), lang.substitute(node, parameters))
            return _with_value(pattern.args[0], function, values, bound, atoms)
    if type(pattern) is not type(node) or not pattern.args or len(pattern.args) != len(node.args):
        return values if bound.get(pattern, pattern) == node else None
    if isinstance(pattern, lang.Terms):
        bound = {**bound, pattern.args[0][0]: node.args[0][0]}
    found: dict[Node, Node] | None = values
    for mine, other in zip(pattern.args, node.args, strict=True):
        if found is not None and not isinstance(mine, sympy.Tuple):
            found = _match(mine, other, found, bound, atoms)
    return found


def _with_value(
    symbol: Node, value: Node, values: dict[Node, Node], bound: dict[Node, Node], atoms: Atoms
) -> dict[Node, Node] | None:
    is_free = lang.free_symbols(value).isdisjoint(bound.values())
    return {symbol: value, **values} if is_free and atoms.is_same(values.get(symbol, value), value) else None
