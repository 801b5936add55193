"""How every command shows and saves its result."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ibverify import terminal
from ibverify.output.folders import reserve_folder
from ibverify.output.result import Result, as_json
from ibverify.progress import Progress

R = TypeVar("R", bound=Result)


def deliver(
    compute: Callable[[Progress], R], json: bool, out: Path | None = None, display: Callable[[R], None] | None = None
) -> R:
    """Compute a result with a progress bar, print it as JSON, by `display` or as its table, and save it in `out`.

    The folder is checked before the work, and the result is printed before it is saved, so that no failure loses it.
    """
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
