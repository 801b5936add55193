"""A private float64 copy of a user's torch module, as a function of one flat vector of weights."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import torch

from ibverify.errors import IbverifyError, InputError
from ibverify.numerics.arrays import Array, real_array
from ibverify.numerics.device import current_device, tensor

Model: TypeAlias = torch.nn.Module | Callable[[], torch.nn.Module]
"""A module, or a function of no arguments that builds one."""

_CHUNK = 1 << 20  # Entries of data in one forward pass.


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's generator on the CPU within a block, and give the caller's state back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed % 2**63)
        yield


def private_copy(model: Model, seed: int, *, redraw: bool = False) -> torch.nn.Module:
    """Return a float64 copy of the module, in evaluation mode on the CPU. A function is called under the seed.

    With `redraw` each layer initialises itself anew. A parameter that no layer resets gets Gaussian entries of the
    size that it had. Frozen parameters and buffers keep their values.
    """
    with seeded(seed):
        try:
            built = model if isinstance(model, torch.nn.Module) or not callable(model) else model()
            if not isinstance(built, torch.nn.Module):
                raise InputError(f"model must be a torch.nn.Module or build one, but it is a {type(built).__name__}.")
            if any(map(torch.nn.parameter.is_lazy, built.parameters())):
                raise InputError("The model has lazy layers, whose sizes are not known yet. Call it on a sample first.")
            module = _copied(built, "cpu", {}).eval()
        except IbverifyError:
            raise
        except Exception as error:
            raise InputError(f"The model cannot be built or copied: {type(error).__name__}: {error}") from error
        if redraw and built is model:
            _redraw(module)
    return module


def _copied(module: torch.nn.Module, device: str, given: Mapping[int, torch.Tensor]) -> torch.nn.Module:
    """Copy a module to a device, in float64. `given` holds what some parameters become, by their `id`.

    Unlike `Module.to`, this also reaches constants that are plain attributes, and makes no copy on the old device.
    """
    attributes = (value for layer in module.modules() for value in vars(layer).values())
    memo: dict[int, object] = {}
    for old in (*module.parameters(), *module.buffers(), *filter(torch.is_tensor, attributes)):
        kind = torch.complex128 if old.is_complex() else torch.float64 if old.is_floating_point() else old.dtype
        new = given[id(old)] if id(old) in given else old.detach().to(device).to(kind).clone()
        memo[id(old)] = torch.nn.Parameter(new, old.requires_grad) if isinstance(old, torch.nn.Parameter) else new
    wanted, copied = {id(new) for new in memo.values()}, copy.deepcopy(module, memo)
    if not all(id(weight) in wanted for weight in copied.parameters()):
        raise InputError("The model copies its own weights, as TorchScript does. Give the plain torch.nn.Module.")
    return copied


def _redraw(module: torch.nn.Module) -> None:
    before = copy.deepcopy(module.state_dict())
    drawn = {name for name, weight in module.named_parameters(remove_duplicate=False) if weight.requires_grad}
    with torch.no_grad():
        for weight in module.parameters():
            weight.normal_(0, float(weight.square().mean().sqrt()))
        for layer in module.modules():
            if callable(reset := getattr(layer, "reset_parameters", None)):
                reset()
    module.load_state_dict({name: value for name, value in before.items() if name not in drawn}, strict=False)


class Network:
    """A module with its training data. `module` is a copy of the one given, on the device in use.

    The module's trainable parameters are views of one vector θ. Its output is one score for each sample, or two
    logits, of which the second is the positive class's.
    """

    def __init__(self, module: torch.nn.Module, x: Array, y: Array) -> None:
        trainable = [weight for weight in module.parameters() if weight.requires_grad]
        if not trainable or any(weight.is_complex() for weight in trainable):
            raise InputError("The model must have real parameters that require a gradient. Unfreeze some of them.")
        self._flat = torch.cat([weight.detach().reshape(-1) for weight in trainable]).to(current_device())
        pieces = self._flat.split([weight.numel() for weight in trainable])
        views = {id(weight): piece.view(weight.shape) for weight, piece in zip(trainable, pieces, strict=True)}
        self.module, self.x, self.y = _copied(module, current_device(), views), x.reshape(len(x), -1), y
        self._parameters = [weight for weight in self.module.parameters() if weight.requires_grad]
        self.inputs, self._labels = tensor(self.x), tensor(y)
        self.rows = max(1, _CHUNK // self.x.shape[1])
        self._shape = self._accepted_shape(x.shape[1:])

    @property
    def theta(self) -> Array:
        return np.array(self._flat.cpu().numpy())

    def load(self, theta: Array) -> None:
        self._flat.copy_(torch.from_numpy(theta))

    def given_start(self, start: object) -> Array:
        """Check a user's starting weights, a state dict or a flat vector, and return θ."""
        if isinstance(start, Mapping):
            try:
                self.module.load_state_dict({name: torch.as_tensor(value) for name, value in start.items()})
            except (RuntimeError, TypeError, ValueError) as error:
                raise InputError(f"start does not fit the model: {' '.join(str(error).split())}") from None
            return self.theta
        theta = real_array("start", start).ravel()
        if len(theta) != len(self._flat):
            raise InputError(f"start has {len(theta)} entries, and the model has {len(self._flat)} trainable weights.")
        return theta.copy()

    def scores(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return f for each flattened sample. The module gets a copy, since it may work in place."""
        output = self.module(inputs.reshape(len(inputs), *self._shape).clone()).reshape(len(inputs), -1)
        return output[:, 0] if output.shape[1] == 1 else output[:, 1] - output[:, 0]  # type: ignore[no-any-return]

    def outputs(self, points: Array | None = None) -> Array:
        """Return f at flattened points, by default the samples."""
        with torch.no_grad():
            parts = (self.inputs if points is None else tensor(points)).split(self.rows)
            return np.asarray(torch.cat([self.scores(part) for part in parts]).cpu().numpy())

    def margins(self, samples: slice | torch.Tensor) -> torch.Tensor:
        """Return y·f for some of the samples."""
        return self.scores(self.inputs[samples]) * self._labels[samples]

    def gradient(self, value: torch.Tensor, weights: torch.Tensor | None = None) -> Array:
        """Return the gradient in θ of a number, or of the weighted sum of a vector."""
        parts = torch.autograd.grad(value, self._parameters, weights, allow_unused=True, materialize_grads=True)
        return np.asarray(torch.cat([part.reshape(-1) for part in parts]).cpu().numpy())

    def slopes(self, points: Array) -> tuple[Array, Array]:
        """Return f at flattened points, and its gradient in each point."""
        values, gradients = [], []
        for part in tensor(points).split(self.rows):
            scores = self.scores(leaf := part.clone().requires_grad_())
            gradients.append(torch.autograd.grad(scores.sum(), leaf, allow_unused=True, materialize_grads=True)[0])
            values.append(scores.detach())
        return torch.cat(values).cpu().numpy(), torch.cat(gradients).cpu().numpy()

    def _accepted_shape(self, own: tuple[int, ...]) -> tuple[int, ...]:
        """Find how the module takes a sample: as it is, with an axis for its one channel, or flattened."""
        batch, faults = self.inputs[tensor(np.arange(3) % len(self.x)).long()], []
        for self._shape in dict.fromkeys([own, (1, *own), (math.prod(own),)]):
            try:
                output = self.module(batch.reshape(3, *self._shape).clone())
            except torch.cuda.OutOfMemoryError:
                raise
            except Exception as error:
                faults.append(f"On samples of shape {self._shape} it raises {type(error).__name__}: {error}")
                continue
            found = tuple(output.shape) if isinstance(output, torch.Tensor) else None
            if found and found[0] == 3 and math.prod(found[1:]) in (1, 2):
                self._require_function(batch)
                return self._shape
            returned = f"shape {found}" if found is not None else f"a {type(output).__name__}"
            faults.append(f"For 3 samples of shape {self._shape} it returns {returned}")
        raise InputError(
            f"The model does not fit the data. {'. '.join(fault.rstrip('.') for fault in faults)}. It must map a "
            "float64 batch to one score for each sample, or to two logits."
        )

    def _require_function(self, batch: torch.Tensor) -> None:
        """Refuse a module whose score for a sample is not a finite, differentiable function of that sample alone."""
        together = self.scores(batch)
        if not (together.requires_grad and bool(together.isfinite().all())):
            raise InputError(
                "The model's output must be finite, and differentiable in its parameters. Check `forward`."
            )
        apart = self.scores(torch.cat([batch, 2 * batch + 1]))[:3]
        if not bool(((together - apart).abs() <= 1e-6 * together.abs().max() + 1e-12).all()):
            raise InputError(
                "The model's score for a sample is random, or depends on the rest of the batch, even in evaluation "
                "mode. Margins need a fixed function: remove that layer."
            )
