"""Which device torch computes on, and how many threads it and BLAS may use.

Importing torch takes longer than many a claim, so nothing here imports it before a tensor is wanted.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from ibverify.errors import InputError, require_choice

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike
    from threadpoolctl import ThreadpoolController

_device = ContextVar("device", default="cpu")

# What torch and OpenBLAS read as they load. For torch the first wins.
_THREAD_VARIABLES = ("MKL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# torch has no one exception for this: its own allocators, the CUDA runtime and cuBLAS each have their words.
_GPU_IS_FULL = ("out of memory", "_ALLOC_FAILED")
_HOST_IS_FULL = "DefaultCPUAllocator"
# Floating-point operations. A core does about 3e10 a second, a GPU takes seconds to start, and each step waits a
# fraction of a millisecond for it. These are estimates from those figures, and were not measured on a GPU.
_LEAST_STEP, _LEAST_TOTAL = 1e8, 1e11


def resolve_device(name: str) -> str:
    """Return "cpu" or "cuda" for a device's name. "auto" is the CPU: large work asks `device_for` first."""
    if require_choice("device", name, ("auto", "cpu", "cuda")) != "cuda":
        return "cpu"
    fault = _gpu_fault()
    if fault:
        raise InputError(
            f"Device cuda was asked for, but {fault}. Use --device cpu, or install a CUDA build of torch that suits "
            "the machine's GPU."
        )
    return name


def device_for(name: str, operations: float, steps: int = 1) -> str:
    """Replace "auto" by the device for some `steps` of about so many floating-point `operations` each.

    That is the GPU if the work is large enough to gain from it, and a kernel runs there.
    """
    if name != "auto":
        return name
    is_large = operations >= _LEAST_STEP and operations * steps >= _LEAST_TOTAL
    return "cuda" if is_large and not _gpu_fault() else "cpu"


@contextmanager
def use_device(name: str) -> Iterator[str]:
    """Run a block of torch work on the named device, whatever modes the caller has switched on.

    Within the block, `tensor` places its results on that device. The block is given its name, "cpu" or "cuda".
    Running out of memory becomes an `InputError`.
    """
    token = _device.set(resolve_device(name))
    try:
        with _plain_torch():
            yield _device.get()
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
    return _device.get()


def is_out_of_memory(error: Exception) -> bool:
    """Say whether an exception only reports that memory ran out, on the host or on the GPU."""
    return isinstance(error, MemoryError) or any(words in str(error) for words in (*_GPU_IS_FULL, _HOST_IS_FULL))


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
    """Limit numpy, scipy and torch to one thread within a `with` block, even if scipy or torch is loaded only there."""
    before = {name: os.environ.get(name) for name in _THREAD_VARIABLES}
    has_scipy = "scipy.linalg" in sys.modules
    pools = _thread_pools() if has_scipy else _loaded_pools()
    blas_threads = max((pool["num_threads"] for pool in pools.select(user_api="blas").info()), default=None)
    threads = 0
    loaded = sys.modules.get("torch")
    if loaded:
        threads = loaded.get_num_threads()
        loaded.set_num_threads(1)
    try:
        with pools.limit(limits=1, user_api="blas"):
            os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        if not has_scipy and "scipy.linalg" in sys.modules:  # Its BLAS has started with one thread.
            _thread_pools().limit(limits=blas_threads, user_api="blas")
        loaded = sys.modules.get("torch")
        if loaded:
            loaded.set_num_threads(threads or _usual_threads())


def usable_cores() -> int:
    """Count the cores that this process may use, within a container's or a scheduler's limits."""
    from loky import cpu_count

    return int(cpu_count())


def _usual_threads() -> int:
    """Return how many threads torch would have taken, had it loaded outside `single_thread`."""
    from loky import cpu_count

    asked = (int(os.environ[name]) for name in _THREAD_VARIABLES[:2] if os.environ.get(name, "").isdecimal())
    return next(asked, 0) or int(cpu_count(only_physical_cores=True))


@contextmanager
def _plain_torch() -> Iterator[None]:
    """Switch off a caller's `no_grad`, `inference_mode`, `autocast` and default device. None exists without torch."""
    with ExitStack() as modes:
        loaded = sys.modules.get("torch")
        if loaded:
            modes.enter_context(loaded.inference_mode(False))
            modes.enter_context(loaded.enable_grad())
            if loaded.empty(0).device.type != "cpu":
                modes.enter_context(loaded.device("cpu"))
            for kind in filter(loaded.is_autocast_enabled, ("cpu", "cuda")):
                modes.enter_context(loaded.autocast(kind, enabled=False))
        yield


def _gpu_fault() -> str:
    """Run a small product on the GPU, and return what went wrong, if anything.

    torch also counts a GPU for which its build has no kernels, or which another program has to itself.
    """
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no GPU"
    try:
        ones = torch.ones(2, 2, dtype=torch.float64, device="cuda")
        (ones @ ones).cpu()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return f"torch {torch.__version__} cannot compute on the GPU: {cause}"
    return ""


@cache
def _thread_pools() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  # Its BLAS must be loaded to be found.

    return _loaded_pools()


def _loaded_pools() -> "ThreadpoolController":
    import numpy as np  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
