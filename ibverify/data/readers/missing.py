"""Refuse samples with missing values, or drop them if the user asked for that."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Selection, counted, select
from ibverify.errors import InputError


def select_complete(
    name: str,
    labels: NDArray[Any],
    incomplete: NDArray[np.bool_],
    fault: Callable[[int], str],
    places: Places,
    request: Request,
    *,
    signed: bool = False,
    hint: str = "",
) -> Selection:
    """Select two classes as `select` does, among the samples that have a label and all their values.

    `incomplete` marks the samples that lack a value, and `fault` describes one of them for the error. Samples of
    classes that were not chosen may be incomplete.
    """
    unlabelled = labels == "" if labels.dtype.kind in "UT" else ~np.isfinite(labels)
    missing = unlabelled | incomplete
    if request.classes and missing.any() and not unlabelled.any():
        chosen = select(name, labels, places, replace(request, limit=None), hint=hint).rows
        missing &= np.isin(np.arange(len(labels)), chosen)
    notes: tuple[str, ...] = ()
    if missing.any():
        first, count = int(missing.argmax()), counted(int(missing.sum()), "sample")
        if not request.drop_missing or missing.all():
            cause = f"{places[first]} has no label" if unlabelled[first] else fault(first)
            remedy = "Repair or remove them" if missing.all() else "Repair them, or drop those with --drop-missing"
            raise InputError(f"{name}: {cause}. Values are missing, NaN or infinite in {count}. {remedy}.")
        notes = (f"Dropped {count} with missing values, the first at {places[first]}.",)
    kept = np.flatnonzero(~missing)
    selection = select(name, labels[kept], places.of(kept), request, signed=signed, hint=hint)
    return replace(selection, rows=kept[selection.rows], notes=notes + selection.notes)
