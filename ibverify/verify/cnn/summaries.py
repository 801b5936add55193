"""The numbers that a conjecture makes of the `predictor`: estimated for the search, and enclosed for the verdict.

An image counts as one vector, row after row, and its `fft` is the unitary transform in two dimensions.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from scipy import fft

from ibverify.language import formula as f
from ibverify.language.claim import Claim
from ibverify.language.entries import boxed
from ibverify.language.evaluation import Entries
from ibverify.language.exact import Exact
from ibverify.language.interpreter import Interpreter, NoValueError, TooLargeError
from ibverify.language.interval import UndefinedError
from ibverify.numerics.arrays import Array, norm
from ibverify.verify.conjectures.vectors import ENTRIES, Summary
from ibverify.verify.engine.measurement import ROUNDING, around
from ibverify.verify.numerical.floats import FLOATS


class _Floats(Interpreter[torch.Tensor]):
    table = FLOATS

    def number(self, value: Fraction) -> torch.Tensor:
        return torch.from_numpy(np.array([float(value)]))

    def stacked(self, items: list[torch.Tensor]) -> torch.Tensor:
        return torch.stack(items, 1)


def summaries_of(claim: Claim) -> list[Summary]:
    return [symbol for symbol in claim.symbols if isinstance(symbol, Summary)]


def estimated(claim: Claim, predictors: Array, sizes: Mapping[str, Any]) -> dict[str, Array]:
    """Return each summary by name, with an entry for each of the predictors along the first axis."""
    spectra = fft.fftn(predictors, axes=range(1, predictors.ndim), norm="ortho")
    parts = [torch.from_numpy(part.reshape(len(part), -1).copy()) for part in (predictors, spectra.real, spectra.imag)]
    values = {}
    for summary in summaries_of(claim):
        try:
            values[summary.name] = _value(_Floats({}), summary, parts, predictors[0].size, sizes).numpy()
        except (NoValueError, TooLargeError):
            values[summary.name] = np.full(len(predictors), np.nan)
    return values


def enclosed(claim: Claim, predictor: Array, radius: float, sizes: Mapping[str, Any]) -> dict[str, Entries | None]:
    """Return each summary by name, as an interval that covers all predictors within `radius` of this one."""
    values: dict[str, Entries | None] = dict.fromkeys(summary.name for summary in summaries_of(claim))
    if not values or not math.isfinite(radius):
        return values
    spectrum, radius = fft.fftn(predictor, norm="ortho"), radius + ROUNDING * norm(predictor)
    parts = [boxed(around(part.ravel(), radius), (part.size,)) for part in (predictor, spectrum.real, spectrum.imag)]
    for summary in summaries_of(claim):
        try:
            values[summary.name] = tuple(_value(Exact({}), summary, parts, predictor.size, sizes).flat)
        except (NoValueError, UndefinedError, TooLargeError):
            continue
    return values


def _value(
    reading: Interpreter[Any], summary: Summary, parts: list[Any], entries: int, sizes: Mapping[str, Any]
) -> Any:
    """Evaluate a summary, given the vector with the real and the imaginary part of its transform."""
    vector, (values, real, imaginary) = summary.vector, parts
    known = {size: f.term(int(sizes[size.name] or 0)) for size in f.free_symbols(summary.term) - {vector, ENTRIES}}
    if 0 in known.values():
        raise NoValueError
    reading.values |= {vector: values, ENTRIES: entries}
    zeros = reading.stacked([reading.number(Fraction(0))] * entries)
    nothing = f.Times(f.term(0), vector)  # This is the vector's imaginary part.
    reading.know({f.Cosines(vector): real, f.Sines(vector): imaginary})
    reading.know(dict.fromkeys((f.Cosines(nothing), f.Sines(nothing)), zeros))
    return reading.value(summary.term.xreplace(known))
