"""Notices a call that draws from a global random generator without having seeded it.

What such a call draws depends on the script's seed and on all the calls before it, so its result cannot be stored.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ibverify.verify.runs.reads import watching

_GENERATORS = {
    "random": ("seed", lambda module: module.getstate()),
    "numpy.random": ("seed", lambda module: pickle.dumps(module.get_state(legacy=False))),
    "torch": ("manual_seed", lambda module: module.get_rng_state().numpy().tobytes()),
}
"""For each module, the name of the function that seeds its generator, and a way to read the generator's state."""


@contextmanager
def unseeded_draws() -> Iterator[set[str]]:
    """Yield a set that holds, after the `with` block, the modules whose generator drew in it before it was seeded."""
    states: dict[str, Callable[[], Any]] = {
        name: partial(state, sys.modules[name]) for name, (_, state) in _GENERATORS.items() if name in sys.modules
    }
    unseeded, drawn = {name: state() for name, state in states.items()}, set[str]()

    def compare(name: str, *_: object) -> None:
        if name in unseeded and unseeded.pop(name) != states[name]():
            drawn.add(name)

    with ExitStack() as stack:
        for name in states:
            stack.enter_context(watching(sys.modules[name], _GENERATORS[name][0], partial(compare, name)))
            stack.callback(compare, name)
        yield drawn
