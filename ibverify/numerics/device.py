"""Which device torch computes on, and how many threads it and BLAS may use.

Importing torch takes longer than many a claim, so nothing here imports it before a tensor is wanted.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from ibverify.errors import InputError, require_choice

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike
    from threadpoolctl import ThreadpoolController

_device = ContextVar("device", default="cpu")

_THREAD_VARIABLES = ("MKL_NUM_THREADS", "OMP_NUM_THREADS")  # What torch reads as it loads; the first wins.
# torch has no one exception for this: its own allocators, the CUDA runtime and cuBLAS each have their words.
_GPU_IS_FULL = ("out of memory", "_ALLOC_FAILED")
_HOST_IS_FULL = "DefaultCPUAllocator"


def resolve_device(name: str) -> str:
    """Return "cpu" or "cuda" for a device's name. "auto" takes the GPU where there is one."""
    if require_choice("device", name, ("auto", "cpu", "cuda")) == "cpu":
        return name
    if name == "auto" and "torch" not in sys.modules and not _has_gpu_driver():
        return "cpu"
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
    """Run a block of torch work on the named device, whatever modes the caller has switched on.

    Within the block, `tensor` places its results on that device. "auto" is resolved only once a tensor is wanted,
    and the block is given the name as it stands. Running out of memory becomes an `InputError`.
    """
    token = _device.set(name if name == "auto" else resolve_device(name))
    try:
        with _plain_torch():
            yield name
    except RuntimeError as error:
        if _HOST_IS_FULL in str(error):
            raise InputError("This machine ran out of memory. Use fewer samples, seeds or networks.") from None
        if any(words in str(error) for words in _GPU_IS_FULL):
            raise InputError(
                "The GPU ran out of memory. Use fewer samples, seeds or networks, stop other programs that "
                "use the GPU, or use --device cpu."
            ) from None
        raise
    finally:
        _device.reset(token)


def current_device() -> str:
    """Return the device that `tensor` places its results on."""
    name = _device.get()
    return resolve_device(name) if name == "auto" else name


def tensor(values: "ArrayLike") -> "torch.Tensor":
    """Copy values into a float64 tensor on the device in use."""
    import numpy as np
    import torch

    return torch.from_numpy(np.array(values, dtype=np.float64, order="C")).to(current_device())


def single_blas_thread() -> AbstractContextManager[object]:
    """Limit numpy and scipy to one thread within a `with` block.

    Each brings a BLAS thread pool, and on small matrices the two only fight.
    """
    return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]


@contextmanager
def single_thread() -> Iterator[None]:
    """Limit numpy, scipy and torch to one thread within a `with` block, even if torch is first imported inside it."""
    before = {name: os.environ.get(name) for name in _THREAD_VARIABLES}
    threads = 0
    if loaded := sys.modules.get("torch"):
        threads = loaded.get_num_threads()
        loaded.set_num_threads(1)
    try:
        with single_blas_thread():  # First, so that a BLAS that loads now keeps its usual size for later.
            os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        if loaded := sys.modules.get("torch"):
            loaded.set_num_threads(threads or _usual_threads())


def usable_cores() -> int:
    """Count the cores that this process may use, within a container's or a scheduler's limits."""
    from loky import cpu_count

    return int(cpu_count())


def _usual_threads() -> int:
    """Return how many threads torch would have taken, had it loaded outside `single_thread`."""
    from loky import cpu_count

    asked = (int(value) for name in _THREAD_VARIABLES if (value := os.environ.get(name, "")).isdecimal())
    return next(asked, 0) or int(cpu_count(only_physical_cores=True))


@contextmanager
def _plain_torch() -> Iterator[None]:
    """Switch off a caller's `no_grad`, `inference_mode`, `autocast` and default device. None exists without torch."""
    with ExitStack() as modes:
        if loaded := sys.modules.get("torch"):
            modes.enter_context(loaded.inference_mode(False))
            modes.enter_context(loaded.enable_grad())
            if loaded.empty(0).device.type != "cpu":
                modes.enter_context(loaded.device("cpu"))
            for kind in filter(loaded.is_autocast_enabled, ("cpu", "cuda")):
                modes.enter_context(loaded.autocast(kind, enabled=False))
        yield


@cache
def _has_gpu_driver() -> bool:
    """Say whether NVIDIA's or AMD's driver is installed. Without one, torch need not be asked for a GPU."""
    with suppress(OSError):
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    return any(map(os.path.exists, ("/dev/kfd", "/dev/dxg")))


@cache
def _thread_pools() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  # Its BLAS must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
