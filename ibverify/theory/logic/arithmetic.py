"""Deciding steps of real arithmetic. z3 sees quantifier-free polynomials and nothing else.

Sums, applications, symbolic powers, inverses, roots and quantified formulas become unknowns. Two of them
are the same unknown only if they are equal up to the names of bound symbols and the ring laws.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import sympy
import z3

from ibverify.theory import formula as f
from ibverify.theory.logic import language as lang
from ibverify.theory.logic.language import ProofError

_WORK = (300_000, 3_000_000)  # z3's own count of work, so the answer does not depend on the machine's speed.
_LARGEST_LITERAL_POWER = 16

_RING: dict[type, Callable[..., Any]] = {
    f.Plus: operator.add,
    f.Minus: operator.sub,
    f.Times: operator.mul,
    f.Negative: operator.neg,
}
_LOGIC: dict[type, Callable[..., Any]] = {
    f.AtMost: operator.le,
    f.Below: operator.lt,
    f.AtLeast: operator.ge,
    f.Above: operator.gt,
    f.Equal: operator.eq,
    f.AllOf: z3.And,
    f.AnyOf: z3.Or,
    f.Not: z3.Not,
    f.Implies: z3.Implies,
    f.Magnitude: z3.Abs,
}


class Inverse(f.Term):
    """a/b is a·Inverse(b)."""


@dataclass(frozen=True)
class Scope:
    """Where quantified facts are instantiated.

    An `every` is taken at each of the `indices` that has its count, or no count. A `for_all` is taken at
    each of the `choices` that gives a value to all of its symbols.
    """

    indices: tuple[tuple[Any, Any], ...] = ()
    choices: tuple[Mapping[Any, Any], ...] = ()


class NormalForms:
    """Terms as sympy polynomials in one symbol for each distinct opaque part."""

    def __init__(self) -> None:
        self._symbols: dict[Any, Any] = {}

    def of(self, node: Any, bound: Mapping[Any, Any] | None = None) -> Any:
        return sympy.expand(self._polynomial(node, bound or {}, divide=False))

    def identical(self, left: Any, right: Any) -> bool:
        """As rational functions. The caller has shown every divisor to be non-zero."""
        difference = self._polynomial(f.Minus(left, right), {}, divide=True)
        return bool(sympy.expand(sympy.together(difference).as_numer_denom()[0]) == 0)

    def literal_power(self, node: Any, bound: Mapping[Any, Any] | None = None) -> int | None:
        exponent = self.of(node.args[1], bound) if isinstance(node, f.Power) else sympy.nan
        return int(exponent) if exponent.is_Integer and 0 <= exponent <= _LARGEST_LITERAL_POWER else None

    def _polynomial(self, node: Any, bound: Mapping[Any, Any], divide: bool) -> Any:
        def inner(part: Any) -> Any:
            return self._polynomial(part, bound, divide)

        if isinstance(node, sympy.Rational):
            return node
        if type(node) in _RING:
            return _RING[type(node)](*map(inner, node.args))
        if isinstance(node, f.Quotient):
            top, bottom = node.args
            literal = isinstance(bottom, sympy.Rational) and bottom != 0
            return inner(top) / inner(bottom) if divide or literal else inner(top) * inner(Inverse(bottom))
        if (power := self.literal_power(node, bound)) is not None:
            return inner(node.args[0]) ** power
        return self._symbols.setdefault(self._key(node, bound), sympy.Symbol(f"u{len(self._symbols)}"))

    def _key(self, node: Any, bound: Mapping[Any, Any]) -> Any:
        if isinstance(node, f.Named):
            return bound.get(node, node)
        if not isinstance(node, lang.Binder):
            return type(node), *(self.of(part, bound) for part in node.args)
        symbols, *parts = node.args
        if isinstance(node, lang.Lambda) and isinstance(parts[0], lang.Apply):
            function, *arguments = parts[0].args
            if arguments == list(symbols) and function not in symbols:
                return self._key(function, bound)  # λm. x(m) is x.
        depth = 1 + max((level for level, _, _ in bound.values()), default=0)
        places = {symbol: (depth, place, symbol.whole) for place, symbol in enumerate(symbols)}
        return type(node), tuple(places.values()), *(self.of(part, {**bound, **places}) for part in parts)


def follows(goal: Any, facts: Sequence[Any], scope: Scope, unfold: Sequence[lang.Fixed] = ()) -> bool:
    """True only if z3 shows that the facts and the goal's negation have no real solution."""
    problem = _Problem(scope, unfold)
    assertions = [z3.Not(problem.translate(goal)), *map(problem.translate, facts)]
    assertions += problem.axioms
    context = z3.Context()  # A new one each time, so that earlier questions cannot change the answer.
    assertions = [assertion.translate(context) for assertion in assertions]
    for work in _WORK:
        for tactics in (("simplify", "smt"), ("simplify", "solve-eqs", "qfnra-nlsat")):
            solver = z3.Then(*tactics, ctx=context).solver()
            solver.set(rlimit=work)
            if (answer := solver.check(*assertions)) != z3.unknown:
                return bool(answer == z3.unsat)
    return False


class _Problem:
    def __init__(self, scope: Scope, unfold: Sequence[lang.Fixed]) -> None:
        self.axioms: list[Any] = []
        self._scope, self._unfold = scope, unfold
        self._forms = NormalForms()
        self._unknowns: dict[Any, Any] = {}
        self._applications: dict[Any, list[tuple[list[Any], Any]]] = {}

    def translate(self, node: Any) -> Any:
        if isinstance(node, sympy.Rational):
            return z3.Q(node.p, node.q)
        if isinstance(node, lang.Whole):
            return z3.BoolVal(True) if lang.is_whole(node.args[0]) else self._unknown(node)
        if operation := _RING.get(type(node)) or _LOGIC.get(type(node)):
            return operation(*map(self.translate, node.args))
        if isinstance(node, f.Indicator):
            return z3.If(self.translate(node.args[0]), z3.RealVal(1), z3.RealVal(0))
        if isinstance(node, f.Quotient):
            return self.translate(node.args[0]) * self._inverse(node.args[1])
        if (power := self._forms.literal_power(node)) is not None:
            return reduce(operator.mul, [self.translate(node.args[0])] * power, z3.RealVal(1))
        if isinstance(node, f.Total | f.Least):
            raise ProofError("A sum or minimum of entries needs a meaning for its array.")
        return self._unknown(node)

    def _inverse(self, node: Any) -> Any:
        if isinstance(node, sympy.Rational) and node != 0:
            return self.translate(1 / node)
        return self._unknown(Inverse(node))

    def _unknown(self, node: Any) -> Any:
        key = self._forms.of(node)
        if key not in self._unknowns:
            sort = z3.Bool if isinstance(node, f.Formula) else z3.Real
            self._unknowns[key] = sort(str(key))
            self._describe(node, self._unknowns[key])
        return self._unknowns[key]

    def _describe(self, node: Any, value: Any) -> None:
        if isinstance(node, Inverse):
            divisor = self.translate(node.args[0])
            self.axioms.append(z3.Implies(divisor != 0, z3.And(value * divisor == 1, (value > 0) == (divisor > 0))))
        elif isinstance(node, f.Root):
            square = self.translate(node.args[0])
            self.axioms.append(z3.Implies(square >= 0, z3.And(value >= 0, value * value == square)))
        elif isinstance(node, f.Power | lang.Apply):
            functions = [part for part in node.args if isinstance(part, lang.Family | lang.Lambda)]
            head = type(node), *(self._forms.of(part) if part in functions else None for part in node.args)
            numbers = [part for part in node.args if part not in functions]
            for others, other in self._applications.get(head, []):
                # Equal arguments give equal values. Two plain indices seldom are, so they are left out.
                pairs = [(a, b) for a, b in zip(numbers, others, strict=True) if a != b]
                if not any(isinstance(a, lang.Index) and isinstance(b, lang.Index) for a, b in pairs):
                    same = z3.And(*(self.translate(a) == self.translate(b) for a, b in pairs))
                    self.axioms.append(z3.Implies(same, value == other))
            self._applications[head] = [*self._applications.get(head, []), (numbers, value)]
        for instance in self._instances(node):
            consequence = self.translate(lang.substitute(instance, {}, self._unfold))
            self.axioms.append(z3.Implies(value, consequence))

    def _instances(self, node: Any) -> list[Any]:
        if isinstance(node, lang.Every):
            length = self._forms.of(node.length)
            indices = (
                index for index, count in self._scope.indices if count is None or self._forms.of(count) == length
            )
            return [f.Implies(node.covers(index), node.at(index)) for index in indices]
        if isinstance(node, lang.ForAll):
            origins = [symbol.origin for symbol in node.args[0]]
            complete = (choice for choice in self._scope.choices if all(origin in choice for origin in origins))
            return [node.at(*(choice[origin] for origin in origins)) for choice in complete]
        return []
