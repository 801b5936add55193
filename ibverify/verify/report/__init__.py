"""A run as one self-contained HTML page, with its figures, its table and its results beside it."""

import base64
from collections import Counter
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ibverify.errors import InputError
from ibverify.verify.output import reserve_folder, write_files
from ibverify.verify.record import NAME, StoredRun
from ibverify.verify.report.graph import graph_of, reach_of_errata
from ibverify.verify.report.latex import verdict_table
from ibverify.verify.report.mathml import typeset
from ibverify.verify.report.scatter import scatter
from ibverify.verify.results import Run, Verdict
from ibverify.verify.runner import check_all

PAGE = "index.html"
TABLE = "verdicts.tex"


def reserve_report(out: str | Path) -> None:
    reserve_folder(out, (PAGE, TABLE, NAME))


def report(run: Run | StoredRun | str | Path | None = None, *, out: str | Path) -> Path:
    """Write the report of a run, or of the folder of a stored one. By default it checks every claim, resumably."""
    stored = StoredRun.read(run) if isinstance(run, str | Path) else run
    reserve_report(out)
    stored = check_all(store=out) if stored is None else stored
    stored = StoredRun.of(stored) if isinstance(stored, Run) else stored
    try:
        files = stored.files()
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(f"A figure of this run cannot be drawn ({error}). Repeat the run.") from None
    written = {PAGE: _page(stored.content, files), TABLE: verdict_table(stored.content)}
    write_files(out, {name: text.encode(errors="backslashreplace") for name, text in written.items()} | files)
    return Path(out) / PAGE


def _page(run: dict[str, Any], files: dict[str, bytes]) -> str:
    environment = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"math": typeset, "scatter": scatter}
    papers = []
    for summary in run["summaries"]:
        claims = [c for c in run["claims"] if (c["authors"], c["paper"]) == (summary["authors"], summary["paper"])]
        printed = (c["verdict"] for c in claims if not (c["display"]["ours"] or c["id"].endswith(".corrected")))
        counts = Counter(printed)
        drawn = {name: claim["id"] for claim in reversed(claims) for name in claim["display"]["figures"]}
        papers.append(
            summary
            | {
                "claims": claims,
                "counts": [(verdict, counts[verdict]) for verdict in Verdict if counts[verdict]],
                "figures": [
                    figure | {"claim": drawn[figure["name"]]}
                    for figure in sorted(
                        run["figures"],
                        key=lambda figure: ("-fig" not in figure["name"], figure["name"]),
                    )
                    if figure["name"] in drawn
                ],
                "graph": graph_of(claims),
                "errata": reach_of_errata(claims),
            }
        )
    pictures = {name: base64.b64encode(content).decode() for name, content in files.items() if name.endswith(".png")}
    verdicts = [verdict for verdict in Verdict if any(claim["verdict"] == verdict for claim in run["claims"])]
    return environment.get_template("report.html").render(run=run, papers=papers, pictures=pictures, verdicts=verdicts)
