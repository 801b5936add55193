"""Gives each point what the script set up, whichever points came before it and whichever process runs it."""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np

from ibverify.numerics.lazy_torch import torch
from ibverify.sweeps.generators import set_seeds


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
                elif hasattr(value, "requires_grad"):
                    undo.callback(setattr, value, "data", value.data)
                    value.data = value.data.clone()
                elif isinstance(value, tuple) or not isinstance(value, Hashable | np.memmap):
                    own[name] = deepcopy(value, dict(generators))
        yield own


def _load(owner: Any, state: Any) -> None:
    with suppress(RuntimeError):  # A layer was replaced. torch still loads all the others.
        owner.load_state_dict(state)


def on_a_worker(call: Callable[[], Any], seeds: dict[str, int], dtype: str) -> Any:
    """Make a call with these seeds, and with this default dtype for torch."""
    with ExitStack() as undo:
        if dtype != default_dtype():
            undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(getattr(torch, dtype))
        set_seeds(seeds)
        return call()


def default_dtype() -> str:
    """Return the name of torch's default dtype, without loading torch."""
    return str(torch.get_default_dtype()).removeprefix("torch.") if "torch" in sys.modules else "float32"
