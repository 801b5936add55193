"""Whether a proof is tied to the measurements: its meanings agree with them, and could have failed to.

Some meanings fit any numbers that meet the conclusion. For the claim `after <= before`, let `after` mean
`before - y^2`. Some y always fits, so the comparison only repeats the claim's own test, and the proof adds nothing to
it. Nor does it help to supply y, if that is computed from the two values. So a quantity is moved a little, up and down,
and within the conclusion where that is an equation. Only what the instance fixed beforehand is held still, and the
comparison must notice. An accident of one instance, such as a step size of 0, is outvoted by the others.

The conclusion can also hide in a case that no instance reaches, as in `smaller(before, ...)`. So each case of a meaning
that the hypotheses allow must be compared on some instance. So must a sum of several terms, since with one term the sum
of squares is also the square of the sum, and their mean, and the greatest.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from itertools import permutations
from numbers import Real
from textwrap import shorten
from typing import Any

from ibverify.errors import InputError
from ibverify.language import binders as lang
from ibverify.language import formula as f
from ibverify.language.binders import ProofError, free_symbols
from ibverify.language.evaluation import Values
from ibverify.language.formula import Formula, Node
from ibverify.language.interval import Interval, nearest_float
from ibverify.language.notation import as_text
from ibverify.proofs.arithmetic import solve
from ibverify.proofs.concrete import World
from ibverify.proofs.functions import leaves, whole, widened
from ibverify.proofs.goal import Goal
from ibverify.proofs.infima import as_facts, known_parts
from ibverify.proofs.narrowing import alias_of, has_family, in_lengths
from ibverify.proofs.proof import Proof
from ibverify.proofs.reading import hypotheses_of, meanings_of, model_of, read, statement_of
from ibverify.verify.engine.laboratory import Sample
from ibverify.verify.engine.meanings import Comparison, MeaningCheck, entries_of, spread

_INSTANCES, _MOST_FOR_A_CASE = 7, 40
_CLEARLY = Fraction(1, 10**6)
_LONGEST_THEOREM = 400
_LARGEST_MOVE, _MOVE_OVER_ERROR = 0.02, 1000  # As a share of the value, and as a multiple of the widest error bar.
_AROUND = Interval.point(Fraction(1, 2)).hull(Interval.point(Fraction(3, 2)))


def check_ties(proof: Proof, samples: Sequence[Sample]) -> tuple[str, str]:
    """Return how a proof's meanings differ from these instances' measurements, and why they are not tied to them.

    Both are empty if all is well, and also for a proof that cannot be read, which the checker rejects.
    """
    try:
        hypotheses, statement = hypotheses_of(proof), statement_of(proof)
    except (ProofError, InputError):
        return "", ""
    comparison = Comparison(proof)
    check = comparison.run([sample.measurement for sample in samples if sample.measurement])
    if check.mismatch:
        return check.mismatch, ""
    objection = _uncompared(check) or _Moves(proof, comparison, samples).objection() or _unreached(proof, samples)
    if not objection:
        return "", ""
    theorem = f.Implies(f.all_of(*hypotheses), statement) if hypotheses else statement
    return "", f"It shows only that {shorten(as_text(theorem), _LONGEST_THEOREM, placeholder=' ...')}. {objection}"


def _uncompared(check: MeaningCheck) -> str:
    if not check.uncompared:
        return ""
    remedy = "That needs small instances with narrow error bars, and a minimiser among the `objects` for each infimum."
    if check.wanted:
        remedy = f"Supply {', '.join(check.wanted)} as the Measurement's `objects`."
    return f"No instance could be compared with: {'; '.join(check.uncompared)}. {remedy}"


def _unreached(proof: Proof, samples: Sequence[Sample]) -> str:
    """Return a sentence on a case of the meanings or of the model's equations in which no instance lies, if any."""
    model = model_of(proof)
    stated = [*meanings_of(proof).values(), *(part for part in model if isinstance(part, f.Equal))]
    opened = [part if has_family(part) else lang.substitute(part, {}, lang.DEFINITIONS) for part in stated]
    chosen = [*(sample for sample in samples if sample.is_case), *spread(samples, _MOST_FOR_A_CASE)]
    measurements = [sample.measurement for sample in chosen if sample.measurement]
    for case, clearly in dict.fromkeys(pair for part in opened for pair in _cases(part)):
        there = Comparison(replace(proof, model=(*model, clearly)))
        if not all(there.notices(there.first_entry(each.values), there.objects_of(each)) for each in measurements):
            continue
        if not Goal(hypotheses_of(proof)).shows(_opposite(clearly)):
            return f"No instance bears it out where {as_text(case)}. Add such an instance to the `cases`."
    return ""


def _opposite(case: Formula) -> Formula:
    return case.args[0] if isinstance(case, f.Not) else ~case


def _cases(node: Node) -> Iterator[tuple[Formula, Formula]]:
    """Yield each case between which the node chooses, and the same by more than a rounding error.

    A range has the case of several terms, and each case of its body for some index.
    """
    if isinstance(node, lang.Ranged):
        index, length, body = node.args
        several = f.Above(length, f.term(1))
        yield several, several
        for case, clearly in _cases(body):
            yield case, ~lang.Every(index, length, _opposite(clearly)) if index[0] in free_symbols(case) else clearly
    if isinstance(node, lang.Binder):
        return
    if isinstance(node, f.Root) and isinstance(node.args[0], f.Power) and node.args[0].args[1] == f.term(2):
        node = f.Magnitude(node.args[0].args[0])
    sides: Sequence[f.Expr] = ()
    if isinstance(node, f.Smaller | f.Larger):
        sides = node.args
    elif isinstance(node, f.Magnitude):
        sides = node.args[0].args if isinstance(node.args[0], f.Minus) else (node.args[0], f.term(0))
    elif isinstance(node, f.Indicator) and type(node.args[0]) in f.OPPOSITE:
        sides = node.args[0].args
    for low, high in permutations(sides, 2):
        yield f.Below(low, high), f.Below(low + (f.Magnitude(low) + f.Magnitude(high)) * _CLEARLY, high)
    for part in node.args:
        yield from _cases(part)


class _Moves:
    """Moves the measured values of a few instances, to see whether the comparison notices.

    `drawn` are the quantities and objects that each of these instances holds among its own numbers. A function
    is judged by its value at 0, and is not computed either if that is the same on all instances.
    """

    def __init__(self, proof: Proof, comparison: Comparison, samples: Sequence[Sample]) -> None:
        self.claim, self.comparison = proof.target, comparison
        self.own = frozenset().union(*map(free_symbols, (self.claim.states, *self.claim.hypotheses)))
        self.sizes = in_lengths([*self.comparison.meanings.values(), *self.comparison.model])
        self.instances: list[tuple[Values, dict[Node, object]]] = []
        self.drawn: set[Node] = {*self.comparison.objects, *self.comparison.symbols}
        supplied = set[Node]()
        starts: dict[Node, dict[float | None, bool]] = {}
        for sample in spread(samples, _INSTANCES):
            if sample.measurement:
                values, objects = sample.measurement.values, self.comparison.objects_of(sample.measurement)
                self.instances.append((values, objects))
                numbers, known = set(_numbers_in(sample.instance)), dict[Node, object](values.items()) | objects
                self.drawn -= {symbol for symbol, value in known.items() if not _is_among(value, numbers)}
                for symbol, value in objects.items():
                    if isinstance(symbol, lang.Family) and callable(value):
                        first = _at_zero(symbol, value)
                        starts.setdefault(symbol, {})[first] = first in numbers
                supplied |= known.keys()
        self.drawn &= supplied
        self.drawn -= {symbol for symbol, found in starts.items() if len(found) > 1 and not all(found.values())}

    def objection(self) -> str:
        """Return sentences on what no measurement could have contradicted, and on the remedy, or nothing."""
        meanings, model = self.comparison.meanings, self.comparison.model
        circular = self._restated() or [symbol for symbol in meanings if not self._are_noticed(symbol)]
        circular += [
            part for part in model if self.own & free_symbols(part) and any(map(has_family, self._loose(part)))
        ]
        if not circular:
            return ""
        names = [self.comparison.name_of(item, as_text) for item in circular]
        loose = ", ".join(sorted({symbol.name for item in circular for symbol in self._loose(item)}))
        return (
            f"No measurement that meets the conclusion could have contradicted {' or '.join(names)}. "
            f"The Measurement's `objects` must give {loose or 'its symbols'} as numbers that the instance itself holds."
        )

    def _restated(self) -> list[Node]:
        """Return the quantities of a comparison in the conclusion whose two sides mean the very same term."""
        for part in f.conjuncts(self.claim.states):
            if not isinstance(part, f.Comparison) or part.args[0] == part.args[1]:
                continue
            meant = read(part, self.comparison.meanings)
            left, right = (meant.args[2] if isinstance(meant, lang.Every) else meant).args
            if as_text(left) == as_text(right):
                return [symbol for symbol in self.comparison.meanings if symbol in free_symbols(part)]
        return []

    def _loose(self, item: Node) -> set[f.Named]:
        """Return the symbols of a quantity's meaning, or of a part of the model, that could have been chosen to fit.

        A computed family counts only if nothing else holds it: no other meaning, and no equation or `for_all`.
        """
        meanings = self.comparison.meanings
        named = {alias_of(meaning) for meaning in meanings.values()}
        holding = [meaning for symbol, meaning in meanings.items() if symbol != item]
        holding += [part for part in self.comparison.model if part != item and part.atoms(f.Equal, lang.ForAll)]
        held = {each for part in holding for each in free_symbols(part) if isinstance(each, lang.Family)}
        meaning: Node = self.comparison.term_of(item)
        symbols = free_symbols(meaning) - self.own - self.sizes - self.drawn - named - held
        return {each for each in symbols if not isinstance(each, lang.Fixed)}

    def _are_noticed(self, symbol: f.Named) -> bool:
        """Return whether the comparison notices each move of this quantity, on most of the instances."""
        meaning = self.comparison.meanings[symbol]
        if alias_of(meaning) is not None:
            return True
        if not self._loose(symbol) and (has_family(meaning) or not self._equations(symbol)):
            return True  # It was evaluated from what the instance fixed, so any other value would have differed.
        loose = {each for other in self.comparison.meanings for each in self._loose(other)}
        votes = []
        for measured, objects in self.instances:
            values = self.comparison.first_entry(measured)
            values = {each: value for each, value in values.items() if each not in loose}
            held = {each: value for each, value in objects.items() if each not in loose}
            moved = list(self._moved(symbol, values))
            if moved:
                votes.append(all(self.comparison.notices(each, held) for each in moved))
        return 2 * sum(votes) > len(votes)

    def _equations(self, symbol: f.Named) -> list[Formula]:
        """Return the parts of the conclusion that hold this quantity to an equation between numbers."""
        parts = [part for part in f.conjuncts(self.claim.states) if part.atoms(f.Equal)]
        parts = [part for part in parts if free_symbols(part).isdisjoint(self.comparison.arrays)]
        return parts if any(symbol in free_symbols(part) for part in parts) else []

    def _moved(self, symbol: f.Named, values: Values) -> Iterator[Values]:
        """Yield the values with a condition reversed, or with a quantity's first entry moved down and up."""
        measured = values.get(symbol)
        if isinstance(measured, bool):
            yield {**values, symbol: not measured}
        elif measured and measured[0]:
            step = Interval.point(self._step(symbol, measured[0], values))
            for entry in (measured[0] - step, measured[0] + step):
                yield self._within_conclusion(symbol, {**values, symbol: (entry, *measured[1:])})

    def _step(self, symbol: f.Named, entry: Interval, values: Values) -> float:
        """Return a step that is small, and yet well above the error bars. A count moves by 1."""
        if all(whole(each) is not None for others, _ in self.instances for each in entries_of(others, symbol)):
            return 1.0
        entries = [each for other in self.comparison.symbols for each in entries_of(values, other) if each]
        errors = [nearest_float(each.width / each.least_magnitude) for each in entries if each.least_magnitude]
        share = min(_MOVE_OVER_ERROR * max(self.comparison.tolerance, *errors, 0.0), _LARGEST_MOVE)
        return share * (nearest_float(entry.least_magnitude) or 1.0) + 2 * nearest_float(entry.width)

    def _within_conclusion(self, symbol: f.Named, values: Values) -> Values:
        """Return the values with the other computed quantities moved too, if that keeps the conclusion's equations."""
        equations = self._equations(symbol)
        known = {s: entry for part in equations for s in free_symbols(part) for entry in entries_of(values, s) if entry}
        movable = sorted(known.keys() - self.drawn - {symbol}, key=lambda each: each.name)
        if not movable:
            return values
        world = World({each: entry for each, entry in known.items() if each not in movable}, work=1000)
        ranges: dict[Node, Interval] = {**known, **{each: known[each] * _AROUND for each in movable}}
        ranges |= {term: value for part in equations for term, value in known_parts(part, world).items()}
        found = solve([*equations, *as_facts(ranges)], movable).values
        points: dict[Any, Interval] = {
            each: Interval.point(Fraction(value.p, value.q)) for each, value in found.items()
        }
        return {**values, **{each: (widened(p, nearest_float(known[each].width)),) for each, p in points.items()}}


def _numbers_in(value: object) -> Iterator[float]:
    """Yield every number in an instance, an array or a measured value."""
    if is_dataclass(value) and not isinstance(value, Interval):
        value = [getattr(value, field.name) for field in fields(value)]
    for leaf in leaves(value):
        if isinstance(leaf, Interval):
            yield nearest_float((leaf.low + leaf.high) / 2)
        elif is_dataclass(leaf):
            yield from _numbers_in(leaf)
        elif isinstance(leaf, Real):
            yield float(leaf)


def _at_zero(family: lang.Family, function: Callable[..., float]) -> float | None:
    """Return a supplied function's value where all its arguments are 0, if it has one."""
    try:
        return float(function(*[0] * family.arity))
    except Exception:  # It may take other functions, or only positive numbers.
        return None


def _is_among(value: object, numbers: set[float]) -> bool:
    """Return whether each number in the value is one of these. A function has none."""
    return all(number in numbers for number in _numbers_in(value))
