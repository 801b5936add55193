"""Checking a lemma: a search in batched floats, whose finds count only once exact or ball arithmetic confirms them.

`interpreter` walks a term, with one table for each arithmetic: `exact`, `floats`, `programs` and `decide`. `search` is
the engine's strategy for a lemma, and `constants` that for one with a constant. This folder may import what
`statements` may.
"""
