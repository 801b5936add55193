"""The comparison that a counterexample violates, with both of its sides as numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.evaluation import Entries, Evaluation, Truth
from ibverify.language.interval import Interval, rational
from ibverify.language.notation import as_text
from ibverify.verify.engine.counterexample import Counterexample

_LEAST_DIGITS, _MOST_DIGITS = 4, 17


@dataclass(frozen=True)
class Violation:
    """A `comparison` that fails, at this `entry` if it compares arrays.

    `left` and `right` are the ends of the two sides' intervals that come nearest to satisfying it.
    """

    comparison: f.Comparison
    left: float
    right: float
    entry: int | None

    @property
    def numbers(self) -> str:
        """What is true instead, such as "1.118 > 0.7071", with as many digits as it takes to tell the sides apart."""
        sign = "=" if self.left == self.right else "<" if self.left < self.right else ">"
        sign = "≠" if isinstance(self.comparison, f.Equal) else sign
        digits = range(_LEAST_DIGITS, _MOST_DIGITS + 1)
        texts = [(f"{self.left:.{count}g}", f"{self.right:.{count}g}") for count in digits]
        return f" {sign} ".join(next((pair for pair in texts if pair[0] != pair[1]), texts[0]))


def violations(claim: Claim, counterexample: Counterexample) -> list[Violation]:
    """Return the comparisons that fail: one, or each alternative of an "or".

    There are none if the statement compares nothing, or if the stored floats are too coarse to show the failure.
    """
    part = next((part for part in f.conjuncts(claim.states) if as_text(part) == counterexample.violated), None)
    values = {symbol: _entries(counterexample.values.get(symbol.name)) for symbol in claim.symbols}
    evaluation = Evaluation(values)
    truths = [entry.truth for entry in evaluation.entries(part)] if part is not None else []
    if part is None or Truth.FALSE not in truths:
        return []
    return list(_failing(part, evaluation, truths.index(Truth.FALSE) if truths[1:] else None))


def _failing(part: f.Formula, evaluation: Evaluation, entry: int | None) -> Iterator[Violation]:
    def at_entry(column: Any) -> Any:
        return column[(entry or 0) % len(column)]

    if isinstance(part, f.Comparison):
        (low, high), (other_low, other_high) = (at_entry(evaluation.value(side)).floats() for side in part.args)
        yield Violation(part, *((low, other_high) if low >= other_high else (high, other_low)), entry)
    elif isinstance(part, f.Implies):
        yield from _failing(part.args[1], evaluation, entry)
    elif isinstance(part, f.AllOf | f.AnyOf):
        false = [each for each in part.args if at_entry(evaluation.entries(each)).truth is Truth.FALSE]
        for each in false if isinstance(part, f.AnyOf) else false[:1]:
            yield from _failing(each, evaluation, entry)


def _entries(stored: Any) -> Entries | bool | None:
    """Undo the way in which a counterexample stores a value."""
    if not isinstance(stored, list):
        return stored if isinstance(stored, bool) else None
    finite = (ends if ends and all(end is not None and math.isfinite(end) for end in ends) else None for ends in stored)
    return tuple(Interval(*map(rational, ends)) if ends else None for ends in finite)
