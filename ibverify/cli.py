"""The command line: arguments in, results out. Heavy libraries load only when a command needs them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer
from typer import Argument, Option

import ibverify
from ibverify import options, terminal
from ibverify.errors import InputError, SingularKernelError, SolverError
from ibverify.options import Data, Device, Examples, Json, Kernels, Out, Profile, Seed, Sizes, Timeout

if TYPE_CHECKING:
    from ibverify.verify.output import Result
    from ibverify.verify.runner import Progress

R = TypeVar("R", bound="Result")

app = typer.Typer(
    help="Check published machine-learning theory: is a result true, how do we know, and how tight is it?",
    epilog="Exit status: 0 all as expected, refutations included; 1 a surprise; 2 bad input; 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"ibverify {ibverify.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None: ...


def _deliver(
    compute: "Callable[[Progress], R]", json: bool, out: Path | None = None, display: Callable[[R], None] | None = None
) -> R:
    """Check the folder before the work and print before saving, so that no failure loses a result."""
    from ibverify.verify.output import as_json, reserve_folder

    if out:
        reserve_folder(out)
    with terminal.progress() as progress:
        result = compute(progress)
    if json:
        sys.stdout.write(as_json(result.to_json()))
    elif display:
        display(result)
    else:
        if result.description:
            terminal.say(result.description)
            terminal.say()
        terminal.show_table(result.table())
    if out:
        result.save(out)
        terminal.tell(f"Saved in {out}")
    return result


@app.command("check-all")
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
    run = _deliver(
        lambda progress: ibverify.check_all(
            seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress
        ),
        json,
        out,
        lambda run: terminal.show_run(run, details=False),
    )
    raise typer.Exit(run.exit_code)


@app.command()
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
    run = _deliver(
        lambda progress: ibverify.check(
            *claims, seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress
        ),
        json,
        out,
        lambda run: terminal.show_run(run, details=True),
    )
    raise typer.Exit(run.exit_code)


@app.command("list")
def list_claims(
    claims: Annotated[list[str] | None, Argument(metavar="[ID...]", help="Ids or globs; all by default.")] = None,
    json: Json = False,
) -> None:
    """List the claims, without checking them."""
    _deliver(lambda _: ibverify.list_claims(*claims or ()), json)


@app.command()
def show(
    claim: Annotated[str, Argument(metavar="ID")],
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX document.")] = False,
    json: Json = False,
) -> None:
    """Show one claim with its hypotheses and its proof."""
    if latex and json:
        raise InputError("--latex and --json are two formats. Give one of them.")
    _deliver(
        lambda _: ibverify.show(claim),
        json,
        display=(lambda sheet: typer.echo(sheet.as_latex(), nl=False)) if latex else None,
    )


@app.command()
def replay(
    file: Annotated[Path, Argument(help="A file from DIR/counterexamples, as --out DIR writes it.")],
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Recheck a stored counterexample. Exits with 0 if it still refutes its claim."""
    raise typer.Exit(_deliver(lambda _: ibverify.replay(file, device=device), json, out).exit_code)


@app.command()
def mutate(
    claims: Annotated[list[str] | None, Argument(metavar="[ID...]", help="Ids or globs; all by default.")] = None,
    proofs: Annotated[bool, Option(help="Also break each step of the claims' proofs.")] = True,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Check that wrong versions of the claims are caught. Exits with 1 if one survives."""
    mutations = _deliver(
        lambda progress: ibverify.mutate(*claims or (), proofs=proofs, seed=seed, device=device, progress=progress),
        json,
        out,
        terminal.show_mutations,
    )
    raise typer.Exit(mutations.exit_code)


@app.command()
def tightness(
    claims: Annotated[
        list[str] | None,
        Argument(metavar="[ID...]", help="Linear CNN claims; by default Eq. 80, Lemma 5 and Theorem 6."),
    ] = None,
    kernels: Kernels = None,
    n: Annotated[int, Option("--n", help="The side of the input.")] = 4,
    dim: Annotated[int, Option(help="1 for signals, 2 for images.")] = 1,
    starts: Annotated[int, Option(help="Local searches for each inequality.")] = 4,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Search for the instance of least slack, for each inequality and network."""
    networks = [options.kernel_sizes(text) for text in kernels or ["2"]]
    found = _deliver(
        lambda progress: ibverify.tightness(
            *claims or (), kernels=networks, n=n, dim=dim, starts=starts, seed=seed, device=device, progress=progress
        ),
        json,
        out,
    )
    raise typer.Exit(found.exit_code)


@app.command()
def margin(
    data: Data = "mnist01",
    kernels: Kernels = None,
    sweep: Sizes = None,
    starts: Annotated[int, Option(help="Starting kernels to try while the optimum is not certified.")] = 4,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Solve a linear CNN's max-margin problem (Eq. 5), with a certificate."""
    networks = options.networks(kernels, sweep)
    _deliver(
        lambda progress: ibverify.margin(data, networks, seed=seed, starts=starts, device=device, progress=progress),
        json,
        out,
    )


@app.command()
def train(
    data: Data = "mnist01",
    kernels: Kernels = None,
    sweep: Sizes = None,
    epochs: Annotated[int, Option(help="The most to train for, if the stopping rule does not fire.")] = 500,
    mode: Annotated[
        Literal["paper", "paper-photos", "normalised"],
        Option(help="Appendix F's protocol for MNIST or for photos; or full-batch descent on the log of the loss."),
    ] = "paper",
    step_size: Annotated[float | None, Option(help="Instead of the mode's own.")] = None,
    clip: Annotated[float | None, Option(help="The greatest norm of a gradient, instead of the mode's own.")] = None,
    batch_size: Annotated[int, Option(help="Samples in a step of the paper's modes.")] = 64,
    seeds: Annotated[int, Option(help="Runs for each network.")] = 1,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Train linear CNNs by gradient descent. With --out, the same command resumes."""
    networks = options.networks(kernels, sweep)
    _deliver(
        lambda progress: ibverify.train(
            data,
            networks,
            epochs=epochs,
            mode=mode,
            step_size=step_size,
            clip=clip,
            batch_size=batch_size,
            seeds=seeds,
            seed=seed,
            device=device,
            checkpoint=out,
            progress=progress,
        ),
        json,
        out,
    )


@app.command()
def spheres(
    kernel: Annotated[Literal["ntk", "nngp"], Option(help="The infinite-width kernel.")] = "ntk",
    depth: Annotated[int, Option(help="Weight layers.")] = 3,
    beta: Annotated[float | None, Option(help="The output bias's standard deviation.  [default: 0.1]")] = None,
    n: Annotated[int, Option("--n", help="Training points. Every size up to n is measured.")] = 2000,
    sweep: Annotated[str | None, Option(metavar="beta=A..B", help="Vary the bias instead, at n points.")] = None,
    dim: Annotated[int, Option(help="The dimension of the inputs.")] = 100,
    r1: Annotated[float, Option(help="The inner radius.")] = 1.0,
    r2: Annotated[float, Option(help="The outer radius.")] = 1.11,
    q: Annotated[float, Option("--q", help="The share of points on the inner sphere.")] = 0.5,
    negative_slope: Annotated[float, Option(help="The activation's slope below 0: ReLU 0, abs -1.")] = 0.0,
    seeds: Annotated[int, Option(help="Independent training sets.")] = 8,
    test_points: Annotated[int, Option(help="Fresh points for the test accuracy.")] = 1000,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
) -> None:
    """Measure and predict the phase transitions on the adversarial spheres."""
    if sweep is not None and beta is not None:
        raise InputError("--beta fixes the bias and --sweep varies it. Give one of them.")
    bias = options.bias_range(sweep) if sweep is not None else 0.1 if beta is None else beta
    _deliver(
        lambda progress: ibverify.spheres(
            kernel=kernel,
            depth=depth,
            beta=bias,
            n=n,
            dim=dim,
            r1=r1,
            r2=r2,
            q=q,
            negative_slope=negative_slope,
            seeds=seeds,
            test_points=test_points,
            seed=seed,
            device=device,
            progress=progress,
        ),
        json,
        out,
    )


@app.command()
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
    run = _deliver(
        lambda progress: ibverify.check_all(
            seed=seed, profile=profile, examples=examples, device=device, timeout=timeout, progress=progress
        ),
        json,
        display=lambda run: terminal.show_run(run, details=False),
    )
    terminal.tell(f"Wrote {ibverify.report(run, out=out)}")
    raise typer.Exit(run.exit_code)


def main() -> None:
    terminal.tolerate_any_encoding()
    try:
        app(prog_name="ibverify")
    except (InputError, SolverError) as error:
        terminal.tell(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, InputError | SingularKernelError) else 3)
    except MemoryError:
        terminal.tell("Error: Out of memory. Use fewer samples or a smaller dimension.", style="red")
        sys.exit(2)
