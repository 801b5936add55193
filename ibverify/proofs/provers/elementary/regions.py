"""The set of points that a step speaks of, with sample points in it. Samples guide the search, and prove nothing."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from flint import arb
from numpy.typing import NDArray

from ibverify.language import formula as f
from ibverify.language.binders import Variable, for_all
from ibverify.language.formula import Expr, Formula, Tanh
from ibverify.proofs.calculus import ZERO, literal_exponent
from ibverify.proofs.definedness import obligations
from ibverify.proofs.provers.elementary.algebra import gap, nested_atoms, roots, variables

Balls: TypeAlias = NDArray[np.object_]

_SAMPLES, _DRAWS_PER_SAMPLE = 48, 5
_ON_BALLS: dict[type, Callable[..., arb]] = {
    f.Plus: operator.add,
    f.Minus: operator.sub,
    f.Times: operator.mul,
    f.Quotient: operator.truediv,
    f.Power: operator.pow,
    f.Negative: operator.neg,
    f.Magnitude: abs,
    f.Smaller: arb.min,
    f.Larger: arb.max,
    f.Root: arb.sqrt,
    f.Exponential: arb.exp,
    f.Logarithm: arb.log,
    f.Sine: arb.sin,
    f.Cosine: arb.cos,
    Tanh: arb.tanh,
}


def has_values(node: f.Node) -> bool:
    """Return whether a term or a formula can be evaluated at sample points."""
    is_known = all(type(atom) in _ON_BALLS or isinstance(atom, Variable | f.Pi) for atom in nested_atoms(node))
    return is_known and not node.has(f.Condition)


class Points:
    """Evaluates terms at `count` points at once, in ball arithmetic. `values` has those of the variables."""

    def __init__(self, values: Mapping[Expr, Balls], count: int) -> None:
        self.values, self.count = dict(values), count

    def of(self, node: Expr) -> Balls:
        """Return a term's value at each point."""
        if node not in self.values:
            if node.is_Rational or isinstance(node, f.Pi):
                self.values[node] = np.full(self.count, arb(str(node)) if node.is_Rational else arb.pi(), object)
            elif literal_exponent(node):
                self.values[node] = self.of(node.args[0]) ** literal_exponent(node)
            else:
                function = np.frompyfunc(_ON_BALLS[type(node)], len(node.args), 1)
                self.values[node] = function(*map(self.of, node.args))
        return self.values[node]

    def signs(self, node: Expr) -> list[int | None]:
        """Return 1 or -1 at each point, or 0 where the value may be 0, or None where it is not defined."""
        return [1 if each > 0 else -1 if each < 0 else 0 if each.is_finite() else None for each in self.of(node)]

    def satisfy(self, formula: f.Node) -> NDArray[np.bool_]:
        """Return at which points a formula seems to hold."""
        if isinstance(formula, f.Comparison):
            allowed = (0,) if isinstance(formula, f.Equal) else (1,) if is_strict(formula) else (0, 1)
            return np.array([sign in allowed for sign in self.signs(gap(formula))], bool)
        parts = [self.satisfy(part) for part in formula.args]
        if isinstance(formula, f.Not | f.Implies):
            parts[0] = ~parts[0]
        return np.asarray((np.all if isinstance(formula, f.AllOf) else np.any)(parts, axis=0))


def is_strict(comparison: f.Node) -> bool:
    """Return whether a comparison is < or >."""
    return isinstance(comparison, f.Above | f.Below)


@dataclass(frozen=True)
class Region:
    """The points at which the lemma's `hypotheses` hold, and the `premises` that the proof has added.

    A variable that is not among the lemma's `own` was brought in by the proof, and steps speak of all its values.
    """

    own: tuple[Variable, ...]
    hypotheses: tuple[Formula, ...]
    premises: tuple[Formula, ...] = ()

    @property
    def facts(self) -> tuple[Formula, ...]:
        return *self.hypotheses, *self.premises

    @cached_property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys([*self.own, *(x for premise in self.premises for x in variables(premise))]))

    def given(self, *premises: Formula) -> "Region":
        """Return the part in which further premises hold. Each comes after what makes it defined."""
        added = (each for premise in premises for each in (*obligations(premise), premise))
        return replace(
            self, premises=(*self.premises, *dict.fromkeys(each for each in added if each not in self.facts))
        )

    def without(self, x: Variable) -> "Region":
        """Return the region without the premises about x."""
        return replace(self, premises=tuple(each for each in self.premises if x not in variables(each)))

    def stating(self, claim: Formula) -> Formula:
        """State that the claim holds throughout the region."""
        premises: list[list[Formula]] = []
        for premise in self.premises:
            if not premises or any(True for _ in obligations(premise)):
                premises.append([])
            premises[-1].append(premise)
        for first, *others in reversed(premises):
            claim = f.implies(f.all_of(first, *others) if others else first, claim)
        for x in reversed(self.variables[len(self.own) :]):
            claim = for_all([x], claim)
        return claim

    def ends(self, x: Variable) -> list[Expr]:
        """Return the values of x at which the sides of a fact meet."""
        comparisons = (fact.args[0] if isinstance(fact, f.Not) else fact for fact in self.facts)
        found = (root for each in comparisons if isinstance(each, f.Comparison) for root in roots(gap(each), x))
        return list(dict.fromkeys(found))

    def sample(self) -> Points:
        """Draw the variables one after the other, each between and near its ends, and keep what meets the facts."""
        random, values, count = np.random.default_rng(0), dict[Expr, Balls](), _SAMPLES
        for x in self.variables:
            count *= _DRAWS_PER_SAMPLE
            points = Points({y: np.tile(each, _DRAWS_PER_SAMPLE) for y, each in values.items()}, count)
            known = {x, *values}
            facts = tuple(fact for fact in self.facts if x in variables(fact) and known.issuperset(variables(fact)))
            equations = tuple(fact for fact in facts if isinstance(fact, f.Equal))
            ends = np.array([points.of(end) for end in Region((), equations or facts).ends(x) or [ZERO]])
            a, b = (ends[random.integers(len(ends), size=count), np.arange(count)] for _ in range(2))
            scale = np.where(random.random(count) < 0.3, 10 ** random.uniform(-3, 0, count), random.random(count))
            outside = random.choice([-3, 3, -3, 3, -30, 30], count)
            width = np.array([q - p if p < q or p > q else arb(int(w)) for p, q, w in zip(a, b, outside, strict=True)])
            width = np.where(random.random(count) < 0.7, width, outside)
            points.values[x] = a if equations else a + width * scale
            kept = np.flatnonzero(np.all([np.ones(count, bool), *map(points.satisfy, facts)], axis=0))[:_SAMPLES]
            values, count = {y: points.values[y][kept] for y in [*values, x]}, len(kept)
        return Points(values, count if values else 1)
