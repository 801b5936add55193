"""The verdicts as a LaTeX table."""

from typing import Any

from ibverify.output.latex import escaped

_HEAD = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{longtable}
\begin{document}
\footnotesize
\begin{longtable}{p{4.9cm}p{4.2cm}p{1.9cm}p{2.5cm}p{1.7cm}}
Claim & Source & Verdict & Evidence & Least slack \\ \hline \endhead"""


def verdict_table(run: dict[str, Any]) -> str:
    """Return a whole document, from which the `longtable` can be copied. Its fixed widths need only one pass."""
    lines, authors = [_HEAD], None
    for claim in run["claims"]:
        if claim["authors"] != authors:
            authors = claim["authors"]
            lines.append(rf"\multicolumn{{5}}{{l}}{{\rule{{0pt}}{{3ex}}\textbf{{{escaped(authors)}}}}} \\*")
        source = "ours" if claim["display"]["ours"] else claim["place"]
        source += f" (variant: {claim['differs']})" if claim.get("differs") else ""
        verdict = claim["verdict"].replace("_", " ") + (" (not expected)" if claim["surprising"] else "")
        evidence = claim["evidence"] + (f", {claim['undecided']} undecided" if claim["undecided"] else "")
        cells = map(escaped, (claim["id"], source, verdict, evidence, claim["display"]["slack"]))
        lines.append(r"{} & \raggedright {} & {} & {} & {} \\".format(*cells))
    return "\n".join([*lines, r"\end{longtable}", r"\end{document}", ""])
