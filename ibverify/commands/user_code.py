"""Flags of the form FILE.py:NAME, which name a torch module or a function in a file of the user's."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from ibverify.errors import InputError, suggestion


def named(flag: str, text: str) -> Callable[..., Any]:
    """Run the file, and return what it defines under the name. The file runs only because the user named it."""
    import cloudpickle

    from ibverify.ledger.claim_files import load_file

    path, _, name = text.rpartition(":")
    path = path.removesuffix(":")
    if not path.endswith(".py") or not name.isidentifier():
        raise InputError(f"{flag} {text!r} does not name Python code. Write FILE.py:NAME. Pickles are never loaded.")
    file = load_file(path)
    cloudpickle.register_pickle_by_value(sys.modules[file.namespace["__name__"]])  # A sweep's workers cannot import it.
    if name not in file.namespace:
        raise InputError(f"{path} defines no {name}.{suggestion(name, file.namespace)}")
    value = file.namespace[name]
    if not callable(value):
        raise InputError(
            f"{name} in {path} is a {type(value).__name__}, and {flag} needs something that can be called."
        )
    if hasattr(value, "parameters") and not isinstance(value, type):
        return value  # type: ignore[no-any-return]

    @functools.wraps(value, updated=())
    def contained(*arguments: object) -> object:
        with file.running():
            return value(*arguments)

    return contained
