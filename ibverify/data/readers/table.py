"""Read CSV and TSV files, which hold one sample a row and its label in one column."""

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
from ibverify.numerics.arrays import Array

_TRUTH = {"false": 0.0, "true": 1.0, "": np.nan}


def read_table(text: Text, request: Request) -> Samples:
    """Parse a table, tell its labels from its features, and select the samples."""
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
    truths = [column for column in features if column in content.words]
    for column in truths:
        content.values[:, column] = _truth_values(content, column, places)
    incomplete = np.asarray(~np.isfinite(content.values)[:, features].all(axis=1))

    def fault(row: int) -> str:
        column = next(column for column in features if not np.isfinite(content.values[row, column]))
        cell = cleaned(next(cells for line, cells in parser.rows() if line == places.keys[row])[column])
        return f"{places[row]}, {columns.title(column)} {f'holds {quoted(cell)}' if cell else 'is empty'}"

    labels = content.values[:, label]
    if label in content.words:
        labels = as_labels(content.words[label], request, parser.decimal or "point")[labels.astype(int)]
    hint = f" The labels were taken from {columns.title(label)}; --label-column chooses another."
    selection = select_complete(text.name, labels, incomplete, fault, places, request, hint=hint)
    notes = [f"The labels are in {columns.title(label)} of {layout.width}.", *layout.notes, *parser.notes, *text.notes]
    if index:
        notes.append(f"Left out as an index: {some([columns.title(column) for column in index], 3)}.")
    if ignored:
        notes.append(f"Left out as asked: {some([columns.title(column) for column in sorted(ignored)], 3)}.")
    if truths:
        notes.append(f"Read true and false as 1 and 0 in {counted(len(truths), 'column')}.")
    x = content.values[selection.rows[:, None], features]
    return Samples(x, selection, places, notes=tuple(notes))


def _at_least_two(text: Text, among: list[int]) -> list[int]:
    if len(among) < 2:
        raise InputError(
            f"{text.name} needs a column of labels and one of values, besides any that are ignored or an index. "
            "Keep every column with --ignore-columns none."
        )
    return among


def _truth_values(content: Content, column: int, places: Places) -> Array:
    """Convert a column of true and false to 1 and 0, and refuse any other text as a feature."""
    words, columns, codes = content.words[column], content.columns, content.values[:, column].astype(int)
    wrong = next((code for code, word in enumerate(words) if word.lower() not in _TRUTH), None)
    if wrong is not None or not any(words):
        row = int(np.argmax(codes == wrong))
        cause = f"holds text ({quoted(words[codes[row]])} in {places[row]})" if any(words) else "is empty"
        raise InputError(
            f"{columns.source}: {columns.title(column)} {cause}, and is not the labels. Fill it with numbers, or leave "
            f"it out with --ignore-columns {columns.argument(column)}."
        )
    return np.take([_TRUTH[word.lower()] for word in words], codes)
