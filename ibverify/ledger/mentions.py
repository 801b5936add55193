"""Which modules speak of a claim, found without importing them.

Importing every proof and measuring function takes longer than checking many a claim. A module can reach a claim only
through a name that the claim has in its paper's package, or through its id, so reading its code is enough. A test
holds the result to what importing everything finds.
"""

import sys
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType

from ibverify import theory
from ibverify.language.claim import Claim


@cache
def modules_naming(claim: Claim, package: str) -> tuple[str, ...]:
    """Return the modules of a package whose code holds the id of this claim of the ledger, or one of its names."""
    names = {claim.id, *_names_of(claim)}
    return tuple(module for module, words in _words_by_module(package).items() if names & words)


def _names_of(claim: Claim) -> set[str]:
    """Return the top-level names in the paper's modules that hold the claim, alone or in a collection."""
    paper = f"{theory.__name__}.{claim.id.partition('.')[0]}."
    modules = [module for name, module in list(sys.modules.items()) if f"{name}.".startswith(paper)]
    return {name for module in modules for name, value in vars(module).items() if _holds(value, claim)}


def _holds(value: object, claim: Claim) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else (value,)
    return any(item is claim for item in items)


@cache
def _words_by_module(package: str) -> dict[str, set[object]]:
    """Return the names and constants in the compiled code of a package, which need not exist, and of its modules."""
    if not (spec := find_spec(package)):
        return {}
    paths = [path for folder in spec.submodule_search_locations or () for path in sorted(Path(folder).glob("*.py"))]
    loaders = (SourceFileLoader(f"{package}.{path.stem}".removesuffix(".__init__"), str(path)) for path in paths)
    return {loader.name: _words(code) for loader in loaders if (code := loader.get_code(loader.name))}


def _words(code: CodeType) -> set[object]:
    inner = (_words(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return {*code.co_names, *code.co_consts}.union(*inner)
