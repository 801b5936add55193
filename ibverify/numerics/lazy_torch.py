"""A `torch` that is imported only when one of its names is used, for modules that work without torch also import.

A lazy module from importlib would stand in `sys.modules`, where `device` looks to see whether torch is loaded.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch as torch
else:
    _imported = cache(lambda: import_module("torch"))

    class _Torch:
        def __getattr__(self, name: str) -> object:
            if name.startswith("__"):  # Tools that inspect a module's globals ask for such names.
                raise AttributeError(name)
            return getattr(_imported(), name)

    torch = _Torch()
