"""Concrete functions for a proof's families: those that a measurement supplies, and the fixed ones of the rules."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from numbers import Rational as Exact
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from flint import arb, ctx, fmpq
from numpy.typing import NDArray

from ibverify.language import binders as lang
from ibverify.language.formula import Node
from ibverify.language.interval import Interval, UndefinedError, nearest_float, rational
from ibverify.proofs import rules

Number: TypeAlias = Interval | None
"""None is a number that is undefined or unknown."""

_ABSOLUTE_ERROR = 1e-12  # Of a float that a supplied function returns, whose terms may have cancelled.
_RADIUS = 8.5  # A pair of standard normals lies further out with probability 2e-16.
_FINE, _COARSE = (8, 24), ((5, 15), (6, 18))  # The nodes of a quadrature on each arc, and along each ray.
_legendre_rule = cache(np.polynomial.legendre.leggauss)


class Function:
    """A function of numbers and of other functions, which remembers its values. `on_floats` is a fast form of it."""

    def __init__(self, compute: Callable[..., Number], on_floats: Callable[..., Any] | None = None) -> None:
        self._compute, self._known = compute, dict[tuple[object, ...], Number]()
        self.on_floats: Callable[..., Any] = on_floats or self.at_floats

    def __call__(self, *arguments: "Value") -> Number:
        if any(argument is None for argument in arguments):
            return None
        key = tuple(map(key_of, arguments))
        if key not in self._known:
            self._known[key] = self._compute(*arguments)
        return self._known[key]

    def at_floats(self, *arguments: float) -> float | None:
        """Return the middle of the value at plain numbers, or None if it is unknown."""
        value = self(*map(Interval.point, arguments))
        return None if value is None else _middle(value)


Value: TypeAlias = Number | Function


def whole(value: object) -> int | None:
    """Return the value as an `int`, if it is exactly a whole number."""
    return int(value.low.p) if isinstance(value, Interval) and value.low.q == 1 and value.low == value.high else None


def key_of(value: Value) -> object:
    """Return what stands for the value as a key. An `int` hashes far faster than an interval."""
    number = whole(value)
    return value if number is None else number


def widened(value: Interval, error: float) -> Interval:
    """Return the interval with this much added at each end, unless it is exactly a whole number."""
    return value if whole(value) is not None else Interval(value.low - rational(error), value.high + rational(error))


def supplied(symbol: Node, given: Any, tolerance: float) -> Value:
    """Return what a measurement gives for a symbol: a number, an array or nested list, or a Python function.

    A float that is not whole came from some computation, so it is widened by `tolerance` times its array's largest.
    """
    if not isinstance(symbol, lang.Family):
        return _number(given, tolerance)
    if callable(given):
        return Function(lambda *arguments: _called(given, arguments, tolerance), given)
    scale = max(
        (abs(float(leaf)) for leaf in leaves(given) if isinstance(leaf, Real) and math.isfinite(leaf)), default=0.0
    )
    return table(given, lambda entry: _number(entry, tolerance, tolerance * scale))


def table(entries: Any, read: Callable[[Any], Number] = lambda entry: entry) -> Function:
    """Return the function that indexes an array or a nested list. Outside of it, its value is unknown."""

    def entry(*places: Value) -> Number:
        found = entries
        for place in map(whole, places):
            if place is None or not _is_array(found) or not 0 <= place < len(found):
                return None
            found = found[place]
        return read(found)

    return Function(entry)


def leaves(given: Any) -> Iterator[Any]:
    """Yield the entries of an array or a nested list, or else the thing itself."""
    if _is_array(given):
        for part in given:
            yield from leaves(part)
    else:
        yield given


def _is_array(given: Any) -> bool:
    return isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0


def _number(given: Any, tolerance: float, error: float = 0.0) -> Number:
    if isinstance(given, tuple) and len(given) == 1:  # As `exact` and `rounded` give one number.
        (given,) = given
    try:
        if isinstance(given, Interval | arb):
            return given if isinstance(given, Interval) else Interval.from_ball(given)
        if isinstance(given, Exact | fmpq):
            return Interval.point(given)
        if isinstance(given, Real) or getattr(given, "ndim", None) == 0:
            return widened(Interval.point(float(given)), max(error, tolerance * abs(float(given))))
    except UndefinedError:
        pass
    return None


def _called(function: Callable[..., Any], arguments: Sequence[Value], tolerance: float) -> Number:
    """Return a Python function's value. It is called at both ends of arguments that are narrow intervals."""

    def plain(argument: Value, end: int) -> object:
        if isinstance(argument, Function):
            return argument.at_floats
        assert argument is not None
        return argument.floats()[end] if whole(argument) is None else whole(argument)

    numbers = [argument for argument in arguments if isinstance(argument, Interval)]
    if any(number.width * 10 > 1 + number.least_magnitude for number in numbers):
        return None
    ends = (0, 1) if any(number.width for number in numbers) else (0,)
    try:
        values = [_number(function(*(plain(a, end) for a in arguments)), tolerance, _ABSOLUTE_ERROR) for end in ends]
    except Exception:  # A `for_all` is sampled at points for which the function was never meant.
        return None
    return None if values[0] is None or values[-1] is None else values[0].hull(values[-1])


def _middle(value: Interval) -> float:
    return nearest_float((value.low + value.high) / 2)


def fixed_functions(n: int | None, dim: int | None) -> dict[lang.Fixed, Function]:
    """Return the rules' own functions, on the grid of side `n` in `dim` dimensions if those are known."""
    functions = {rules.gauss: Function(_gauss)}
    if dim not in (1, 2):
        return functions
    functions[rules.cells] = Function(lambda side: side if dim == 1 else side * side)
    if n is None or n < 1:
        return functions

    def on_grid(compute: Callable[[Sequence[int], Sequence[int]], Interval]) -> Function:
        """Return a function of a block's side, a place on the grid and a cell of the block, by their coordinates."""

        def at(*arguments: Value) -> Number:
            side, place, cell = map(whole, arguments)
            if side is None or place is None or cell is None or side < 1:
                return None
            return compute((place,), (cell,)) if dim == 1 else compute(divmod(place, n), divmod(cell, side))

        return Function(at)

    def wave(part: Callable[[Any], Any]) -> Function:
        def compute(j: Sequence[int], a: Sequence[int]) -> Interval:
            with ctx.workprec(64):
                return Interval.from_ball(part(fmpq(-2 * sum(x * y for x, y in zip(j, a, strict=True)), n)))

        return on_grid(compute)

    def shifted(m: Sequence[int], a: Sequence[int]) -> Interval:
        moved = [(x + y) % n for x, y in zip(m, a, strict=True)]
        return Interval.point(moved[0] if dim == 1 else moved[0] * n + moved[1])

    waves = {rules.wave_re: wave(arb.cos_pi_fmpq), rules.wave_im: wave(arb.sin_pi_fmpq)}
    return functions | waves | {rules.shift: on_grid(shifted)}


def _gauss(g: Function, h: Function, a: Interval, c: Interval, d: Interval) -> Number:
    """Return E g(u)·h(v) by quadrature. The error bar is an estimate, from coarser rules and the covariance's ends."""
    if a.low < 0 or d.low < 0 or c.least_magnitude**2 > a.high * d.high:
        return None
    (a_low, a_high), (c_low, c_high), (d_low, d_high) = a.floats(), c.floats(), d.floats()
    weakest, strongest = (c_low, c_high) if c_low + c_high >= 0 else (c_high, c_low)
    ends = [(a_high, weakest, d_high), (a_low, strongest, d_low), (a_high, strongest, d_high)]
    try:
        values = [_quadrature(g, h, *end, _FINE) for end in ends]
        coarse = [_quadrature(g, h, *ends[0], nodes)[0] for nodes in _COARSE]
    except Exception:  # The integrand is unknown somewhere.
        return None
    first, size = values[0]
    error = 2 * max(abs(value - first) for value, _ in values) + 5 * max(abs(value - first) for value in coarse)
    error += 1e-6 * size + _ABSOLUTE_ERROR
    return Interval(rational(first - error), rational(first + error)) if math.isfinite(error) else None


def _quadrature(g: Function, h: Function, a: float, c: float, d: float, nodes: tuple[int, int]) -> tuple[float, float]:
    """Return the expectation, and that of its magnitude.

    In polar coordinates u = √a·r·cos(t) and v = √d·r·cos(t − angle). The circle is cut where u or v is 0, so that the
    kink or the jump of a ReLU or of its derivative costs no accuracy.
    """
    angle = math.acos(max(-1.0, min(1.0, c / math.sqrt(a * d)))) if a * d > 0 else 0.0
    cuts = sorted((turn + side * math.pi / 2) % math.tau for turn in (0.0, angle) for side in (1, 3))
    radii, masses = _legendre(nodes[1], 0.0, _RADIUS)
    masses *= radii * np.exp(-(radii**2) / 2) / math.tau
    arcs = [_legendre(nodes[0], start, end) for start, end in pairwise([*cuts, cuts[0] + math.tau]) if end > start]
    turns, weights = np.concatenate(arcs, axis=1)
    us, vs = (np.outer(math.sqrt(size) * np.cos(turns - shift), radii) for size, shift in ((a, 0), (d, angle)))
    heights = [float(g.on_floats(u)) * float(h.on_floats(v)) for u, v in np.stack([us, vs], -1).reshape(-1, 2).tolist()]
    terms = np.outer(weights, masses).ravel() * heights
    return math.fsum(terms), math.fsum(np.abs(terms))


def _legendre(count: int, start: float, end: float) -> list[NDArray[np.float64]]:
    """Return the nodes and the weights of a Gauss-Legendre rule."""
    (nodes, weights), half = _legendre_rule(count), (end - start) / 2
    return [start + half * (1 + nodes), half * weights]
