"""Import paths of earlier releases, which still work although their code lives elsewhere."""

import sys
from collections.abc import Callable, Collection
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# A module that now lies in another folder, by the folder that it left and the one that it joined.
_FOLDERS = {
    ("numerics.readers", "data.readers"): "arrays cells columns formats heading idx images layout libsvm limits "
    "mini_imagenet missing npz parser request rows samples streams table",
    ("theory.logic", "theory"): "language",
    ("verify", "theory"): "deadline",
    ("verify", "output"): "figure table",
    ("verify", "verify.engine"): "counterexample draws experiment instances laboratory measurement sides",
    ("verify", "verify.runs"): "config examiner provenance record runner summary",
    ("verify", "verify.report"): "junit",
    ("verify.cnn", "studies.cnn"): "band checkpoint gallery margin train",
    ("verify.spheres", "studies.spheres"): "estimate networks predictions presentation split transitions",
    ("verify.conjectures", "verify.engine"): "estimates explorer herd",
    ("verify.conjectures", "verify.statements"): "statement vocabulary",
}
_HOMES = {f"{old}.{name}": [f"{new}.{name}"] for (old, new), names in _FOLDERS.items() for name in names.split()} | {
    "numerics.data": ["data.datasets"],
    "numerics.readers": [],
    "verify.cnn.tightness": ["verify.tightness"],
    "verify.conjectures": [],
    "verify.conjectures.run": ["verify.statements.conjecture"],
    "verify.output": ["output.result", "output.folders"],
    "verify.results": ["verify.engine.results", "verify.runs.run"],
    "verify.search": ["verify.engine.search"],
    "verify.settings": ["verify.engine.settings", "numerics.seeds"],
}


def forwarding(*homes: str, only: Collection[str] = ()) -> Callable[[str], object]:
    """Return a module's `__getattr__` that looks a name up in these modules of ibverify, and loads them only then."""

    def find(name: str) -> object:
        for home in () if name.startswith("__") or (only and name not in only) else homes:
            if hasattr(module := import_module(f"ibverify.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"This module has no attribute {name!r}.")

    return find


class _OldPaths(MetaPathFinder, Loader):
    """Answers the import of a module that no longer has a file, with one that forwards every name."""

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        homes = _HOMES.get(fullname.removeprefix("ibverify.")) if fullname.startswith("ibverify.") else None
        return None if homes is None else ModuleSpec(fullname, self, is_package=not homes)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = forwarding(*_HOMES[module.__name__.removeprefix("ibverify.")])


sys.meta_path.append(_OldPaths())
