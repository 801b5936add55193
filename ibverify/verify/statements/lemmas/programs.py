"""The reading of a convex program in cvxpy, and its solution with an estimate of the error."""

import math
import operator
import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np

from ibverify.errors import InputError
from ibverify.numerics.arrays import Array
from ibverify.numerics.seeds import random_stream
from ibverify.theory import formula as f
from ibverify.theory import language as lang
from ibverify.theory import slack
from ibverify.theory.formula import Part
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas import derived as de
from ibverify.theory.notation import as_text
from ibverify.verify.statements.lemmas.interpreter import Interpreter

_ERROR = 2e-4  # Of a minimiser, relative to its largest entry. The solver's tolerance is about the square of this.
_MODERATE = 1e4  # Data or solutions further than this from 1 are beyond the solver's absolute tolerances.


def _power(base: Any, exponent: Any) -> Any:
    return (
        cp.exp(cp.multiply(np.log(base.value), exponent))
        if base.is_constant() and not exponent.is_constant()
        else cp.power(base, float(exponent.value))
    )


def _roll(vector: Any, shift: int) -> Any:
    return vector[np.roll(np.arange(vector.size), shift)]


def _convolution(first: Any, second: Any) -> Any:
    kernel, signal = (first, second) if first.is_constant() else (second, first)
    return cp.vstack([_roll(kernel, shift) for shift in range(kernel.size)]).T @ signal


def _product(left: Any, right: Any) -> Any:
    return cp.sum_squares(left) if left is right and left.ndim == 1 else left @ right


CVXPY = f.Reading[Callable[..., Any]](
    "a convex program",
    {
        f.Plus: operator.add,
        f.Minus: operator.sub,
        f.Times: cp.multiply,
        f.Quotient: lambda top, bottom: top / bottom if bottom.is_constant() else cp.multiply(top, cp.inv_pos(bottom)),
        f.Power: _power,
        f.Negative: operator.neg,
        f.Magnitude: cp.abs,
        f.Root: cp.sqrt,
        f.Logarithm: cp.log,
        f.Exponential: cp.exp,
        f.Smaller: cp.minimum,
        f.Larger: cp.maximum,
        f.MatMul: _product,
        lang.Sum: cp.sum,
        lang.Minimum: cp.min,
        ar.Item: operator.getitem,
        ar.Transpose: lambda matrix: matrix.T,
        ar.Roll: _roll,
        ar.Eye: lambda n: cp.Constant(np.eye(n)),
        ar.Diagonal: cp.diag,
        ar.Outer: cp.outer,
        ar.Kronecker: cp.kron,
        ar.Convolution: _convolution,
        de.LogSumExp: cp.log_sum_exp,
        de.Length: lambda x: cp.norm(x, 2) if x.ndim else cp.abs(x),
        de.VectorNorm: lambda x, p: cp.norm(x, float(p.value)) if x.ndim else cp.abs(x),
        de.SpectralNorm: cp.sigma_max,
        de.FrobeniusNorm: lambda matrix: cp.norm(matrix, "fro"),
        de.NuclearNorm: cp.normNuc,
        de.LeastEigenvalue: cp.lambda_min,
        de.GreatestEigenvalue: cp.lambda_max,
    },
)


class _Convex(Interpreter[Any]):
    table = CVXPY

    def number(self, value: Fraction) -> Any:
        return cp.Constant(float(value))

    def stacked(self, items: list[Any]) -> Any:
        return cp.vstack(items) if items[0].ndim else cp.hstack(items)

    def _evaluated(self, node: Part) -> Any:
        """Recognise the convex forms that cvxpy does not see in their parts."""
        first, second = (*node.args, None, None)[:2]
        if isinstance(node, f.Logarithm) and isinstance(first, f.Plus) and first.args[0] == 1:
            if isinstance(first.args[1], f.Exponential):
                return cp.logistic(self.value(first.args[1].args[0]))
        elif isinstance(node, f.MatMul) and isinstance(first, f.MatMul) and first.args[0] == second:
            vector, matrix = self.value(second), self.value(first.args[1])
            if vector.ndim == 1 and matrix.is_constant():
                return cp.quad_form(vector, (matrix.value + matrix.value.T) / 2)
        elif isinstance(node, f.Times) and second == f.Logarithm(first):
            return -cp.entr(self.value(first))
        return super()._evaluated(node)

    def constraint(self, statement: Part) -> Any:
        if isinstance(statement, de.Precedes):
            return self.value(statement.difference) >> 0
        if not isinstance(statement, f.AtMost | f.AtLeast | f.Equal):
            raise InputError(f"{as_text(statement)} is no constraint of a convex program. Use <=, >=, == or <<.")
        small, large = map(self.value, slack.ordered_sides(statement))
        return small == large if isinstance(statement, f.Equal) else small <= large


def minimiser(
    node: Part, sizes: dict[Part, int], data: dict[Part, Array], *, precise: bool
) -> tuple[Array, Array, float]:
    """Return a minimiser, its error, and 1 or 0 for whether the program is feasible. What is not known is NaN.

    A statement is about every minimiser. So where there are many, a `precise` answer is one near the edge of their set,
    in a direction that is drawn anew for each instance.
    """
    (symbol,), objective, constraints = node.args
    dims = _Convex(sizes).dims(symbol)
    v = cp.Variable(
        dims, symmetric=symbol.type == "symmetric", PSD=symbol.type == "psd", nonneg=symbol.type == "simplex"
    )
    convex = _Convex({**sizes, symbol: v})
    convex.know({part: cp.Constant(values) for part, values in data.items()})
    rules = [convex.constraint(part) for part in f.conjuncts(constraints)]
    rules += [cp.sum(v) == 1] if symbol.type == "simplex" else []
    goal, unknown = convex.value(objective), np.full(dims, math.nan)
    if not (problem := cp.Problem(cp.Minimize(goal), rules)).is_dcp():
        raise InputError(
            f"cvxpy cannot see that {as_text(node)} is convex. Build it from norms, sums, maxima, exp and log, with a "
            "convex objective and convex sides below concave ones."
        )
    scales = [np.abs(values).max() for values in data.values() if values.any()]
    status = _solved(problem) if all(1 / _MODERATE < scale < _MODERATE for scale in scales) else ""
    if status != cp.OPTIMAL or (size := np.abs(centre := np.array(v.value)).max()) > _MODERATE:
        return unknown, unknown, 0.0 if status == cp.INFEASIBLE else math.nan
    error = np.full(dims, _ERROR * max(size, 0.05))
    if not precise:
        return centre, error, 1.0
    tilt = random_stream(0, "tilt", centre.round(3).tolist()).standard_normal(dims)
    optimal = [*rules, goal <= problem.value + 1e-9 * abs(problem.value), cp.abs(v - centre) <= 10 * max(size, 1)]
    if _solved(cp.Problem(cp.Minimize(cp.sum(cp.multiply(tilt, v))), optimal)) != cp.OPTIMAL:
        return centre, error, 1.0
    # Around a single minimiser the second point moves only a little, which then shows how flat the minimum is.
    edge = np.array(v.value)
    if (distance := np.abs(edge - centre).max()) > 100 * error.max():
        return centre + 0.9 * (edge - centre), error, 1.0
    return centre, np.maximum(error, distance), 1.0


def _solved(problem: Any) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An inaccurate solution has a status of its own.
        try:
            problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-9)
        except cp.SolverError:
            return ""
    return str(problem.status)
