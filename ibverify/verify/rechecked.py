"""Whether Coq has rechecked a claim's proof as it stands now, for `show` and the report.

`certify` leaves a receipt in the user's cache for each claim that it certified. A receipt counts only while the claim,
its proof and the file that measures it are unchanged, and the project's folder still holds the very files that Coq read
and wrote.
"""

import hashlib
import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ibverify.cache import cache_root
from ibverify.errors import IbverifyError, InputError
from ibverify.language.claim import Claim
from ibverify.language.description import describe
from ibverify.language.notation import as_latex
from ibverify.ledger.index import file_of, pattern_of, proof_of
from ibverify.output.folders import write_file
from ibverify.proofs.exposition import exposition
from ibverify.verify.lemmas.proving import proof_for

_log = logging.getLogger("ibverify")


@dataclass(frozen=True)
class Receipt:
    """This version of `coq` accepted the `theorem` in this `file` of the project in `folder`.

    `checksums` are those of the files that the theorem rests on, both as written and as compiled. `fingerprint` is that
    of all that they were made from, and `shown` that of the claim and its proof as a stored run holds them.
    """

    coq: str
    theorem: str
    file: str
    checksums: Mapping[str, str]
    fingerprint: str
    shown: str
    folder: str = ""


def checksum(content: bytes) -> str:
    """Return the checksum by which a receipt knows a file."""
    return hashlib.sha256(content).hexdigest()


def receipt_for(claim: Claim, coq: str, theorem: str, file: str, checksums: Mapping[str, str]) -> Receipt:
    """Return the receipt for a theorem that Coq has just accepted. Its folder is not known yet."""
    proof = proof_for(claim)
    sections = exposition(proof) if proof else []
    lines = [
        [it.label, "" if it.formula is None else as_latex(it.formula), it.words] for _, its in sections for it in its
    ]
    return Receipt(coq, theorem, file, checksums, _fingerprint(claim), _shown(describe(claim), lines))


def keep_receipt(claim_id: str, receipt: Receipt | None) -> None:
    """Store a receipt in the place of any earlier one for a claim of this id. None withdraws the earlier one."""
    try:
        if receipt or _path(claim_id).exists():
            write_file(_path(claim_id), json.dumps(receipt and asdict(receipt)).encode())
    except InputError as error:
        _log.warning("`show` will not know what Coq made of %s. %s IBVERIFY_CACHE names it.", claim_id, error)


def rechecked(claim: Claim) -> Receipt | None:
    """Return the receipt for Coq's compilation of the claim's current proof, or None if there is none."""
    with suppress(IbverifyError):  # The proof has since become one that cannot be written in Coq.
        receipt = _intact(claim.id)
        if receipt and receipt.fingerprint == _fingerprint(claim):
            return receipt
    return None


def rechecked_in(run: Mapping[str, Any]) -> dict[str, Receipt]:
    """Return by id the receipts for those proved claims of a stored run whose very proofs Coq accepted."""
    receipts = {}
    for claim in run["claims"]:
        lines = [line for section in claim["display"]["proof"] for line in section["lines"]]
        receipt = _intact(claim["id"]) if claim["verdict"] == "proved" else None
        if receipt and receipt.shown == _shown(claim, lines):
            receipts[claim["id"]] = receipt
    return receipts


def coq_remark(claim: Claim) -> str:
    """Return a sentence on whether Coq has rechecked the claim's current proof, or nothing if it has no proof."""
    receipt = rechecked(claim)
    if receipt:
        return f"rechecked by Coq {receipt.coq}, as {Path(receipt.folder, receipt.file)}"
    if proof_of(claim):
        return f"not rechecked here; `ibverify certify {pattern_of(claim)} --out DIR` does that"
    return ""


def _intact(claim_id: str) -> Receipt | None:
    """Return the stored receipt for a claim of this id, if its files are as Coq left them."""
    with suppress(OSError, ValueError, TypeError):  # There is none, or it is damaged.
        receipt = Receipt(**json.loads(_path(claim_id).read_bytes()))
        found = {name: checksum(Path(receipt.folder, name).read_bytes()) for name in receipt.checksums}
        if f"{receipt.file}o" in found and found == receipt.checksums:
            return receipt
    return None


def _fingerprint(claim: Claim) -> str:
    """Return a checksum of the claim, its proof, the results that it cites, the Coq library, and a user's file."""
    from ibverify.proofs.coq.project import outline

    proof, file = proof_for(claim), file_of(claim)
    code = file.path.read_bytes() if proof and file and file.path.is_file() else b""
    return checksum(json.dumps([describe(claim), proof and outline(proof)]).encode() + code)


def _shown(described: Mapping[str, Any], lines: list[list[str]]) -> str:
    return checksum(json.dumps([*map(described.get, ("statement", "setting", "given", "symbols")), lines]).encode())


def _path(claim_id: str) -> Path:
    return cache_root() / "coq" / f"{checksum(claim_id.encode())}.json"
