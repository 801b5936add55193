"""What a result came from: the versions of the code, and checksums of the data."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ibverify
from ibverify.output.figure import Figure

if TYPE_CHECKING:
    from ibverify.verify.engine.settings import Settings

_PACKAGE = Path(ibverify.__file__).parent
_LIBRARIES = ("numpy", "scipy", "torch", "sympy", "z3-solver", "python-flint")


@cache
def versions() -> dict[str, str]:
    """Return the versions of ibverify, of Python and of the libraries that compute."""
    return {"ibverify": ibverify.__version__, "python": platform.python_version()} | {
        name: metadata.version(name) for name in _LIBRARIES
    }


@cache
def code_version(with_torch: bool = True) -> str:
    """Return a checksum of the package's source and data, and of the versions above.

    A cluster compares it without torch, whose build depends on each machine's hardware.
    """
    counted = {name: version for name, version in versions().items() if with_torch or name != "torch"}
    digest = hashlib.sha256(repr(counted).encode())
    for path in sorted((*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.npz"))):
        digest.update(path.relative_to(_PACKAGE).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def provenance(settings: "Settings", figures: Iterable[Figure] = ()) -> dict[str, Any]:
    """Return what a run records of its origin: versions, platform, and checksums of the code and of the data it read.

    That data is the user's, and what the run's `figures` are drawn from.
    """
    read = {name: checksum for figure in figures for name, checksum in figure.data}
    if settings.data:
        read[settings.data.description] = settings.data_checksum
    data = [{"name": name, "sha256": checksum} for name, checksum in read.items()]
    machine = f"{platform.system()} {platform.machine()}"
    return {"versions": versions(), "code": code_version(), "platform": machine, "data": data}
