"""How every command shows and saves its result."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ibverify import terminal

if TYPE_CHECKING:
    from ibverify.output.result import Result
    from ibverify.progress import Progress

R = TypeVar("R", bound="Result")


def deliver(
    compute: "Callable[[Progress], R]", json: bool, out: Path | None = None, display: Callable[[R], None] | None = None
) -> R:
    """Check the folder before the work and print before saving, so that no failure loses a result."""
    from ibverify.output.folders import reserve_folder
    from ibverify.output.result import as_json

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
