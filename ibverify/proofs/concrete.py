"""The terms of a proof, evaluated on concrete objects in exact or ball arithmetic.

This extends the exact evaluator to functions and unbounded binders. What cannot be computed is approached from the
side that can reveal a mistake: a `for_all` is taken at sample points, an infimum from above at feasible points, and a
limit far out. So `Truth.FALSE` rests on a counterexample, while a `for_all` is at best `Truth.TIED`.

No evaluation bounds an infimum from below. That takes a solver's certificate, and the two agree if the least value that
is attained here meets the certified bound.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import product
from typing import Any, TypeAlias

from flint import fmpq

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.entries import Objects, boxed
from ibverify.language.evaluation import Evaluation, Finding, Truth, compared, connected
from ibverify.language.exact import Exact
from ibverify.language.formula import Formula, Node
from ibverify.language.interpreter import EVALUATION_ERRORS
from ibverify.language.interval import Interval, UndefinedError
from ibverify.language.scalars import ARITHMETIC, EITHER, ONE, ZERO
from ibverify.proofs import rules
from ibverify.proofs.functions import Function, Number, Value, fixed_functions, key_of, whole

Witnesses: TypeAlias = Sequence[Mapping[Node, Node]]
"""Terms to try for the symbols of an infimum, by each symbol's origin."""

UNBOUNDED = fmpq(10) ** 60
"""Minus this is the lower end of an infimum, of which only an upper bound is ever known."""

_BITS = 200  # A fraction with three times as many, as a recursion makes them, is rounded to these.
_MOST_SAMPLES = 24
_WITNESS_INDICES = 6
_FAR = 2**30, 2**40, 2**50
_NUMBERS = 2, Fraction(1, 2), -1, 1, 0, Fraction(-7, 2)
_COUNTS = 1, 2, 3, 0
_NEARBY = Fraction(49, 50), Fraction(51, 50)


class _Exhausted(BaseException):
    """The work is used up. It passes through supplied functions, which may fail in any other way."""


class World:
    """Values for the free symbols of a proof. `work` is the number of operations that may still be spent on them.

    If infima are `attained`, each stands for the least value found, and otherwise for any value up to that.
    """

    def __init__(
        self, objects: Mapping[Node, Value | bool], work: int, witnesses: Witnesses = (), *, attained: bool = False
    ) -> None:
        self.objects, self.work, self.witnesses, self.attained = dict(objects), work, witnesses, attained
        self.fixed = fixed_functions(*(whole(objects.get(size)) for size in (rules.n, rules.dim)))
        self.known: dict[tuple[object, ...], Value] = {}
        self._free: dict[Node, frozenset[f.Named]] = {}

    def free(self, node: Node) -> frozenset[f.Named]:
        if node not in self._free:
            self._free[node] = lang.free_symbols(node)
        return self._free[node]

    def covers(self, node: Node) -> bool:
        """Return whether each free symbol of the node has a value."""
        return all(symbol in self.objects or isinstance(symbol, lang.Fixed) for symbol in self.free(node))

    def number(self, node: Node, bound: Mapping[Node, Value] | None = None) -> Number:
        """Return an interval for the term, or None if it is undefined, unknown or too much work."""
        try:
            return _Terms(self).within(bound or {}).known_value(node)  # type: ignore[no-any-return]
        except (_Exhausted, RecursionError):
            return None

    def entry(self, array: lang.Terms, index: int) -> Number:
        """Return the same for one entry of an array."""
        return self.number(array.args[2], {array.args[0][0]: Interval.point(index)})

    def truth(self, statement: Formula) -> Truth:
        """Return whether the statement holds, which is unknown if that is too much work."""
        try:
            return _Terms(self).truth(statement)
        except (_Exhausted, RecursionError):
            return Truth.UNKNOWN


class _Terms(Exact):
    """The terms of a proof in one world. Each value holds one interval or one function."""

    longest_range = 2000

    def __init__(self, world: World) -> None:
        super().__init__({})
        self.world, self.bound = world, dict[Node, Value]()

    def within(self, values: Mapping[Node, Any]) -> "_Terms":
        inner = super().within(values)
        inner._outer = None  # The world remembers the costly parts, which is quicker than asking outward for each.
        numbers = {symbol: Interval.point(it) for symbol, it in values.items() if isinstance(it, int)}
        inner.bound = {**self.bound, **values, **numbers}
        return inner

    def lookup(self, symbol: f.Named) -> Any:
        value = self._symbol(symbol)
        found = whole(value) if isinstance(symbol, lang.Index) else value
        if not isinstance(found, int | Interval | Function) or isinstance(found, bool):
            raise UndefinedError(f"{symbol.name} has no value")
        return found if isinstance(found, int) else boxed(found)

    def known_value(self, node: Node) -> Any:
        """Return the interval or the function that a node stands for, or None if it is undefined or unknown."""
        try:
            return self.value(node).item()
        except EVALUATION_ERRORS:
            return None

    def truth(self, statement: Node) -> Truth:
        return _Statements(self).truth(statement)

    def apply(self, kind: type, *operands: Any) -> Objects:
        return boxed(self.table[kind](*operands).item().shortened(_BITS))

    def dims(self, node: Node) -> tuple[int, ...]:
        return ()

    def _at(self, symbols: Sequence[Node], values: Sequence[Value]) -> "_Terms":
        return self.within(dict(zip(symbols, values, strict=True)))

    def _evaluated(self, node: Node) -> Any:
        if isinstance(node, f.Named) and not node.is_size:
            return self.lookup(node)
        if not node.args:
            return super()._evaluated(node)
        self.world.work -= 1
        if self.world.work < 0:
            raise _Exhausted
        if not isinstance(node, lang.Reduction | lang.Binder | f.Root | f.Power):
            found = self._computed(node)
        else:
            free = self.world.free(node)  # A costly part is often the same for all values of an outer index.
            key = node, *((symbol, key_of(value)) for symbol, value in self.bound.items() if symbol in free)
            if key not in self.world.known:
                self.world.known[key] = self._computed(node)
            found = self.world.known[key]
        if found is None:
            raise UndefinedError("the term is undefined or unknown on these objects")
        return boxed(found)

    def _computed(self, node: Node) -> Value:
        if isinstance(node, lang.Apply):
            function, *arguments = map(self.known_value, node.args)
            return function(*arguments) if isinstance(function, Function) else None
        if isinstance(node, lang.Lambda):
            return Function(lambda *arguments: self._applied(node, arguments))
        if isinstance(node, f.Indicator):
            return {Truth.TRUE: ONE, Truth.FALSE: ZERO}.get(self.truth(node.args[0]), EITHER)
        if isinstance(node, lang.Infimum | lang.Limit):
            return self._infimum(node) if isinstance(node, lang.Infimum) else self._limit(node)
        with suppress(*EVALUATION_ERRORS):
            if type(node) in ARITHMETIC:
                return self.apply(type(node), *map(self.value, node.args)).item()  # type: ignore[no-any-return]
            if isinstance(node, lang.Sum) and self.whole(node.terms.args[1]) >= _FAR[0]:
                return self._long_sum(node.terms)
            return super()._evaluated(node).item()  # type: ignore[no-any-return]
        return None

    def _symbol(self, symbol: f.Named) -> Value:
        if symbol in self.bound:
            return self.bound[symbol]
        if not isinstance(symbol, lang.Fixed):
            return self.world.objects.get(symbol)  # type: ignore[return-value]
        if symbol not in self.world.fixed and isinstance(symbol, lang.Definition | lang.Recursion):
            outside = _Terms(self.world)
            self.world.fixed[symbol] = Function(lambda *arguments: outside._unfolded(symbol, *arguments))
        return self.world.fixed.get(symbol)

    def _unfolded(self, function: lang.Definition | lang.Recursion, *arguments: Value) -> Number:
        if isinstance(function, lang.Definition):
            return self._applied(function.body, arguments)
        level = whole(arguments[0])
        if level is None or level < 0:
            return None
        if level == 0:
            return self._applied(function.base, arguments[1:])
        return self._applied(function.step, (Interval.point(level - 1), *arguments[1:]))

    def _applied(self, function: lang.Lambda, arguments: Sequence[Value]) -> Number:
        symbols, body = function.args
        return self._at(symbols, arguments).known_value(body) if len(symbols) == len(arguments) else None

    def _long_sum(self, terms: lang.Terms) -> Number:
        """Return a sum far out in a limit, which is too long to add up, if its terms agree wherever they are tried."""
        (index,), length, body = terms.args
        count = self.whole(length)
        first, *others = (self.within({index: place}).known_value(body) for place in (0, 1, count // 3, count - 1))
        return first * Interval.point(count) if first and all(other == first for other in others) else None

    def _limit(self, node: lang.Limit) -> Number:
        """Return the last of three values far out, widened by the last change, if the changes die away."""
        first, second, last = (self._at(node.args[0], [Interval.point(t)]).known_value(node.args[1]) for t in _FAR)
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
            found = ((place.known_value(body), point) for place, point in places if place.truth(constraint) >= enough)
            return [(value, point) for value, point in found if value]

        found = feasible(self._witnesses(symbols), Truth.TIED)
        if not any(isinstance(symbol, lang.Family) for symbol in symbols):
            found += feasible(self.samples(node), Truth.TRUE)
        if not found:
            return None
        _, best = min(found, key=lambda pair: pair[0].high)
        found += feasible(_neighbours(symbols, best), Truth.TRUE)
        least = min((value for value, _ in found), key=lambda value: value.high)
        if self.world.attained:
            return least
        return None if least.high < -UNBOUNDED else Interval(-UNBOUNDED, least.high)

    def _witnesses(self, symbols: Sequence[lang.Local]) -> Iterator[list[Value]]:
        """Yield the supplied objects for these symbols, and the proof's own witnesses at each of the first indices."""
        origins = [symbol.origin for symbol in symbols]
        if all(origin in self.world.objects for origin in origins):
            yield [self.world.objects[origin] for origin in origins]  # type: ignore[misc]
        for witness in (each for each in self.world.witnesses if list(each) == origins):
            free = frozenset().union(*map(self.world.free, witness.values()))
            indices = [symbol for symbol in free if isinstance(symbol, lang.Index)]
            for place in range(_WITNESS_INDICES if indices else 1):
                yield list(map(self.within(dict.fromkeys(indices, place)).known_value, witness.values()))

    def samples(self, binder: lang.Binder) -> Sequence[Sequence[Value]]:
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


class _Statements(Evaluation):
    """The statements of a proof. Work is scarce, so a part that cannot change the answer is not evaluated."""

    exact: _Terms

    def __init__(self, terms: _Terms) -> None:
        self.exact, self._coarser = terms, None

    def entries(self, statement: Node) -> list[Finding]:
        if isinstance(statement, f.Operator) and not isinstance(statement, lang.ForAll | lang.Whole | lang.Exists):
            return super().entries(statement)
        if isinstance(statement, lang.ForAll):
            return [Finding(self._sampled(statement))]
        if isinstance(statement, lang.Whole):
            known = whole(self.exact.known_value(statement.args[0])) is not None or None
        else:
            known = self.exact.world.objects.get(statement)  # type: ignore[assignment]
        return [Finding(Truth.UNKNOWN if known is None else Truth.TRUE if known else Truth.FALSE)]

    def _compared(self, node: f.Comparison) -> list[Finding]:
        left, right = map(self.exact.known_value, node.args)
        if left is None or right is None:
            return [Finding(Truth.UNKNOWN)]
        # An overlap says something only if both intervals are narrow.
        is_close = max(left.width, right.width) * 20 <= max(left.least_magnitude, right.least_magnitude) + fmpq(1, 1000)
        return [Finding(compared(node, left, right, is_close=is_close))]

    def _connected(self, node: Node) -> list[Finding]:
        if isinstance(node, f.AllOf):
            return [self._conjoined(map(self.finding, node.args))]
        first = self.finding(node.args[0])
        if isinstance(node, f.Implies) and first.truth is Truth.FALSE:
            return [Finding(Truth.TRUE)]
        return [connected(node, [first, *map(self.finding, node.args[1:])])]

    def _conjoined(self, findings: Iterable[Finding]) -> Finding:
        least = Truth.TRUE
        for finding in findings:
            least = min(least, finding.truth)
            if least is Truth.FALSE:
                break
        return Finding(least)

    def _sampled(self, node: lang.ForAll) -> Truth:
        """Return FALSE at a counterexample, and TIED if there is none and some sample that meets the premise holds."""
        symbols, body = node.args
        found = Truth.UNKNOWN
        for values in self.exact.samples(node):
            inside = self.within(dict(zip(symbols, values, strict=True)))
            if isinstance(body, f.Implies) and inside.truth(body.args[0]) is Truth.FALSE:
                continue
            truth = inside.truth(body)
            if truth is Truth.FALSE:
                return truth
            found = max(found, min(truth, Truth.TIED))
        return found


def _neighbours(symbols: Sequence[lang.Local], point: Sequence[Value]) -> Iterator[list[Value]]:
    """Yield the point with the value of one symbol a little smaller, or a little larger."""
    for (place, symbol), factor in product(enumerate(symbols), _NEARBY):
        if not symbol.whole:
            yield [*point[:place], _scaled(point[place], Interval.point(factor)), *point[place + 1 :]]


def _scaled(value: Value, factor: Interval) -> Value:
    if isinstance(value, Function):
        return Function(lambda *arguments: _scaled(value(*arguments), factor))  # type: ignore[arg-type]
    return value and value * factor


def _small_values(symbol: lang.Local) -> list[Value]:
    if not isinstance(symbol, lang.Family):
        return [Interval.point(number) for number in (_COUNTS if symbol.whole else _NUMBERS)]

    def uneven(*arguments: Value) -> Number:
        places = [whole(argument) for argument in arguments]
        return None if None in places else Interval.point((2, -3, 1, 0, 5)[sum(places) % 5])  # type: ignore[arg-type]

    return [Function(lambda *_: Interval.point(1)), Function(uneven)]
