"""Whether Coq has rechecked a claim's proof as it stands now, for `show` and the report.

`certify` leaves a receipt in the user's cache for each theorem that Coq accepted. A receipt counts only while the claim
and its proof are unchanged, and the project's folder still holds the very files that Coq read and wrote.
"""

import hashlib
import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ibverify.cache import cache_root
from ibverify.errors import IbverifyError, InputError
from ibverify.output.folders import write_file
from ibverify.theory.claim import Claim
from ibverify.theory.description import describe
from ibverify.theory.ledger import pattern_of, proof_of

_log = logging.getLogger("ibverify")


@dataclass(frozen=True)
class Receipt:
    """This version of `coq` accepted the `theorem` in this `file` of the project in `folder`.

    `fingerprint` is the checksum of the claim and its proof. `checksums` are those of the files that the theorem rests
    on, both as written and as compiled.
    """

    coq: str
    theorem: str
    file: str
    folder: str
    fingerprint: str
    checksums: Mapping[str, str]


def checksum(content: bytes) -> str:
    """Return the checksum by which a receipt knows a file."""
    return hashlib.sha256(content).hexdigest()


def fingerprint(claim: Claim) -> str:
    """Return a checksum of the claim, its proof, the lemmas that it cites and the Coq library."""
    from ibverify.theory.coq.project import outline

    proof = proof_of(claim)
    return checksum(json.dumps([describe(claim), proof and outline(proof)]).encode())


def keep_receipt(claim_id: str, receipt: Receipt) -> None:
    """Store a receipt, in the place of any earlier one for a claim of this id."""
    try:
        write_file(_path(claim_id), json.dumps(asdict(receipt)).encode())
    except InputError as error:
        _log.warning("`show` will not know that Coq accepted %s. %s IBVERIFY_CACHE names it.", claim_id, error)


def rechecked(claim: Claim) -> Receipt | None:
    """Return the receipt for Coq's compilation of the claim's current proof, or None if there is none."""
    with suppress(OSError, ValueError, TypeError, AttributeError, IbverifyError):  # A damaged receipt shows nothing.
        receipt = Receipt(**json.loads(_path(claim.id).read_bytes()))
        found = {name: checksum(Path(receipt.folder, name).read_bytes()) for name in receipt.checksums}
        if f"{receipt.file}o" in found and found == receipt.checksums and receipt.fingerprint == fingerprint(claim):
            return receipt
    return None


def coq_remark(claim: Claim) -> str:
    """Return a sentence on whether Coq has rechecked the claim's current proof, or nothing if it has no proof."""
    if receipt := rechecked(claim):
        return f"Coq {receipt.coq} has rechecked this proof, as {Path(receipt.folder, receipt.file)}"
    if proof_of(claim):
        return f"not rechecked here; `ibverify certify {pattern_of(claim)} --out DIR` does that"
    return ""


def _path(claim_id: str) -> Path:
    return cache_root() / "coq" / f"{checksum(claim_id.encode())}.json"
