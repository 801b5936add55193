"""What a result came from: the versions of the code, and checksums of the data."""

import hashlib
import platform
from functools import cache
from importlib import metadata
from pathlib import Path

import ibverify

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
