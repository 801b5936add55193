"""Read tables, which hold one sample a row and its label in one column: CSV and TSV files, and data frames."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibverify.data.readers.cells import as_labels, cleaned
from ibverify.data.readers.columns import Columns, Content
from ibverify.data.readers.features import index_columns, is_free_text, is_marked_as_remarks, text_as_numbers
from ibverify.data.readers.heading import LABEL_NAMES
from ibverify.data.readers.label_column import find_label_column
from ibverify.data.readers.layout import find_layout
from ibverify.data.readers.missing import select_complete
from ibverify.data.readers.parser import Parser
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Samples, counted, quoted, some
from ibverify.data.readers.streams import Text
from ibverify.errors import InputError


def read_table(text: Text, request: Request) -> Samples:
    """Read a CSV or TSV file."""
    layout = find_layout(text, request.header)
    columns = Columns(text.name, layout.width, layout.names)
    parser = Parser(text, layout, columns, _ignored(columns, request), request.decimal)
    content = parser.parse()
    samples = _samples(content, request, lambda row, column: parser.cell(int(content.places.keys[row]), column))
    labels, *left_out = samples.notes
    return replace(samples, notes=(labels, *layout.notes, *parser.notes, *text.notes, *left_out))


def from_columns(name: str, names: Sequence[str], arrays: Sequence[NDArray[Any]], request: Request) -> Samples:
    """Read a table that is held as one array for each column, as a data frame is. `names` may be empty."""
    request.refuse_table_flags(name, "a table of arrays", columns=True)
    if not arrays or not len(arrays[0]):
        raise InputError(f"{name} is empty. Give at least one sample.")
    columns = Columns(name, len(arrays), tuple(map(cleaned, names)))
    values, words = np.empty((len(arrays[0]), len(arrays))), {}
    for column, array in enumerate(arrays):
        if array.ndim != 1:
            raise InputError(f"{name}: {columns.title(column)} holds arrays. Give samples and labels as a pair (x, y).")
        if array.dtype.kind in "biuf":
            values[:, column] = array
        else:
            distinct, values[:, column] = np.unique(array.astype(str), return_inverse=True)
            words[column] = list(map(cleaned, distinct.tolist()))
    content = Content(columns, values, words, Places("row {} (counted from 0)", range(len(values))))
    return _samples(content, request, lambda row, column: str(arrays[column][row]))


def _ignored(columns: Columns, request: Request) -> set[int]:
    wanted = () if request.keeps_every_column else request.ignore_columns
    return {columns.find("--ignore-columns", name, list(range(columns.width))) for name in wanted}


def _samples(content: Content, request: Request, cell: Callable[[int, int], str]) -> Samples:
    """Tell the labels from the features, and select the samples. `cell` gives a row's entry in a column as written."""
    columns, places = content.columns, content.places
    label, features, notes = _roles(content, request)
    truths = sum(map(content.holds_truths, features))
    if truths:
        notes.append(f"Read true and false as 1 and 0 in {counted(truths, 'column')}.")
    for column in features:
        if column in content.words:
            content.values[:, column] = text_as_numbers(content, column)
    incomplete = np.asarray(~np.isfinite(content.values)[:, features].all(axis=1))

    def fault(row: int) -> str:
        column = next(column for column in features if not np.isfinite(content.values[row, column]))
        written = cell(row, column)
        return f"{places[row]}, {columns.title(column)} {f'holds {quoted(written)}' if written else 'is empty'}"

    labels = content.values[:, label]
    if label in content.words:
        labels = content.spread(label, as_labels(content.words[label], request, content.decimal or "point"))
    hint = f" The labels were taken from {columns.title(label)}; --label-column chooses another."
    selection = select_complete(columns.source, labels, incomplete, fault, places, request, hint=hint)
    return Samples(content.values[selection.rows[:, None], features], selection, places, notes=tuple(notes))


def _roles(content: Content, request: Request) -> tuple[int, list[int], list[str]]:
    """Return the column of labels, the columns of features, and notes on the first and on all that were left out."""
    columns, left_out = content.columns, []
    among = list(range(columns.width))

    def leave_out(chosen: list[int], reason: str) -> None:
        if chosen:
            left_out.append(f"Left out {reason}: {some([columns.title(column) for column in chosen], 3)}.")
        among[:] = sorted(set(among) - set(chosen))
        if len(among) < 2:
            raise InputError(
                f"{columns.source} needs a column of labels and one of values. {' '.join(left_out)} "
                "Keep every column with --ignore-columns none."
            )

    leave_out(sorted(_ignored(columns, request)), "as asked")
    empty = [column for column in among if _is_empty(content, column) and columns.name(column) not in LABEL_NAMES]
    leave_out(empty, "as empty")
    if not request.keeps_every_column:
        leave_out(index_columns(content, among, by_counting=not request.ignore_columns), "as an index")
    label = find_label_column(content, among, request)
    # Other text can be taken for remarks only if it is certain not to be the labels.
    certain = request.label_column is not None or columns.name(label) in LABEL_NAMES
    others = [] if request.keeps_every_column else [column for column in among if column != label]
    remarks = [c for c in others if is_marked_as_remarks(content, c) or (certain and is_free_text(content, c))]
    leave_out(remarks, "as remarks")
    notes = [f"The labels are in {columns.title(label)} of {columns.width}.", *left_out]
    return label, [column for column in among if column != label], notes


def _is_empty(content: Content, column: int) -> bool:
    if column in content.words:
        return not any(content.words[column])
    return bool(np.isnan(content.values[:, column]).all())
