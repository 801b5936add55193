"""Solving a convex program, with an answer that does not rest on the solver's status.

The solver's point is checked against the typed objective and constraints. Then the program is solved twice more, in a
box around that point and with ±δ·t·v added to the objective, for a random direction t. That pushes v to opposite edges
of the set on which the objective is within about δ of its least value, and every minimiser lies in this convex set. If
both edges are inside the box, the set is bounded, so the infimum is attained, and their distance is an error bar that
is as wide as the minimum is flat. If both edges are as good as the first point, there is a tie between minimisers.

With a duality gap ε the edges are off by up to ε / δ, and the tilt moves a smooth minimum by about δ. So δ is √ε,
in units of the objective over the size of the point, both of which count as at least 1. The solver's
tolerance is relative to the largest number of the program, so ε is their product.
"""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.formula import Node
from ibverify.language.interpreter import NoValueError
from ibverify.language.notation import as_text
from ibverify.language.types import Symmetric, type_of
from ibverify.numerics.arrays import Array
from ibverify.numerics.device import tensor
from ibverify.numerics.seeds import random_stream
from ibverify.verify.numerical.convex import Convex
from ibverify.verify.numerical.problems import Problem, UnsolvedError

_GAPS = (1e-12, 1e-10, 1e-8)  # The solver's tolerances, of which it takes the first that it can reach.
_SETTLED = (cp.OPTIMAL, cp.INFEASIBLE, cp.UNBOUNDED)
_BOX, _FAR_BOX = 100.0, 1e5  # Radii, relative to the size of the point.
_LARGEST = 1e4  # Beyond this the solver calls points optimal that are not.


class Program:
    """The program of a `Minimiser` on one instance. Unless it is `precise`, only its `point` and `value` are found.

    Every minimiser is within `error` of `point`. If `has_ties`, there are many, and `edge` finds others. `failure` is
    the reason if no minimiser was shown.
    """

    def __init__(self, problem: Problem, *, precise: bool) -> None:
        self.problem, self.is_feasible, self.has_ties = problem, True, False
        self.point, self.error, self.value, self.value_error = np.zeros(()), 0.0, 0.0, 0.0
        self.failure: Exception | None = None
        self._convex: Any = None
        self._program: Any = None
        self._tilted: Any = None
        try:
            self._solve(precise)
        except (InputError, NoValueError, UnsolvedError) as error:
            self.failure = error.with_traceback(None)
        if not self.has_ties:  # Answers are kept for a while, and cvxpy's objects are large.
            self._convex = self._program = self._tilted = None

    def edge(self, direction: Array, *, far: bool = False) -> tuple[Array, float, float]:
        """Return a minimiser that lies furthest along a direction within a box, the solver's error, and its overshoot.

        The tilt drives it a little beyond the minimisers, by about as much as it gains from that. So the objective's
        excess there, over the tilt's slope, measures the overshoot.
        """
        self._radius.value = (_FAR_BOX if far else _BOX) * self._size
        for gap in _GAPS:
            tilt = (gap * self._scale) ** 0.5
            slope = tilt * self._unit / self._size
            self._tilt.value = -slope * direction / np.abs(direction).max()
            if _solved(self._tilted, gap) == cp.OPTIMAL:
                point = np.array(self._convex.variable.value)
                excess = max(self._typed_value(point)[0] - self._least, 0)
                return point, 2 * tilt * self._size, 4 * excess / slope
        raise self.unsolved("the solver could not tell how flat the minimum is")

    def is_far(self, point: Array) -> bool:
        """Return whether a point is near the side of the box, beyond which the minimisers may go on."""
        return bool(np.abs(point - self.point).max() > _BOX * self._size / 2)

    def _solve(self, precise: bool) -> None:
        (symbol,), objective, constraints = self.problem.node.args
        convex = self._convex = Convex(symbol, self.problem.sizes, self.problem.data)
        self._direction = np.array(random_stream(0, "tilt").standard_normal(convex.variable.shape))
        rules, trusted = [], []
        for part in f.conjuncts(constraints):
            rules.append(convex.constraint(part))
            trusted += rules[-1:] if not convex.unsigned or rules[-1].expr.is_affine() else []
        self._objective, power = _stripped(objective)
        goal = convex.value(self._objective)
        rules += convex.domain
        program = self._program = cp.Problem(cp.Minimize(goal), rules)
        if not program.is_dcp():
            raise InputError(
                f"cvxpy cannot see that {as_text(self.problem.node)} is convex. Build it from norms, sums, maxima, exp "
                "and log, with a convex objective and convex sides below concave ones."
            )
        require_signs(convex, trusted + convex.domain)
        status, gap = "", 0.0
        if not (precise or convex.curved):  # A slight tilt lets the search see the edge of a tie, and not its middle.
            program = cp.Problem(cp.Minimize(goal + self._along(1e-8 * self._direction)), rules)
            status, gap = _best_solved(program)
        if status not in (cp.OPTIMAL, cp.INFEASIBLE):
            program = self._program
            status, gap = _best_solved(program)
        if status == cp.INFEASIBLE and self._has_distinct_numbers() and (not precise or self._is_infeasible(rules)):
            self.is_feasible = False
            raise self.unsolved("it has no feasible point")
        if status == cp.UNBOUNDED and self._has_distinct_numbers():
            raise NoValueError
        self.point = self._point(status)
        self._size = max(np.abs(self.point).max(), 1.0)
        if not precise:
            self.value = program.solution.opt_val**power
            return
        self._least, error = self._typed_value(self.point)
        self._scale = max(self._size, *(np.abs(it.value).max() for it in program.constants()), 1)
        self._unit = max(abs(program.solution.opt_val), 1)
        mismatch = abs(self._least - program.solution.opt_val)
        if mismatch > 1e-6 * self._unit:
            raise self.unsolved("the solver's value is not that of the objective at its point")
        error += 10 * (mismatch + gap * self._scale * self._unit)
        self.value = self._least**power
        self.value_error = power * (abs(self._least) + error) ** (power - 1) * error
        self._bracket(goal, rules)

    def _bracket(self, goal: Any, rules: list[Any]) -> None:
        """Find the error of the point, and show that the infimum is attained."""
        v = self._convex.variable
        self._tilt, self._radius = cp.Parameter(v.shape), cp.Parameter()
        box = [v - self.point <= self._radius, self.point - v <= self._radius]
        self._tilted = cp.Problem(cp.Minimize(goal + self._along(self._tilt)), rules + box)
        edges, errors, overshoots = zip(*(self.edge(sign * self._direction) for sign in (1, -1)), strict=True)
        spread = max(np.abs(edge - self.point).max() for edge in edges)
        self.error = 2 * spread + max(errors)
        is_level = max(errors + overshoots) < 0.01 * min(spread, self._size)
        is_level = is_level and self._has_distinct_numbers(1e-4 * self._unit**0.5 * self._scale**0.25)
        self.has_ties = is_level and not self._convex.curved
        far = [self.is_far(edge) or self._goes_on(edge) for edge in edges]
        if any(far):
            if not (self.has_ties or (is_level and all(far))):
                raise self.unsolved("no minimiser was shown, since the objective may go on falling far away")
            self.error = np.inf

    def _along(self, direction: Any) -> Any:
        v = self._convex.variable
        return direction @ v if v.ndim == 1 else cp.sum(cp.multiply(direction, v))

    def _goes_on(self, edge: Array) -> bool:
        """Return whether the solver stopped short of the true edge, as it may where the objective fades like 1/v."""
        with suppress(UnsolvedError):
            if np.abs(edge - self.point).max() > 0.01 * self._size:
                return self._typed_value(self.point + 3 * (edge - self.point))[0] <= self._least
        return False

    def _point(self, status: str) -> Array:
        if status != cp.OPTIMAL or np.abs(self._convex.variable.value).max() > _LARGEST:
            raise self.unsolved("the solver found no minimiser of moderate size")
        return np.array(self._convex.variable.value)

    def _typed_value(self, point: Array) -> tuple[float, float]:
        """Return the typed objective at a point, and how much it varies nearby.

        The point must meet each typed constraint, up to how much that varies nearby. No scaling changes this test.
        """
        (symbol,), _, constraints = self.problem.node.args
        steps = random_stream(0, "nearby").standard_normal((16, *point.shape))
        steps = (steps + steps.swapaxes(1, 2)) / 2 if isinstance(type_of(symbol), Symmetric) else steps
        reach = 1e-8 * max(np.abs(point).max(), 1)
        points = np.concatenate([point[None], point + reach * steps])
        # An entry that should be 0 may come out just below it, where a root or a logarithm has no value.
        recorder = self.problem.recorder(tensor(np.where(np.abs(point) < reach, np.abs(points) + 1e-300, points)))
        for part, gap in _violations(symbol, constraints):
            gaps = recorder.value(gap).recorded
            if not (gaps[0] <= (gaps - gaps[0]).abs().nan_to_num().amax(0) + 1e-14).all():
                raise self.unsolved(f"the solver's point does not meet {as_text(part)}")
        values = recorder.value(self._objective).recorded
        if not values[0].isfinite():
            raise self.unsolved("the objective has no value at the solver's point")
        return float(values[0]), float((values - values[0]).abs().nan_to_num().max())

    def _is_infeasible(self, rules: list[Any]) -> bool:
        """Return whether the least possible violation of the constraints is clearly positive."""
        gaps = [_VIOLATION[type(rule)](rule.expr) for rule in rules]
        program = cp.Problem(cp.Minimize(cp.maximum(0, *map(cp.max, gaps))))
        self._point(_best_solved(program)[0])
        return bool(program.value > 1e-7)

    def _has_distinct_numbers(self, least: float = 1e-6) -> bool:
        """Return whether the program's numbers are 0 or above `least`, and the solver can tell those apart that differ.

        Otherwise a small slope or curvature could pass for none. The singular values of a matrix count as its numbers.
        """
        data = [np.asarray(constant.value) for constant in self._program.constants()]
        spectra = [np.linalg.svd(it, compute_uv=False) for it in data if it.ndim == 2]
        pools = [np.ones(1), *data, *(it[it > 1e-14 * it[0]] for it in spectra)]
        numbers = np.setdiff1d(np.abs(np.concatenate([np.ravel(pool) for pool in pools])), [0])
        gaps = np.diff(numbers)
        is_clear = (gaps > np.maximum(1e-6 * numbers[1:], 10 * least**2)) | (gaps < 1e-14 * numbers[1:])
        return bool(is_clear.all() and least <= numbers[0] <= numbers[-1] <= 1 / min(least, 1e-4))

    def unsolved(self, cause: str) -> UnsolvedError:
        return UnsolvedError(f"For {as_text(self.problem.node)}, {cause}. Bound its variable, or rescale its data.")


_VIOLATION: dict[type, Any] = {
    cp.constraints.Inequality: lambda gap: gap,
    cp.constraints.Equality: cp.abs,
    cp.constraints.PSD: lambda matrix: -cp.lambda_min(matrix),
}


def _violations(symbol: lang.Variable, constraints: f.Formula) -> Iterator[tuple[Node, Node]]:
    """Yield each constraint, those of the type included, with a term that is positive in the entries where it fails."""
    parts = [*f.conjuncts(constraints), *type_of(symbol).conditions(symbol)]
    for part in parts:
        if isinstance(part, f.Precedes):
            yield part, f.Negative(f.Definiteness(f.Plus(part.difference, f.Transpose(part.difference))))
        else:
            gap = f.Minus(*slack.ordered_sides(part))
            yield part, f.Magnitude(gap) if isinstance(part, f.Equal) else gap


def _stripped(objective: Node) -> tuple[Node, int]:
    """Return an objective as a base and an odd exponent. Such a power is not convex, but it moves no minimiser."""
    if isinstance(objective, f.Call):
        return _stripped(f.expansion(objective))
    if isinstance(objective, f.Negative):
        base, power = _stripped(objective.args[0])
        return f.Negative(base), power
    if isinstance(objective, f.Power) and objective.args[1] in range(1, 20, 2):
        return objective.args[0], int(objective.args[1])
    return objective, 1


def require_signs(convex: Convex, rules: list[Any]) -> None:
    """Refuse a term unless these constraints keep each entry of its `unsigned` operands from being negative."""
    for node, operand in convex.unsigned:
        for entry in () if operand.is_nonneg() else operand.flatten(order="C"):
            least = cp.Problem(cp.Minimize(entry), rules)
            if not (least.is_dcp() and _best_solved(least)[0] in _SETTLED and least.value >= -1e-10):
                raise InputError(
                    f"A convex program can take this power, quotient or norm of {as_text(node)} only where that is not "
                    f"negative, and the constraints do not show it. Add {as_text(node)} >= 0 to them, or take abs(...)."
                )


def _best_solved(problem: Any) -> tuple[str, float]:
    """Return the solver's status with the least gap at which it settles on one."""
    attempts = ((_solved(problem, gap), gap) for gap in _GAPS)
    return next((attempt for attempt in attempts if attempt[0] in _SETTLED), ("", np.inf))


def _solved(problem: Any, gap: float) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An inaccurate solution has a status of its own.
        try:
            problem.solve(solver=cp.CLARABEL, tol_gap_abs=gap, tol_gap_rel=gap, tol_feas=gap)
        except cp.SolverError:
            return ""
    return str(problem.status)
