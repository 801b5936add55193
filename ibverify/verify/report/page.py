"""A run as one self-contained HTML page, with its figures, its table and its results beside it."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ibverify.errors import InputError
from ibverify.output.folders import reserve_folder
from ibverify.verify.engine.results import Verdict
from ibverify.verify.report.latex import verdict_table
from ibverify.verify.report.mathml import typeset
from ibverify.verify.report.papers import paper_section
from ibverify.verify.report.scatter import scatter
from ibverify.verify.runs.record import NAME, StoredRun, save_run
from ibverify.verify.runs.run import Run
from ibverify.verify.runs.runner import check_all

PAGE = "index.html"
TABLE = "verdicts.tex"


def reserve_report(out: str | Path) -> None:
    """Raise `InputError` now if a report could not be written to this folder without loss."""
    reserve_folder(out, (PAGE, TABLE, NAME), kind="run")


def report(run: Run | StoredRun | str | Path | None = None, *, out: str | Path) -> Path:
    """Write a run as one HTML page, with its figures, a LaTeX table and its results beside it.

    Args:
        run: A run, or the folder of a saved one. By default every claim is checked, and an interrupted call resumes.
        out: The folder to write to.

    Returns:
        The path of the page, `index.html`.

    Raises:
        InputError: If the saved run is unfinished or damaged, or writing would replace something else.

    Example:
        >>> ibverify.report(ibverify.check("cnn.eq43"), out="report").name
        'index.html'
    """
    stored = StoredRun.read(run) if isinstance(run, str | Path) else run
    reserve_report(out)
    stored = check_all(store=out) if stored is None else stored
    stored = StoredRun.of(stored) if isinstance(stored, Run) else stored
    try:
        files = stored.files()
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(f"A figure of this run cannot be drawn ({error}). Repeat the run.") from None
    written = {PAGE: _page(stored.content, files), TABLE: verdict_table(stored.content)}
    files |= {name: text.encode(errors="backslashreplace") for name, text in written.items()}
    save_run(out, files, stored.content["changes"])
    return Path(out) / PAGE


def _page(run: dict[str, Any], files: dict[str, bytes]) -> str:
    """Fill the page's template. The figures' PNG `files` are embedded in it."""
    environment = Environment(
        loader=PackageLoader("ibverify.verify.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"math": typeset, "scatter": scatter}
    papers = [paper_section(summary, run) for summary in run["summaries"]]
    pictures = {name: base64.b64encode(content).decode() for name, content in files.items() if name.endswith(".png")}
    verdicts = [verdict for verdict in Verdict if any(claim["verdict"] == verdict for claim in run["claims"])]
    return environment.get_template("report.html").render(
        run=run, papers=papers, pictures=pictures, verdicts=verdicts, refuted=Verdict.REFUTED in verdicts
    )
