"""Every claim of every paper. A paper is a subpackage of `theory` that lists its `CLAIMS`."""

import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from ibverify.errors import InputError, suggestion
from ibverify.theory.claim import Claim
from ibverify.theory.logic.proof import Proof


def papers() -> list[ModuleType]:
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.ispkg)
    return [package for name in names if hasattr(package := import_module(f"{__package__}.{name}"), "CLAIMS")]


@cache
def all_claims() -> tuple[Claim, ...]:
    return tuple(claim for paper in papers() for claim in paper.CLAIMS)


def proof_of(claim: Claim) -> Proof | None:
    return next((proof for proof in all_proofs() if proof.target is claim), None)


@cache
def all_proofs() -> tuple[Proof, ...]:
    """A paper's proofs are the `PROOFS` of its subpackage `proofs`, if it has one."""
    names = (name for paper in papers() if find_spec(name := f"{paper.__name__}.proofs"))
    return tuple(proof for name in names for proof in getattr(import_module(name), "PROOFS", ()))


def find_claim(claim_id: str) -> Claim:
    for claim in all_claims():
        if claim.id == claim_id:
            return claim
    raise _unknown(claim_id)


def select_claims(patterns: Sequence[str]) -> tuple[Claim, ...]:
    """The claims that match any of the ids or globs, in the ledger's order."""
    if not patterns:
        raise InputError("No claim was named. Give an id or a glob such as 'cnn.*'.")
    chosen: set[str] = set()
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise InputError(f"{pattern!r} is no claim id. Give each id or glob as a string of its own.")
        matches = {claim.id for claim in all_claims() if fnmatchcase(claim.id, pattern)}
        if not matches:
            raise _unknown(pattern)
        chosen |= matches
    return tuple(claim for claim in all_claims() if claim.id in chosen)


def _unknown(name: str) -> InputError:
    near = suggestion(name, (claim.id for claim in all_claims()))
    return InputError(f"No claim matches {name!r}.{near} `ibverify list` shows them all.")
