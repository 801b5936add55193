"""Every claim of every paper. A paper is a subpackage of `theory` that lists its `CLAIMS`."""

import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from pathlib import Path

from ibverify.errors import InputError, suggestion
from ibverify.theory.claim import Claim


@cache
def all_claims() -> tuple[Claim, ...]:
    papers = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.ispkg]
    return tuple(claim for paper in papers for claim in import_module(f"{__package__}.{paper}").CLAIMS)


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
