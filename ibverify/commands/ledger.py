"""The commands that show claims, and that test the checks themselves."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ibverify
from ibverify import options, terminal
from ibverify.commands.delivery import deliver
from ibverify.errors import InputError
from ibverify.options import Device, Json, Kernels, Out, Seed
from ibverify.output import streams

Patterns = Annotated[list[str] | None, Argument(metavar="[ID...]", help="Ids, globs or .py files; by default all.")]


def list_claims(claims: Patterns = None, json: Json = False) -> None:
    """List the claims, without checking them."""
    deliver(lambda _: ibverify.list_claims(*claims or ()), json)


def show(
    claim: Annotated[str, Argument(metavar="ID", help="An id; for claims of your own, FILE.py or FILE.py::ID.")],
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX document.")] = False,
    json: Json = False,
    proof: Annotated[
        bool | None, Option(help="Print the proof too.  [default: unless it is plain text on a terminal]")
    ] = None,
) -> None:
    """Show one claim with its hypotheses, its correction and its proof."""
    if latex and json:
        raise InputError("--latex and --json are two formats. Give one of them.")
    display = (lambda sheet: terminal.write(sheet.as_latex())) if latex else None
    with_proof = (latex or json or not streams.results().isatty()) if proof is None else proof
    deliver(lambda _: ibverify.show(claim, proof=with_proof), json, display=display)


def replay(
    file: Annotated[Path, Argument(help="A file from DIR/counterexamples, as --out DIR writes it.")],
    claims: Annotated[Path | None, Argument(metavar="[CLAIMS.py]", help="For a claim of your own, its file.")] = None,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Recheck a stored counterexample. Exits with 0 if it still refutes its claim."""
    raise typer.Exit(deliver(lambda _: ibverify.replay(file, claims, device=device), json, out).exit_code)


def mutate(
    claims: Patterns = None,
    proofs: Annotated[bool, Option(help="Also break each step of the claims' proofs.")] = True,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Check that wrong versions of the claims are caught. Exits with 1 if one survives."""
    mutations = deliver(
        lambda progress: ibverify.mutate(*claims or (), proofs=proofs, seed=seed, device=device, progress=progress),
        json,
        out,
        terminal.show_mutations,
    )
    raise typer.Exit(mutations.exit_code)


def tightness(
    claims: Annotated[
        list[str] | None,
        Argument(metavar="[ID...]", help="Ids, globs or .py files; by default Eq. 80, Lemma 5 and Theorem 6."),
    ] = None,
    kernels: Kernels = None,
    n: Annotated[int, Option("--n", help="The side of a linear CNN's input.")] = 4,
    dim: Annotated[int, Option(help="1 for signals, 2 for images.")] = 1,
    starts: Annotated[int, Option(help="Local searches for each inequality.")] = 4,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Search for the instance of least slack, for each inequality and network."""
    networks = [options.kernel_sizes(text) for text in kernels or ["2"]]
    found = deliver(
        lambda progress: ibverify.tightness(
            *claims or (), kernels=networks, n=n, dim=dim, starts=starts, seed=seed, device=device, progress=progress
        ),
        json,
        out,
    )
    raise typer.Exit(found.exit_code)
