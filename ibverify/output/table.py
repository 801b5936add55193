"""A small table of text, for terminals, notebooks and reports alike."""

import html
import re
import unicodedata
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from ibverify.output.latex import escaped

_LONGEST_UNWRAPPED = 45
_NUMBER = re.compile(r"-|-?[0-9][0-9,.]*(e[-+]?[0-9]+)?%?|")


def printable(text: str) -> str:
    """Replace control characters, such as a file's name may hold, by their escapes."""
    return "".join(ascii(char)[1:-1] if unicodedata.category(char).startswith("C") else char for char in text)


def bounds_text(lower: float | None, upper: float, digits: int) -> str:
    """Word an interval with so many significant digits, rounded outwards so that it still holds."""
    high = float(Context(digits, ROUND_CEILING).create_decimal(upper))
    if lower is None:
        return f"at most {high:g}"
    return f"{float(Context(digits, ROUND_FLOOR).create_decimal(lower)):g} to {high:g}"


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. The last column may be long."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def padded(self) -> list[list[str]]:
        """Return the header and the rows as printable text, with each cell but the last filled to its column."""
        lines = [[printable(cell) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) + 2 for column in zip(*lines, strict=True)]
        return [
            [*(cell.ljust(width) for cell, width in zip(line[:-1], widths, strict=False)), line[-1]] for line in lines
        ]

    def as_text(self) -> str:
        return "\n".join("".join(line).rstrip() for line in self.padded())

    def as_latex(self) -> str:
        """Return a `tabular` with the rules of booktabs. Numbers stand to the right, and long text is wrapped."""
        layout = "".join(_alignment([row[place] for row in self.rows]) for place in range(len(self.header)))
        header, *rows = (" & ".join(map(_latex_cell, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])

    def as_html(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            opening = f'<{tag} style="text-align:left;white-space:pre-wrap">'
            return "<tr>" + "".join(f"{opening}{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        return "<table>" + row("th", self.header) + "".join(row("td", cells) for cells in self.rows) + "</table>"


def _alignment(column: list[str]) -> str:
    if any(len(cell) > _LONGEST_UNWRAPPED for cell in column):
        return r"p{0.45\linewidth}"
    return "r" if all(map(_NUMBER.fullmatch, column)) else "l"


def _latex_cell(text: str) -> str:
    """Escape a cell, and give its negative numbers a minus sign instead of a hyphen."""
    return escaped(re.sub(r"(?<![^ (])-(?=[0-9])", "−", text))
