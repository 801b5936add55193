"""Build a user's torch module, copy it in float64, and run the original with a copy's weights."""

import copy
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from types import CellType, FunctionType
from typing import Any, TypeAlias

import numpy as np
import torch

from ibverify.errors import IbverifyError, InputError, raised

Model: TypeAlias = torch.nn.Module | Callable[[], torch.nn.Module]
"""A module, or a function of no arguments that builds one."""

_BORROWING = threading.Lock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generators of `random`, numpy and torch's CPU within a block, and give their states back afterwards."""
    with torch.random.fork_rng(devices=[]), ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state(legacy=False))
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed % 2**63)
        yield


def built(model: Model, seed: int) -> torch.nn.Module:
    """Return the module itself, or the one that a function builds under the seed."""
    with _preparing(seed):
        module = model if isinstance(model, torch.nn.Module) or not callable(model) else model()
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"model must be a torch.nn.Module or build one, but it is a {type(module).__name__}.")
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise InputError("The model has lazy layers, whose sizes are not known yet. Call it on a sample first.")
    return module


def ignores_seed(model: Model, module: torch.nn.Module, seed: int) -> bool:
    """Tell whether the next seed gives the same weights as the `module` that was built under this one."""
    other = built(model, seed + 1)
    return other is module or all(map(torch.equal, module.parameters(), other.parameters()))


def private_copy(model: Model, seed: int, *, redraw: bool = False) -> torch.nn.Module:
    """Return a float64 copy of the module, in evaluation mode on the CPU. A function is called under the seed.

    With `redraw` each layer initialises itself anew. A parameter that no layer resets gets Gaussian entries of the
    size that it had. Frozen parameters and buffers keep their values.
    """
    with _preparing(seed):
        original = built(model, seed)
        _require_plain_gradients(original)
        module = copied(original, "cpu", {})
        module.eval()
        if redraw:
            _redraw(module)
    return module


def copied(module: torch.nn.Module, device: str, given: Mapping[int, torch.Tensor]) -> torch.nn.Module:
    """Copy a module to a device, in float64. `given` holds what some parameters become, by their `id`.

    Unlike `Module.to`, this also reaches constants that are plain attributes, and makes no copy on the old device.
    An attribute that was made from a weight, or shares its memory, cannot follow the copy's weights. It is marked by
    requiring a gradient, so that `Network` notices if it is used.

    `deepcopy` shares functions, so a lambda or hook that names `self` would go on using the original. Each gets new
    cells for the variables that it closes over, and those then hold the copies.
    """
    attributes = [value for layer in module.modules() for value in vars(layer).values()]
    attributes += [item for value in attributes if isinstance(value, list | tuple) for item in value]
    attributes += [item for value in attributes if isinstance(value, dict) for item in value.values()]
    weights = {weight.untyped_storage().data_ptr() for weight in module.parameters() if weight.requires_grad} - {0}
    tensors = {id(old): old for old in attributes if isinstance(old, torch.Tensor)}
    memo: dict[int, object] = {}
    for key, old in tensors.items():
        new = given[key] if key in given else _in_float64(old, device)
        if isinstance(old, torch.nn.Parameter):
            memo[key] = torch.nn.Parameter(new, old.requires_grad)
        else:
            is_view = old.layout == torch.strided and old.untyped_storage().data_ptr() in weights
            memo[key] = new.requires_grad_(old.requires_grad or is_view)
    cells: list[tuple[CellType, CellType]] = []
    for old in attributes:
        if isinstance(old, FunctionType) and old.__closure__:
            fresh = tuple(CellType() for _ in old.__closure__)
            cells += zip(old.__closure__, fresh, strict=True)
            memo[id(old)] = function = FunctionType(old.__code__, old.__globals__, None, old.__defaults__, fresh)
            function.__kwdefaults__ = old.__kwdefaults__
    wanted, twin = {id(new) for new in memo.values()}, copy.deepcopy(module, memo)
    for old_cell, new_cell in cells:
        with suppress(ValueError):  # The variable has no value.
            new_cell.cell_contents = memo.get(id(old_cell.cell_contents), old_cell.cell_contents)
    if not all(id(weight) in wanted for weight in twin.parameters()):
        raise InputError("The model copies its own weights, as TorchScript does. Give the plain torch.nn.Module.")
    return twin


@contextmanager
def borrowed(module: torch.nn.Module, state: torch.nn.Module) -> Iterator[torch.nn.Module]:
    """Within a block, give the module the parameters and buffers of its copy `state`, in evaluation mode on the CPU.

    Afterwards its weights and all its layers' attributes are as they were, whatever a forward pass has set.
    """
    with _BORROWING:
        weights = [(weight, weight.data) for weight in module.parameters()]
        layers = [(layer, dict(vars(layer))) for layer in module.modules()]
        try:
            for name, weight in module.named_parameters():
                weight.data = _in_float64(state.get_parameter(name), "cpu")
            for (layer, attributes), twin in zip(layers, state.modules(), strict=True):
                vars(layer).update({name: _stand_in(value) for name, value in attributes.items()}, training=False)
                layer._buffers.update(_stand_in(twin._buffers))
            yield module
        finally:
            for weight, data in weights:
                weight.data = data
            for layer, attributes in layers:
                vars(layer).clear()
                vars(layer).update(attributes)


def _stand_in(value: Any) -> Any:
    """Return an attribute with its constant tensors in float64, and in a new list or dict if it is one."""
    if type(value) in (list, tuple):
        return type(value)(map(_stand_in, value))
    if type(value) is dict:
        return {key: _stand_in(item) for key, item in value.items()}
    is_constant = isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter)
    return _in_float64(value, "cpu") if is_constant else value


def _in_float64(old: torch.Tensor, device: str) -> torch.Tensor:
    kind = torch.complex128 if old.is_complex() else torch.float64 if old.is_floating_point() else old.dtype
    return old.detach().to(device).to(kind).clone()


@contextmanager
def _preparing(seed: int) -> Iterator[None]:
    """Run the user's code for building, copying or initialising under the seed, and report its errors as theirs."""
    try:
        with seeded(seed):
            yield
    except IbverifyError:
        raise
    except Exception as error:
        raise InputError(f"The model cannot be built or copied: {raised(error)}.") from error


def _require_plain_gradients(module: torch.nn.Module) -> None:
    """Refuse a hook that changes a weight's gradient. The copy would not have it, and the theory has none."""
    for name, weight in module.named_parameters():
        for hook in (weight._backward_hooks or {}).values():
            gradient = torch.full_like(weight, 1e3)
            changed = hook(gradient.clone())
            if changed is not None and not torch.equal(changed, gradient):
                raise InputError(
                    f"A hook changes the gradient of the model's {name}, and we train by the true gradient. Remove "
                    "it. To mask weights, multiply them by the mask in `forward`, or use torch.nn.utils.prune."
                )


def _redraw(module: torch.nn.Module) -> None:
    kept = [(value, value.clone()) for value in (*module.parameters(), *module.buffers()) if not value.requires_grad]
    with torch.no_grad():
        for weight in module.parameters():
            weight.normal_(0, float(weight.square().mean().sqrt()))
        for layer in module.modules():
            reset = getattr(layer, "reset_parameters", None)
            if callable(reset):
                reset()
        for value, before in kept:
            value.copy_(before)
