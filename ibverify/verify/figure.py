"""Figures as data, so that one description gives the plot and its CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_GREY = "#555555"
_DASHES = ("--", ":", "-.")


@dataclass(frozen=True)
class Series:
    """A `curve` or `points` is measured, with `spread` as its least and greatest values over seeds.

    `uncertain` points are drawn hollow. A `bound` is a theoretical curve. A `mark` is a set of
    theoretical positions in x alone, and a `level` in y alone.
    """

    label: str
    x: Sequence[float]
    y: Sequence[float] = ()
    role: Literal["curve", "points", "bound", "mark", "level"] = "curve"
    spread: tuple[Sequence[float], Sequence[float]] | None = None
    uncertain: Sequence[bool] = ()


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    x_names: tuple[str, ...] = ()
    """Names for the positions 0, 1, ... where x is no number."""

    def draw(self, ax: Any) -> None:
        from matplotlib.ticker import MaxNLocator

        measured = [series for series in self.series if series.role in ("curve", "points")]
        for index, series in enumerate(measured):
            _draw_measured(ax, series, _COLOURS[index % len(_COLOURS)])
        if any(any(series.uncertain) for series in measured):
            ax.plot([], [], "o", color=_GREY, markerfacecolor="white", label="not certified optimal")
        for index, series in enumerate(series for series in self.series if series not in measured):
            style = {"color": _GREY, "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.2}
            if series.role == "bound":
                lone = {"marker": "_", "markersize": 24} if len(series.x) == 1 or self.x_names else {}
                ax.plot(series.x, series.y, label=series.label, **style, **lone)
            for position, x in enumerate(series.x if series.role == "mark" else ()):
                ax.axvline(x, label=None if position else series.label, **style)
            for position, y in enumerate(series.y if series.role == "level" else ()):
                ax.axhline(y, label=None if position else series.label, **style)
        ax.set(xlabel=self.x_label, ylabel=self.y_label, title=self.title)
        ax.set(xscale="log" if self.log_x else "linear", yscale="log" if self.log_y else "linear")
        if self.x_names:
            ax.set_xticks(range(len(self.x_names)), self.x_names)
        elif not self.log_x and all(float(x).is_integer() for series in measured for x in series.x):
            ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


def _draw_measured(ax: Any, series: Series, colour: str) -> None:
    marker = "o" if series.role == "points" else ""
    ax.plot(series.x, series.y, color=colour, marker=marker, label=series.label, zorder=3)
    if series.spread:
        ax.fill_between(series.x, *series.spread, color=colour, alpha=0.2, linewidth=0)
    for x, y, uncertain in zip(series.x, series.y, series.uncertain, strict=False):
        if uncertain:
            ax.plot(x, y, "o", color=colour, markerfacecolor="white", zorder=4)


@dataclass(frozen=True)
class Figure:
    """`name` is the stem of its files."""

    name: str
    title: str
    caption: str
    panels: tuple[Panel, ...]

    def plot(self, ax: Any = None, panel: int = 0) -> Any:
        """Draw one panel on matplotlib axes, new ones by default, and return them."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        self.panels[panel].draw(ax)
        return ax

    def render(self, file_format: str) -> bytes:
        from matplotlib.figure import Figure as Canvas

        canvas = Canvas(figsize=(1.4 + 4.4 * len(self.panels), 4.4), layout="constrained")
        for panel, ax in zip(self.panels, canvas.subplots(1, len(self.panels), squeeze=False)[0], strict=True):
            panel.draw(ax)
        canvas.suptitle(self.title, parse_math=False, wrap=True, fontsize=11)
        buffer = io.BytesIO()
        metadata = {"CreationDate": None} if file_format == "pdf" else None
        canvas.savefig(buffer, format=file_format, dpi=160, metadata=metadata)
        return buffer.getvalue()

    def as_csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerow(["panel", "series", "role", "x", "y", "y_least", "y_greatest", "uncertain"])
        for panel in self.panels:
            for series in panel.series:
                places = [panel.x_names[int(x)] for x in series.x] if panel.x_names else series.x
                for cells in zip_longest(places, series.y, *(series.spread or ((), ())), series.uncertain):
                    writer.writerow([panel.title or panel.y_label, series.label, series.role, *cells])
        return buffer.getvalue()

    def files(self) -> dict[str, bytes]:
        pictures = {f"{self.name}.{ending}": self.render(ending) for ending in ("pdf", "png")}
        return pictures | {f"{self.name}.csv": self.as_csv().encode()}
