"""Compares a proof's meanings and model with what was measured.

A proof is about its meanings, and a measurement about its code. Where a measurement supplies the proof's objects, each
meaning is evaluated on them and must overlap the measured value, and the model must hold. Where it does not, z3 is
asked whether any values of the proof's numbers give the measured ones. Only a certain mismatch counts
against the proof, and only an overlap of narrow intervals counts for it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any, TypeVar

from flint import fmpq

from ibverify.errors import IbverifyError, InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError
from ibverify.language.claim import Claim
from ibverify.language.evaluation import Entries, Truth, Values
from ibverify.language.formula import Formula, Node
from ibverify.language.interval import Interval, nearest_float
from ibverify.language.notation import as_text
from ibverify.proofs import rules
from ibverify.proofs.arithmetic import is_polynomial, solve
from ibverify.proofs.concrete import UNBOUNDED, World
from ibverify.proofs.delegation import FoundProof
from ibverify.proofs.example import has_infimum, written_out
from ibverify.proofs.functions import Value, leaves, supplied, table, whole, widened
from ibverify.proofs.infima import as_facts, closed_infima, equations_of, known_parts, within
from ibverify.proofs.narrowing import alias_of
from ibverify.proofs.proof import Proof, RuleUse, Use
from ibverify.proofs.reading import meanings_of, model_of
from ibverify.verify.engine.measurement import Measurement

T = TypeVar("T")

_MOST = 500  # The instances, and the entries of each, that are evaluated while the work allows.
_CANDIDATES = 24  # The instances whose objects are computed on demand.
_QUESTIONS, _FEW_QUESTIONS = 24, 6  # The instances that are put to z3: while the work allows, and otherwise.
_LONGEST_ARRAY = 4  # That z3 is given entry by entry.
_WORK_EACH, _WORK_CONDITIONS = 30_000, 3_000  # The operations for one instance, and the most for its conditions.
_WORK_ENOUGH, _WORK_MOST = 5_000, 60_000  # For all instances: if three have compared everything, and otherwise.
_TOLERANCES = 1e-9, 1e-3
_NEARLY_ZERO = fmpq(1, 10**6)
_NEAR = Interval.point(-0.01).hull(Interval.point(0.01))


@dataclass(frozen=True)
class MeaningCheck:
    """`mismatch` says how a meaning or the model differs from a measurement, and is empty if none certainly does.

    `uncompared` names the meanings and the parts of the model that no instance could put to the test, and `wanted`
    the objects that a measurement would have to supply for that.
    """

    mismatch: str = ""
    uncompared: tuple[str, ...] = ()
    wanted: tuple[str, ...] = field(default=(), compare=False)


class _Mismatch(IbverifyError):
    """A meaning or the model certainly differs from a measurement."""


def compare_meanings(proof: Proof, measurements: Sequence[Measurement]) -> MeaningCheck:
    """Compare the meanings and the model of a claim's proof with these measurements, as far as the work allows.

    The measurements are those of the instances that met the claim's hypotheses. A proof whose meanings cannot be read
    gives no mismatch, since the checker rejects it with a better message.
    """
    try:
        comparison = Comparison(proof)
    except (ProofError, InputError):
        return MeaningCheck()
    return comparison.run(measurements)


class Comparison:
    """The comparison of one proof's meanings and model with measurements.

    `pending` holds the name of each symbol with a meaning, and of each part of the model, until it is compared. Of the
    claim's `symbols`, the proof reads some as `arrays` and some as single `numbers`. Its own symbols are the `objects`
    that a measurement may supply, and `given` are those that one has. `spent` counts the operations so far.
    """

    def __init__(self, proof: Proof) -> None:
        assert isinstance(proof.target, Claim)
        self.meanings: dict[Any, Any] = meanings_of(proof)
        self.model = model_of(proof)
        self.tolerance = min(max(proof.target.resolution, _TOLERANCES[0]), _TOLERANCES[1])
        self.witnesses, self.equations = _witnesses(proof), equations_of(proof)
        mentioned = frozenset().union(*map(lang.free_symbols, (*self.meanings.values(), *self.model)))
        self.objects = {symbol for symbol in mentioned if isinstance(symbol, lang.Local)}
        self.symbols = sorted({*proof.target.symbols, *(mentioned - self.objects)}, key=lambda symbol: symbol.name)
        self.arrays = {symbol for symbol, meaning in self.meanings.items() if isinstance(meaning, lang.Terms)}
        self.numbers: list[f.Named] = [
            s for s in self.symbols if not isinstance(s, Formula) and (s not in self.arrays or s in mentioned)
        ]
        self.pending: dict[Node, str] = {symbol: symbol.name for symbol in self.symbols if symbol in self.meanings}
        self.pending |= {part: "the model's " + _short(part) for part in self.model}
        self.with_infimum = {item for item in self.pending if has_infimum(self.term_of(item))}
        for item in self.with_infimum:  # A measurement may supply the minimiser.
            infima = lang.substitute(self.term_of(item), {}, lang.DEFINITIONS).atoms(lang.Infimum)
            self.objects |= {symbol.origin for infimum in infima for symbol in infimum.args[0]}
        # Sampled rivals say little of a minimiser. So each infimum in a formula must also meet a certified enclosure.
        formulas = [each for each in (*self.meanings.values(), *self.model) if isinstance(each, Formula)]
        self.infima = sorted({term for each in formulas for term in closed_infima(each)}, key=as_text)
        self.infima = [term for term in self.infima if term not in self.meanings.values()]
        self.pending |= {term: _short(term) for term in self.infima}
        self.may_vanish = set(self.symbols)
        self.given: set[Node] = set()
        self.spent = 0

    def run(self, measurements: Sequence[Measurement]) -> MeaningCheck:
        """Compare the meanings and the model with these measurements, as far as the work allows."""
        try:
            self._compare_all(measurements)
        except _Mismatch as mismatch:
            return MeaningCheck(str(mismatch))
        return MeaningCheck("", tuple(self.pending.values()), self._wanted())

    def _compare_all(self, measurements: Sequence[Measurement]) -> None:
        for measurement in measurements:
            self._check_sorts(measurement.values)
            self.may_vanish -= {s for s in self.may_vanish if _largest(entries_of(measurement.values, s))}
        supplying = self._with_objects(measurements)
        bare: list[tuple[Values, Mapping[Node, object]]] = [(values, {}) for values in self._extremes(measurements)]
        worlds = []
        for count, (values, objects) in enumerate(supplying + bare):
            is_open = count < 3 or self.pending
            if self.spent >= (_WORK_MOST if is_open else _WORK_ENOUGH):
                break
            entries = self._entry_by_entry(self._widened(values))
            worlds += spread([(entry, self._evaluated(entry, objects)) for entry in entries], 3)
        open_items = set(self.pending)
        questions = _QUESTIONS if self.spent < _WORK_ENOUGH else _FEW_QUESTIONS
        for values, world in worlds[:questions] if open_items else ():
            self._solve(values, world, open_items)

    def term_of(self, item: Node) -> Any:
        """Return the meaning of a symbol. A part of the model stands for itself."""
        return self.meanings.get(item, item) if isinstance(item, f.Named) else item

    def name_of(self, item: Node, as_words: Callable[[Node], str]) -> str:
        """Return what a message calls a symbol's meaning, or a part of the model."""
        return f"the meaning of {as_words(item)}" if item in self.meanings else f"the model's {as_words(item)}"

    def _wanted(self) -> tuple[str, ...]:
        """Return the symbols on which all that is pending depends, and that have no value, and the infima."""
        parts: list[Node] = [self.term_of(item) for item in self.pending]
        symbols = {symbol for part in parts for symbol in lang.free_symbols(part) if symbol in self.objects}
        names = {symbol.name for symbol in symbols - self.given if not isinstance(symbol, lang.Fixed)}
        return *sorted(names), *(as_text(term) for term in self.infima if term not in self.given)

    def first_entry(self, values: Values) -> Values:
        """Return measured values as they are compared: widened, and at the first entry if the proof has no array."""
        return next(self._entry_by_entry(self._widened(values)))

    def notices(self, values: Values, given: Mapping[Node, object]) -> bool:
        """Return whether the meanings or the model certainly differ from these values, beside the given objects."""
        try:
            self._solve(values, self._evaluated(values, given), {*self.meanings, *self.model}, explains=False)
        except _Mismatch:
            return True
        return False

    def _check_sorts(self, values: Values) -> None:
        """An array must not be read as one number beside other arrays, and a real number not as a whole one."""
        for symbol in self.numbers if self.arrays else ():
            length = len(entries_of(values, symbol))
            if length > 1:
                raise _Mismatch(
                    f"The proof reads {symbol.name} as one number, but it is measured as {length}. "
                    "Give it the meaning Entries(count, entry)."
                )
        for symbol, meaning in self.meanings.items():
            length = len(entries_of(values, symbol))
            if symbol in self.arrays and meaning.length.is_Integer and length not in (0, meaning.length):
                self._differs(f"the length of {symbol.name}", str(meaning.length), str(length), values)
            if lang.is_whole(meaning.args[2] if symbol in self.arrays else meaning):
                for entry in filter(None, entries_of(values, symbol)):
                    if entry.low.ceil() > entry.high:
                        raise _Mismatch(
                            f"The proof reads {symbol.name} as a whole number, but it is measured as {_text(entry)}."
                        )

    def objects_of(self, measurement: Measurement) -> dict[Node, Any]:
        """Return those of a measurement's objects that this proof speaks of."""
        given = measurement.objects() if callable(measurement.objects) else measurement.objects
        return {key: value for key, value in (given or {}).items() if key in self.objects or key in self.infima}

    def _with_objects(self, measurements: Sequence[Measurement]) -> list[tuple[Values, Mapping[Node, object]]]:
        """Return instances that supply objects. The smallest of each shape come first, and then any others."""
        shapes: dict[object, list[tuple[Values, Mapping[Node, object]]]] = {}
        having = [each for each in measurements if each.objects]
        for measurement in spread(having, _CANDIDATES if any(callable(each.objects) for each in having) else _MOST):
            objects = self.objects_of(measurement)
            if objects:
                sizes = [len(list(leaves(value))) for value in objects.values()]
                counts = [float(value) for symbol, value in objects.items() if _is_count(symbol, value)]
                shapes.setdefault((sum(sizes) + sum(counts), *sizes, *counts), []).append((measurement.values, objects))
        ordered = [shapes[shape] for shape in sorted(shapes)]  # type: ignore[type-var]
        # The very smallest say little, as a network of depth 1 has no recursion. So one from the middle leads.
        if ordered:
            ordered.insert(0, ordered.pop(len(ordered) // 2))
        return [alike[0] for alike in ordered] + [other for alike in ordered for other in alike[1:]]

    def _extremes(self, measurements: Sequence[Measurement]) -> list[Values]:
        """Return two ordinary instances, those at which some quantity is least or greatest, and further ones."""
        ordinary = spread(measurements, _CANDIDATES)
        chosen = ordinary[len(ordinary) // 3 :: max(1, len(ordinary) // 3)][:2]
        for extreme in (min, max):
            for symbol in self.symbols:
                known = {
                    each: entry.low for each in measurements for entry in entries_of(each.values, symbol)[:1] if entry
                }
                chosen += [extreme(known, key=known.__getitem__)] if known else []
        return [measurement.values for measurement in dict.fromkeys([*chosen, *ordinary, *measurements])][:_MOST]

    def _widened(self, values: Values) -> Values:
        """Return the measured values with room for the claim's resolution, and for rounding where terms cancelled."""
        arrays = _measured_among(self.symbols, values)
        sizes = {s: max((nearest_float(e.least_magnitude) for e in a if e), default=0.0) for s, a in arrays.items()}
        errors = {s: min(self.tolerance * size + 1e-13 * max(sizes.values()), 1e300) for s, size in sizes.items()}
        return {**values, **{s: tuple(e and widened(e, errors[s]) for e in a) for s, a in arrays.items()}}

    def _entry_by_entry(self, values: Values) -> Iterator[Values]:
        """Yield the instance. A proof with no array at all speaks of any one entry, so then yield each of those."""
        arrays = _measured_among(self.numbers, values)
        for place in spread(range(max(map(len, arrays.values()), default=1)), _MOST):
            yield {**values, **{symbol: (entries[place % len(entries)],) for symbol, entries in arrays.items()}}

    def _evaluated(self, values: Values, given: Mapping[Node, object]) -> World:
        """Compare all that can be evaluated from the given objects, and from the symbols that name a quantity."""
        objects: dict[Any, Value | bool] = {}
        for symbol in (symbol for symbol in self.symbols if symbol in values):
            measured, meaning = values[symbol], self.meanings.get(symbol, symbol)
            alias = alias_of(meaning)
            if symbol in self.arrays and isinstance(measured, tuple):
                objects.setdefault(alias, table(measured))
                objects.setdefault(alias_of(meaning.length), Interval.point(len(measured)))
            else:
                objects[symbol] = measured[0] if isinstance(measured, tuple) else measured
                objects.setdefault(alias, objects[symbol])
        objects |= {symbol: supplied(symbol, value, self.tolerance) for symbol, value in given.items()}
        enclosures = {term: objects.pop(term) for term in self.infima if term in objects}
        objects = {symbol: value for symbol, value in objects.items() if symbol is not None and value is not None}
        self.given |= {*objects, *enclosures}
        world = World(objects, _WORK_EACH, self.witnesses)
        known = [s for s, meaning in self.meanings.items() if world.covers(meaning) and values.get(s) is not None]
        for symbol in (symbol for symbol in known if not isinstance(symbol, f.Condition)):
            self._compare(symbol, values, world)
            if symbol in self.with_infimum and symbol not in self.arrays:
                self._compare_by_equations(symbol, values, world)
        for part in filter(world.covers, self.model):
            truth = world.truth(part)
            if truth is Truth.FALSE:
                raise _Mismatch(f"The proof's model assumes {_short(part)}, which fails{self._where(values)}.")
            if truth >= Truth.TIED and part not in self.with_infimum:
                self.pending.pop(part, None)
        self.spent += _WORK_EACH - world.work
        world.work = _WORK_CONDITIONS  # A condition such as "is a minimiser" can use up any amount, and stay unknown.
        for symbol in (symbol for symbol in known if isinstance(symbol, f.Condition)):
            self._compare(symbol, values, world)
        self.spent += _WORK_CONDITIONS - world.work
        self._compare_infima(values, world, enclosures)
        return world

    def _compare_infima(self, values: Values, world: World, enclosures: Mapping[Node, object]) -> None:
        """Compare from below: the least value that a feasible point attains must meet the measured lower bound."""
        attained = World(world.objects, _WORK_EACH, self.witnesses, attained=True)
        for term, enclosure in enclosures.items():
            least = attained.number(term) if term in self.pending else None
            if least and isinstance(enclosure, Interval):
                if isinstance(term, lang.Infimum) and least.high < enclosure.low:
                    self._differs(_short(term), f"at most {_text(least)}", _text(enclosure), values)
                if _agree([least], [enclosure], floor=_NEARLY_ZERO):
                    del self.pending[term]
        for item in [item for item in self.pending if item in self.with_infimum]:
            meaning, measured = self.term_of(item), values.get(item) if isinstance(item, f.Named) else None
            measured = True if item in self.model else measured
            if measured is None or not world.covers(meaning):
                continue
            if isinstance(measured, tuple):
                agrees = _agree(self._meant(item, measured, attained), measured, self._floor(item, values))
            else:
                truth = attained.truth(meaning)
                agrees = truth >= Truth.TIED if measured else truth is Truth.FALSE
            if agrees:
                del self.pending[item]
        self.spent += _WORK_EACH - attained.work

    def _floor(self, symbol: Node, values: Values) -> fmpq:
        """Return how near 0 a quantity must be for a meaning of 0 to agree with it.

        That both are 0 says nothing of a factor. So it counts only if the quantity is never measured as anything else.
        """
        largest = max(_largest(entries_of(values, each)) for each in self.symbols)
        return _NEARLY_ZERO * (largest or 1) if symbol in self.may_vanish else fmpq(0)

    def _meant(self, symbol: Node, measured: Entries, world: World) -> list[Interval | None]:
        meaning = self.term_of(symbol)
        if symbol in self.arrays:
            return [world.entry(meaning, index) for index in range(len(measured))]
        return [world.number(meaning)] * len(measured)

    def _compare(self, symbol: f.Named, values: Values, world: World) -> None:
        meaning, measured = self.meanings[symbol], values[symbol]
        if not isinstance(measured, tuple):
            truth = world.truth(meaning)
            if truth is (Truth.FALSE if measured else Truth.TRUE):
                self._differs(symbol.name, str(not measured), str(measured), values)
            if truth is not Truth.UNKNOWN and symbol not in self.with_infimum:
                self.pending.pop(symbol, None)
            return
        count = whole(world.number(meaning.length)) if symbol in self.arrays else None
        if count not in (None, len(measured)):
            self._differs(f"the length of {symbol.name}", str(count), str(len(measured)), values)
        meant = self._meant(symbol, measured, world)
        for index, (value, entry) in enumerate(zip(meant, measured, strict=True)):
            if value and entry and (value - entry).least_magnitude > 0:
                name = f"entry {index} of {symbol.name}" if symbol in self.arrays else symbol.name
                self._differs(name, _text(value), _text(entry), values)
        if _agree(meant, measured, self._floor(symbol, values)):
            self.pending.pop(symbol, None)

    def _compare_by_equations(self, symbol: f.Named, values: Values, world: World) -> None:
        """Compare a meaning that has an infimum with the value that the proof's equations leave for it."""
        meaning, equations = self.meanings[symbol], [each for each in self.equations if world.covers(each)]
        measured = entries_of(values, symbol)[0]
        if not (equations and measured):
            return
        facts = [*equations, *(fact for node in (meaning, *equations) for fact in as_facts(known_parts(node, world)))]
        if solve([*facts, within(meaning, measured)]).is_possible is False:
            raise _Mismatch(
                f"By the proof's meanings and steps {symbol.name} cannot be {_text(measured)}, "
                f"as it is measured{self._where(values)}."
            )
        near = measured + abs(measured) * _NEAR
        if symbol in self.pending and solve([*facts, ~within(meaning, near)]).is_possible is False:
            del self.pending[symbol]

    def _solve(self, values: Values, world: World, open_items: set[Node], *, explains: bool = True) -> None:
        """Ask z3 for values of the symbols that have no object, with which meanings and model fit the measurement."""
        items: dict[Node, Formula] = {part: part for part in self.model}
        for symbol in self.meanings:
            stated = self._as_measured(symbol, values.get(symbol))
            if stated:
                items[symbol] = f.all_of(*stated)
        given = {symbol: whole(value) for symbol, value in world.objects.items() if isinstance(symbol, lang.Count)}
        counts = {symbol: f.term(count) for symbol, count in given.items() if count in range(_LONGEST_ARRAY + 1)}
        opened = {item: lang.substitute(formula, {}, lang.DEFINITIONS) for item, formula in items.items()}
        facts: dict[Node, Any] = {
            item: written_out(lang.substitute(formula, counts))
            for item, formula in opened.items()
            if not formula.atoms(lang.Fixed, lang.ForAll, lang.Infimum, lang.Limit, lang.Lambda)
        }
        unknown = [item for item in facts if item in open_items and not world.covers(items[item])]
        if not unknown:
            return
        world.work = _WORK_CONDITIONS
        parts = {term: value for item in unknown for term, value in known_parts(facts[item], world).items()}
        parts = {term: value for term, value in parts.items() if not is_polynomial(term)}
        known = as_facts({symbol: value for symbol, value in world.objects.items() if isinstance(value, Interval)})
        known += as_facts(parts)
        answer = solve([*known, *facts.values()]).is_possible
        if answer is False:
            needed = dict(facts)
            for item in facts if explains else ():
                if solve([*known, *(fact for other, fact in needed.items() if other != item)]).is_possible is False:
                    del needed[item]
            names = [self.name_of(item, _short) for item in needed]
            raise _Mismatch(f"No values of the proof's symbols satisfy {' and '.join(names)}{self._where(values)}.")
        for item in unknown if answer else ():
            # A family that nothing measures would fit almost any number, so a solution with one says nothing.
            fact, measured = facts[item].xreplace(dict.fromkeys(parts, f.term(1))), entries_of(values, item)
            is_telling = is_polynomial(fact) and fact.atoms(lang.Family) <= set(map(alias_of, self.meanings.values()))
            is_narrow = not measured or _agree(measured, measured, self._floor(item, values))
            if is_telling and is_narrow and len(measured) <= _LONGEST_ARRAY:
                self.pending.pop(item, None)

    def _as_measured(self, symbol: f.Named, measured: Entries | bool | None) -> list[Formula]:
        """State that the symbol's meaning has the measured value."""
        meaning = self.meanings[symbol]
        if not isinstance(measured, tuple):
            return [] if measured is None else [meaning if measured else ~meaning]
        if symbol not in self.arrays:
            return [within(meaning, entry) for entry in measured if entry]
        entries = [within(meaning.at(i), entry) for i, entry in enumerate(measured[:_LONGEST_ARRAY]) if entry]
        return [f.equal(meaning.length, len(measured)), *entries]

    def _differs(self, name: str, meant: str, measured: str, values: Values) -> None:
        raise _Mismatch(
            f"By the proof's meanings {name} is {meant}, but it is measured as {measured}{self._where(values)}."
        )

    def _where(self, values: Values) -> str:
        arrays = _measured_among(self.symbols, values)
        numbers = [(symbol, entries[0]) for symbol, entries in arrays.items() if len(entries) == 1 and entries[0]]
        return " at " + ", ".join(f"{symbol.name} = {_text(entry)}" for symbol, entry in numbers) if numbers else ""


def _agree(meant: Sequence[Interval | None], measured: Sequence[Interval | None], floor: fmpq) -> bool:
    """Return whether the intervals overlap, and are so narrow that an error of 5% of the largest would have shown."""
    room = _largest(measured) / 20 or floor
    return all(
        value and entry and (value - entry).least_magnitude == 0 and value.hull(entry).width < room
        for value, entry in zip(meant, measured, strict=True)
    )


def _largest(entries: Sequence[Interval | None]) -> fmpq:
    return max((entry.least_magnitude for entry in entries if entry), default=fmpq(0))


def _witnesses(proof: Proof) -> list[dict[Node, Node]]:
    """Return the feasible points with which the proof, and those that it uses, bound their infima."""
    proofs, found = [proof], []
    for each in proofs:
        for reason in (*(reason for step in each.steps for reason in step.reasons), *each.closing):
            if isinstance(reason, Use) and reason.proof not in proofs and not isinstance(reason.proof, FoundProof):
                proofs.append(reason.proof)
            elif isinstance(reason, RuleUse) and reason.rule is rules.infimum_between and reason.arguments[2:]:
                infimum, _, *witness = reason.arguments
                symbols = infimum.args[0] if isinstance(infimum, lang.Infimum) else ()
                found.append({symbol.origin: value for symbol, value in zip(symbols, witness, strict=False)})
    return found


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most this many of the items, evenly spaced."""
    return list(items[:: max(1, -(-len(items) // most))])


def entries_of(values: Values, symbol: Node) -> Entries:
    """Return the measured entries of a quantity, and none for a condition or a symbol that was not measured."""
    measured = values.get(symbol) if isinstance(symbol, f.Named) else None
    return measured if isinstance(measured, tuple) else ()


def _measured_among(symbols: Sequence[f.Named], values: Values) -> dict[f.Named, Entries]:
    return {symbol: entries_of(values, symbol) for symbol in symbols if entries_of(values, symbol)}


def _is_count(symbol: Node, value: object) -> bool:
    return isinstance(symbol, lang.Count) and hasattr(value, "__index__")


def _is_upper_bound(value: Interval) -> bool:
    return bool(value.low**2 > UNBOUNDED > value.high**2)


def _short(part: Node) -> str:
    return shorten(as_text(part), 70, placeholder=" ...")


def _text(value: Interval) -> str:
    low, high = (f"{end:.6g}" for end in value.floats())
    return f"at most {high}" if _is_upper_bound(value) else low if low == high else f"{low} to {high}"
