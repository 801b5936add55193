"""What a statement says of one instance, whose values are intervals.

A comparison is false only if it fails at every point of the intervals, and true only if it holds at
every point. A tie cannot be true in that sense, so an equality, or a bound without slack, is `TIED`
when the two sides overlap within the claim's resolution. All else is unknown, NaN included.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any, Self

from flint import fmpq

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language import slack
from ibverify.language.claim import Claim
from ibverify.language.exact import Entry, Exact
from ibverify.language.formula import Node
from ibverify.language.interpreter import EVALUATION_ERRORS
from ibverify.language.interval import Interval, Rational, nearest_float, rational
from ibverify.language.measured import Entries as Entries
from ibverify.language.measured import Measured, aligned
from ibverify.language.measured import Values as Values
from ibverify.language.scalars import COMPARISONS, ONE, ZERO, NoValueError


class Computed(ABC, dict[f.Named, Entries | bool | None]):
    """The values of a lemma's variables, with the `exact` evaluator that holds them.

    If there is a `coarser` one, the instance was evaluated before at a lower precision.
    """

    exact: Exact
    coarser: Exact | None

    @abstractmethod
    def is_met(self, comparison: f.Comparison) -> bool:
        """Return whether the two sides are known to be equal, although their intervals cannot show that."""

    @abstractmethod
    def recheck(self, *, violated: bool) -> None:
        """Raise `DisagreementError` if a second, independent reading of the claim says otherwise of these values."""

    @abstractmethod
    def explanation(self, claim: Claim, violated: f.Formula) -> dict[str, Any]:
        """Return the fields that a counterexample on these values has besides the usual ones, or instead of them."""


class Truth(IntEnum):
    """Ordered so that "and" is the least of its parts and "or" the greatest."""

    FALSE = 0
    UNKNOWN = 1
    TIED = 2
    TRUE = 3


class Outcome(Enum):
    SATISFIED = "satisfied"
    VIOLATED = "violated"
    UNDECIDED = "undecided"
    EXCLUDED = "outside the hypotheses"


@dataclass(frozen=True)
class Judgement:
    """What one instance says of a claim, and the part of the statement that `failed` if one did.

    `slacks` has one item for each part of the statement: None for a part that is no inequality.

    A slack is taken at the end of the interval that is furthest from a violation, so it is negative only if the part
    certainly fails.
    """

    outcome: Outcome
    slacks: tuple[float | None, ...] = ()
    failed: f.Formula | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    """The truth and the slack of a statement in one entry. If it is unknown, a term may be certainly `undefined`."""

    truth: Truth
    slack: float | None = None
    undefined: Node | None = None


def judge(claim: Claim, values: Values) -> Judgement:
    """Return whether one instance, with these measured values, satisfies or violates the claim."""
    evaluation = Evaluation(values, claim.resolution)
    premises = min((evaluation.truth(hypothesis) for hypothesis in claim.hypotheses), default=Truth.TRUE)
    if premises is not Truth.TRUE:
        return Judgement(Outcome.EXCLUDED if premises is Truth.FALSE else Outcome.UNDECIDED)
    parts = f.conjuncts(claim.states)
    findings = [evaluation.finding(part) for part in parts]
    slacks = tuple(finding.slack for finding in findings)
    for part, finding in zip(parts, findings, strict=True):
        if finding.truth is Truth.FALSE:
            return Judgement(Outcome.VIOLATED, slacks, part)
    return Judgement(Outcome.SATISFIED if _all(findings).truth >= Truth.TIED else Outcome.UNDECIDED, slacks)


def undefined_term(claim: Claim, values: Values) -> Node | None:
    """Return a term that the statement needs and that has no value, although the hypotheses hold; otherwise None."""
    at = Evaluation(values, claim.resolution)
    if any(at.truth(hypothesis) is not Truth.TRUE for hypothesis in claim.hypotheses):
        return None
    return at.finding(claim.states).undefined


def has_undefined_hypothesis(claim: Claim, values: Values) -> bool:
    """Return whether a hypothesis certainly has no value, which puts a lemma's instance outside its statement."""
    at = Evaluation(values, claim.resolution)
    comparisons = [part for part in claim.given if isinstance(part, f.Comparison | f.Derived)]
    return any(at.finding(part).undefined is not None for part in comparisons)


class Evaluation:
    """The values of terms, and the truth of statements, for one set of measured `values`.

    `resolution` is the relative width below which two overlapping sides count as tied.

    A `Quantity` without a type stands for any one entry of what was measured. So a statement about such quantities is
    one for all entries, and its parts are joined at each entry. A comparison of typed arrays is taken whole.
    """

    def __init__(self, values: Values, resolution: float = 0.0) -> None:
        self.values, self.resolution = values, resolution
        self.exact = values.exact if isinstance(values, Computed) else Measured(values)
        self._coarser = values.coarser if isinstance(values, Computed) else None

    def value(self, node: Node) -> Entries:
        """Return an interval for each entry of a term, row by row."""
        return tuple(entry if isinstance(entry, Interval) else None for entry in self.exact.entries(node))

    def truth(self, statement: Node) -> Truth:
        """Return whether the statement holds of every entry."""
        return self.finding(statement).truth

    def finding(self, statement: Node) -> Finding:
        """Return the truth of the whole statement, and its least slack."""
        return _all(self.entries(statement))

    def entries(self, statement: Node) -> list[Finding]:
        """Return the truth and the slack of each entry of a statement."""
        if isinstance(statement, f.Comparison):
            return self._compared(statement)
        if isinstance(statement, f.Derived):
            return self.entries(f.expansion(statement))
        if isinstance(statement, lang.Every):
            return [self._at_every_index(statement)]
        if isinstance(statement, f.AllOf | f.AnyOf | f.Not | f.Implies):
            return self._connected(statement)
        return [Finding(_truth(self.exact.entries(statement)[0]))]

    def over_range(self, node: lang.Ranged) -> Iterator[Self] | None:
        """Return an evaluation for each value of the index, or None if the count is no known whole number."""
        try:
            places = self.exact.places(node.args[1])
        except EVALUATION_ERRORS:
            return None
        return (self.within({node.args[0][0]: place}) for place in places)

    def within(self, values: dict[Any, Any]) -> Self:
        """Return the same evaluation under a binder, whose symbols have these values."""
        inner = copy.copy(self)
        inner.exact = self.exact.within(values)
        inner._coarser = self._coarser and self._coarser.within(values)
        return inner

    def _at_every_index(self, node: lang.Every) -> Finding:
        inside = self.over_range(node)
        if inside is None:
            return Finding(Truth.UNKNOWN)
        return self._conjoined(each.finding(node.args[2]) for each in inside)

    def _conjoined(self, findings: Iterable[Finding]) -> Finding:
        return _all([Finding(Truth.TRUE), *findings])

    def _connected(self, node: Node) -> list[Finding]:
        parts = []
        for part in node.args:
            is_typed_array = f.shape_of(part).dims and not isinstance(part, f.Connective)
            parts.append([self.finding(part)] if is_typed_array else self.entries(part))
        return [connected(node, row) for row in aligned(parts)]

    def _compared(self, node: f.Comparison) -> list[Finding]:
        left, right = (self.exact.entries(side) for side in node.args)
        # An array is resolved relative to its largest entry: an entry that should be 0 has no scale of
        # its own. The scale is a certain lower bound, so a wide error bar cannot enlarge it.
        scale = _largest((*left, *right))
        is_difference = 0 in node.args and any(isinstance(side, f.Plus | f.Minus) for side in node.args)
        sizes = left if isinstance(node, f.Equal) and not is_difference else self.exact.entries(slack.scale(node))
        if is_difference:  # a - b = 0 is resolved as a = b is.
            scale = _largest(sizes) / 2
        tie_width = scale * rational(self.resolution)
        if self._coarser and self.resolution:
            # It is also a tie if the error shrinks as rounding errors do. That of a value too small to hold does not.
            before = [entry for side in node.args for entry in self._coarser.entries(side)]
            tie_width = max(tie_width, *(it.width / 2**150 if isinstance(it, Interval) else 0 for it in before))
        findings = [_finding(node, tie_width, *row) for row in aligned([left, right, sizes])]
        is_open = any(finding.truth in (Truth.UNKNOWN, Truth.TIED) for finding in findings)
        if is_open and isinstance(self.values, Computed) and self.values.is_met(node):
            truth = Truth.FALSE if isinstance(node, f.Below | f.Above) else Truth.TRUE
            return [Finding(truth, None if isinstance(node, f.Equal) else 0.0)] * len(findings)
        return findings


def compared(node: f.Comparison, left: Interval, right: Interval, *, is_close: bool) -> Truth:
    """Return the truth of a comparison. Unless it is strict, sides that overlap are tied if they are close."""
    truth = _truth(COMPARISONS[type(node)](left, right))
    if truth is Truth.UNKNOWN and is_close and not isinstance(node, f.Below | f.Above):
        return Truth.TIED
    return truth


def connected(node: Node, parts: Sequence[Finding]) -> Finding:
    """Return the finding for "and", "or", "not" or an implication, from those for its parts."""
    if isinstance(node, f.AllOf):
        return _all(parts)
    if isinstance(node, f.AnyOf):
        best = max(parts, key=lambda part: (part.truth, part.slack or 0.0))
        return Finding(best.truth, best.slack, _undefined(best.truth, parts))
    premise, *conclusion = parts
    if conclusion and premise.truth is Truth.TRUE:
        return conclusion[0]
    denial = {Truth.TRUE: Truth.FALSE, Truth.FALSE: Truth.TRUE}.get(premise.truth, Truth.UNKNOWN)
    truth = max([denial, *(part.truth for part in conclusion)])
    return Finding(truth, None, _undefined(truth, [premise]))  # A conclusion is needed only where its premise holds.


def _finding(node: f.Comparison, tie_width: Rational, left: Entry, right: Entry, size: Entry) -> Finding:
    if not (isinstance(left, Interval) and isinstance(right, Interval) and isinstance(size, Interval)):
        undefined = [side.term for side in (left, right) if isinstance(side, NoValueError)]
        return Finding(Truth.UNKNOWN, None, undefined[0] if undefined else None)
    gap = left - right if isinstance(node, f.AtLeast | f.Above) else right - left
    truth = compared(node, left, right, is_close=gap.width <= tie_width)
    is_zero = left == right == ZERO and (not size.high or 0 not in node.args)
    if isinstance(node, f.Equal) or (is_zero and truth is Truth.TRUE):  # 0 <= 0 says nothing of how tight a bound is.
        return Finding(truth)
    return Finding(truth, nearest_float(gap.high / size.high) if size.high and truth is not Truth.TIED else 0.0)


def _truth(entry: Entry) -> Truth:
    if entry == ONE:
        return Truth.TRUE
    return Truth.FALSE if entry == ZERO else Truth.UNKNOWN


def _all(findings: Sequence[Finding]) -> Finding:
    if len(findings) == 1:
        return findings[0]
    truth = min(finding.truth for finding in findings)
    slacks = [finding.slack for finding in findings if finding.slack is not None]
    return Finding(truth, min(slacks, default=None), _undefined(truth, findings))


def _undefined(truth: Truth, parts: Sequence[Finding]) -> Node | None:
    """Return the first undefined term in the parts of a statement, unless the other parts settle its truth."""
    terms = (part.undefined for part in parts if part.undefined is not None)
    return next(terms, None) if truth is Truth.UNKNOWN else None


def _largest(entries: Iterable[Entry]) -> Rational:
    return max((entry.least_magnitude for entry in entries if isinstance(entry, Interval)), default=fmpq(0))
