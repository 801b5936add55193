"""The commands that give verdicts."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ibverify
from ibverify import terminal
from ibverify.commands.delivery import deliver
from ibverify.options import Device, Examples, Json, Out, Profile, Seed, Timeout


def check_all(
    profile: Profile = "quick",
    examples: Examples = None,
    seed: Seed = 0,
    device: Device = "auto",
    timeout: Timeout = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Check every claim of both papers."""
    run = deliver(
        lambda progress: ibverify.check_all(
            seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress
        ),
        json,
        out,
        lambda run: terminal.show_run(run, details=False),
    )
    raise typer.Exit(run.exit_code)


def check(
    claims: Annotated[list[str], Argument(metavar="ID...", help="Ids, or quoted globs such as 'cnn.thm6*'.")],
    profile: Profile = "quick",
    examples: Examples = None,
    seed: Seed = 0,
    device: Device = "auto",
    timeout: Timeout = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Check some claims, and show their counterexamples."""
    run = deliver(
        lambda progress: ibverify.check(
            *claims, seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress
        ),
        json,
        out,
        lambda run: terminal.show_run(run, details=True),
    )
    raise typer.Exit(run.exit_code)


def report(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for index.html, the results and the figures.")] = Path(
        "report"
    ),
    profile: Profile = "quick",
    examples: Examples = None,
    seed: Seed = 0,
    device: Device = "auto",
    timeout: Timeout = None,
    json: Json = False,
) -> None:
    """Check every claim, and write a page of verdicts and figures."""
    from ibverify.verify.report import reserve_report

    reserve_report(out)
    run = deliver(
        lambda progress: ibverify.check_all(
            seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress
        ),
        json,
        display=lambda run: terminal.show_run(run, details=False),
    )
    terminal.tell(f"Wrote {ibverify.report(run, out=out)}")
    raise typer.Exit(run.exit_code)
