"""The command that explains a verdict on one page."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import ibverify
from ibverify import terminal
from ibverify.commands.delivery import deliver
from ibverify.options import DeviceName, Examples, Json, Timeout
from ibverify.progress import Progress

if TYPE_CHECKING:
    from ibverify.reports.notes.note import Note

_SUBJECT = (
    "An id, a .py or .lemmas file, FILE::ID, a lemma's clauses, a stored counterexample, or the folder of a "
    "conjecture or a lemma."
)


def explain(
    subject: Annotated[str, Argument(metavar="ID-OR-FILE", help=_SUBJECT)],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write note.tex, note.md, the figure and reproduce.py there.")
    ] = None,
    profile: Annotated[Literal["quick", "paper"] | None, Option(help="As for check.  [default: quick]")] = None,
    examples: Examples = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same note.  [default: 0]")] = None,
    device: Annotated[DeviceName | None, Option(help="Where torch computes.  [default: auto]")] = None,
    timeout: Timeout = None,
    json: Json = False,
) -> None:
    """Explain a verdict on one page, for a review or a paper. The exit status is that of check."""
    from ibverify.checks.explain import reserve_note

    def compute(progress: Progress) -> "Note":
        if out:
            reserve_note(out)
        return ibverify.explain(
            subject, seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress
        )

    note = deliver(compute, json, out, _show)
    if not (out or json):
        terminal.tell("Add --out DIR to write this as LaTeX and Markdown, with a figure.")
    raise typer.Exit(note.exit_code)


def _show(note: "Note") -> None:
    for place, explanation in enumerate(note.explanations.values()):
        if place:
            terminal.say()
        terminal.say(explanation.headline, style="bold")
        for heading, passage in explanation.sections():
            terminal.say()
            terminal.say(f"{heading}. {passage}")
