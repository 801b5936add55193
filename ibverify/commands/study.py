"""Running a study from its command, whose options bear the names of the study's arguments."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Context

import ibverify
from ibverify.commands.data_options import Reading
from ibverify.commands.delivery import deliver
from ibverify.progress import Progress

if TYPE_CHECKING:
    from ibverify.output.result import Result


def run_study(study: "Callable[..., Result]", context: Context, reading: Reading | None = None, **own: object) -> None:
    """Call a study with the command's options of the same names, and show and save its result.

    `own` holds the arguments that the command has parsed or renamed. With `reading`, --data is loaded first.
    """
    options = context.params

    def compute(progress: Progress) -> "Result":
        given = {**options, "progress": progress, **own}
        if reading is not None:
            given["data"] = ibverify.load_dataset(options["data"], progress=progress, **reading)
        return study(**{name: given[name] for name in inspect.signature(study).parameters if name in given})

    deliver(compute, options["json"], options["out"] and Path(options["out"]))


def was_typed(context: Context, name: str) -> bool:
    """Say whether the user gave this option, even if with its default value."""
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"
