"""CSV and TSV files: one sample a row, with its label in one column."""

import numpy as np

from ibverify.data.readers.cells import as_labels, cleaned
from ibverify.data.readers.columns import Columns, Content, index_columns, label_column
from ibverify.data.readers.layout import find_layout
from ibverify.data.readers.missing import select_complete
from ibverify.data.readers.parser import Parser
from ibverify.data.readers.request import Request
from ibverify.data.readers.samples import Places, Samples, counted, quoted, some
from ibverify.data.readers.streams import Text
from ibverify.errors import InputError
from ibverify.numerics.arrays import Array, Indices

_TRUTH = {"false": 0.0, "true": 1.0, "": np.nan}


def read_table(text: Text, request: Request) -> Samples:
    layout = find_layout(text, request.header)
    columns, everything = Columns(text.name, layout.width, layout.names), list(range(layout.width))
    keep_all = request.ignore_columns == ("none",)
    ignored = {
        columns.find("--ignore-columns", wanted, everything) for wanted in request.ignore_columns if not keep_all
    }
    parser = Parser(text, layout, columns, ignored, request.decimal)
    content, places = parser.parse()

    blank = {column for column in content.words if not columns.name(column) and not content.variety(column)}
    among = _at_least_two(text, [column for column in everything if column not in ignored | blank])
    by_counting = not request.ignore_columns
    index = [] if keep_all else index_columns(content, among, by_counting)
    among = _at_least_two(text, [column for column in among if column not in index])
    if request.label_column is None:
        label = label_column(content, among, request.classes)
    elif (label := columns.find("--label-column", request.label_column, among)) not in among:
        raise InputError(
            f"{text.name}: {columns.title(label)} is empty, ignored or an index, so it cannot hold the labels. "
            "Choose another with --label-column, or keep it with --ignore-columns none."
        )
    features = [column for column in among if column != label]
    truths = {column: _truth_values(content, column, places) for column in features if column in content.words}

    finite = np.isfinite(content.values)
    numeric = [column for column in features if column not in truths]
    incomplete = np.asarray(~finite[:, [content.positions[column] for column in numeric]].all(axis=1))
    for values in truths.values():
        incomplete |= np.isnan(values)

    def fault(row: int) -> str:
        column = next(
            c for c in features if (np.isnan(truths[c][row]) if c in truths else not finite[row, content.positions[c]])
        )
        cell = cleaned(next(cells for line, cells in parser.rows() if line == places.keys[row])[column])
        return f"{places[row]}, {columns.title(column)} {f'holds {quoted(cell)}' if cell else 'is empty'}"

    if label in content.words:
        labels = as_labels(content.words[label], request, parser.decimal or "point")
    else:
        labels = content.values[:, content.positions[label]]
    hint = f" The labels were taken from {columns.title(label)}; --label-column chooses another."
    selection = select_complete(text.name, labels, incomplete, fault, places, request, hint=hint)
    notes = [f"The labels are in {columns.title(label)} of {layout.width}.", *layout.notes, *parser.notes, *text.notes]
    if index:
        notes.append(f"Left out as an index: {some([columns.title(column) for column in index], 3)}.")
    if ignored:
        notes.append(f"Left out as asked: {some([columns.title(column) for column in sorted(ignored)], 3)}.")
    if truths:
        notes.append(f"Read true and false as 1 and 0 in {counted(len(truths), 'column')}.")
    x = _gathered(content, features, truths, selection.rows)
    return Samples(x, selection, places.of(selection.rows), notes=tuple(notes))


def _at_least_two(text: Text, among: list[int]) -> list[int]:
    if len(among) < 2:
        raise InputError(
            f"{text.name} needs a column of labels and one of values, besides any that are ignored or an index. "
            "Keep every column with --ignore-columns none."
        )
    return among


def _truth_values(content: Content, column: int, places: Places) -> Array:
    """The only text that a feature may hold."""
    words, columns = content.words[column], content.columns
    wrong = next((row for row, word in enumerate(words) if word.lower() not in _TRUTH), None)
    if wrong is not None or not any(words):
        row = wrong or 0
        cause = f"holds text ({quoted(words[row])} in {places[row]})" if words[row] else "is empty"
        raise InputError(
            f"{columns.source}: {columns.title(column)} {cause}, and is not the labels. Fill it with numbers, or leave "
            f"it out with --ignore-columns {columns.argument(column)}."
        )
    return np.array([_TRUTH[word.lower()] for word in words])


def _gathered(content: Content, features: list[int], truths: dict[int, Array], rows: Indices) -> Array:
    x = content.values[rows[:, None], [content.positions.get(column, 0) for column in features]]
    for place, column in enumerate(features):
        if column in truths:
            x[:, place] = truths[column][rows]
    return x
