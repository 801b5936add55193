"""A checksum of all that a call depends on, so that a stored result is used only for the same call."""

import dataclasses
import functools
import hashlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from enum import Enum
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

import ibverify
from ibverify.errors import IbverifyError

_INSTALLED = (
    Path(ibverify.__file__).parent,
    *(Path(sysconfig.get_path(it)) for it in ("stdlib", "purelib", "platlib")),
)


class UnknownValueError(IbverifyError):
    """A value cannot be told from a changed one."""


def checksum(value: object) -> str:
    """Return a checksum of plain data, arrays, files, torch modules and functions, or raise `UnknownValueError`.

    A function of the user's counts with its code, its defaults, and the variables and functions that it names. An
    installed one counts by its name. Text that is the path of a file or a folder counts with what lies there.
    """
    digest = hashlib.sha256()
    for piece in _pieces(value, {}):
        content = piece if isinstance(piece, bytes) else piece.encode(errors="backslashreplace")
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()


def _pieces(value: Any, seen: dict[int, object]) -> Iterator[str | bytes]:
    yield type(value).__qualname__
    if value is None or value is ... or isinstance(value, Number | bytes | range | Enum | np.generic | np.dtype):
        yield repr(value)
    elif isinstance(value, str | os.PathLike):
        yield from (os.fspath(value), *_files_at(os.fspath(value)))
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (f"{value.shape} {value.dtype}", value.tobytes(), np.ma.getmask(value).tobytes())
    elif id(value) in seen:  # Functions may name each other in a circle.
        yield str(list(seen).index(id(value)))
    else:
        for part in _parts(value):
            yield from _pieces(part, seen | {id(value): value})
        yield "end"


def _parts(value: Any) -> list[Any]:
    """Return what a compound value is made of."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value) if isinstance(value, list | tuple) else sorted(value, key=repr)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property | staticmethod | classmethod):
        return [value.fget if isinstance(value, property) else value.__func__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, type | ModuleType) or inspect.isroutine(value) or isinstance(value, np.ufunc):
        return _code_parts(value)
    if dataclasses.is_dataclass(value):
        return [type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))]
    if hasattr(value, "state_dict"):  # A torch module.
        return [type(value), vars(value)]
    if hasattr(value, "detach"):  # A tensor.
        return [str(value.dtype).encode(), value.detach().cpu().double().numpy()]
    if hasattr(value, "to_numpy"):  # A pandas table or column.
        return [list(getattr(value, "columns", ())), value.to_numpy().tolist()]
    raise UnknownValueError(type(value).__name__)


def _code_parts(value: Any) -> list[Any]:
    """Return what a function, a class or a module is made of. What is installed has only its name."""
    name = f"{getattr(value, '__module__', '')}:{getattr(value, '__qualname__', value.__name__)}".encode()
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, ModuleType):
        file = getattr(value, "__file__", None)
        return [name, None if file is None or _is_installed(file) else Path(file)]
    if isinstance(value, type):
        file = getattr(sys.modules.get(value.__module__), "__file__", None)
        if value.__module__ == "builtins" or (file and _is_installed(file)):
            return [name]
        # The other special names are Python's own, and a dataclass's __init__ is generated from its fields.
        special = ("__call__",) if dataclasses.is_dataclass(value) else ("__call__", "__init__")
        return [name, value.__bases__, {k: v for k, v in vars(value).items() if k in special or k[:2] != "__"}]
    if not isinstance(value, FunctionType) or _is_installed(value.__code__.co_filename):
        return [name, getattr(value, "__wrapped__", None)]
    named = {it: value.__globals__[it] for it in _names(value.__code__) if it in value.__globals__}
    captured = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, captured, named]


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _is_installed(file: str) -> bool:
    return file.startswith("<frozen") or any(Path(file).is_relative_to(folder) for folder in _INSTALLED)


def _files_at(text: str) -> Iterator[str]:
    """Yield the name, the size and the time of change of the file at this path, or of each file in the folder."""
    if not (text.strip("./\\") and os.path.exists(text)):
        return
    for path in sorted(filter(Path.is_file, [Path(text), *Path(text).rglob("*")])):
        yield f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"
