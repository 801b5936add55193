"""Which claims rest on which: a layout in columns, and what each refuted claim touches.

No library serves for the layout. networkx neither orders a column nor leads edges around boxes. Graphviz is a program
to install, grandalf is copyleft, and fast-sugiyama needs a Rust compiler on the older Linux of many clusters.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

_HEIGHT, _ROW, _GAP, _LETTER = 22, 30, 46, 6.9


@dataclass(frozen=True)
class Node:
    """The box of a claim, placed by its top left corner."""

    claim: dict[str, Any]
    label: str
    x: float
    y: float
    width: float
    height: float = _HEIGHT


@dataclass(frozen=True)
class Graph:
    """A drawing of claims. Those that are linked to no other are listed as `alone`.

    An edge is an SVG path with its kind: "uses", "tainted" from a refuted claim, or "corrects".
    """

    nodes: list[Node]
    edges: list[tuple[str, str]]
    alone: list[dict[str, Any]]
    width: float
    height: float


def premises_of(claim: dict[str, Any]) -> list[str]:
    """Return the ids of the claims that a claim declares it uses, and of those that its proof cites."""
    return list(dict.fromkeys([*claim["uses"], *claim["display"].get("cites", ())]))


def graph_of(claims: list[dict[str, Any]]) -> Graph:
    """Lay claims out with their premises to the left. An edge that skips columns gets a free row, to cross no box."""
    by_id = {claim["id"]: claim for claim in claims}
    links = {(used, claim["id"]): "uses" for claim in claims for used in premises_of(claim) if used in by_id}
    links |= {link: "tainted" for link in links if by_id[link[0]]["verdict"] == "refuted"}
    links |= {(name, f"{name}.corrected"): "corrects" for name in by_id if f"{name}.corrected" in by_id}
    linked = [name for name in by_id if any(name in link for link in links)]
    column = dict.fromkeys(linked, 0)
    for _ in linked:
        for source, target in links:
            column[target] = min(max(column[target], column[source] + 1), len(linked))
    for name in linked:
        if not column[name]:
            column[name] = max(0, min(column[target] for source, target in links if source == name) - 1)
    # A waypoint is named by its source and its column, so edges from one claim share their way.
    routes: dict[tuple[str, str], list[Any]] = {
        link: [link[0], *((link[0], c) for c in range(column[link[0]] + 1, column[link[1]])), link[1]] for link in links
    }
    columns: list[list[Any]] = [[] for _ in range(max(column.values(), default=0) + 1)]
    for stop in dict.fromkeys(stop for route in routes.values() for stop in route):
        columns[column[stop] if isinstance(stop, str) else stop[1]].append(stop)
    y = _heights(columns, list(routes.values()))
    is_shared = len({name.partition(".")[0] for name in linked}) == 1
    labels = {name: (name.partition(".")[2] if is_shared else "") or name for name in linked}
    widths = [14 + _LETTER * max((len(labels.get(stop, "")) for stop in stops), default=0) for stops in columns]
    lefts = [2 + sum(widths[:place]) + _GAP * place for place in range(len(columns))]
    ends = {stop: (lefts[c], lefts[c] + widths[c]) for c, stops in enumerate(columns) for stop in stops}

    def path(route: list[Any]) -> str:
        text = f"M{ends[route[0]][1]:.0f} {y[route[0]]:.0f}"
        for before, stop in pairwise(route):
            middle = (ends[before][1] + ends[stop][0]) / 2
            text += f"C{middle:.0f} {y[before]:.0f} {middle:.0f} {y[stop]:.0f} {ends[stop][0]:.0f} {y[stop]:.0f}"
            text += "" if stop == route[-1] else f"H{ends[stop][1]:.0f}"
        return text

    boxes = {name: map(round, (ends[name][0], y[name] - _HEIGHT / 2, widths[column[name]])) for name in linked}
    return Graph(
        [Node(by_id[name], labels[name], *box) for name, box in boxes.items()],
        [(path(routes[link]), kind) for link, kind in links.items()],
        [claim for name, claim in by_id.items() if name not in column],
        round(lefts[-1] + widths[-1] + 2),
        round(max(y.values(), default=0) + _ROW / 2),
    )


def _heights(columns: list[list[Any]], routes: list[list[Any]]) -> dict[Any, float]:
    """Move each stop toward the mean of its neighbours, and then just far enough from the others in its column."""
    from scipy.optimize import isotonic_regression

    neighbours: dict[Any, list[Any]] = {stop: [] for stops in columns for stop in stops}
    for route in routes:
        for before, stop in pairwise(route):
            neighbours[before].append(stop)
            neighbours[stop].append(before)
    y = {stop: float(_ROW * row) for stops in columns for row, stop in enumerate(stops)}
    for stops in filter(None, (*columns, *reversed(columns)) * 12):
        wish = {stop: sum(y[other] for other in neighbours[stop]) / len(neighbours[stop]) for stop in stops}
        stops.sort(key=wish.__getitem__)
        sizes = [_ROW if isinstance(stop, str) else _ROW / 3 for stop in stops]
        offsets = [sum(sizes[:row]) + size / 2 for row, size in enumerate(sizes)]
        fitted = isotonic_regression([wish[stop] - offset for stop, offset in zip(stops, offsets, strict=True)]).x
        y |= {stop: float(at + offset) for stop, at, offset in zip(stops, fitted, offsets, strict=True)}
    top = min(y.values(), default=0)
    return {stop: at - top + _ROW / 2 for stop, at in y.items()}


def reach_of_errata(claims: list[dict[str, Any]]) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Return each refuted claim, with those that use it directly or through others."""
    found = []
    for refuted in (claim for claim in claims if claim["verdict"] == "refuted"):
        reached = [refuted]
        for each in reached:
            reached += [claim for claim in claims if each["id"] in premises_of(claim) and claim not in reached]
        found.append((refuted, reached[1:]))
    return found
