"""Every claim of every paper, and of users' files. A paper is a subpackage of `theory` that lists its `CLAIMS`."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from glob import glob
from typing import TypeAlias

from ibverify.errors import InputError, suggestion
from ibverify.language.claim import Claim
from ibverify.ledger.claim_files import ClaimFile, file_holding, load_file
from ibverify.ledger.papers import CLAIMS, PROOFS, SUPPORTING_PROOFS, paper_names, paper_of
from ibverify.proofs.proof import Proof

Selector: TypeAlias = str | os.PathLike[str] | Claim | Proof
"""What chooses claims: an id, a glob, `FILE.py`, `FILE.py::GLOB`, a claim itself, or its proof."""

_ABBREVIATIONS = {"theorem": "thm", "equation": "eq", "figure": "fig", "corollary": "cor", "definition": "def"}
_NO_MARKS = str.maketrans("", "", " ._()")

_given_proofs: dict[object, Proof] = {}
_FILE = re.compile(r"(.*\.(?:py|lemmas))(?:::(.*))?", re.DOTALL | re.IGNORECASE)


@cache
def all_claims() -> tuple[Claim, ...]:
    """Return the ledger: the claims of all papers."""
    return tuple(claim for paper in paper_names() for claim in _claims_of(paper))


def is_built_in(claim: Claim) -> bool:
    """Tell whether a claim is the ledger's. This loads no paper but the one that its id begins with."""
    return claim in _ledger_for(claim.id)


def _ledger_for(pattern: str) -> tuple[Claim, ...]:
    """Return those claims of the ledger that an id or a glob could match. Loading a paper takes a while."""
    paper = paper_of(pattern)
    return all_claims() if set(paper) & set("*?[") else _claims_of(paper)


@cache
def _claims_of(paper: str) -> tuple[Claim, ...]:
    return tuple(CLAIMS.of(paper, ()))


def file_of(claim: Claim) -> ClaimFile | None:
    """Return the user's code that a claim came from, or None for a claim of the ledger."""
    return None if is_built_in(claim) else file_holding(claim)


def pattern_of(claim: Claim) -> str:
    """Return the argument that selects this claim alone on the command line."""
    file = file_of(claim)
    if file:
        return f"{file.name if '__file__' in file.namespace else 'FILE.py'}::{claim.id}"
    return claim.id


def proof_of(claim: Claim) -> Proof | None:
    """Return a claim's proof, if it has one. That of a user's claim stands beside it, or was given outright."""
    if is_built_in(claim):
        proofs: Sequence[Proof] = PROOFS.of(paper_of(claim.id), ())
    else:
        file = file_holding(claim)
        proofs = file.members(Proof) if file else ()
    return next((proof for proof in proofs if proof.target is claim), _given_proofs.get(claim))


def all_proofs() -> tuple[Proof, ...]:
    """Return the ledger's proofs. A paper's are the `PROOFS` of its subpackage `proofs`, if it has one."""
    return tuple(proof for paper in paper_names() for proof in PROOFS.of(paper, ()))


def supporting_proof(result_id: str) -> Proof | None:
    """Return the proof of a result that a refutation rests on. A paper's are the `PROOFS` of `proofs.supporting`."""
    proofs = SUPPORTING_PROOFS.of(paper_of(result_id), ())
    return next((proof for proof in proofs if proof.target.id == result_id), None)


def find_claim(claim_id: str) -> Claim:
    """Return the ledger's claim of this id. This never runs a file."""
    found = next((claim for claim in _ledger_for(claim_id) if claim.id == claim_id), None)
    if found:
        return found
    raise _unknown(claim_id, all_claims())


def select_claims(patterns: Sequence[Selector], timeout: float | None = None) -> tuple[Claim, ...]:
    """Return the chosen claims: the ledger's in its order, then those of each file, then the user's objects.

    A file is run once in a process for each content that it has, and `timeout` limits that.
    """
    if not patterns:
        raise InputError("No claim was named. Give an id, a glob such as 'cnn.*', or a file that ends in .py.")
    _given_proofs.update({proof.target: proof for proof in patterns if isinstance(proof, Proof)})
    targets = [pattern.target if isinstance(pattern, Proof) else pattern for pattern in patterns]
    objects = [target for target in targets if isinstance(target, Claim)]
    parsed = [pair for target in targets if not isinstance(target, Claim) for pair in _parsed(target, timeout)]
    own = {file: _claims_in(file) for file, _ in parsed if file}
    users = [claim for claims in own.values() for claim in claims]
    wanted = [*(ids for file, ids in parsed if not file), *(claim.id for claim in (*users, *objects))]
    ledger = sorted(
        dict.fromkeys(claim for ids in wanted for claim in _ledger_for(ids)), key=lambda it: paper_of(it.id)
    )
    known = tuple(dict.fromkeys((*ledger, *users)))
    chosen = set(objects)
    for file, ids in parsed:
        among = own[file] if file else known
        matches = {claim for claim in among if fnmatchcase(claim.id, ids)}
        if not matches:
            raise _unknown(ids, among if file else (*all_claims(), *users), file)
        chosen |= matches
    known = tuple(dict.fromkeys((*known, *objects)))
    _require_distinct_ids([claim for claim in known if claim in chosen or is_built_in(claim)])
    return tuple(claim for claim in known if claim in chosen)


def with_corrections(claims: Sequence[Claim]) -> tuple[Claim, ...]:
    """Return the claims, followed by those of their corrections that stand beside them in the ledger or a file."""
    found = list(claims)
    for claim in claims:
        file = file_of(claim)
        beside = file.members(Claim) if file else _ledger_for(claim.id)
        found += (other for other in beside if other.id == claim.correction_id)
    return tuple(dict.fromkeys(found))


def _parsed(pattern: object, timeout: float | None) -> list[tuple[ClaimFile | None, str]]:
    """Return each file that a pattern names, loaded, with a glob of ids. Windows' shells leave `*.py` to us."""
    text = os.fspath(pattern) if isinstance(pattern, os.PathLike) else pattern
    if not isinstance(text, str):
        raise InputError(f"{pattern!r} is no claim. Give each id, glob, file or `Claim` as an argument of its own.")
    match = _FILE.fullmatch(text)
    if match:
        names = [] if os.path.exists(match[1]) else sorted(glob(os.path.expanduser(match[1])))
        return [(load_file(name, timeout), match[2] or "*") for name in names or [match[1]]]
    return [(None, text)]


def _claims_in(file: ClaimFile) -> tuple[Claim, ...]:
    claims = tuple(claim for claim in file.members(Claim) if not is_built_in(claim))
    if claims:
        return claims
    raise InputError(f"{file.name} defines no claim. Assign each `Claim(...)` to a name at the top level of the file.")


def _require_distinct_ids(claims: Sequence[Claim]) -> None:
    first: dict[str, Claim] = {}
    for claim in claims:
        if first.setdefault(claim.id, claim) is not claim:
            places = (file.name if file else "ibverify" for file in map(file_of, (first[claim.id], claim)))
            where = " and ".join(dict.fromkeys(places))
            raise InputError(f"Two claims have the id {claim.id}, in {where}. Give each an id of its own.")


def _unknown(name: str, among: Sequence[Claim], file: ClaimFile | None = None) -> InputError:
    near = _by_place(name, among) or suggestion(name, (claim.id for claim in among))
    if file:
        return InputError(f"No claim of {file.name} matches {name!r}.{near} `ibverify list {file.name}` shows them.")
    own = "" if near else " For a claim of your own, name its .py file."
    if os.path.exists(name):
        own = " A file of claims ends in .py or .lemmas, and a glob of ids needs quotes, as in '*'."
    return InputError(f"No claim matches {name!r}.{near} `ibverify list` shows them all.{own}")


def _by_place(name: str, among: Sequence[Claim]) -> str:
    """Return a sentence that names the claims of every paper at a place such as "Theorem 3", or nothing."""

    def key(text: str) -> str:
        return re.sub(r"[a-z]+", lambda word: _ABBREVIATIONS.get(word[0], word[0]), text.lower()).translate(_NO_MARKS)

    printed = (claim for claim in among if not claim.id.endswith(".corrected"))
    found = [claim for claim in printed if key(name) in (key(claim.source.place), key(claim.id.partition(".")[2]))]
    names = " or ".join(f"{claim.id} ({claim.source.paper.authors})" for claim in found)
    return f" Did you mean {names}?" if names else ""
