"""What one step of gradient descent does inside the trap, in terms of the two Fourier modes.

Write a for the sums of each layer's two weights, b for their differences, and A, B for those of the one sample.
The output is f = (A·a1·a2·a3 + B·b1·b2·b3)/4, so the two modes interact only through the loss exp(−f). The
lemmas here speak of any numbers of that form, and `proofs.trap` applies them to the run itself.

Each product of inequalities is a small lemma of its own, because z3 is slow to find one among many hypotheses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ibverify.language.binders import Variable
from ibverify.language.formula import Formula, Term, TermLike, all_of, any_of, equal, exp, implies
from ibverify.language.nodes import Expr
from ibverify.proofs.proof import Lemma, Proof, Use
from ibverify.proofs.rules import exponential

A, B = Variable("A", "the sum of the sample's entries"), Variable("B", "their difference")
eta = Variable("eta", "the step size")
epsilon, level = Variable("epsilon"), Variable("level", "a value that the first sum is to pass")
gain = Variable("gain", "what a step adds at least to the first sum, below that level")

# Constants that place a run inside the trap, and the conditions on them that do not involve the start.
floor = Variable("floor", "a lower bound on the sums")
ceiling = Variable("ceiling", "a bound on the differences")
ratio = Variable("ratio", "a bound on a difference over a sum")
spread = Variable("spread", "a bound on the distance between two sums")
tilt = Variable("tilt", "a bound on |B|/A")
share = Variable("share", "a lower bound on the output over the first mode's part of it")
error = Variable("error", "a bound on each error times the first sum")

_DATA = (A > 0, tilt > 0, tilt * A > B, tilt * A > -B)
_WEAK_MODE = (share > 0, share < 1 - tilt * ratio**3)
_NARROW = (floor > 0, tilt > 0, tilt * ratio < 1)
_SMALL_STEP = (floor > 0, share > 0, eta > 0, eta < share * floor**2)
CONSTANTS = tuple(dict.fromkeys((*_DATA, *_WEAK_MODE, *_NARROW, *_SMALL_STEP, ratio > 0)))
_SCALED_ERROR = error * share * floor**2
ERROR = (ceiling > 0, error > ceiling + spread, _SCALED_ERROR * A > 2, (1 + tilt) * ceiling**3 < _SCALED_ERROR)


def rate(output: Term, mode: Term = A) -> Term:
    """Return the p for which a step adds p·a2·a3 to a1, or with `mode=B` adds p·b2·b3 to b1."""
    return eta * mode / 2 * exp(-output)


def bounds_moved(low: Term, high: Term, p: Term) -> list[Term]:
    """Return the bounds on the sums and on the differences after a step at the rate p."""
    return [low + p * low**2, high + tilt * p * high**2]


def within(bound: TermLike, *values: Expr) -> Formula:
    """Return the statement that no value exceeds the bound in magnitude. z3 is far quicker on this than on `abs`."""
    return ~any_of(*(side > bound for value in values for side in (value, -value)))


def _product(three: Sequence[Term]) -> Term:
    return three[0] * three[1] * three[2]


@dataclass(frozen=True)
class State:
    """The layers' sums a and differences b, with a bound `low` under the sums and `high` over the differences."""

    a: Sequence[Term]
    b: Sequence[Term]
    low: Term
    high: Term

    def turned(self, by: int) -> "State":
        """Return the state with its layers renumbered in a cycle."""
        return State([*self.a[by:], *self.a[:by]], [*self.b[by:], *self.b[:by]], self.low, self.high)

    def moved(self, p: Term, q: Term) -> "State":
        """Return the state one step later, given the rates of the two modes."""
        a = [self.a[i] + p * self.a[i - 1] * self.a[i - 2] for i in range(3)]
        b = [self.b[i] + q * self.b[i - 1] * self.b[i - 2] for i in range(3)]
        return State(a, b, *bounds_moved(self.low, self.high, p))

    def has_output(self, output: Term) -> Formula:
        return equal(4 * output, A * _product(self.a) + B * _product(self.b))

    def layers_within(self) -> list[Formula]:
        """Return the invariant's parts about the layers: both bounds hold, and the sums stay together."""
        gaps = (self.a[i] - self.a[i - 1] for i in range(3))
        return [~any_of(*(each < self.low for each in self.a)), within(self.high, *self.b), within(spread, *gaps)]

    def bounds_within(self) -> list[Formula]:
        """Return the invariant's parts about the bounds.

        The last keeps `high` under `ceiling` and, unlike that inequality itself, carries over to the next step.
        """
        low, high = self.low, self.high
        return [low >= floor, high <= ratio * low, high * low**2 <= ceiling * (low - tilt * high) ** 2]

    def trapped(self) -> Formula:
        """Return the whole invariant."""
        return all_of(*self.bounds_within(), *self.layers_within())


_a, _b = ([Variable(f"{name}{i}") for i in (1, 2, 3)] for name in "ab")
_low, _high, _f = Variable("low"), Variable("high"), Variable("f", "the output")
_p, _q, _x, _y, _X, _Y = map(Variable, "pqxyXY")
_NOW = State(_a, _b, _low, _high)
_MOVED = _NOW.moved(_p, _q)
_STRONG, _WEAK = _product(_a), _product(_b)
_INSIDE = (*CONSTANTS, _NOW.trapped(), _NOW.has_output(_f))


def values_of(state: State, output: Term) -> dict[Term, Term]:
    """Return the substitution that applies a lemma of this module to a state with this output."""
    return dict(zip([*_a, *_b, _low, _high, _f], [*state.a, *state.b, state.low, state.high, output], strict=True))


def _arithmetic(name: str, given: Sequence[Formula], *conclusions: Formula) -> Proof:
    """Return a lemma that z3 is to derive from its hypotheses alone."""
    return Proof(Lemma(name, all_of(*conclusions), tuple(given)))


_PRODUCT_BOUND = _arithmetic("a bound on a product", list(map(within, _a, _b)), within(_STRONG, _WEAK))


def _multiplied(factors: Sequence[Term], bounds: Sequence[Term]) -> Use:
    """Return the reason that the magnitude of a product of three is at most the product of their bounds."""
    return _PRODUCT_BOUND(dict(zip([*_b, *_a], [*factors, *bounds], strict=True)))


def _decay() -> Proof:
    bounded = (exp(-_x) > 0) & (2 * _x * exp(-_x) <= 1)
    p = Proof(Lemma("the loss decays", bounded & implies(_x <= _y, exp(-_y) <= exp(-_x))))
    inverse = p.have(equal(exp(_x) * exp(-_x), 1), exponential(_x, -_x), exponential(0, 0))
    steep = p.have((exp(_x) >= 0) & (exp(_x) >= 2 * _x), exponential(_x / 2, _x / 2))
    return p.qed(p.have(bounded, inverse, steep), exponential(_y - _x, -_y))


DECAY = _decay()


def decay(output: Term, other: TermLike = 0) -> Use:
    """Return the reason that the loss is positive, at most 1/(2·output), and no larger at a larger `other`."""
    return DECAY({_x: output, _y: other})


def _first_mode() -> Proof:
    def dominant(strong: Term) -> Formula:
        return (share * (A * strong) <= 4 * _f) & (4 * _f <= 2 * (A * strong))

    given = (*_DATA, *_WEAK_MODE, _x > 0, within(ratio**3 * _x, _y), equal(4 * _f, A * _x + B * _y))
    weak = _arithmetic("a weak second mode", given, dominant(_x))
    p = Proof(Lemma("the first mode dominates", dominant(_STRONG), _INSIDE))
    return p.qed(_multiplied(_b, [ratio * each for each in _a]), weak({_x: _STRONG, _y: _WEAK}))


FIRST_MODE = _first_mode()


def _short(p: Term, q: Term, strong: Term) -> Formula:
    """Return the conditions on the two modes' rates under which a step stays in the trap."""
    return all_of(p > 0, within(tilt * p, q), p * strong <= _low**2)


def _rates() -> Proof:
    given = (*_DATA, *_SMALL_STEP, _low >= floor, share * (A * _x) <= 4 * _f, _y > 0, 2 * _f * _y <= 1)
    small = _arithmetic("a small step size", given, _short(eta * A / 2 * _y, eta * B / 2 * _y, _x))
    p = Proof(Lemma("a step is short", _short(rate(_f), rate(_f, B), _STRONG), _INSIDE))
    return p.qed(FIRST_MODE(), decay(_f), small({_x: _STRONG, _y: exp(-_f)}))


RATES = _rates()


def _bounds_last() -> Proof:
    """Use that a step multiplies low by 1 + fast, high by 1 + slow, and low − tilt·high by 1 + fast + slow."""
    fast, slow = _p * _low, tilt * _p * _high
    growth = _arithmetic(
        "growth factors",
        (_x >= 0, _x <= _y, _y <= 1, _X >= 0, _X <= _Y),
        _X * (1 + _x) * (1 + _y) ** 2 <= _Y * (1 + _x + _y) ** 2,
    )
    given = (*_NARROW, _high >= 0, _p > 0, fast <= 1, *_NOW.bounds_within())
    p = Proof(Lemma("the bounds keep their relation", all_of(*_MOVED.bounds_within()), given))
    small, large = _NOW.bounds_within()[-1].args
    return p.qed(p.have((slow >= 0) & (slow <= fast)), growth({_x: slow, _y: fast, _X: small, _Y: large}))


BOUNDS_LAST = _bounds_last()


def _one_step() -> Proof:
    gentle = _arithmetic(
        "no layer overshoots",
        (_low > 0, _p > 0, _p * _STRONG <= _low**2, *(each >= _low for each in _a)),
        within(1, *(_p * each for each in (*_a, _low))),
    )
    one_layer = _arithmetic(
        "one layer keeps its bounds",
        (_low > 0, _p > 0, _p * _a[1] <= 1, within(tilt * _p, _q), *_NOW.layers_within()),
        _MOVED.a[0] >= _MOVED.low,
        within(_MOVED.high, _MOVED.b[0]),
        within(spread, _MOVED.a[0] - _MOVED.a[2]),
    ).qed(_multiplied([_q, _b[2], _b[1]], [tilt * _p, _high, _high]))
    given = (*_NARROW, _short(_p, _q, _STRONG), _NOW.trapped())
    p = Proof(Lemma("a short step stays in the trap", _MOVED.trapped(), given))
    return p.qed(gentle(), BOUNDS_LAST(), *(one_layer(values_of(_NOW.turned(by), _f)) for by in range(3)))


ONE_STEP = _one_step()


def stays_trapped(state: State, output: Term) -> tuple[Use, Use]:
    """Return the reasons that a step of descent from this state keeps the invariant."""
    values = values_of(state, output)
    return RATES(values), ONE_STEP(values | {_p: rate(output), _q: rate(output, B)})


def largest_output(bound: Term) -> Term:
    """Return a bound on the output while the first sum is at most `bound`."""
    return A * (bound + spread) ** 3 / 2


def least_gain(bound: Term) -> Term:
    """Return the least that a step adds to the first sum while that is at most `bound`."""
    return rate(largest_output(bound)) * floor**2


def _progress() -> Proof:
    most, after = largest_output(level), _NOW.moved(rate(_f), rate(_f, B)).a[0]
    scaled = _arithmetic("a bounded output", (A > 0, 4 * _f <= 2 * (A * _x), _x <= _y), _f <= A * _y / 2)
    added = _arithmetic(
        "the least gain",
        (eta > 0, A > 0, floor > 0, _a[1] >= floor, _a[2] >= floor, _x >= 0, _x <= _y),
        eta * A / 2 * _y * _a[2] * _a[1] >= eta * A / 2 * _x * floor**2,
    )
    states = (_X >= _a[0]) & implies(_a[0] <= level, _X >= _a[0] + gain)
    p = Proof(Lemma("a step makes progress", states, (*_INSIDE, gain <= least_gain(level), equal(_X, after))))
    below = p.have(
        states.args[1],
        FIRST_MODE(),
        _multiplied(_a, [level + spread] * 3),
        scaled({_x: _STRONG, _y: (level + spread) ** 3}),
        decay(_f, most),
        decay(most),
        added({_x: exp(-most), _y: exp(-_f)}),
    )
    return p.qed(below, decay(_f))


PROGRESS = _progress()


def makes_progress(state: State, output: Term, after: Term) -> Use:
    """Return the reason that the first sum `after` a step is no smaller, and larger by `gain` below `level`."""
    return PROGRESS(values_of(state, output) | {_X: after})


def near_limit(output: Term, predictor: Sequence[Expr]) -> Formula:
    """Return the statement that each entry of the predictor at margin 1 is 1/A, to a relative error of ε."""
    return (output > 0) & within(epsilon * output, *(A * entry - output for entry in predictor))


def _far_out() -> Proof:
    def predictor(strong: Term, weak: Term) -> list[Term]:
        return [(strong + weak) / 4, (strong - weak) / 4]

    bounded = _arithmetic(
        "the differences are bounded", (*_NARROW, ceiling > 0, _high >= 0, *_NOW.bounds_within()), _high <= ceiling
    )
    large = _arithmetic(
        "a large output",
        (A > 0, share > 0, epsilon > 0, share * (A * _x) <= 4 * _f, error * floor**2 <= epsilon * _x),
        _SCALED_ERROR * A <= 4 * _f * epsilon,
    )
    dwarfed = (within(_Y, _y), (1 + tilt) * _Y < _X, _X * A <= 4 * _f * epsilon)
    close = _arithmetic(
        "a negligible second mode",
        (*_DATA, epsilon > 0, equal(4 * _f, A * _x + B * _y), *dwarfed),
        near_limit(_f, predictor(_x, _y)),
    )
    small = _arithmetic("a small loss", (epsilon > 0, _y > 0, 2 * _f * _y <= 1, 2 * _f * epsilon >= 1), _y <= epsilon)
    states = all_of(exp(-_f) <= epsilon, _high <= ceiling, near_limit(_f, predictor(_STRONG, _WEAK)))
    p = Proof(Lemma("large sums make small errors", states, (*_INSIDE, *ERROR, epsilon > 0, epsilon * _a[0] >= error)))
    return p.qed(
        bounded(),
        FIRST_MODE(),
        _multiplied([error, floor, floor], [epsilon * _a[0], _a[1], _a[2]]),
        large({_x: _STRONG}),
        _multiplied(_b, [ceiling] * 3),
        close({_x: _STRONG, _y: _WEAK, _X: _SCALED_ERROR, _Y: ceiling**3}),
        decay(_f),
        small({_y: exp(-_f)}),
    )


FAR_OUT = _far_out()
