"""One reader for each format of data. Nothing is dropped or guessed without a note that says so.

`formats.py` chooses the reader, and each returns `samples.Samples`. A table passes through `streams` (text), `layout`
and `heading` (its shape), `parser` (its cells), `label_column` and `features` (their roles), and `table`.

This folder may import `numerics`, for checked arrays and the limit on memory.
"""
