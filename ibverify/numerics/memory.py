"""Refusing work that cannot fit in memory, before any of it is allocated."""

from contextlib import suppress
from pathlib import Path

import psutil

from ibverify.errors import InputError
from ibverify.numerics.device import current_device

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_size(device: str = "cpu") -> int:
    """Return the bytes that work may take: those free on the GPU, or the machine's, within a container's limit.

    A GPU is often shared and cannot swap, so only its free memory counts. What torch holds in reserve is free to us.
    """
    if device == "cuda":
        import torch

        return int(torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated())
    size = int(psutil.virtual_memory().total)
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            size = min(size, int(Path(limit).read_text()))
    return size


def require_fit(needed: float, work: str, remedy: str, device: str = "cpu") -> None:
    """Raise `InputError` if some work needs more memory than the device has.

    `needed` is the estimated peak in bytes. The message begins with `work` and ends with `remedy`.
    """
    available = memory_size(device)
    if needed > available:
        gigabytes = f"{needed / 1e9:,.1f}" if needed < 1e18 else "over 1e9"
        room = f"this machine has {available / 1e9:,.1f} GB"
        if device == "cuda":
            room, remedy = f"the GPU has {available / 1e9:,.1f} GB free", f"{remedy} Or use --device cpu."
        raise InputError(f"{work} needs about {gigabytes} GB, and {room}. {remedy}")


def require_fit_on_both(needed: float, work: str, remedy: str) -> None:
    """Call `require_fit` for work that takes this much on the host, and as much on the device in use."""
    for device in sorted({"cpu", current_device()}):
        require_fit(needed, work, remedy, device)
