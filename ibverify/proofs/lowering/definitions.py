"""What `let` clauses define, as functions of the proof's language.

A named array becomes a `Definition`, and an iteration a `Recursion`. Either is written out instead where its sizes or
its time are known.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import sympy

from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.formula import ONE, ZERO, Expr, Formula, Node, free_symbols, shape_of
from ibverify.proofs.lowering.terms import Array, Lowering, NotLowerableError

Result = TypeVar("Result")


class LoweringWithDefinitions(Lowering):
    """Also lowers `let` clauses.

    A recursion may have one start, and may use the step before. It may use the same step of another sequence.
    """

    def __init__(self, arrays: Mapping[Node, Array], longest: int) -> None:
        super().__init__(arrays, longest)
        self._functions: dict[Node, Array] = {}
        self._iterations: dict[Node, f.Iteration] = {}
        self._is_defining = False
        self._times: dict[Node, Expr] = {}
        """For each group of sequences whose step is being lowered, the time t from which it goes to t + 1."""

    def context_of(self, node: Node) -> tuple[object, ...]:
        is_in_step = not self._iterations.keys().isdisjoint(free_symbols(node))
        return *super().context_of(node), *(self._times.values() if is_in_step else ())

    def require_value(self, node: Node) -> None:
        if not self._is_defining:
            super().require_value(node)

    def _entry(self, node: Node, *place: Expr) -> Expr:
        is_named_array = isinstance(node, f.Let) and place and free_symbols(node) <= self.arrays.keys()
        if not is_named_array or any(map(self.is_short, self.dims(node))):
            return super()._entry(node, *place)
        (name,), value = node.args
        self.require_value(value)
        if node not in self._functions:
            parameters = _parameters(len(place))
            with self.collecting():
                self._functions[node] = lang.define(name.name, parameters, self.entry(value, *parameters))
        return self._functions[node](*place)

    def item(self, array: Node, index: Expr, place: Sequence[Expr]) -> Expr:
        iteration = self._iterations.get(array, array)
        if not isinstance(iteration, f.Iteration):
            return super().item(array, index, place)
        symbols, position, *steps = iteration.args
        for other, symbol in enumerate(symbols):
            self._iterations[symbol] = f.Iteration(symbols, f.term(other), *steps)
        step = steps[position]
        if index.is_Integer and (self.is_short(index) or index == 0) and symbols not in self._times:
            return self._at_known_time(step, int(index), place)
        return self._at_any_time(iteration, index, place)

    def _at_known_time(self, step: f.Step, time: int, place: Sequence[Expr]) -> Expr:
        """Return an entry of a sequence, which has a value only if all its steps so far have one."""
        (index,), offset, value, *starts = step.args
        first = 0 if starts else int(offset)
        if time < first:
            raise NotLowerableError("An iteration is taken before its start.")
        self.has_written_out |= time > 1
        for turn in range(first, time + 1):
            term = starts[turn] if turn < len(starts) else value
            with self.binding(index, f.term(turn) - offset):
                self.require_value(term)
                entry = self.entry(term, *place)
        return entry

    def _at_any_time(self, iteration: f.Iteration, time: Expr, place: Sequence[Expr]) -> Expr:
        symbols, position, *steps = iteration.args
        if any((step.args[1], len(step.args[3:])) not in ((1, 1), (0, 0)) for step in steps):
            raise NotLowerableError("Only an iteration with one start is lowered at an unknown time.")
        (index,), offset, value, *_ = steps[position].args
        now = self._times.get(symbols)
        if now is None:
            self._define(iteration)
            self._require_steps(iteration, time)
        elif time not in (now, f.Plus(now, ONE)):
            raise NotLowerableError("A step of an iteration looks further back than one step.")
        if offset and (now is None or time == now):
            return self._functions[symbols[position]](time, *place)
        self._times[symbols] = time if now is None else now
        try:
            with self.binding(index, self._times[symbols] if offset else time):
                self.require_value(value)
                return self.entry(value, *place)
        finally:
            if now is None:
                del self._times[symbols]

    def _define(self, iteration: f.Iteration) -> None:
        """Define the sequences of a group that have a start. All take as many indices as the largest needs."""
        symbols, _, *steps = iteration.args
        members = {symbol: step for symbol, step in zip(symbols, steps, strict=True) if step.args[1]}
        if members.keys() <= self._functions.keys():
            return
        parameters = _parameters(max(len(shape_of(step).dims) for step in members.values()))

        def entry(value: Node) -> Expr:
            return self.entry(value, *parameters[: len(shape_of(value).dims)])

        def padded(function: Array, leading: int, *arguments: Expr) -> Expr:
            return function(*arguments, *[ZERO] * (leading + len(parameters) - len(arguments)))

        def following(level: Expr, *previous: Array) -> list[Expr]:
            for symbol, function in zip(members, previous, strict=True):
                self._functions[symbol] = lambda _, *place, function=function: padded(function, 0, *place)
            return [self._in_step(symbols, step, level, entry) for step in members.values()]

        # What the steps need is gathered once they are defined, so nothing that is lowered here may be remembered.
        outer = self._known, self.needs, self._is_defining
        self._known, self.needs, self._is_defining = {}, {}, True
        try:
            bases = [entry(step.args[3]) for step in members.values()]
            functions = lang.recursive([symbol.name for symbol in members], parameters, bases, following)
        finally:
            self._known, self.needs, self._is_defining = outer
        self._functions |= {it: partial(padded, function, 1) for it, function in zip(members, functions, strict=True)}

    def _require_steps(self, iteration: f.Iteration, time: Expr) -> None:
        """Take note that the starts of a group, and all its steps before this time, must have values."""
        symbols, _, *steps = iteration.args
        if not isinstance(time, lang.Index):
            self.require(f.AtLeast(time, ZERO))
        for start in (start for step in steps for start in step.args[3:]):
            self.require_value(start)

        def require(now: Expr) -> Formula:
            for step in steps:
                self._in_step(symbols, step, now, self.require_value)
            return f.equal(0, 0)

        self.over(lang.Every, time, require, "t")

    def _in_step(self, symbols: sympy.Tuple, step: f.Step, now: Expr, lower: Callable[[Node], Result]) -> Result:
        """Lower the value of a step at some time."""
        (index,), _, value, *_ = step.args
        self._times[symbols] = now
        try:
            with self.binding(index, now):
                return lower(value)
        finally:
            del self._times[symbols]


def _parameters(count: int) -> list[lang.Count]:
    return [lang.Count(name) for name in "abc"[:count]]
