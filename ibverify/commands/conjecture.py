"""The command for one-line conjectures."""

import textwrap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer
from typer import Argument, Option

import ibverify
from ibverify import options, terminal
from ibverify.commands.data_options import DataOptions, as_flags, reads_data
from ibverify.commands.delivery import deliver
from ibverify.errors import InputError
from ibverify.options import Device, Json, Kernels, Out, Seed, Sizes, Timeout
from ibverify.output.table import printable
from ibverify.verify.conjectures.vocabulary import vocabularies

if TYPE_CHECKING:
    from ibverify.checks.conjecture import Conjecture
    from ibverify.progress import Progress

_SYNTAX = (
    "Write + - * / % ^ (or **), <= < >= > == != (also in chains), and, or, not, =>, |x|, pi, sqrt, abs, min, max, "
    "log, exp, cos, sin, floor and ceil. [x > y] is 1 or 0."
)


def vocabulary_help() -> str:
    """A paragraph that begins with \\b keeps its lines."""
    paragraphs = [_SYNTAX]
    for paper, vocabulary in vocabularies().items():
        words = {**vocabulary.numbers, **{name: f"true if {text}" for name, text in vocabulary.conditions.items()}}
        words |= {name: f"a vector: {text}" for name, text in vocabulary.vectors.items()}
        lines = (textwrap.fill(f"  {name:<14} {text}", 76, subsequent_indent=" " * 17) for name, text in words.items())
        paragraphs.append("\n".join(["\b", f"{paper}: {vocabulary.subject}", *lines]))
    return "\n\n".join(paragraphs)


@reads_data
def conjecture(
    paper: Annotated[str, Argument(metavar="|".join(vocabularies()), help="Whose vocabulary it uses; see below.")],
    statement: Annotated[str, Argument(help='In quotes, such as "eps >= eps_dense / s".')],
    given: Annotated[
        list[str] | None, Option(metavar="HYPOTHESIS", help='Such as "s >= 2". Repeat it, or use commas.')
    ] = None,
    examples: Annotated[int | None, Option(metavar="N", help="Decided instances needed.  [default: 60]")] = None,
    profile: Annotated[Literal["quick", "paper"], Option(help="paper: search five times as long.")] = "quick",
    seed: Seed = 0,
    device: Device = "auto",
    timeout: Timeout = None,
    out: Out = None,
    json: Json = False,
    kernels: Kernels = None,
    sweep: Sizes = None,
    data: Annotated[str | None, Option(metavar="PATH", help="Also draw it on this dataset, or on mnist01.")] = None,
    *,
    reading: DataOptions,
) -> None:
    """Search for a counterexample to a one-line statement. Exits with 1 if there is one."""
    from ibverify.verify.conjectures.statement import Statement

    if reading and data is None:
        raise InputError(f"--{next(iter(reading)).replace('_', '-')} says how to read a dataset. Name one with --data.")
    networks = options.networks(kernels, sweep) if kernels or sweep else None
    Statement(paper, statement, tuple(given or ())).claim()  # A mistake is reported before any data is read.

    def compute(progress: "Progress") -> "Conjecture":
        found = ibverify.conjecture(
            paper,
            statement,
            given=given or (),
            data=None if data is None else ibverify.load_dataset(data, progress=progress, **reading),
            kernels=networks,
            seed=seed,
            profile=profile,
            examples=examples,
            device=device,
            timeout=timeout,
            progress=progress,
        )
        words = [word for sizes in kernels or () for word in ("--kernels", sizes)]
        words += [word for flag, text in (("--sweep", sweep), ("--data", data)) if text for word in (flag, text)]
        words += as_flags(reading)
        return replace(found, command=(*found.command, *words))

    deliver_verdict(compute, json, out)


def deliver_verdict(compute: "Callable[[Progress], Conjecture]", json: bool, out: Path | None) -> NoReturn:
    """Compute and show the verdict on one typed statement, and exit with its status."""
    found = deliver(compute, json, out, _show)
    if found.result.counterexample and out:
        terminal.tell(f"Recheck it with: ibverify replay {out / 'counterexamples' / found.result.id}.json")
    elif not out and found.figures:
        terminal.tell("Add --out DIR to save the figure.")
    raise typer.Exit(found.exit_code)


def _show(found: "Conjecture") -> None:
    if found.illustration:
        terminal.say(found.illustration.description)
        terminal.show_table(found.illustration.table)
        terminal.say()
    terminal.say(found.description)
    terminal.show_table(found.table())
    counterexample = found.result.counterexample
    if counterexample and 0 < len(counterexample.code) < 2000:
        terminal.say()
        terminal.write("".join(f"{printable(line)}\n" for line in counterexample.code.splitlines()))
