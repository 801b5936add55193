"""Finding a term that certainly has no value on an instance, such as a quotient whose divisor is exactly 0.

That differs from a value that is merely unknown, as when an error bar covers 0. An unknown instance counts for nothing,
but a claim that is undefined where its hypotheses hold must not pass.
"""

from collections.abc import Callable, Iterator

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.evaluation import Computed, Evaluation, Truth, Values
from ibverify.language.interval import Interval


def _is_zero(value: Interval) -> bool:
    return bool(value.low == 0 == value.high)


def _has_no_power(base: Interval, exponent: Interval) -> bool:
    is_fractional = exponent.low.floor() == exponent.high.floor() and exponent.low.q != 1
    return bool((base.high < 0 and is_fractional) or (_is_zero(base) and exponent.high < 0))


OUTSIDE_DOMAIN: dict[type, Callable[..., bool]] = {
    f.Quotient: lambda _, divisor: _is_zero(divisor),
    f.Remainder: lambda _, divisor: _is_zero(divisor),
    f.Root: lambda value: value.high < 0,
    f.Logarithm: lambda value: value.high <= 0,
    f.Power: _has_no_power,
}
"""For each operator that is not defined everywhere, whether its operands are certainly outside its domain."""


def undefined_term(claim: Claim, values: Values) -> f.Part | None:
    """Return a term that the statement needs and that has no value, although the hypotheses hold; otherwise None."""
    at = Evaluation(values, claim.resolution)
    if any(at.truth(hypothesis) is not Truth.TRUE for hypothesis in claim.hypotheses):
        return None
    return next(_undefined(at, claim.states, None), None)


def has_undefined_hypothesis(claim: Claim, values: Values) -> bool:
    """Return whether a hypothesis certainly has no value, which puts a lemma's instance outside its statement."""
    at = Evaluation(values, claim.resolution)
    comparisons = [part for part in claim.given if isinstance(part, f.Comparison | f.Derived)]
    return any(next(_undefined(at, part, None), None) is not None for part in comparisons)


def _undefined(at: Evaluation, node: f.Part, entries: list[int] | None) -> Iterator[f.Part]:
    """Yield the undefined terms that leave these entries of `node` unknown. None stands for all its entries."""
    if isinstance(at.values, Computed) and not isinstance(node, f.Formula):
        yield from (term for term in [at.values.undefined_in(node)] if term is not None)
        return
    if isinstance(node, f.Derived):
        yield from _undefined(at, f.expansion(node), entries)
        return
    if isinstance(node, lang.Ranged):
        for inside in at.over_range(node) or ():
            yield from _undefined(inside, node.args[2], None)
        return
    if not isinstance(node, f.Operator):
        return
    if isinstance(node, f.Formula):
        unknown = [entry.truth is Truth.UNKNOWN for entry in at.entries(node)]
    else:
        unknown = [entry is None or entry.width > 0 for entry in at.value(node)]
    places = [place for place in (range(len(unknown)) if entries is None else entries) if unknown[place % len(unknown)]]
    if isinstance(node, f.Implies):  # The conclusion is needed only where the premise certainly holds.
        premises = at.entries(node.args[0])
        yield from _undefined(at, node.args[0], places)
        yield from _undefined(at, node.args[1], [i for i in places if premises[i % len(premises)].truth is Truth.TRUE])
        return
    for part in node.args if places else ():
        yield from _undefined(at, part, places if isinstance(node, f.Unary | f.Binary | f.Formula) else None)
    if places and type(node) in OUTSIDE_DOMAIN:
        rows = ([column[place % len(column)] for column in map(at.value, node.args)] for place in places)
        if any(all(row) and OUTSIDE_DOMAIN[type(node)](*row) for row in rows):
            yield node
