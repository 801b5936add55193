"""Sample points at which some facts hold. They guide the search, and prove nothing."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from flint import arb
from numpy.typing import NDArray

from ibverify.language import formula as f
from ibverify.language.binders import Variable
from ibverify.language.formula import ZERO, Expr, Formula
from ibverify.language.scalars import ELEMENTARY
from ibverify.proofs.calculus import literal_exponent
from ibverify.proofs.provers.elementary.algebra import ends, gap, is_strict, nested_atoms, variables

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
    **{kind: getattr(arb, function.name) for kind, function in ELEMENTARY.items()},
}


def has_values(node: f.Node) -> bool:
    """Return whether a term or a formula can be evaluated at sample points."""
    is_known = all(type(atom) in _ON_BALLS or isinstance(atom, Variable | f.Pi) for atom in nested_atoms(node))
    return is_known and not node.has(f.Condition)


class Points:
    """Evaluates terms at `count` points at once, in ball arithmetic. `values` has those of the variables."""

    def __init__(self, values: Mapping[Expr, Balls], count: int) -> None:
        self.values, self.count = dict(values), count
        self._truths: dict[f.Node, NDArray[np.bool_]] = {}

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

    def altered(self, wrong: Sequence[Expr]) -> "Points":
        """Return copies of the points at which these atoms have wrong values, as z3 might give them."""
        random, count = np.random.default_rng(0), self.count * _DRAWS_PER_SAMPLE
        points = Points(
            {x: np.tile(self.of(x), _DRAWS_PER_SAMPLE) for x in self.values if isinstance(x, Variable)}, count
        )
        for atom in wrong:
            errors = random.choice([-1, 0, 1], count) * 10 ** random.uniform(-2, 0.3, count)
            points.values[atom] = points.of(atom) * (1 + errors)
        return points

    def signs(self, node: Expr) -> list[int | None]:
        """Return 1 or -1 at each point, or 0 where the value may be 0, or None where it is not defined."""
        return [1 if each > 0 else -1 if each < 0 else 0 if each.is_finite() else None for each in self.of(node)]

    def satisfy(self, formula: f.Node) -> NDArray[np.bool_]:
        """Return at which points a formula seems to hold."""
        if isinstance(formula, f.Comparison):
            if formula not in self._truths:
                allowed = (0,) if isinstance(formula, f.Equal) else (1,) if is_strict(formula) else (0, 1)
                self._truths[formula] = np.array([sign in allowed for sign in self.signs(gap(formula))], bool)
            return self._truths[formula]
        parts = [self.satisfy(part) for part in formula.args]
        if isinstance(formula, f.Not | f.Implies):
            parts[0] = ~parts[0]
        return np.asarray((np.all if isinstance(formula, f.AllOf) else np.any)(np.broadcast_arrays(*parts), axis=0))


def sample(symbols: Sequence[Variable], facts: Sequence[Formula]) -> Points:
    """Draw one variable after the other, between and near its ends, and keep the points that meet the facts."""
    random, values, count = np.random.default_rng(0), dict[Expr, Balls](), _SAMPLES
    for x in symbols:
        count *= _DRAWS_PER_SAMPLE
        points = Points({y: np.tile(each, _DRAWS_PER_SAMPLE) for y, each in values.items()}, count)
        settled = [fact for fact in facts if x in variables(fact) and {x, *values}.issuperset(variables(fact))]
        solutions = ends([fact for fact in settled if isinstance(fact, f.Equal)], x)
        marks = np.array([points.of(end) for end in solutions or ends(settled, x) or [ZERO]])
        a, b = marks[random.integers(len(marks), size=(2, count)), np.arange(count)]
        is_between = ((a < b) | (a > b)) & (random.random(count) < 0.7)
        width = np.where(is_between, b - a, random.choice([-3.0, 3.0, -3.0, 3.0, -30.0, 30.0], count))
        share = np.where(random.random(count) < 0.3, 10 ** random.uniform(-3, 0, count), random.random(count))
        points.values[x] = a if solutions else a + width * share
        kept = np.flatnonzero(np.all([np.ones(count, bool), *map(points.satisfy, settled)], axis=0))[:_SAMPLES]
        values, count = {y: points.values[y][kept] for y in [*values, x]}, len(kept)
    return Points(values, count if values else 1)
