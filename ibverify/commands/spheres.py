"""The commands for the adversarial spheres."""

from typing import Annotated, Literal

from typer import Option

import ibverify
from ibverify import options
from ibverify.commands.delivery import deliver
from ibverify.errors import InputError
from ibverify.options import Device, Json, Out, Seed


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
    deliver(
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
