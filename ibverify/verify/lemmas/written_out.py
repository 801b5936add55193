"""A lemma at fixed sizes, written out over single numbers. This is the reading that its proofs rest on."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import sympy

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.entries import Objects, boxed, entrywise, folded, product, rearranging
from ibverify.language.formula import Formula, Part, free_symbols, is_of_sizes
from ibverify.language.interpreter import Interpreter, NoValueError, TooLargeError
from ibverify.language.interval import Interval, UndefinedError
from ibverify.language.types import conditions_at
from ibverify.language.variables import Typed, variables_of
from ibverify.proofs.arithmetic import Answer, patience, solve
from ibverify.proofs.definedness import obligations
from ibverify.verify.lemmas.instances import Instance, Sizes, polynomial_of, written_number

_MOST_OPERATIONS = 1500
_MOST_NUMBERS = 12
_MOST_NODES = 3000
_HIGHEST_DEGREE = 64


def _determinant(matrix: Objects) -> Objects:
    if len(matrix) > 4:
        raise TooLargeError
    if len(matrix) <= 1:
        return boxed(matrix.item() if len(matrix) else f.ONE)
    return product(matrix[0], boxed((_cofactor(matrix, 0, j) for j in range(len(matrix))), matrix.shape[:1]))


def _cofactor(matrix: Objects, i: int, j: int) -> Part:
    minor = _determinant(np.delete(np.delete(matrix, i, 0), j, 1)).item()
    return -minor if (i + j) % 2 else minor


def _inverse(matrix: Objects) -> Objects:
    adjugate = boxed((_cofactor(matrix, j, i) for i, j in np.ndindex(matrix.shape)), matrix.shape)
    return entrywise(f.Quotient)(adjugate, _determinant(matrix))


_SCALAR: tuple[type, ...] = (
    f.Plus,
    f.Minus,
    f.Times,
    f.Quotient,
    f.Power,
    f.Negative,
    f.Magnitude,
    f.Root,
    f.Smaller,
    f.Larger,
)
_SCALAR += (f.Exponential, f.Logarithm, f.Sine, f.Cosine, f.Tanh)

SYMBOLIC = f.Reading[Callable[..., Any]](
    "a proof by z3",
    {
        **{kind: entrywise(kind) for kind in _SCALAR},
        **{kind: entrywise(lambda a, b, kind=kind: f.Indicator(kind(a, b))) for kind in (*f.OPPOSITE, f.Equal)},
        **rearranging(f.ZERO, f.ONE),
        f.Pi: lambda: boxed(f.pi),
        lang.Minimum: folded(f.Smaller),
        f.Determinant: _determinant,
        f.Inverse: _inverse,
    },
)


class OverNumbers(Interpreter[Objects]):
    """Each value is an array of terms in single numbers. They mean what they should wherever the `needs` hold."""

    table = SYMBOLIC

    def __init__(self, values: Mapping[Part, Any]) -> None:
        super().__init__(values)
        self.needs: list[Formula] = []
        self._operations = itertools.count()

    def number(self, value: Fraction) -> Objects:
        return boxed(f.term(value))

    def stacked(self, items: list[Objects]) -> Objects:
        return np.stack(items)

    def apply(self, kind: type, *operands: Any) -> Objects:
        if next(self._operations) > _MOST_OPERATIONS:
            raise TooLargeError
        result = super().apply(kind, *operands)
        if kind in (f.Item, f.Diagonal):  # An array has a value only if the entries that are left out have one too.
            self.needs += (need for entry in operands[0].flat for need in obligations(entry))
        if any(size > _MOST_NODES or degree > _HIGHEST_DEGREE for size, degree in map(_extent, result.flat)):
            raise TooLargeError
        return result

    def _power(self, base: Part, power: int) -> Objects:
        self.needs += (need for entry in self.value(base).flat for need in obligations(entry) if power == 0)
        return super()._power(base, power)

    def derivative(self, formula: Part, function: Part, doubts: Part) -> Objects:
        count = self.value(doubts).item()
        self.needs += [] if count == 0 else [f.AtMost(count, f.ZERO)]
        for entry in (self.value(function).item(), *self.value(formula).flat):
            self.needs += obligations(entry)
        return self.value(formula)

    def _evaluated(self, node: Part) -> Any:
        if isinstance(node, f.Power) and isinstance(node.args[0], f.Length | f.FrobeniusNorm) and node.args[1] == 2:
            return self.value(f.expansion(node.args[0]).args[0])  # The root of a sum of squares is undone.
        if isinstance(node, f.Power) and is_of_sizes(node.args[1]) and (self._fraction(node.args[1]) or 0) < 0:
            return self.value(f.Quotient(f.ONE, f.Power(node.args[0], f.Negative(node.args[1]))))
        return super()._evaluated(node)


class WrittenOut(OverNumbers):
    """A lemma with one unknown for each number in it. `facts` are its types and hypotheses, and `goals` its conclusion.

    `compared` holds each comparison with its two sides, in the order of the text.

    A count that is not among the `sizes` is an unknown too. It can then stand only as a number, and size nothing.
    """

    def __init__(self, claim: Claim, sizes: Sizes, most_numbers: int = _MOST_NUMBERS) -> None:
        super().__init__(sizes)
        self._most_numbers = most_numbers
        self.numbers: list[lang.Variable] = []
        self.facts: list[Formula] = []
        self.compared: list[tuple[Formula, Objects, Objects]] = []
        self._counts = {symbol for symbol in variables_of(claim) if symbol.type == "count" and symbol not in sizes}
        for symbol in variables_of(claim):
            if symbol not in sizes:
                self.values[symbol] = self._typed(symbol, symbol.name, self.dims(symbol))
        for hypothesis in claim.hypotheses:
            self._known.clear()  # So that each hypothesis, and then the conclusion, notes all of its own needs.
            self.needs.clear()
            fact = self._statement(hypothesis, is_given=True)
            self.facts += [f.implies(f.all_of(*self.needs), fact)] if self.needs else f.conjuncts(fact)
        self._known.clear()
        self.needs.clear()
        self.goals = [self._statement(part, is_given=False) for part in f.conjuncts(claim.states)]
        if sum(_extent(part)[0] for part in (*self.facts, *self.goals, *self.needs)) > _MOST_NODES:
            raise TooLargeError

    @property
    def is_linear(self) -> bool:
        """Whether no unknown is multiplied by another, so that z3 can cope with many."""
        return all(_extent(part)[1] <= 1 for part in (*self.facts, *self.goals))

    def whole(self, node: Part) -> int:
        if node in self._counts:
            raise TooLargeError
        return super().whole(node)

    def _fraction(self, node: Part) -> Fraction | None:
        return super()._fraction(node) if self._counts.isdisjoint(free_symbols(node)) else None

    def _unknowns(self, name: str, dims: tuple[int, ...]) -> Objects:
        names = ["_".join(map(str, (name, *place))) for place in np.ndindex(dims)]
        return boxed([*map(lang.Variable, names)], dims) if dims else boxed(lang.Variable(name))

    def _typed(self, symbol: Typed, name: str, dims: tuple[int, ...]) -> Objects:
        if symbol.shape.is_list and len(dims) == len(symbol.shape.dims):
            return np.stack([self._typed(symbol, f"{name}_{i}", dims[1:]) for i in range(dims[0])])
        if symbol.type == "count":
            count = lang.Count(name)
            self.numbers.append(count)
            self.facts.append(count >= 1)
            return boxed(count)
        if symbol.type in ("psd", "pd"):
            return self._gram(f"{name}_factor", dims[0], is_strict=symbol.type == "pd")
        array = self._unknowns(name, dims)
        if symbol.type == "symmetric":
            array = np.where(np.tri(dims[0], dtype=bool), array, array.T)
        else:
            stand_in, conditions = conditions_at(symbol.type, dims)
            at = self.within({stand_in: array})
            self.facts += (fact for it in conditions for fact in entrywise(type(it))(*map(at.value, it.args)).flat)
        self._count(array)
        return array

    def _gram(self, name: str, n: int, *, is_strict: bool = False) -> Objects:
        """Return L·Lᵀ for a triangular L. By Cholesky's theorem, every positive semidefinite matrix is of this form."""
        factor = np.where(np.tri(n, dtype=bool), self._unknowns(name, (n, n)), boxed(f.ZERO))
        self._count(factor)
        self.facts += [entry > 0 for entry in factor.diagonal()] if is_strict else []
        return product(factor, factor.T)

    def _count(self, array: Objects) -> None:
        self.numbers += dict.fromkeys(entry for entry in array.flat if isinstance(entry, lang.Variable))
        if len(self.numbers) > self._most_numbers:
            raise TooLargeError

    def _statement(self, node: Part, *, is_given: bool | None) -> Formula:
        """Return a statement over single numbers. `is_given` is None inside one that is neither assumed nor shown."""
        if isinstance(node, f.Comparison | f.Precedes):
            self.compared.append((node, self.value(node.args[0]), self.value(node.args[1])))
        if isinstance(node, f.Comparison):
            return f.all_of(*entrywise(type(node))(*map(self.value, node.args)).flat)
        if isinstance(node, lang.Every):
            (index,), count, body = node.args
            if self.whole(count) > _MOST_OPERATIONS:
                raise TooLargeError
            inside = (self.within({index: place}) for place in range(self.whole(count)))
            return f.all_of(*[each._statement(body, is_given=is_given) for each in inside] or [f.equal(0, 0)])
        if isinstance(node, f.AllOf):
            return f.all_of(*(self._statement(part, is_given=is_given) for part in node.args))
        if isinstance(node, f.Precedes) and is_given is not None:
            gap = self.value(node.difference)
            if is_given:
                return f.all_of(*entrywise(f.Equal)(gap, self._gram(f"gap_{len(self.numbers)}", len(gap))).flat)
            self._count(direction := self._unknowns(f"direction_{len(self.numbers)}", gap.shape[:1]))
            symmetry = (f.Equal(gap[i, j], gap[j, i]) for i in range(len(gap)) for j in range(i))
            return f.all_of(product(direction, product(gap, direction)).item() >= 0, *symmetry)
        if isinstance(node, f.Derived):
            return self._statement(f.expansion(node), is_given=None)
        return type(node)(*(self._statement(part, is_given=None) for part in node.args))  # type: ignore[no-any-return]

    def entries(self) -> list[Part]:
        """Return the term for each entry of each variable."""
        return [entry for value in self.values.values() if not isinstance(value, int) for entry in value.flat]

    def instance(self, solution: Answer) -> Instance:
        """Return the instance in a solution that gives a value to each of the `entries`."""

        def written(entry: Part) -> Any:
            number = solution.values[entry]
            return written_number(Fraction(int(number.p), int(number.q)), solution.polynomials.get(entry))

        instance = {}
        for symbol in sorted(self.values, key=lambda symbol: (symbol.type != "count", symbol.name)):
            value = self.values[symbol]
            if isinstance(value, int) or symbol.type == "count":
                instance[symbol.name] = value if isinstance(value, int) else int(solution.values[value.item()])
            else:
                instance[symbol.name] = entrywise(written)(value).tolist()
        return instance


def are_equal(sides: Sequence[Part], instance: Instance, values: Mapping[Part, Any]) -> bool:
    """Return whether z3 shows two terms to be equal, on an instance of fractions and roots of polynomials.

    `values` are its exact values, in which such a root is an interval.
    """
    facts: list[Formula] = []

    def term(written: Any, value: Interval) -> Part:
        low, high = (sympy.Rational(int(end.p), int(end.q)) for end in (value.low, value.high))
        if low == high:
            return low
        root, coefficients = lang.Variable("root"), polynomial_of(written)
        facts.extend([root >= low, root <= high])
        if coefficients:
            facts.append(f.equal(reduce(lambda rest, it: rest * root + it, coefficients[::-1], 0 * root), 0))
        return root

    with suppress(InputError, NoValueError, TooLargeError, UndefinedError), patience(2):
        terms = {
            symbol: value if isinstance(value, int) else entrywise(term)(np.array(instance[symbol.name], object), value)
            for symbol, value in values.items()
            if isinstance(value, int) or value.size <= _MOST_NUMBERS
        }
        if all(free_symbols(side) <= terms.keys() for side in sides):
            equal = entrywise(f.Equal)(*map(OverNumbers(terms).value, sides))
            return solve([~f.all_of(*equal.flat), *facts]).is_possible is False
    return False


def _extent(term: Part) -> tuple[int, int]:
    """Return the number of operators in a term, and a bound on its degree as a rational function.

    Each node remembers these, since shared parts can make a term astronomically larger than it is in memory.
    """
    if not term.args:
        return 1, int(not term.is_Rational)
    remembered: dict[str, tuple[int, int]] = term.__dict__
    if "extent" not in remembered:
        sizes, degrees = zip(*map(_extent, term.args), strict=True)
        degree = sum(degrees) if isinstance(term, f.Times | f.Quotient) else max(degrees)
        if isinstance(term, f.Power) and term.args[1].is_Integer:
            degree *= min(abs(int(term.args[1])), 16)  # z3 takes a higher power as an unknown.
        remembered["extent"] = 1 + sum(sizes), degree
    return remembered["extent"]
