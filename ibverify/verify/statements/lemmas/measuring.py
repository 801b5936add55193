"""Measuring an instance of a lemma, which needs no code of the user's: its terms are evaluated as the engine asks."""

from typing import Any

import mpmath
import numpy as np

from ibverify.errors import SolverError
from ibverify.theory import formula as f
from ibverify.theory.claim import Claim
from ibverify.theory.evaluation import Computed, Entries, Evaluation, Truth
from ibverify.theory.formula import Part
from ibverify.theory.interval import Interval, UndefinedError
from ibverify.theory.lemmas import arrays as ar
from ibverify.theory.lemmas.derived import ComplexEqual, Let, Precedes, real_and_imaginary
from ibverify.theory.lemmas.variables import Typed, TypedLemma, free_symbols
from ibverify.theory.notation import as_text
from ibverify.verify.engine.measurement import Measurement
from ibverify.verify.statements.lemmas.exact import Exact
from ibverify.verify.statements.lemmas.instances import Instance, has_type, values_of
from ibverify.verify.statements.lemmas.interpreter import NoValueError, TooLargeError
from ibverify.verify.statements.lemmas.snippet import program_for

_MOST_SHOWN = 16


class LemmaValues(Computed):
    """The values of a lemma's variables on one instance, and of any term in them."""

    def __init__(self, instance: Instance, exact: Exact) -> None:
        self.instance, self.exact, self._missing = instance, exact, dict[Part, Part]()
        super().__init__({symbol: self.value(symbol) for symbol in exact.values})

    def value(self, node: Part) -> Entries:
        try:
            return (None,) if node in self._missing else tuple(self.exact.value(node).flat)
        except (NoValueError, UndefinedError, TooLargeError) as error:
            self._missing[node] = getattr(error, "term", None)
            return (None,)

    def undefined_in(self, node: Part) -> Part | None:
        self.value(node)
        return self._missing.get(node)

    def explanation(self, claim: Claim, violated: f.Formula) -> dict[str, Any]:
        sides = [side for part in _comparisons(violated) for side in part.args]
        estimated = any(part.atoms(ar.Minimiser, ar.Expectation) for part in (violated, *claim.hypotheses))
        is_rounded = any(entry and entry.width for side in sides for entry in self.value(side))
        named = sorted(
            (
                it
                for it in violated.atoms(Let)
                if free_symbols(it) <= self.keys() and len(self.value(it)) <= _MOST_SHOWN
            ),
            key=as_text,
        )
        return {
            "rigour": "observed" if estimated else "interval" if is_rounded else "exact",
            "numbers": "; ".join(filter(None, map(self._in_numbers, _comparisons(violated, expand=False)))),
            "values": {
                as_text(it): [entry and list(entry.floats()) for entry in self.value(it)]
                for it in (*claim.symbols, *named)
            },
            "code": program_for(claim, self.instance, self.exact),
            "conjecture": {"lemma": claim.text} if isinstance(claim, TypedLemma) else None,
        }

    def _in_numbers(self, comparison: Part) -> str:
        """Return how a comparison fails, with the values of its sides, or nothing if it does not."""
        if isinstance(comparison, ComplexEqual):
            pairs = zip(("real", "imaginary"), *map(real_and_imaginary, comparison.args), strict=True)
            texts = {part: self._in_numbers(f.Equal(left, right)) for part, left, right in pairs}
            return next((f"the {part} parts are {text}" for part, text in texts.items() if text), "")
        if isinstance(comparison, Precedes):
            (least,) = self.value(ar.Definiteness(comparison.difference))
            if not least or least.high >= 0:
                return ""
            return f"{as_text(comparison.difference)} has the eigenvalue {_texts(least)[0]} < 0"
        truths = [entry.truth for entry in Evaluation(self).entries(comparison)]
        if Truth.FALSE not in truths or not isinstance(comparison, f.Comparison):
            return ""
        place = truths.index(Truth.FALSE)
        left, right = (entries[place % len(entries)] for entries in map(self.value, comparison.args))
        assert left
        assert right
        sign = f.OPPOSITE[type(comparison)].written.text if type(comparison) in f.OPPOSITE else " != "
        shape = np.broadcast_shapes(*(self.exact.value(side).shape for side in comparison.args))
        where = f" in entry {list(map(int, np.unravel_index(place, shape)))}" if shape else ""
        return sign.join(_texts(left, right)) + where


def measure(instance: Instance, variables: list[Typed], *, certified: bool) -> Measurement:
    """Return the measurement of an instance, which is refused unless each value has its variable's type."""
    values = values_of(instance, variables)
    for symbol in variables:
        if symbol.type != "count" and not has_type(symbol, values[symbol]):
            raise SolverError(f"The value of {symbol.name} is not of its type, {symbol.meaning.partition('any ')[2]}.")
    measurement = Measurement({}, certified=certified)
    measurement.values = LemmaValues(instance, Exact(values))
    return measurement


def _comparisons(statement: Part, *, expand: bool = True) -> list[Part]:
    if isinstance(statement, f.Derived):
        return _comparisons(f.expansion(statement)) if expand else [statement]
    if isinstance(statement, f.Comparison):
        return [statement]
    return [found for part in statement.args for found in _comparisons(part, expand=expand)]


def _texts(*entries: Interval) -> list[str]:
    """Return the numbers with six digits, or with as many more as it takes to tell them apart."""
    with mpmath.workdps(60):
        middles = [mpmath.mpf(int((it.low + it.high).p)) / int((it.low + it.high).q) / 2 for it in entries]
        choices = ([mpmath.nstr(it, digits).removesuffix(".0") for it in middles] for digits in (6, 9, 12, 16, 25, 50))
        return next((texts for texts in choices if len(set(texts)) == len(set(middles))), [*map(str, middles)])
