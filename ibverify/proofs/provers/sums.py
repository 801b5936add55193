"""A normal form for terms with sums, with the steps that lead to it.

By linearity, a sum is a combination of sums of monomials, and each factor that is free of the index moves out. What is
left is a contraction, such as Σᵢ x(i)·Σⱼ A(i, j)·y(j): a graph whose indices join its factors. It can be nested in many
ways. So each graph gets a key that does not depend on the nesting, and is always nested as it was when that key was
first met, which takes swapping sums. Then two terms are equal by these laws exactly if they are the same polynomial in
contractions. A sum with a factor [i = j] is its one term, and a hypothesis may say what an entry equals.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import permutations
from typing import Any, TypeAlias

import sympy

from ibverify.errors import IbverifyError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import Expr, Formula, Node
from ibverify.proofs.arithmetic import NormalForms
from ibverify.proofs.proof import Reason
from ibverify.proofs.provers.facts import Fact, Indices
from ibverify.proofs.rules import single_term, swap_sums, termwise

Polynomial: TypeAlias = Any
"""A sympy polynomial in the symbols of `Atoms`."""

_MOST_INDICES = 6
_MOST_SUMS = 600
_ANY_INDEX = lang.Count("any")


class GaveUpError(IbverifyError):
    """The prover has done as much work as it may."""


@dataclass
class Atoms:
    """The parts of terms that are no polynomials, each with a symbol. `roots` holds each graph's outermost index."""

    indices: Indices
    forms: NormalForms = field(default_factory=NormalForms)
    terms: dict[Polynomial, Any] = field(default_factory=dict)
    roots: dict[object, int] = field(default_factory=dict)

    def symbol(self, node: Expr) -> Polynomial:
        symbol = self.forms.of(node)
        self.terms.setdefault(symbol, node)
        return symbol

    def polynomial(self, node: Expr, of_atom: Callable[[Expr], Polynomial] | None = None) -> Polynomial:
        """Return a term multiplied out. Each other part becomes its symbol, or what the given function makes of it."""
        if node.is_Rational:
            return node
        if isinstance(node, f.Plus | f.Minus | f.Times | f.Negative):
            return sympy.expand(node.in_sympy(*(self.polynomial(part, of_atom) for part in node.args)))
        if isinstance(node, f.Quotient):
            top, bottom = node.args
            factor = 1 / bottom if bottom.is_Rational and bottom != 0 else self.symbol(f.Quotient(f.term(1), bottom))
            return sympy.expand(self.polynomial(top, of_atom) * factor)
        power = self.forms.literal_power(node)
        if power is not None:
            base = node.args[0].args[0] if isinstance(node.args[0], f.Magnitude) and power % 2 == 0 else node.args[0]
            return sympy.expand(self.polynomial(base, of_atom) ** power)
        if isinstance(node, f.Indicator) and isinstance(node.args[0], f.Equal) and len(set(node.args[0].args)) == 1:
            return sympy.Integer(1)
        return (of_atom or self.symbol)(node)

    def term(self, polynomial: Polynomial) -> Expr:
        """Return a polynomial as a term of the language."""
        return f.from_sympy(polynomial, self.terms)

    def combined(self, pairs: Iterable[tuple[Polynomial, Expr]]) -> Expr:
        """Return the sum of some terms, each times its coefficient, in the form that the rule `termwise` takes."""
        result: Expr | None = None
        for coefficient, part in pairs:
            is_subtracted = result is not None and coefficient.could_extract_minus_sign()
            factor = -coefficient if is_subtracted else coefficient
            term = part if factor == 1 else f.Times(self.term(factor), part)
            result = term if result is None else (f.Minus if is_subtracted else f.Plus)(result, term)
        return f.term(0) if result is None else result

    def is_same(self, first: Node, second: Node) -> bool:
        return bool(self.forms.of(first) == self.forms.of(second))


def factors_of(term: Expr) -> list[Expr]:
    """Return the factors of a product. A square counts twice."""
    if isinstance(term, f.Times):
        return [factor for part in term.args for factor in factors_of(part)]
    if isinstance(term, f.Power) and term.args[1].is_Integer and 1 <= term.args[1] <= 4:
        return factors_of(term.args[0]) * int(term.args[1])
    return [term]


def product_of(factors: Sequence[Expr]) -> Expr:
    return reduce(f.Times, factors) if factors else f.term(1)


@dataclass
class Graph:
    """A sum of products with all its sums moved to the front. `paths` lead to each index, from factor to factor."""

    counts: dict[lang.Index, Expr] = field(default_factory=dict)
    paths: dict[lang.Index, tuple[int, ...]] = field(default_factory=dict)
    factors: list[Expr] = field(default_factory=list)

    def add(self, total: lang.Sum, path: tuple[int, ...] = ()) -> "Graph":
        index = lang.Index("i")
        self.counts[index], self.paths[index] = total.length, path
        for place, factor in enumerate(factors_of(total.at(index))):
            is_inner = isinstance(factor, lang.Sum) and self.joined_by(factor) and not self.joined_by(factor.length)
            if isinstance(factor, lang.Sum) and is_inner:
                self.add(factor, (*path, place))
            else:
                self.factors.append(factor)
        return self

    def joined_by(self, factor: Node) -> set[lang.Index]:
        """Return the graph's indices that a factor depends on."""
        return self.counts.keys() & lang.free_symbols(factor)


class Expansion:
    """Brings terms to the normal form. Each method adds the facts that its result rests on to `used`.

    `equations` are hypotheses `every i, j: left = right` that are applied from left to right, where the left side is an
    entry or one sum. The `symmetric` families come with the hypothesis that says so.
    """

    def __init__(self, atoms: Atoms, equations: Sequence[Fact], symmetric: dict[Node, Formula]) -> None:
        self.atoms, self.indices, self.equations, self.symmetric = atoms, atoms.indices, equations, symmetric
        self._known: dict[Polynomial, tuple[Polynomial, list[Fact]]] = {}
        self._work = 0

    def of(self, node: Expr, used: list[Fact]) -> Polynomial:
        """Return the normal form of a term."""
        return self.atoms.polynomial(node, lambda atom: self._atom(atom, used))

    def _atom(self, node: Expr, used: list[Fact]) -> Polynomial:
        symbol = self.atoms.symbol(node)
        if symbol not in self._known:
            facts: list[Fact] = []
            result = self._sum(node, facts) if isinstance(node, lang.Sum) else self._rewritten(node, facts)
            if facts[1:]:
                facts = [_equation(node, self.atoms.term(result), *facts)]
            self._known[symbol] = result, facts
        result, facts = self._known[symbol]
        used += facts
        return result

    def _sum(self, total: lang.Sum, used: list[Fact]) -> Polynomial:
        self._work += 1
        if self._work > _MOST_SUMS:
            raise GaveUpError
        index, body = self.indices.opened(total)
        inner: list[Fact] = []
        summand, coefficients = self.of(body, inner), dict[Polynomial, Polynomial]()
        varying = [it for it in summand.free_symbols if index in lang.free_symbols(self.atoms.terms[it])]
        for monomial in sympy.Add.make_args(summand) if summand != 0 else ():
            coefficient, rest = monomial.as_independent(*varying, as_Add=False) if varying else (monomial, sympy.S.One)
            coefficients[rest] = coefficients.get(rest, 0) + coefficient
        combination = self.atoms.combined(
            (coefficient, total.length if monomial == 1 else self.indices.total(self.atoms.term(monomial), index))
            for monomial, coefficient in coefficients.items()
        )
        if self.atoms.is_same(total, combination):
            return self._contraction(combination, used)
        used.append(_equation(total, combination, termwise, *inner))
        return self.of(combination, used)

    def _contraction(self, total: Any, used: list[Fact]) -> Polynomial:
        """Return the normal form of the sum of one monomial, whose inner sums are normal."""
        self.atoms.terms[self.atoms.symbol(total)] = total  # It may have been met with terms that cancel.
        index, body = self.indices.opened(total)
        factors = factors_of(body)
        for place in (it for it in self.indices.free_in(total) if self.indices.count(it) == total.length):
            if any(f.indicator(f.Equal(*pair)) in factors for pair in permutations((index, place))):
                used.append(_equation(total, total.at(place), single_term(total, place)))
                return self.of(total.at(place), used)
        path = self._path_to_root(total)
        return self.of(self._rerooted(total, path, used), used) if path else self._rewritten(total, used)

    def _rewritten(self, atom: Expr, used: list[Fact]) -> Polynomial:
        """Return the normal form of an entry or a contraction, by the first hypothesis that applies to it."""
        free = self.indices.free_in(atom)
        if (
            isinstance(atom, lang.Apply)
            and atom.args[0] in self.symmetric
            and list(atom.args[1:]) == free[::-1] != free
        ):
            mirrored = atom.args[0](*free)
            used.append(Fact(f.Equal(atom, mirrored), (self.symmetric[atom.args[0]],), is_step=False))
            return self.of(mirrored, used)
        for equation in self.equations:
            for instance in self._instances(equation.statement, free):
                if self.atoms.is_same(instance.args[0], atom):
                    used.append(Fact(instance, equation.reasons, is_step=False))
                    return self.of(instance.args[1], used)
        return self.atoms.symbol(atom)

    def _instances(self, equation: Formula, free: Sequence[lang.Index]) -> Iterator[Formula]:
        if not isinstance(equation, lang.Every):
            yield equation
            return
        for index in free:
            if self.indices.count(index) == equation.length:
                yield from self._instances(equation.at(index), free)

    def _path_to_root(self, total: lang.Sum) -> tuple[int, ...]:
        """Return the path to the index that must be outermost.

        The key of a graph is the least description of it over all numberings of its indices. An index whose own sum
        is the left side of an equation is left for the innermost place.
        """
        graph = Graph().add(total)
        if not 1 < len(graph.counts) <= _MOST_INDICES:
            return ()
        described = [self._described(factor, graph) for factor in graph.factors]
        numberings: dict[object, list[tuple[lang.Index, ...]]] = {}
        for order in permutations(graph.counts):
            factors = (
                (name, (sorted if is_symmetric else list)(map(order.index, joined)))
                for name, joined, is_symmetric in described
            )
            key = [str(self.atoms.forms.of(graph.counts[index])) for index in order], sorted(factors)
            numberings.setdefault(str(key), []).append(order)
        least = min(numberings, key=str)
        orders = numberings[least]
        preferred = min(graph.counts, key=lambda index: self._is_reducible(index, graph))
        root = self.atoms.roots.setdefault((self, least), orders[0].index(preferred))
        return min((graph.paths[order[root]] for order in orders), key=len)

    def _described(self, factor: Expr, graph: Graph) -> tuple[str, list[lang.Index], bool]:
        """Return a factor as a name that is free of the graph's indices, those in order, and whether that matters."""
        joined = [part for part in sympy.preorder_traversal(factor) if part in graph.counts]
        if isinstance(factor, lang.Apply) and factor.args[0] in self.symmetric:
            outer = [part for part in factor.args if part not in graph.counts]
            return str([self.atoms.forms.of(part) for part in outer]), joined, True
        return str(self.atoms.forms.of(lang.substitute(factor, dict.fromkeys(joined, _ANY_INDEX)))), joined, False

    def _is_reducible(self, index: lang.Index, graph: Graph) -> bool:
        factors = [factor for factor in graph.factors if index in graph.joined_by(factor)]
        own = lang.Sum(lang.Terms(sympy.Tuple(index), graph.counts[index], product_of(factors)))
        outer = [it for it in lang.free_symbols(own) if isinstance(it, lang.Index)]
        own = lang.substitute(own, dict.fromkeys(outer, _ANY_INDEX))
        for equation in self.equations:
            instance: Any = equation.statement
            while isinstance(instance, lang.Every):
                instance = instance.at(_ANY_INDEX)
            if self.atoms.is_same(instance.args[0], own):
                return True
        return False

    def _rerooted(self, total: Any, path: Sequence[int], used: list[Fact]) -> Any:
        """Return the same contraction with the index at this path outermost."""
        if not path:
            return total
        outer, body = self.indices.opened(total)
        factors, below = factors_of(body), list[Fact]()
        inner = self._rerooted(factors.pop(path[0]), path[1:], below)
        index = self.indices.new(inner.length, outer, total)
        summand = product_of([*factors, inner.at(index)])
        nested = self.indices.total(summand, index)
        if factors:
            moved_in = termwise(f.Equal(f.Times(product_of(factors), inner), nested))
            below = [_equation(body, nested, moved_in, *below)]
        double, swapped = self.indices.total(nested, outer), self.indices.total(summand, index, outer)
        congruence: list[Fact | Reason] = [termwise(f.Equal(total, double)), *below] if below else []
        used.append(_equation(total, swapped, *congruence, swap_sums(double)))
        return swapped


def _equation(left: Expr, right: Expr, *reasons: Fact | Reason) -> Fact:
    return Fact(f.Equal(left, right), reasons, is_routine=True)
