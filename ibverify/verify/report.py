"""A run as one self-contained HTML page."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ibverify import __version__
from ibverify.theory.formula import conjuncts
from ibverify.theory.notation import as_text
from ibverify.verify.output import reserve_folder, write_files
from ibverify.verify.results import Run
from ibverify.verify.runner import check_all
from ibverify.verify.summary import closing_line, summarise

PAGE = "index.html"


def reserve_report(out: str | Path) -> None:
    reserve_folder(out, (PAGE, "results.json"))


def report(run: Run | None = None, *, out: str | Path) -> Path:
    """Write the page for a run, by default a new `check_all()`, with its results and figures beside it."""
    reserve_report(out)
    run = check_all() if run is None else run
    files = run.files()
    environment = Environment(loader=PackageLoader("ibverify.verify"), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").render(
        run=run,
        summaries=summarise(run),
        closing=closing_line(run),
        pictures={figure.name: base64.b64encode(files[f"{figure.name}.png"]).decode() for figure in run.figures},
        version=__version__,
        as_text=as_text,
        conjuncts=conjuncts,
    )
    write_files(out, {**files, PAGE: page.encode()})
    return Path(out) / PAGE
