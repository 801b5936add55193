"""Figures as data, so that one description gives the plot and its CSV."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal

from ibverify.output.table import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_GREY = "#555555"
_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))
_MARKERS = "os^Dvp"
_COLOUR_MAPS = {"sequential": "cividis", "signed": "RdBu_r", "grey": "gray_r"}


@dataclass(frozen=True)
class Series:
    """One labelled set of values in a panel. Its `role` says what it is, and so how it is drawn.

    A `curve`, joined `points` and loose `dots` are measured. `spread` holds their least and greatest values over
    seeds, and `uncertain` points are drawn hollow. A `bound` is a theoretical curve. A `mark` is a set of
    theoretical positions in x alone, and a `level` in y alone.
    """

    label: str
    x: Sequence[float]
    y: Sequence[float] = ()
    role: Literal["curve", "points", "dots", "bound", "mark", "level"] = "curve"
    spread: tuple[Sequence[float], Sequence[float]] | None = None
    uncertain: Sequence[bool] = ()


@dataclass(frozen=True)
class Panel:
    """One pair of axes with its series."""

    x_label: str
    y_label: str
    series: tuple[Series, ...]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    x_names: tuple[str, ...] = ()
    """Names for the positions 0, 1, ... where x is no number."""

    def rows(self) -> Iterator[list[object]]:
        """Yield one row of the figure's CSV for each point."""
        for series in self.series:
            places = [self.x_names[int(x)] for x in series.x] if self.x_names else series.x
            for cells in zip_longest(places, series.y, *(series.spread or ((), ())), series.uncertain):
                yield [self.title or self.y_label, series.label, series.role, *cells, None]

    def draw(self, ax: "Axes") -> None:
        """Draw the measured series in colour, and the theoretical ones in grey."""
        from matplotlib.ticker import MaxNLocator

        measured = [series for series in self.series if series.role in ("curve", "points", "dots")]
        for index, series in enumerate(measured):
            _draw_measured(ax, series, _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)])
        if any(any(series.uncertain) for series in measured):
            ax.plot([], [], "o", color=_GREY, markerfacecolor="white", label="not certified optimal")
        for index, series in enumerate(series for series in self.series if series not in measured):
            style: dict[str, Any] = {"color": _GREY, "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.2}
            if series.role == "bound":
                lone: dict[str, Any] = {"marker": "_", "markersize": 24} if len(series.x) == 1 or self.x_names else {}
                ax.plot(series.x, series.y, label=_plain(series.label), **style, **lone)
            for position, x in enumerate(series.x if series.role == "mark" else ()):
                ax.axvline(x, label=None if position else _plain(series.label), **style)
            for position, y in enumerate(series.y if series.role == "level" else ()):
                ax.axhline(y, label=None if position else _plain(series.label), **style)
        ax.set(xlabel=_plain(self.x_label), ylabel=_plain(self.y_label), title=_plain(self.title))
        ax.set(xscale="log" if self.log_x else "linear", yscale="log" if self.log_y else "linear")
        if self.x_names:
            ax.set_xticks(range(len(self.x_names)), [_plain(name) for name in self.x_names])
        elif measured and not self.log_x and all(float(x).is_integer() for series in measured for x in series.x):
            ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        ax.spines[["top", "right"]].set_visible(False)
        if self.series:
            ax.legend(frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


@dataclass(frozen=True)
class Picture:
    """A panel that shows `values[row][column]` as colours.

    Without `x` and `y` it is an image, with its first row on top. With them it is a map over those coordinates, and
    `over` gives its axes and the series drawn on it.
    """

    title: str
    values: Sequence[Sequence[float]]
    palette: Literal["sequential", "signed", "grey"] = "sequential"
    value_label: str = ""
    """The colour bar's. There is none without it."""
    x: Sequence[float] = ()
    y: Sequence[float] = ()
    over: Panel | None = None
    square: bool = False

    def rows(self) -> Iterator[list[object]]:
        for y, row in zip(self.y or range(len(self.values)), self.values, strict=True):
            for x, value in zip(self.x or range(len(row)), row, strict=True):
                yield [self.title, self.value_label, "picture", x, y, None, None, None, value]
        yield from self.over.rows() if self.over else ()

    def draw(self, ax: "Axes") -> None:
        reach = max(abs(value) for row in self.values for value in row) or 1.0
        ends = {"vmin": -reach, "vmax": reach} if self.palette == "signed" else {}
        style: dict[str, Any] = {"cmap": _COLOUR_MAPS[self.palette], **ends}
        shown: Any
        if self.x:
            shown = ax.pcolormesh(self.x, self.y, self.values, shading="nearest", rasterized=True, **style)
            if self.over:
                self.over.draw(ax)
            ax.set(
                xlim=(self.x[0], self.x[-1]), ylim=(self.y[0], self.y[-1]), aspect="equal" if self.square else "auto"
            )
        else:
            shown = ax.imshow(self.values, interpolation="nearest", **style)
            ax.set(xticks=[], yticks=[])
        ax.set_title(_plain(self.title), fontsize=10 if self.x else 9)
        if self.value_label:
            ax.figure.colorbar(shown, ax=ax, label=_plain(self.value_label), shrink=0.9)


def _draw_measured(ax: "Axes", series: Series, colour: str, marker: str) -> None:
    line = {"points": f"{marker}-", "dots": marker}.get(series.role, "-")
    size = 4 if series.role == "dots" else None
    ax.plot(series.x, series.y, line, color=colour, markersize=size, label=_plain(series.label), zorder=3)
    if series.spread:
        ax.fill_between(series.x, *series.spread, color=colour, alpha=0.2, linewidth=0)
    for x, y, uncertain in zip(series.x, series.y, series.uncertain, strict=False):
        if uncertain:
            ax.plot(x, y, marker, color=colour, markerfacecolor="white", zorder=4)


@dataclass(frozen=True)
class Figure:
    """Panels under one title. `name` is the stem of its files, and `columns` panels stand in a row, by default all."""

    name: str
    title: str
    caption: str
    panels: tuple[Panel | Picture, ...]
    columns: int = 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Figure":
        return replace(cls(**data), panels=tuple(map(_panel_from, data["panels"])))

    def plot(self, ax: "Axes | None" = None, panel: int = 0) -> "Axes":
        """Draw one panel on matplotlib axes, new ones by default, and return them."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        self.panels[panel].draw(ax)
        return ax

    def render(self, file_format: str) -> bytes:
        """Return the whole figure as a file of the format "pdf" or "png"."""
        from matplotlib.figure import Figure as Canvas

        columns = self.columns or len(self.panels)
        rows = -(-len(self.panels) // columns)
        images = all(isinstance(panel, Picture) and not panel.x for panel in self.panels)
        size = (max(5.8, 1.9 * columns), 0.5 + 2.0 * rows) if images else (1.4 + 4.4 * columns, 4.4 * rows)
        canvas = Canvas(figsize=size, layout="constrained")
        for place, panel in enumerate(self.panels):
            panel.draw(canvas.add_subplot(rows, columns, place + 1))
        canvas.suptitle(_plain(self.title), wrap=True, fontsize=11)
        buffer = io.BytesIO()
        metadata = {"CreationDate": None} if file_format == "pdf" else None
        canvas.savefig(buffer, format=file_format, dpi=160, metadata=metadata)
        return buffer.getvalue()

    def as_csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerow(["panel", "series", "role", "x", "y", "y_least", "y_greatest", "uncertain", "value"])
        writer.writerows(map(_inert, row) for panel in self.panels for row in panel.rows())
        return buffer.getvalue()

    def files(self) -> dict[str, bytes]:
        """Return the figure's PDF, PNG and CSV files, by name."""
        pictures = {f"{self.name}.{ending}": self.render(ending) for ending in ("pdf", "png")}
        return pictures | {f"{self.name}.csv": self.as_csv().encode()}


def _panel_from(data: dict[str, Any]) -> Any:
    """Rebuild a panel or a picture from its JSON, in which null stands for NaN."""

    def numbers(values: Sequence[Any]) -> list[Any]:
        return [math.nan if value is None else value for value in values]

    def series(stored: Series) -> Series:
        spread = stored.spread and (numbers(stored.spread[0]), numbers(stored.spread[1]))
        return replace(stored, x=numbers(stored.x), y=numbers(stored.y), spread=spread)

    if "values" in data:
        over = data["over"] and _panel_from(data["over"])
        return replace(Picture(**data), values=list(map(numbers, data["values"])), over=over)
    lines = tuple(series(Series(**each)) for each in data["series"])
    return replace(Panel(**data), series=lines, x_names=tuple(data["x_names"]))


def _plain(text: str) -> str:
    """Escape control characters, and dollar signs, between which matplotlib would read mathematics."""
    return "\n".join(map(printable, text.split("\n"))).replace("$", r"\$")


def _inert(cell: object) -> object:
    """Quote text that begins like a formula, so that a spreadsheet does not run it."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
