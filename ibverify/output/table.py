"""A small table of text, for terminals, notebooks and reports alike."""

import html
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. The last column may be long."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def padded(self) -> list[list[str]]:
        """Return the header and the rows, with every cell but the last filled to its column's width."""
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) + 2 for column in zip(*lines, strict=True)]
        return [
            [*(cell.ljust(width) for cell, width in zip(line[:-1], widths, strict=False)), line[-1]] for line in lines
        ]

    def as_text(self) -> str:
        return "\n".join("".join(line).rstrip() for line in self.padded())

    def as_html(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            opening = f'<{tag} style="text-align:left;white-space:pre-wrap">'
            return "<tr>" + "".join(f"{opening}{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        return "<table>" + row("th", self.header) + "".join(row("td", cells) for cells in self.rows) + "</table>"
