"""A verdict in words, as plain data. The notes of `explain`, the report and the summary all show the same words.

`account.py` builds an `Explanation` from a result. A paper improves on it with a `Story` for each of its errata.
"""
