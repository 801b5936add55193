"""The commands for linear CNNs on a dataset."""

from typing import Annotated, Literal

from typer import Context, Option

import ibverify
from ibverify import options
from ibverify.commands.data_options import Reading, reads_data
from ibverify.commands.study import run_study, was_typed
from ibverify.errors import InputError
from ibverify.options import Data, Device, Json, Kernels, Out, Seed, Sizes


@reads_data
def margin(
    context: Context,
    data: Data = "mnist01",
    kernels: Kernels = None,
    sweep: Sizes = None,
    starts: Annotated[int, Option(help="Starting kernels to try while the optimum is not certified.")] = 4,
    seed: Seed = 0,
    device: Device = "auto",
    out: Out = None,
    json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Solve a linear CNN's max-margin problem, with a certificate."""
    run_study(ibverify.margin, context, reading, kernels=options.networks(kernels, sweep))


@reads_data
def train(
    context: Context,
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
    *,
    reading: Reading,
) -> None:
    """Train linear CNNs by gradient descent. With --out, the same command resumes."""
    if mode == "normalised" and was_typed(context, "batch_size"):
        raise InputError("The normalised mode steps on all the samples at once. Leave out --batch-size.")
    run_study(ibverify.train, context, reading, kernels=options.networks(kernels, sweep), checkpoint=out)


COMMANDS = (margin, train)
