"""The constant that one instance needs, in ball arithmetic, which no extreme number misleads."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ibverify.language.claim import Claim
from ibverify.language.entries import Objects, entrywise
from ibverify.language.evaluation import Truth
from ibverify.language.exact import Exact
from ibverify.language.formula import Factorial, Node
from ibverify.language.interpreter import TooLargeError
from ibverify.language.interval import Interval, UndefinedError
from ibverify.language.lemmas.constant import Need
from ibverify.language.variables import LONGEST_RANGE
from ibverify.verify.numerical.error_bars import ExactWithEstimates

LARGEST = 1e300


class Limited(ExactWithEstimates):
    """Evaluates at most `limit` terms, and rounds long fractions outward, so that its work has a bound."""

    def __init__(self, values: Mapping[Any, Any], limit: float) -> None:
        super().__init__(values)
        self._left = [limit]  # One allowance for this interpreter and all those within it.

    def value(self, node: Node) -> Objects:
        self._spend(1)
        return super().value(node)

    def tidied(self, value: Objects) -> Objects:
        self._spend(2 * value.size if value.ndim == 2 else 0)  # The products of a matrix power are no terms.
        return super().tidied(value)

    def _enclosed(self, node: Node) -> Interval:
        if isinstance(node, Factorial):
            self._spend(min(self.whole(node.args[0]), LONGEST_RANGE) // 100)
        return super()._enclosed(node)

    def _spend(self, terms: int) -> None:
        self._left[0] -= terms
        if self._left[0] < 0:
            raise TooLargeError

    def apply(self, kind: type, *operands: Any) -> Objects:
        return entrywise(Interval.shortened)(np.asarray(super().apply(kind, *operands)))


def truth_of_hypotheses(claim: Claim, exact: Exact) -> Truth:
    """Return whether the instance in `exact` meets the hypotheses."""
    truth = Truth.TRUE
    for hypothesis in claim.hypotheses:
        entries = exact.value(hypothesis).ravel()
        if any(entry.high == 0 for entry in entries):
            return Truth.FALSE
        if any(entry.low == 0 for entry in entries):
            truth = Truth.UNKNOWN
    return truth


def needed(need: Need, exact: Exact, tolerance: float = 1e-12) -> float:
    """Return the least constant for the instance in `exact`, which is infinite if there is certainly none.

    Raises:
        UndefinedError: If it is not known to this relative tolerance, or is beyond the range of floats.
    """
    bounds = [
        _quotient(top, bottom)
        for parts in need.quotients
        for top, bottom in np.broadcast(*(exact.value(part) for part in parts))
    ]
    low, high = (max(ends) for ends in zip(*bounds, strict=True))
    if low == high or high - low <= tolerance * max(abs(low), 1e-9):
        return 0.0 if low <= 0 <= high else (low + high) / 2
    raise UndefinedError("the constant is not known closely enough")


def _quotient(top: Interval, bottom: Interval) -> tuple[float, float]:
    """Return bounds on the least C with top <= C·bottom. It counts as 0 if any small one will do."""
    if bottom.low > 0:
        low, high = (top / bottom).floats()
        if high > LARGEST:
            raise UndefinedError("the constant is beyond the range of floats")
        return max(low, -LARGEST), max(high, -LARGEST)
    if top.high <= 0:
        return 0.0, 0.0
    return math.inf if top.low > 0 and bottom.high <= 0 else 0.0, math.inf
