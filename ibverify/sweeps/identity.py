"""A checksum of what a call holds in memory, so that a stored result is used only for the same call.

What the call reads as it runs is recorded then. This covers what was there before: its arguments, its code, and the
variables and modules of the user's that it can reach, with any data that those have loaded or cached.
"""

import dis
import functools
import gc
import hashlib
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

from ibverify.runs.provenance import code_version
from ibverify.runs.reads import INSTALLED, UNSEEN_READERS, Read, stamp
from ibverify.runs.store import digest
from ibverify.sweeps.isolation import default_dtype, is_generator

_BOOKKEEPING = re.compile("__(?!.*_fields__)")  # The fields of a dataclass or a pydantic model hold its defaults.

_log = logging.getLogger("ibverify")


class Identities:
    """Names the calls of one sweep. They share most values, such as a large dataset, each of which is read once."""

    def __init__(self) -> None:
        self._sums: dict[int, tuple[object, str, set[Read]]] = {}
        self._modules = own_modules()
        # Importing a module again leaves no trace, so the source of each that is loaded counts for every call.
        sources = [stamp("file", str(module.__file__)) for modules in self._modules.values() for module in modules]
        self._code = digest([code_version(), default_dtype(), *sources])

    def of(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> tuple[Any, list[Read]]:
        """Return a call's inputs for the store, or None if it holds what may change unseen, and the files it names."""
        sums, files = {}, list[Read]()
        for name, value in {"": function, **arguments}.items():
            if id(value) not in self._sums:  # The value is kept too, so that no other can take its id.
                self._sums[id(value)] = (value, *Checksum(self._modules).of(value))
            _, sums[name], named = self._sums[id(value)]
            files += named
        return ({"unit": "point", "code": self._code, "call": digest(sums)} if all(sums.values()) else None), files


def own_modules() -> dict[str, list[ModuleType]]:
    """Return the user's loaded modules, apart from the script, by the last part of their names."""
    found: dict[str, list[ModuleType]] = {}
    for name, module in sorted(sys.modules.copy().items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and not file.startswith(INSTALLED) and module is not sys.modules["__main__"]:
            found.setdefault(name.rpartition(".")[2], []).append(module)
    return found


class Checksum(pickle.Pickler):
    """Pickles a value into a checksum, in a form that is the same in every process. Nothing is ever loaded from it.

    The user's code counts by its content, and a library's by its name and its installation. Text, in a value or in
    code, counts with the environment variable, the user's module and the file that it names.
    """

    def __init__(self, modules: Mapping[str, list[ModuleType]]) -> None:
        self._hash, self._files, self._modules = hashlib.sha256(), set[Read](), modules
        super().__init__(SimpleNamespace(write=self._hash.update))

    def of(self, value: object) -> tuple[str, set[Read]]:
        """Return the checksum, which is empty if the value may change unseen, and the files that it names."""
        try:
            self.dump(value)
        except Exception as error:  # A value's own way to pickle itself may raise anything.
            _log.warning("This sweep cannot resume, because it uses what may change unseen: %s.", error)
            return "", set()
        return self._hash.hexdigest(), self._files

    def persistent_id(self, value: Any) -> Any:
        """Return what stands for a value that is not pickled as it is, and None for any other."""
        if type(value) is str:
            if os.path.isfile(value):
                self._files.add(("file", value, stamp("file", value)))
            variable = os.environ.get(value) if value.isidentifier() else None
            return [ascii((value, variable)).encode(), *self._modules.get(value.rpartition(".")[2], ())]
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if isinstance(value, ModuleType | type | FunctionType | functools._lru_cache_wrapper):
            module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
            name, package = getattr(value, "__qualname__", ""), module.partition(".")[0]
            file = getattr(sys.modules.get(package), "__file__", None) or ""
            is_installed = file.startswith(INSTALLED) or package in sys.builtin_module_names
            is_named = isinstance(value, ModuleType | type) or getattr(sys.modules.get(module), name, None) is value
            if is_installed and is_named and package != "__main__" and "<" not in name:
                _require_seen([package])
                return f"{module}:{name} {stamp('file', file)}".encode()
        return None

    def reducer_override(self, value: Any) -> Any:
        """Give the parts of a value as its state, which is written after the value itself, so that circles end."""
        parts = _parts(value)
        return NotImplemented if parts is None else (list, (), [type(value), *parts])


def _parts(value: Any) -> list[Any] | None:
    """Return what a value is made of, or None if pickle's own account of it will do."""
    torch = sys.modules.get("torch")
    if is_generator(value):
        raise ValueError("a random generator")  # Its state passes from point to point, so none may be skipped.
    if isinstance(value, type | ModuleType):
        members = {name: it for name, it in vars(value).items() if callable(it) or not _BOOKKEEPING.match(name)}
        return [value.__bases__, type.__subclasses__(value), members] if isinstance(value, type) else [members]
    if isinstance(value, FunctionType):
        names = [] if value.__code__.co_filename.startswith(INSTALLED) else _global_names(value.__code__)
        if {"globals", "eval", "exec"}.intersection(names):  # It may reach any variable.
            names = [name for name in value.__globals__ if not name.startswith("__")]
        named = {name: value.__globals__[name] for name in names if name in value.__globals__}
        captured = gc.get_referents(*value.__closure__ or ())
        return [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), captured, named]
    if isinstance(value, CodeType):
        _require_seen(value.co_names)
        argv = sys.argv[1:] if {"argv", "parse_args", "parse_known_args"}.intersection(value.co_names) else []
        return [value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, repr(value.co_varnames), argv]
    if isinstance(value, property | staticmethod | classmethod | MappingProxyType | functools._lru_cache_wrapper):
        return gc.get_referents(value)  # Their functions, and a cache's entries.
    if isinstance(value, functools.cached_property) or type(value).__name__ in ("_abc_data", "_lru_list_elem"):
        return [getattr(value, "func", None)]
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if torch and isinstance(value, torch.Tensor):  # Its own pickle holds its address.
        entries = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy()
        gradient = value.grad if value.is_leaf else None
        return [repr((value.shape, value.dtype, value.device, value.requires_grad)), entries, gradient]
    return [vars(value)] if torch and isinstance(value, torch.nn.Module) else None


def _global_names(code: CodeType) -> list[str]:
    """Return the global names that code uses, also as "@name" in a query of pandas."""
    names = [it.argval for it in dis.get_instructions(code) if it.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    names += [name for text in code.co_consts if isinstance(text, str) for name in re.findall(r"@(\w+)", text)]
    if "modules" in code.co_names and ("__name__" in names or "__main__" in code.co_consts):
        names.append("globals")  # sys.modules[__name__] is another way to them.
    return names + [name for inner in code.co_consts if isinstance(inner, CodeType) for name in _global_names(inner)]


def _require_seen(names: Iterable[str]) -> None:
    for name in names:
        if name.partition(".")[0] in UNSEEN_READERS:
            raise ValueError(f"the files that {name} reads")
