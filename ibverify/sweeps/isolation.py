"""Gives each point what the script set up, whichever points came before it and whichever process runs it.

Random generators need care. What a call draws from one without having seeded it depends on the script's seed and on all
the calls before it, so its result cannot be stored. Copies of one on several workers would all draw the same numbers.
"""

import pickle
import random
import sys
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import numpy as np

from ibverify.numerics.lazy_torch import torch
from ibverify.runs.reads import watch

_GENERATORS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "random": ("seed", lambda module: module.getstate()),
    "numpy.random": ("seed", lambda module: pickle.dumps(module.get_state(legacy=False))),
    "torch": ("manual_seed", lambda module: module.get_rng_state().numpy().tobytes()),
}
"""For each module, the name of the function that seeds its generator, and a way to read the generator's state."""


@contextmanager
def own_arguments(arguments: dict[str, Any], generators: dict[int, object]) -> Iterator[dict[str, Any]]:
    """Yield arguments that a call may change in place. The `generators` among them go on from call to call.

    Data is copied. A tensor, a module or an optimiser is put back afterwards instead, since others may refer to it.
    """
    own = dict(arguments)
    with ExitStack() as undo:
        for name, value in arguments.items():
            with suppress(Exception):  # What cannot be copied is passed as it is.
                if hasattr(value, "load_state_dict"):
                    undo.callback(_load, value, deepcopy(value.state_dict()))
                    _keep_layers(undo, value)
                elif hasattr(value, "requires_grad"):
                    _keep_tensor(undo, value)
                    value.data = value.data.clone()
                elif isinstance(value, tuple) or is_dataclass(value) or not isinstance(value, Hashable | np.memmap):
                    own[name] = deepcopy(value, dict(generators))
        yield own


def _keep_layers(undo: ExitStack, module: Any) -> None:
    """Arrange to put back what a module has beside its values, which pruning, freezing, a cast or a hook changes."""
    for layer in module.modules() if hasattr(module, "modules") else ():
        undo.callback(setattr, layer, "__class__", type(layer))  # A parametrisation or a lazy layer changes it.
        for table in (vars(layer), *(value for value in vars(layer).values() if isinstance(value, dict))):
            undo.callback(table.update, dict(table))
            undo.callback(table.clear)
        for weight in layer.parameters(recurse=False):
            _keep_tensor(undo, weight)


def _keep_tensor(undo: ExitStack, tensor: Any) -> None:
    """Arrange to give a tensor its present memory and gradient back. The last step arranged is the first taken."""
    undo.callback(setattr, tensor, "__class__", type(tensor))
    if tensor.grad_fn is None:
        undo.callback(setattr, tensor, "requires_grad", tensor.requires_grad)
        undo.callback(setattr, tensor, "grad", deepcopy(tensor.grad))
    undo.callback(setattr, tensor, "data", tensor.data)


def _load(owner: Any, state: Any) -> None:
    with suppress(RuntimeError):  # A weight may be beyond writing. torch still loads all the others.
        owner.load_state_dict(state)


def on_a_worker(call: Callable[[], Any], seeds: dict[str, int], dtype: str) -> Any:
    """Make a call with these seeds, and with this default dtype for torch."""
    with ExitStack() as undo:
        if dtype != default_dtype():
            undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(getattr(torch, dtype))
        for name in seeds.keys() & sys.modules.keys():
            getattr(sys.modules[name], _GENERATORS[name][0])(seeds[name])
        return call()


def default_dtype() -> str:
    """Return the name of torch's default dtype, without loading torch."""
    return str(torch.get_default_dtype()).removeprefix("torch.") if "torch" in sys.modules else "float32"


def is_generator(value: object) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(
        value, (np.random.Generator, np.random.RandomState, random.Random, torch.Generator if torch else ())
    )


def seeds_at(place: int) -> dict[str, int]:
    """Return a seed for each global generator, which follows from its present state and a point's place."""
    return {name: zlib.crc32(pickle.dumps((_state(name), place))) for name in _GENERATORS if name in sys.modules}


@contextmanager
def unseeded_draws() -> Iterator[set[str]]:
    """Yield a set that holds, after the `with` block, the modules whose generator drew in it before it was seeded."""
    unseeded = {name: _state(name) for name in _GENERATORS if name in sys.modules}
    drawn: set[str] = set()

    def compare(name: str, *_: object) -> None:
        if name in unseeded and unseeded.pop(name) != _state(name):
            drawn.add(name)

    with ExitStack() as undo:
        for name in unseeded:
            watch(undo, sys.modules[name], _GENERATORS[name][0], partial(compare, name))
            undo.callback(compare, name)
        yield drawn


def _state(name: str) -> object:
    return _GENERATORS[name][1](sys.modules[name])
