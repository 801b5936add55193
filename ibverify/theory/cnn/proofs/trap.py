"""Gradient descent on a network with n = 2 and two kernels of size 2 converges to the constant predictor.

`STAYS` shows by induction that the differences of each layer's weights stay bounded, and that their sums stay
within a fixed distance of each other. `GROWS` shows that the sums pass any level by a stated step. `CONVERGES`
concludes with the very definition of a limit: for each ε > 0 it names a step from which every error is at most ε.
The errors are the loss, the distance of the weights' direction from (1, ..., 1), and the distance of the predictor
at margin 1 from (1, 1)/A.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import TypeAlias

from ibverify.language.binders import Count, Variable, define, every, recursive
from ibverify.language.formula import Expr, Formula, Term, TermLike, all_of, equal, exp, implies, term
from ibverify.proofs.proof import Lemma, Proof
from ibverify.proofs.rules import induction
from ibverify.theory.cnn.proofs.trap_step import (
    CONSTANTS,
    ERROR,
    FAR_OUT,
    A,
    B,
    State,
    bounds_moved,
    ceiling,
    decay,
    epsilon,
    error,
    eta,
    floor,
    gain,
    largest_output,
    least_gain,
    level,
    makes_progress,
    near_limit,
    rate,
    ratio,
    spread,
    stays_trapped,
    tilt,
    values_of,
    within,
)

Pair: TypeAlias = Sequence[Expr]

SAMPLE = (A + B) / 2, (A - B) / 2
START = [(Variable(f"{name}0"), Variable(f"{name}1")) for name in "wkl"]
"""The output weights and the two kernels that descent starts from."""

T = Count("T", "the number of steps")
_UNITS = (term(1), term(0)), (term(0), term(1))


def _network(layers: Sequence[Pair], signal: Pair = SAMPLE) -> Expr:
    """Return the output of Definition 2, in which each of the two convolutions divides by √2."""
    outputs, *kernels = layers
    for kernel in kernels:
        signal = [kernel[0] * signal[i] + kernel[1] * signal[1 - i] for i in (0, 1)]
    return (outputs[0] * signal[0] + outputs[1] * signal[1]) / 2


def _descended(layers: Sequence[Pair]) -> list[Expr]:
    """Return the weights after a step of gradient descent on exp(−output).

    The output is linear in each layer, so its derivative in a weight is its value at that unit vector.
    """
    return [
        weight + eta * exp(-_network(layers)) * _network([*layers[:place], unit, *layers[place + 1 :]])
        for place, layer in enumerate(layers)
        for weight, unit in zip(layer, _UNITS, strict=True)
    ]


def _in_pairs(entries: Sequence[Expr]) -> list[Pair]:
    return [entries[place : place + 2] for place in range(0, len(entries), 2)]


_WEIGHTS = recursive(
    [f"{weight.name}_at" for layer in START for weight in layer],
    [],
    [weight for layer in START for weight in layer],
    lambda _, *previous: _descended(_in_pairs([weight() for weight in previous])),
)


def weights(step: TermLike) -> list[Pair]:
    """Return the three layers after this many steps."""
    return _in_pairs([weight(step) for weight in _WEIGHTS])


output = define("output", [T], _network(weights(T)))
_BOUNDS = recursive(
    ["low", "high"], [], [floor, ratio * floor], lambda t, low, high: bounds_moved(low(), high(), rate(output(t)))
)


_SUMS = [define(f"a{i}", [T], u + v) for i, (u, v) in enumerate(weights(T), start=1)]
_DIFFERENCES = [define(f"b{i}", [T], u - v) for i, (u, v) in enumerate(weights(T), start=1)]
_IN_WEIGHTS = (*_SUMS, *_DIFFERENCES, *_WEIGHTS)


def _at(step: TermLike) -> State:
    return State([a(step) for a in _SUMS], [b(step) for b in _DIFFERENCES], *(bound(step) for bound in _BOUNDS))


_FIRST = State([u + v for u, v in START], [u - v for u, v in START], floor, ratio * floor)
_STARTS_INSIDE = (
    *CONSTANTS,
    *(each > floor for each in _FIRST.a),
    *(side < _FIRST.high for each in _FIRST.b for side in (each, -each)),
    *(first - second < spread for first, second in permutations(_FIRST.a, 2)),
    _FIRST.high < ceiling * (1 - tilt * ratio) ** 2,
)
REGION = (*_STARTS_INSIDE, *ERROR)
"""Strict inequalities between continuous functions, so the runs that meet them form an open set."""


def _modes() -> Proof:
    def decoupled(t: Term) -> Formula:
        moved = _at(t).moved(rate(output(t)), rate(output(t), B))
        return all_of(*map(equal, [*_at(t + 1).a, *_at(t + 1).b], [*moved.a, *moved.b]))

    return Proof(Lemma("the modes decouple", every(T, decoupled))).qed(output, *_IN_WEIGHTS)


MODES = _modes()
OUTPUT = Proof(Lemma("the output is a sum over the modes", _at(T).has_output(output(T)), (T >= 0,))).qed(
    output, *_IN_WEIGHTS
)


def _stays() -> Proof:
    p = Proof(Lemma("descent stays in the trap", _at(T).trapped(), (*_STARTS_INSIDE, T >= 0)))
    base = p.have(_at(0).trapped(), *_IN_WEIGHTS, *_BOUNDS)
    step = p.each(
        T,
        lambda t: (
            implies(_at(t).trapped(), _at(t + 1).trapped()),
            *_BOUNDS,
            MODES(),
            OUTPUT({T: t}),
            *stays_trapped(_at(t), output(t)),
        ),
    )
    return p.qed(base, step, induction(every(T, lambda t: _at(t).trapped())))


STAYS = _stays()


def _grows() -> Proof:
    def holds(t: Expr) -> Formula:
        return (_at(t).a[0] >= level) | (_at(t).a[0] >= t * gain)

    p = Proof(Lemma("the sums grow without bound", holds(T), (*_STARTS_INSIDE, T >= 0, gain <= least_gain(level))))
    step = p.each(
        T,
        lambda t: (
            implies(holds(t), holds(t + 1)),
            MODES(),
            OUTPUT({T: t}),
            STAYS({T: t}),
            makes_progress(_at(t), output(t), _at(t + 1).a[0]),
        ),
    )
    return p.qed(p.have(holds(term(0)), *_IN_WEIGHTS), step, induction(every(T, holds)))


GROWS = _grows()


def _converges() -> Proof:
    layers, state = weights(T), _at(T)
    mean, predictor = (layers[0][0] + layers[0][1]) / 2, [_network(layers, unit) for unit in _UNITS]
    target = error / epsilon
    late = T >= target / least_gain(target)
    close = all_of(
        exp(-output(T)) <= epsilon,
        mean > 0,
        within(epsilon * mean, *(weight - mean for layer in layers for weight in layer)),
        *near_limit(output(T), predictor).args,
    )
    p = Proof(Lemma("descent converges", implies(late, close), (*REGION, epsilon > 0, T >= 0)))
    p.note((target > 0) & (least_gain(target) > 0), decay(largest_output(target)))
    patient = p.have(implies(late, T * least_gain(target) >= target))
    passed = p.have(
        implies(late, epsilon * state.a[0] >= error), patient, GROWS({level: target, gain: least_gain(target)})
    )
    return p.qed(passed, *_SUMS, *_DIFFERENCES, STAYS(), OUTPUT(), FAR_OUT(values_of(state, output(T))))


CONVERGES = _converges()
