"""How every command shows and saves its result."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from ibverify import terminal
from ibverify.output import streams
from ibverify.output.folders import note_command, reserve_folder
from ibverify.output.result import Result, as_json
from ibverify.progress import Progress

R = TypeVar("R", bound=Result)

running_command = ContextVar("running_command", default="")


def deliver(
    compute: Callable[[Progress], R], json: bool, out: Path | None = None, display: Callable[[R], None] | None = None
) -> R:
    """Compute a result with a progress bar, print it as JSON, by `display` or as its table, and save it in `out`.

    The folder is checked before the work. The result is saved before it is printed, and printed even if it cannot be
    saved, so that no one failure loses it.
    """
    # All three keep a run of checks, so each may follow another in a folder.
    command = "check" if running_command.get() in ("check-all", "report") else running_command.get()
    streams.keep_for_results()
    if out:
        reserve_folder(out, command=command)
    with terminal.progress() as progress:
        result = compute(progress)
    try:
        if out:
            result.save(out)
            note_command(out, command)
    finally:
        if json:
            terminal.write(as_json(result.to_json()))
        else:
            (display or _show)(result)
    if out:
        terminal.tell(f"Saved in {out}")
    return result


def _show(result: Result) -> None:
    if result.description:
        for line in result.description.splitlines():
            terminal.say(line)
        terminal.say()
    terminal.show_table(result.table())
