"""The result of `certify`: what Coq made of each proof, and the project that it compiled."""

import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ibverify.errors import InputError, suggestion
from ibverify.output.folders import reserve_folder, write_file
from ibverify.output.result import Record, Result, document
from ibverify.output.table import Table
from ibverify.proofs.coq.compiler import HOW_TO_INSTALL
from ibverify.proofs.coq.trusted import UNPROVED
from ibverify.verify.rechecked import Receipt, keep_receipt

KIND = "certificates"
NO_COQ = "Coq is not installed."


@dataclass(frozen=True)
class Certificate:
    """What Coq made of one claim's proof.

    `file` and `theorem` say where it stands in the project. `assumptions` are the premises that stand for unproved
    mathematics, and then the axioms that `Print Assumptions` gives. `not_in_example` are the hypotheses that the
    example's theorem leaves out, and any of them withholds `certified`. Then `stopped_at` names the step and `reason`
    says why.
    """

    id: str
    certified: bool = False
    file: str | None = None
    theorem: str | None = None
    assumptions: tuple[str, ...] = ()
    not_in_example: tuple[str, ...] = ()
    stopped_at: str | None = None
    reason: str = ""


@dataclass(frozen=True, repr=False)
class Certification(Result):
    """A certificate for each claim, and the Coq project. `certification["cnn.lemma5"]` picks one.

    `coq` is Coq's version, or None if it is not installed. `passed_over` are the chosen claims that have no proof.
    """

    claims: tuple[Certificate, ...]
    passed_over: tuple[str, ...]
    coq: str | None
    _sources: Mapping[str, bytes]
    _compiled: Mapping[str, bytes]
    _receipts: Mapping[str, Receipt | None]

    RECORD_KEYS = ("id",)

    def __iter__(self) -> Iterator[Certificate]:
        return iter(self.claims)

    def __getitem__(self, claim_id: str) -> Certificate:
        for certificate in self:
            if certificate.id == claim_id:
                return certificate
        near = suggestion(str(claim_id), (each.id for each in self))
        raise InputError(f"There is no certificate for {claim_id!r}.{near}")

    @property
    def exit_code(self) -> int:
        """0 if every claim is certified, and otherwise 3. A proof that fails says nothing about its claim."""
        return 0 if all(each.certified for each in self) else 3

    @property
    def description(self) -> str:
        if not self.coq:
            return f"{NO_COQ} The project is written, but nothing is certified. {HOW_TO_INSTALL}"
        sentences = [f"Coq {self.coq} certified {sum(each.certified for each in self)} of {len(self.claims)}."]
        if self.passed_over:
            sentences.append(f"Passed over for want of a proof: {len(self.passed_over)}.")
        return " ".join(sentences)

    def records(self) -> list[Record]:
        return [{"id": each.id, "certified": each.certified, "detail": _detail(each)} for each in self]

    def table(self) -> Table:
        rows = tuple((each.id, "yes" if each.certified else "no", _detail(each)) for each in self)
        return Table(("claim", "certified", "detail"), rows)

    def to_json(self) -> dict[str, Any]:
        claims = [{key: list(it) if isinstance(it, tuple) else it for key, it in asdict(each).items()} for each in self]
        return document(KIND, coq=self.coq, exit_code=self.exit_code, claims=claims, passed_over=list(self.passed_over))

    def files(self) -> dict[str, bytes]:
        return {**super().files(), **self._sources}

    def save(self, folder: str | Path) -> None:
        """Write the project, what Coq compiled and `results.json`. `show` and the report then know of it."""
        before = reserve_folder(folder, self.files(), kind=KIND)
        for name in (*before, *self._sources):
            if name.endswith(".v"):
                Path(folder, f"{name}o").unlink(missing_ok=True)
        older = time.time() - 60  # Than the sources, so that `make` compiles everything itself.
        super().save(folder)
        for name, content in self._compiled.items():
            write_file(Path(folder, name), content)
            os.utime(Path(folder, name), (older, older))
        for claim_id, receipt in self._receipts.items():
            keep_receipt(claim_id, receipt and replace(receipt, folder=str(Path(folder).resolve())))


def _detail(certificate: Certificate) -> str:
    if not certificate.certified:
        return f"{certificate.stopped_at}: {certificate.reason}" if certificate.stopped_at else certificate.reason
    notes = [f"given {rule.name}" for rule in UNPROVED if rule.name in certificate.assumptions]
    return "; ".join([str(certificate.file), *notes])
