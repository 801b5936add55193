"""Which device torch computes on, and how many threads BLAS may use."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from ibverify.errors import InputError, require_choice

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike
    from threadpoolctl import ThreadpoolController

_device = ContextVar("device", default="cpu")


def resolve_device(name: str) -> str:
    """Return "cpu" or "cuda" for a device's name. "auto" takes the GPU where there is one."""
    if require_choice("device", name, ("auto", "cpu", "cuda")) == "cpu":
        return name
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise InputError(
            f"Device cuda was asked for, but torch {torch.__version__} finds no GPU. Use --device cpu, "
            "or install a CUDA build of torch on a machine that has one."
        )
    return "cpu"


@contextmanager
def use_device(name: str) -> Iterator[str]:
    """Within this block, `tensor` places its results on the named device."""
    token = _device.set(resolve_device(name))
    try:
        yield _device.get()
    finally:
        _device.reset(token)


def current_device() -> str:
    """Return the device that `tensor` places its results on."""
    return _device.get()


def tensor(values: "ArrayLike") -> "torch.Tensor":
    """Copy values into a float64 tensor on the device in use."""
    import numpy as np
    import torch

    return torch.from_numpy(np.array(values, dtype=np.float64, order="C")).to(_device.get())


def single_blas_thread() -> AbstractContextManager[object]:
    """Limit numpy and scipy to one thread within a `with` block.

    numpy and scipy each bring a BLAS thread pool, and on small matrices the two only fight.
    """
    return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


@contextmanager
def single_thread() -> Iterator[None]:
    """Limit numpy, scipy and torch to one thread within a `with` block."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with single_blas_thread():
            yield
    finally:
        torch.set_num_threads(threads)


def usable_cores() -> int:
    """Count the cores that this process may use, within a container's or a scheduler's limits."""
    from loky import cpu_count

    return int(cpu_count())


@cache
def _thread_pools() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  # Its BLAS must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
