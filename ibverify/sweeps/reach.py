"""What a sweep's function and arguments can reach that workers would not share with the script.

A worker gets copies of the script's objects, so a random generator would give the same numbers in each. It imports the
user's other modules anew, so their variables may have other values there: the script may have set them, or the import
may draw them at random. In either case the points have to run in the calling process.
"""

import pickle
import pkgutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ibverify.errors import IbverifyError
from ibverify.sweeps.identity import Checksum, own_modules
from ibverify.sweeps.isolation import is_generator

Variables = tuple[tuple[str, str, str], ...]
"""For each variable, the name of its module or class, its own name, and a checksum of its value."""


class NotSharedError(IbverifyError):
    """A variable of the user's has another value in a worker. The message is its name."""


class Reach(Checksum):
    """Walks through some values as their checksum would. `generators` are those that it met, by their `id`."""

    def __init__(self, values: Iterable[object]) -> None:
        super().__init__(own_modules())
        self.generators: dict[int, object] = {}
        self._names: set[str] = set()
        self._owners: set[object] = set()
        for value in values:
            with suppress(Exception):  # What cannot be pickled is refused when it is sent.
                self.dump(value)

    def variables(self) -> Variables:
        """Return the variables of the user's modules, and of the classes in them, that the code met may use."""
        found = []
        for module in (module for modules in self._modules.values() for module in modules):
            classes = {f"{module.__name__}:{name}": it for name, it in vars(module).items() if isinstance(it, type)}
            for place, owner in {module.__name__: module, **classes}.items():
                if module in self._owners and owner in self._owners:
                    for name in sorted(self._names & vars(owner).keys()):
                        if not name.startswith("__") and not isinstance(vars(owner)[name], ModuleType):
                            found.append((place, name, _Value().of_variable(owner, name)))
        return tuple(found)

    def persistent_id(self, value: Any) -> Any:
        if is_generator(value):
            self.generators[id(value)] = value
            return 0
        if isinstance(value, (np.ndarray, getattr(sys.modules.get("torch"), "Tensor", ()))):
            return 0  # An array's entries need not be read.
        if isinstance(value, CodeType):
            return [*value.co_names, *value.co_consts]
        if type(value) is str:
            self._names.add(value)
            return self._modules.get(value.rpartition(".")[2], 0)
        try:
            return super().persistent_id(value)
        except ValueError:  # It is a library that reads files unseen.
            return 0

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType | type):
            self._owners.add(value)
        if isinstance(value, type | FunctionType):
            self._owners.add(sys.modules.get(value.__module__))
        parts = super().reducer_override(value)
        if parts is not NotImplemented:
            return parts
        try:
            return value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        except Exception:  # A module may hold a lock or a connection, and the walk goes on beyond it.
            return list, ()


@cache
def require_shared(variables: Variables) -> None:
    """Raise `NotSharedError` unless these variables have the same values here. A worker asks before its first call."""
    for place, name, checksum in variables:
        with suppress(ImportError, AttributeError, ValueError):  # What cannot be imported was sent as a copy.
            if _Value().of_variable(pkgutil.resolve_name(place), name) != checksum:
                raise NotSharedError(f"{place.replace(':', '.')}.{name}")


class _Value(Checksum):
    """A checksum of data alone. Code counts by its name, since a worker imports the same."""

    def __init__(self) -> None:
        super().__init__({})

    def of_variable(self, owner: object, name: str) -> str:
        with suppress(Exception):  # What cannot be pickled is not compared.
            self.dump(vars(owner)[name])
        return self._hash.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            return ascii(value).encode()
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if isinstance(value, ModuleType | type) or (callable(value) and hasattr(value, "__qualname__")):
            return ascii([getattr(value, it, "") for it in ("__module__", "__name__")]).encode()
        return None
