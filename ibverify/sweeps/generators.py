"""The random generators that the points of a sweep share.

What a call draws from one without having seeded it depends on the script's seed and on all the calls before it, so its
result cannot be stored. Copies of one on several workers would all draw the same numbers.
"""

import pickle
import random
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from ibverify.runs.reads import watching

_GENERATORS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "random": ("seed", lambda module: module.getstate()),
    "numpy.random": ("seed", lambda module: pickle.dumps(module.get_state(legacy=False))),
    "torch": ("manual_seed", lambda module: module.get_rng_state().numpy().tobytes()),
}
"""For each module, the name of the function that seeds its generator, and a way to read the generator's state."""


def is_generator(value: object) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(
        value, (np.random.Generator, np.random.RandomState, random.Random, torch.Generator if torch else ())
    )


def generators_in(values: Iterable[object]) -> dict[int, object]:
    """Return the generators that a worker would get copies of along with these values, by their `id`."""
    found: dict[int, object] = {}

    class Search(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> int | None:
            if is_generator(value):
                found[id(value)] = value
            return 0 if isinstance(value, np.ndarray) else None  # An array's entries need not be read.

    for value in values:
        with suppress(Exception):  # What cannot be pickled is refused when it is sent.
            Search(SimpleNamespace(write=id)).dump(value)
    return found


def seeds_at(place: int) -> dict[str, int]:
    """Return a seed for each global generator, which follows from its present state and a point's place."""
    states = {name: state(sys.modules[name]) for name, (_, state) in _GENERATORS.items() if name in sys.modules}
    return {name: zlib.crc32(pickle.dumps((state, place))) for name, state in states.items()}


def set_seeds(seeds: dict[str, int]) -> None:
    for name in seeds.keys() & sys.modules.keys():
        getattr(sys.modules[name], _GENERATORS[name][0])(seeds[name])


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
