"""Checking a lemma: a search in batched floats, whose finds count only once exact or ball arithmetic confirms them.

`experiment` is the way in. `search` gives the engine's driver the `sizes` and, at each, the `points` of a `landscape`,
which `starts` draws and `descent` moves. `proposer` hands them to the trial as exact instances. A lemma with a constant
goes to `constants` instead.
"""
