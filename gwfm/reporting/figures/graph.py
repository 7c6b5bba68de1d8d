"""The fitted graph in three columns, so that no label covers another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from gwfm.reporting import wording
from gwfm.reporting.figures import style
from gwfm.reporting.figures.labels import fitted, spread, text_width
from gwfm.reporting.figures.layout import WIDTH, add_axes, new_figure, points
from gwfm.reporting.figures.style import NORMAL, SMALL
from gwfm.reporting.graph_findings import GraphFindings
from gwfm.store.runs.results import Row

_TOP = 1.35
_VARIANT_ROW, _NODE_ROW = 0.25, 0.8
_COVARIATE_X, _OUTCOME_X, _VARIANT_X = 1.6, 4.1, 5.85
_GENE_X, _NAME_X, _NOTE_X = 6.3, 7.75, 9.35
_MOST_VARIANTS = 50
_NODE_WIDTH = 1.35

Point = tuple[float, float]


def draw_graph(findings: GraphFindings) -> style.ReportFigure:
    edges = findings.selected("associations")
    outcomes = [name for name, role in findings.roles.items() if role == "outcome"]
    others = [name for name, role in findings.roles.items() if role != "outcome"]
    variants = _variant_rows(edges, outcomes)
    depth = max(_VARIANT_ROW * len(variants), _NODE_ROW * max(len(outcomes), len(others), 2))
    height = _TOP + depth + 0.55
    n_variants = len({edge["variant"] for edge in edges})
    shown = f" The {len(variants)} most probable of {n_variants:,} variants are shown."
    figure = new_figure(
        height,
        "What is directly linked to what",
        "A line is a dependence that the other variables do not explain. It has no direction."
        + shown * (len(variants) < n_variants),
    )
    axes = add_axes(figure, (0, WIDTH), (0, height), (0, WIDTH), (height, 0))
    axes.set_axis_off()
    rows = dict(zip(variants, _evenly(len(variants), depth, 0.4), strict=True))
    places = _place_outcomes(outcomes, variants, rows, depth)
    heights = _evenly(len(others), depth, 1.0)
    places |= {name: (_COVARIATE_X, y) for name, y in zip(others, heights, strict=True)}
    _links(axes, findings.selected("links"), places)
    _variants(axes, findings, variants, rows, places)
    for name, (x, y) in places.items():
        _node(axes, name, x, y, name in outcomes)
    headings = {"Covariates": _COVARIATE_X, "Outcomes": _OUTCOME_X}
    for heading, x in list(headings.items())[not others :]:
        _text(axes, x, _TOP - 0.3, heading, size=NORMAL, weight="bold", ha="center")
    _key(axes, findings.is_averaged)
    return figure


def _variant_rows(edges: Sequence[Row], outcomes: Sequence[str]) -> dict[str, list[Row]]:
    """The most probable variants with their edges, ordered so that few lines cross."""
    own: dict[str, list[Row]] = defaultdict(list)
    for edge in sorted(edges, key=lambda edge: (-edge["group_probability"], edge["p"] or 0)):
        own[edge["variant"]].append(edge)
    rank = {name: index for index, name in enumerate(outcomes)}

    def place(item: tuple[str, list[Row]]) -> float:
        return sum(rank[edge["outcome"]] for edge in item[1]) / len(item[1])

    return dict(sorted(list(own.items())[:_MOST_VARIANTS], key=place))


def _evenly(count: int, depth: float, widest: float) -> list[float]:
    step = min(depth / max(count, 1), widest)
    return [_TOP + depth / 2 + step * (index - (count - 1) / 2) for index in range(count)]


def _place_outcomes(
    outcomes: Sequence[str],
    variants: Mapping[str, list[Row]],
    rows: Mapping[str, float],
    depth: float,
) -> dict[str, Point]:
    """Each lies level with its variants, as far as the others allow."""
    wanted = _evenly(len(outcomes), depth, depth)
    for index, name in enumerate(outcomes):
        own = [rows[v] for v, edges in variants.items() if any(e["outcome"] == name for e in edges)]
        wanted[index] = float(np.mean(own)) if own else wanted[index]
    room = np.full(len(outcomes), min(depth / len(outcomes), 1.0))
    heights = spread(np.array(wanted), room, _TOP, _TOP + depth)
    return {name: (_OUTCOME_X, float(y)) for name, y in zip(outcomes, heights, strict=True)}


def _half_width(name: str) -> float:
    return text_width(fitted(name, _NODE_WIDTH, NORMAL, "bold"), NORMAL, "bold") / 2 + 0.06


def _curve(axes: Axes, corners: Sequence[Point], effect: float | None, chance: float) -> None:
    """A cubic Bezier curve through the first and last of four points."""
    colour = style.MUTED if not effect else style.VERMILION if effect > 0 else style.BLUE
    dashes = (0, (3, 1.2)) if effect and effect < 0 else "solid"
    path = Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3])
    axes.add_artist(PathPatch(path, fill=False, color=colour, lw=0.4 + 1.4 * chance**3, ls=dashes))


def _across(start: Point, end: Point) -> list[Point]:
    middle = (start[0] + end[0]) / 2
    return [start, (middle, start[1]), (middle, end[1]), end]


def _links(axes: Axes, links: Sequence[Row], places: Mapping[str, Point]) -> None:
    for link in links:
        first, second = sorted([link["first"], link["second"]], key=places.__getitem__)
        (x0, y0), (x1, y1) = places[first], places[second]
        if x0 == x1:
            between = [name for name, (x, y) in places.items() if x == x0 and y0 < y < y1]
            clearance = max(map(_half_width, between), default=0) + 0.17 * min(len(between), 4)
            x = x0 - clearance / 0.7
            corners = [(x0, y0), (x, y0 + (y1 - y0) / 5), (x, y1 - (y1 - y0) / 5), (x1, y1)]
        else:
            corners = _across((x0 + _half_width(first), y0), (x1 - _half_width(second), y1))
        _curve(axes, corners, link["effect"], link["probability"])


def _node(axes: Axes, name: str, x: float, y: float, is_outcome: bool) -> None:
    fill, ink = (style.ACCENT, "white") if is_outcome else (style.GRID, style.INK)
    box = {"boxstyle": "round,pad=0.5", "facecolor": fill, "linewidth": 0}
    name = fitted(name, _NODE_WIDTH, NORMAL, "bold")
    _text(axes, x, y, name, size=NORMAL, weight="bold", color=ink, ha="center", bbox=box)


def _text(axes: Axes, x: float, y: float, text: str, **look: Any) -> None:
    axes.text(x, y, text, va="center_baseline", **look)


def _variants(
    axes: Axes,
    findings: GraphFindings,
    variants: Mapping[str, list[Row]],
    rows: Mapping[str, float],
    places: Mapping[str, Point],
) -> None:
    if not variants:
        _text(axes, _GENE_X, _TOP + _NODE_ROW, "No variant is selected.", size=NORMAL)
        return
    for x, heading in ((_GENE_X, "Gene"), (_NAME_X, "Variant")):
        _text(axes, x, _TOP - 0.3, heading, size=NORMAL, weight="bold")
    if findings.is_averaged:
        _text(axes, _NOTE_X, _TOP - 0.3, "Chance of the link", size=NORMAL, weight="bold")
    for name, edges in variants.items():
        y, best = rows[name], edges[0]
        for edge in edges:
            x0, y0 = places[edge["outcome"]]
            corners = _across((x0 + _half_width(edge["outcome"]), y0), (_VARIANT_X, y))
            _curve(axes, corners, edge["beta"], edge["group_probability"])
        gene = fitted(best["gene"] or "", _NAME_X - _GENE_X - 0.1, NORMAL)
        _text(axes, _GENE_X, y, gene, size=NORMAL, style="italic")
        _text(axes, _NAME_X, y, fitted(name, _NOTE_X - _NAME_X - 0.1, SMALL), color=style.MUTED)
        _text(axes, _NOTE_X, y, _note(findings, best), color=style.MUTED)
    for first, second in findings.in_ld:
        if first in rows and second in rows:
            x, y0, y1 = _VARIANT_X, rows[first], rows[second]
            _curve(axes, [(x, y0), (x + 0.45, y0), (x + 0.45, y1), (x, y1)], None, 0.6)
    points(axes, [_VARIANT_X] * len(rows), list(rows.values()), style.INK, 6.5)


def _note(findings: GraphFindings, edge: Row) -> str:
    if not findings.is_averaged:
        return ""
    others = f", it or {wording.count(edge['alternatives'], 'other')}" * bool(edge["alternatives"])
    return wording.percent(edge["group_probability"]) + others


def _key(axes: Axes, is_averaged: bool) -> None:
    x, y = 0.15, axes.get_ylim()[0] - 0.2
    keys = {"rise together": 1, "one falls as the other rises": -1, "no single sign, or LD": None}
    for label, effect in keys.items():
        _curve(axes, _across((x, y), (x + 0.35, y)), effect, 1)
        _text(axes, x + 0.42, y, label, color=style.MUTED)
        x += text_width(label, SMALL) + 0.7
    if is_averaged:
        _text(axes, x, y, "Thicker lines are more probable.", color=style.MUTED)
