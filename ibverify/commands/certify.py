"""The command that has Coq recheck proofs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ibverify
from ibverify import terminal
from ibverify.commands.delivery import deliver
from ibverify.options import Json
from ibverify.output.folders import note_command


def certify(
    out: Annotated[Path, Option(metavar="DIR", help="Write the Coq project and results.json there.")],
    claims: Annotated[
        list[str] | None, Argument(metavar="[ID...]", help="Ids, globs or files; by default all that have a proof.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Files compiled at once; by default one a core.")] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="For translating one proof, and for compiling it.")] = 600,
    json: Json = False,
) -> None:
    """Have Coq recheck proofs. Exits with 3 unless all are certified."""
    certification = deliver(
        lambda progress: ibverify.certify(*claims or (), out=out, jobs=jobs, timeout=timeout, progress=progress), json
    )
    note_command(out, "certify")
    terminal.tell(f"Saved in {out}")
    if json and not certification.coq:
        terminal.tell(certification.description, style="yellow")
    raise typer.Exit(certification.exit_code)
