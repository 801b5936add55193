"""The `explain` function, which finds out what it was given and computes the verdicts to explain."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from ibverify.checks.conjecture import conjecture
from ibverify.checks.lemma import lemma
from ibverify.checks.replay import replay
from ibverify.errors import InputError
from ibverify.ledger.index import Selector, select_claims, with_corrections
from ibverify.numerics.device import resolve_device
from ibverify.output.folders import RESULTS, reserve_folder
from ibverify.progress import Progress
from ibverify.reports.notes.note import FILES, Note
from ibverify.runs.record import StoredRun
from ibverify.runs.run import Run
from ibverify.runs.runner import check
from ibverify.verify.engine.results import ClaimResult, Verdict
from ibverify.verify.engine.settings import Settings


def explain(
    subject: Selector | Run,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    profile: str | None = None,
    examples: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Note:
    """Check a claim, a conjecture or a lemma, and explain the verdict on one page.

    Args:
        subject: An id, a glob, a .py or .lemmas file, `FILE::ID`, a `Claim`, or the clauses of a lemma. It may also
            be a stored counterexample, the folder of a conjecture or a lemma, or what `check`, `conjecture` or `lemma`
            returned, which is not checked again.
        out: The folder for `note.tex`, `note.md`, the figure and, for a refutation, `reproduce.py`.
        seed: The same seed gives the same note. By default 0, or that of the stored folder.
        profile: "quick", the default, or "paper".
        examples: How many instances must be decided for a pass.
        device: Where torch computes: "auto", the default, "cpu" or "cuda".
        timeout: The seconds after which a claim is inconclusive.
        progress: Called before each piece of work.

    Returns:
        The run, with its `explanations`. Its `as_latex()` and `as_markdown()` are the note.

    Raises:
        InputError: If there is no such claim, or writing would replace something else.

    Example:
        >>> note = ibverify.explain("cnn.eq43", out="note")
        >>> note.explanations["cnn.eq43"].headline
        'Eq. 43 holds after a small correction'
    """
    asked = {"seed": seed, "profile": profile, "examples": examples, "device": device, "timeout": timeout}
    how: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    if out is not None:
        reserve_note(out)
    if isinstance(subject, Run) and how:
        raise InputError(f"`{next(iter(how))}` cannot change a run that is finished. Leave it out.")
    run = subject if isinstance(subject, Run) else _run_for(subject, how | {"progress": progress})
    note = run if isinstance(run, Note) else _note(run)
    if out is not None:
        note.save(out)
    return note


def reserve_note(out: str | Path) -> None:
    """Raise `InputError` now if a note could not be written to this folder without loss."""
    reserve_folder(out, (*FILES, RESULTS), kind="run")


def _note(run: Run, **changes: Any) -> Note:
    return Note(**{name: getattr(run, name) for name in Run.__dataclass_fields__} | changes)


def _run_for(subject: Selector, how: dict[str, Any]) -> Run:
    if isinstance(subject, str | os.PathLike):
        text = os.fspath(subject)
        if os.path.isfile(os.path.join(text, RESULTS)):
            return _repeated(Path(text) / RESULTS, how)
        if text.lower().endswith(".json"):
            return _repeated(Path(text), how) if _is_a_run(Path(text)) else _replayed(Path(text), how)
        if re.search(r"(^|[;\n])\s*show\s", text):
            return lemma(text, **how)
    return check(*with_corrections(select_claims([subject], how.get("timeout"))), **how)


def _is_a_run(path: Path) -> bool:
    """Tell whether a file holds a run. One that cannot be read is left to `replay`, which says why."""
    with suppress(OSError, ValueError, RecursionError):
        content = json.loads(path.read_bytes())
        return isinstance(content, dict) and content.get("document") == "run"
    return False


def _repeated(path: Path, how: dict[str, Any]) -> Run:
    """Repeat the conjecture or the lemma of a stored run. A counterexample that it found is replayed instead."""
    stored = StoredRun.read(path).content
    claim, *others = stored["claims"] or [None]
    words = shlex.split(claim["display"]["command"]) if claim and not others else []
    if len(words) < 3 or words[1] not in ("conjecture", "lemma"):
        example = claim["id"] if claim else "ID"
        raise InputError(
            f"{path} is a run of checks. Name the claim to explain, as in `ibverify explain {example}`, or for one "
            "of your own its file."
        )
    file = path.parent / "counterexamples" / f"{claim['id']}.json"
    if claim["counterexample"] and file.exists():
        return _replayed(file, how)
    how = {name: stored[name] for name in ("seed", "profile", "examples")} | how
    if words[1] == "lemma":
        return lemma(words[2], **how)
    return conjecture(words[2], claim["statement"], given=claim["given"], **how)


def _replayed(path: Path, how: dict[str, Any]) -> Note:
    """Measure a stored counterexample afresh. An erratum's correction is checked as usual."""
    device = how.get("device", "auto")
    again = replay(path, device=device)
    found = again.counterexample
    if not found:
        raise InputError(f"{path} does not refute {again.claim.id}. {again.detail} Explain the claim itself instead.")
    result = ClaimResult(
        claim=again.claim,
        verdict=Verdict.REFUTED,
        evidence=found.rigour.value,
        instances=1,
        undecided=0,
        tightest=(),
        counterexample=found,
        detail="",
        remarks=again.remarks,
        figures=(),
        sides=again.sides,
    )
    corrections = with_corrections([again.claim])[1:] if not found.conjecture else ()
    run = check(*corrections, **how) if corrections else Run((), Settings(device=resolve_device(device)))
    return _note(run, claims=(result, *run.claims), command=("replay", str(path)), replayed=True)
