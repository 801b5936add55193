"""The terms of a proof, evaluated on concrete objects in exact or ball arithmetic.

This extends the reading `INTERVALS` to functions and unbounded binders. What cannot be computed is approached from the
side that can reveal a mistake: a `for_all` is taken at sample points, an infimum from above at feasible points, and a
limit far out. So `Truth.FALSE` rests on a counterexample, while a `for_all` is at best `Truth.TIED`.

No evaluation bounds an infimum from below. That takes a solver's certificate, and the two agree if the least value that
is attained here meets the certified bound.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from itertools import product
from typing import TypeAlias

import sympy
from flint import arb, ctx, fmpq

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.evaluation import INTERVALS, Entries, Evaluation, Truth
from ibverify.language.formula import Formula, Part
from ibverify.language.interval import Interval, UndefinedError
from ibverify.proofs import rules
from ibverify.proofs.functions import Function, Number, Value, fixed_functions, key_of, whole

Witnesses: TypeAlias = Sequence[Mapping[Part, Part]]
"""Terms to try for the symbols of an infimum, by each symbol's origin."""

UNBOUNDED = fmpq(10) ** 60
"""Minus this is the lower end of an infimum, of which only an upper bound is ever known."""

_LONGEST_RANGE = 2000
_MOST_BITS = 600
_MOST_SAMPLES = 24
_WITNESS_INDICES = 6
_FAR = 2**30, 2**40, 2**50
_NUMBERS = 2, Fraction(1, 2), -1, 1, 0, Fraction(-7, 2)
_COUNTS = 1, 2, 3, 0
_NEARBY = Fraction(49, 50), Fraction(51, 50)
_OPPOSITE = {Truth.TRUE: Truth.FALSE, Truth.FALSE: Truth.TRUE}
_INDICATED = {Truth.TRUE: Interval.point(1), Truth.FALSE: Interval.point(0)}
_FOLDS: dict[type, tuple[Callable[[Interval, Interval], Interval], Number]] = {
    lang.Sum: (Interval.__add__, Interval.point(0)),
    lang.Product: (Interval.__mul__, Interval.point(1)),
    lang.Minimum: (Interval.minimum, None),
}


class _Exhausted(BaseException):
    """The work is used up. It passes through supplied functions, which may fail in any other way."""


class World:
    """Values for the free symbols of a proof. `work` is the number of operations that may still be spent on them.

    If infima are `attained`, each stands for the least value found, and otherwise for any value up to that.
    """

    def __init__(
        self, objects: Mapping[Part, Value | bool], work: int, witnesses: Witnesses = (), *, attained: bool = False
    ) -> None:
        self.objects, self.work, self.witnesses, self.attained = dict(objects), work, witnesses, attained
        self.fixed = fixed_functions(*(whole(objects.get(size)) for size in (rules.n, rules.dim)))
        self.known: dict[tuple[object, ...], Value] = {}
        self._free: dict[Part, frozenset[f.Named]] = {}

    def free(self, node: Part) -> frozenset[f.Named]:
        if node not in self._free:
            self._free[node] = lang.free_symbols(node)
        return self._free[node]

    def covers(self, node: Part) -> bool:
        """Return whether each free symbol of the node has a value."""
        return all(symbol in self.objects or isinstance(symbol, lang.Fixed) for symbol in self.free(node))

    def number(self, node: Part, bound: Mapping[Part, Value] | None = None) -> Number:
        """Return an interval for the term, or None if it is undefined, unknown or too much work."""
        try:
            return _Place({}, world=self, bound=bound or {}).number(node)
        except (_Exhausted, RecursionError):
            return None

    def entry(self, array: lang.Terms, index: int) -> Number:
        """Return the same for one entry of an array."""
        return self.number(array.args[2], {array.args[0][0]: Interval.point(index)})

    def truth(self, statement: Formula) -> Truth:
        """Return whether the statement holds, which is unknown if that is too much work."""
        try:
            return _Place({}, world=self).truth(statement)
        except (_Exhausted, RecursionError):
            return Truth.UNKNOWN


@dataclass(frozen=True, kw_only=True)
class _Place(Evaluation):
    """An evaluation under binders, whose symbols have the values `bound`."""

    world: World
    bound: Mapping[Part, Value] = field(default_factory=dict)

    def value(self, node: Part) -> Entries:
        return (self.number(node),)

    def number(self, node: Part) -> Number:
        value = self.meaning(node)
        return value if isinstance(value, Interval) else None

    def meaning(self, node: Part) -> Value:
        """Return the number or the function that a node stands for."""
        if isinstance(node, sympy.Rational):
            return Interval.point(fmpq(node.p, node.q))
        if isinstance(node, f.Named):
            return self._symbol(node)
        self.world.work -= 1
        if self.world.work < 0:
            raise _Exhausted
        if not isinstance(node, lang.Reduction | lang.Binder | f.Root | f.Power):
            return self._computed(node)
        free = self.world.free(node)  # A costly part is often the same for all values of the innermost index.
        key = node, *((symbol, key_of(value)) for symbol, value in self.bound.items() if symbol in free)
        if key not in self.world.known:
            self.world.known[key] = self._computed(node)
        return self.world.known[key]

    def truth(self, statement: Part) -> Truth:
        kind, parts = type(statement), statement.args
        if isinstance(statement, f.Comparison):
            return _compared(statement, *map(self.number, parts))
        if kind is f.Not:
            return _OPPOSITE.get(self.truth(parts[0]), Truth.UNKNOWN)
        if kind is f.AnyOf:
            return max(map(self.truth, parts))
        if kind is f.Implies:
            premise = self.truth(parts[0])
            conclusion = Truth.TRUE if premise is Truth.FALSE else self.truth(parts[1])
            return conclusion if premise is Truth.TRUE else max(conclusion, Truth.UNKNOWN)
        if kind is f.AllOf:
            return _all(map(self.truth, parts))
        if kind is lang.Every:
            places = self._range(statement)
            return Truth.UNKNOWN if places is None else _all(place.truth(parts[2]) for place in places)
        if kind is lang.ForAll:
            return self._sampled(statement)
        if kind is lang.Whole:
            return Truth.UNKNOWN if whole(self.number(parts[0])) is None else Truth.TRUE
        known = self.world.objects.get(statement)
        return Truth.UNKNOWN if known is None else Truth.TRUE if known else Truth.FALSE

    def _at(self, symbols: Sequence[Part], values: Sequence[Value]) -> "_Place":
        bound = {**self.bound, **dict(zip(symbols, values, strict=True))}
        return _Place({}, world=self.world, bound=bound)

    def _symbol(self, symbol: f.Named) -> Value:
        if symbol in self.bound:
            return self.bound[symbol]
        if not isinstance(symbol, lang.Fixed):
            return self.world.objects.get(symbol)  # type: ignore[return-value]
        if symbol not in self.world.fixed and isinstance(symbol, lang.Definition | lang.Recursion):
            outside = _Place({}, world=self.world)
            self.world.fixed[symbol] = Function(lambda *arguments: outside._unfolded(symbol, *arguments))
        return self.world.fixed.get(symbol)

    def _unfolded(self, function: lang.Definition | lang.Recursion, *arguments: Value) -> Number:
        if isinstance(function, lang.Definition):
            return self._applied(function.body, arguments)
        if (level := whole(arguments[0])) is None or level < 0:
            return None
        if level == 0:
            return self._applied(function.base, arguments[1:])
        return self._applied(function.step, (Interval.point(level - 1), *arguments[1:]))

    def _applied(self, function: lang.Lambda, arguments: Sequence[Value]) -> Number:
        symbols, body = function.args
        return self._at(symbols, arguments).number(body) if len(symbols) == len(arguments) else None

    def _computed(self, node: Part) -> Value:
        if isinstance(node, lang.Apply):
            function, *arguments = map(self.meaning, node.args)
            return function(*arguments) if isinstance(function, Function) else None
        if isinstance(node, lang.Lambda):
            return Function(lambda *arguments: self._applied(node, arguments))
        if isinstance(node, f.Indicator):
            return _INDICATED.get(self.truth(node.args[0]), Interval(fmpq(0), fmpq(1)))
        if isinstance(node, lang.Infimum | lang.Limit):
            return self._infimum(node) if isinstance(node, lang.Infimum) else self._limit(node)
        return _shortened(self._folded(node) if type(node) in _FOLDS else INTERVALS[type(node)](self, node)[0])

    def _range(self, node: lang.Ranged) -> "Iterator[_Place] | None":
        count = whole(self.number(node.args[1]))
        if count is None or count > _LONGEST_RANGE:
            return None
        return (self._at(node.args[0], [Interval.point(index)]) for index in range(count))

    def _folded(self, node: lang.Reduction) -> Number:
        (symbols, length, body), (combine, empty) = node.terms.args, _FOLDS[type(node)]
        if (places := self._range(node.terms)) is not None:
            terms = [place.number(body) for place in places]
            return None if any(term is None for term in terms) else reduce(combine, terms) if terms else empty  # type: ignore[arg-type]
        if not (isinstance(node, lang.Sum) and (count := whole(self.number(length)) or 0) >= _FAR[0]):
            return None
        # Far out in a limit, a sum is too long to add up. If its terms agree wherever they are tried, it is a product.
        first, *others = (self._at(symbols, [Interval.point(i)]).number(body) for i in (0, 1, count // 3, count - 1))
        return first * Interval.point(count) if first and all(other == first for other in others) else None

    def _limit(self, node: lang.Limit) -> Number:
        """Return the last of three values far out, widened by the last change, if the changes die away."""
        first, second, last = (self._at(node.args[0], [Interval.point(t)]).number(node.args[1]) for t in _FAR)
        if not (first and second and last) or (last - second).least_magnitude * 10 > abs(second - first).high:
            return None
        change = abs(last - second).high
        return Interval(last.low - change, last.high + change)

    def _infimum(self, node: lang.Infimum) -> Number:
        """Return the least value at any feasible point that is found, or an interval that ends there.

        The points are the witnesses, samples if the symbols are numbers, and the neighbours of the best of those.
        """
        symbols, constraint, body = node.args

        def feasible(points: Iterable[Sequence[Value]], enough: Truth) -> list[tuple[Interval, Sequence[Value]]]:
            places = ((self._at(symbols, point), point) for point in points)
            found = ((place.number(body), point) for place, point in places if place.truth(constraint) >= enough)
            return [(value, point) for value, point in found if value]

        found = feasible(self._witnesses(symbols), Truth.TIED)
        if not any(isinstance(symbol, lang.Family) for symbol in symbols):
            found += feasible(self._samples(node), Truth.TRUE)
        if not found:
            return None
        _, best = min(found, key=lambda pair: pair[0].high)
        found += feasible(_neighbours(symbols, best), Truth.TRUE)
        least = min((value for value, _ in found), key=lambda value: value.high)
        if self.world.attained:
            return least
        return None if least.high < -UNBOUNDED else Interval(-UNBOUNDED, least.high)

    def _witnesses(self, symbols: Sequence[Part]) -> Iterator[list[Value]]:
        """Yield the supplied objects for these symbols, and the proof's own witnesses at each of the first indices."""
        origins = [symbol.origin for symbol in symbols]
        if all(origin in self.world.objects for origin in origins):
            yield [self.world.objects[origin] for origin in origins]  # type: ignore[misc]
        for witness in (each for each in self.world.witnesses if list(each) == origins):
            free = frozenset().union(*map(self.world.free, witness.values()))
            indices = [symbol for symbol in free if isinstance(symbol, lang.Index)]
            for index in range(_WITNESS_INDICES if indices else 1):
                yield list(map(self._at(indices, [Interval.point(index)] * len(indices)).meaning, witness.values()))

    def _sampled(self, node: lang.ForAll) -> Truth:
        """Return FALSE at a counterexample, and TIED if there is none and some sample that meets the premise holds."""
        symbols, body = node.args
        found = Truth.UNKNOWN
        for place in (self._at(symbols, values) for values in self._samples(node)):
            if isinstance(body, f.Implies) and place.truth(body.args[0]) is Truth.FALSE:
                continue
            if (truth := place.truth(body)) is Truth.FALSE:
                return truth
            found = max(found, min(truth, Truth.TIED))
        return found

    def _samples(self, binder: lang.Binder) -> Sequence[Sequence[Value]]:
        """Return some values for the bound symbols: their own objects, others that the binder mentions, small ones."""
        around = sorted(self.world.free(binder), key=lambda symbol: symbol.name)
        choices = []
        for symbol in binder.args[0]:
            alike = [other for other in around if not isinstance(other, lang.Fixed) and lang.fits(symbol, other)]
            values = [*(self._symbol(other) for other in (symbol.origin, *alike)), *_small_values(symbol)]
            choices.append([value for value in dict.fromkeys(values) if value is not None])
        samples = list(product(*choices))
        # A stride that is 1 more than a multiple of the last symbol's choices meets all of those.
        stride = 1 + len(samples) // _MOST_SAMPLES // len(choices[-1]) * len(choices[-1]) if choices else 1
        return samples[::stride]


def _neighbours(symbols: Sequence[lang.Local], point: Sequence[Value]) -> Iterator[list[Value]]:
    """Yield the point with the value of one symbol a little smaller, or a little larger."""
    for (place, symbol), factor in product(enumerate(symbols), _NEARBY):
        if not symbol.whole:
            yield [*point[:place], _scaled(point[place], Interval.point(factor)), *point[place + 1 :]]


def _scaled(value: Value, factor: Interval) -> Value:
    if isinstance(value, Function):
        return Function(lambda *arguments: (entry := value(*arguments)) and entry * factor)
    return value and value * factor


def _small_values(symbol: lang.Local) -> list[Value]:
    if not isinstance(symbol, lang.Family):
        return [Interval.point(number) for number in (_COUNTS if symbol.whole else _NUMBERS)]

    def uneven(*arguments: Value) -> Number:
        places = [whole(argument) for argument in arguments]
        return None if None in places else Interval.point((2, -3, 1, 0, 5)[sum(places) % 5])  # type: ignore[arg-type]

    return [Function(lambda *_: Interval.point(1)), Function(uneven)]


def _all(truths: Iterator[Truth]) -> Truth:
    least = Truth.TRUE
    for truth in truths:
        if (least := min(least, truth)) is Truth.FALSE:
            break
    return least


def _compared(node: f.Comparison, left: Number, right: Number) -> Truth:
    """Return the truth of a comparison. Sides that overlap are tied, if they are narrow enough for that to matter."""
    if left is None or right is None:
        return Truth.UNKNOWN
    gap = left - right if isinstance(node, f.AtLeast | f.Above) else right - left
    if isinstance(node, f.Below | f.Above):
        return Truth.TRUE if gap.low > 0 else Truth.FALSE if gap.high <= 0 else Truth.UNKNOWN
    if gap.high < 0 or (gap.low > 0 and isinstance(node, f.Equal)):
        return Truth.FALSE
    if gap.low >= 0 and not (gap.width and isinstance(node, f.Equal)):
        return Truth.TRUE
    return Truth.TIED if is_narrow(left, right) and is_narrow(right, left) else Truth.UNKNOWN


def is_narrow(value: Interval, beside: Interval) -> bool:
    """Return whether an interval is narrow enough that its overlap with another says something."""
    return bool(value.width * 20 <= max(value.least_magnitude, beside.least_magnitude) + fmpq(1, 1000))


def _shortened(value: Number) -> Number:
    """Round outward an interval whose ends have grown long, as they do in a recursion."""
    if value is None or max(value.low.height_bits(), value.high.height_bits()) <= _MOST_BITS:
        return value
    try:
        with ctx.workprec(128):
            return Interval.from_ball(arb(value.low)).hull(Interval.from_ball(arb(value.high)))
    except UndefinedError:
        return None
