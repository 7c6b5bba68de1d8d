"""Figures and their axes, placed in inches from the top left corner."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from gwfm.reporting.figures.axes import QuickAxes
from gwfm.reporting.figures.labels import fitted, text_width
from gwfm.reporting.figures.style import LARGE, MUTED, NORMAL, SMALL, ReportFigure

WIDTH = 11.0
MAIN, SIDE = (0.75, 8.2), (8.95, 10.85)
"""The left and right edges of the two columns."""
NEG_LOG10_P = "\u2212log₁₀ p"
DASHED: dict[str, Any] = {"linewidth": 0.9, "dashes": (4, 3)}
# More points than this are stored as an image, which keeps SVG and PDF small and quick.
_MOST_SEPARATE_POINTS = 600
_KEY_GAP = 0.09

Span = tuple[float, float]
Key = tuple[str, str, str]
"""An entry of a legend: its label, colour and marker, which is "_" for a line."""


def new_figure(height: float, title: str, subtitle: str) -> ReportFigure:
    figure = ReportFigure(figsize=(WIDTH, height))
    write(figure, 0.12, 0.22, fitted(title, WIDTH - 0.3, LARGE, "bold"), size=LARGE, weight="bold")
    write(figure, 0.12, 0.46, fitted(subtitle, WIDTH - 0.3, NORMAL), size=NORMAL, color=MUTED)
    return figure


def write(figure: ReportFigure, x: float, y: float, text: str, **style: Any) -> None:
    figure.text(x / WIDTH, 1 - y / figure.get_figheight(), text, va="center_baseline", **style)


def add_axes(
    figure: ReportFigure, across: Span, down: Span, x_limits: Span, y_limits: Span
) -> Axes:
    """With a base line, and no ticks until they are asked for."""
    (left, right), (top, bottom), height = across, down, figure.get_figheight()
    box = (left / WIDTH, 1 - bottom / height, (right - left) / WIDTH, (bottom - top) / height)
    axes = figure.add_axes(QuickAxes(figure, box, xlim=x_limits, ylim=y_limits))
    for hidden in (axes.xaxis, axes.yaxis, axes.patch, *axes.spines.values()):
        hidden.set_visible(hidden is axes.spines["bottom"])
    # Fixed places spare matplotlib the measuring of every tick's label.
    axes.set_title("", y=1)
    axes.xaxis.set_label_coords(0.5, -0.3 / (bottom - top))
    axes.yaxis.set_label_coords(-0.5 / (right - left), 0.5)
    return axes


def x_axis(axes: Axes, label: str, steps: int | None = None) -> None:
    """With `steps`, ticks at round whole numbers. Without, the caller sets them."""
    axes.xaxis.set(visible=True, label_text=label)
    axes.xaxis.set_tick_params(colors=MUTED, length=3.5 if steps else 0)
    if steps:
        axes.xaxis.set_major_locator(MaxNLocator(steps, steps=[1, 2, 5, 10], integer=True))


def y_axis(axes: Axes, label: str = "", *, steps: int = 5, as_percent: bool = False) -> None:
    axes.yaxis.set(visible=True, label_text=label)
    axes.yaxis.set_tick_params(colors=MUTED, left=False, gridOn=True, pad=0)
    axes.yaxis.set_major_locator(MaxNLocator(steps, steps=[1, 2, 5, 10]))
    if as_percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1, int(axes.get_ylim()[1] < 0.03)))


def name_ticks(axis: Axis, names: Mapping[float, str]) -> None:
    """Unlike `set_ticks`, this makes no object for each."""
    axis.set_major_locator(FixedLocator(list(names)))
    axis.set_major_formatter(FixedFormatter(list(names.values())))


def heading(
    figure: ReportFigure, across: Span, y: float, text: str, keys: Sequence[Key] = ()
) -> None:
    """The text on the left, and a legend in one row on the right."""
    write(figure, across[0], y, text, size=NORMAL, weight="bold")
    # Placed here, in a third of the time that matplotlib's Legend takes to pack itself.
    x = across[1]
    for label, colour, marker in reversed(keys):
        write(figure, x, y, label, color=MUTED, ha="right")
        x -= text_width(label, SMALL) + _KEY_GAP
        if marker:
            place = [x / WIDTH], [1 - y / figure.get_figheight()]
            figure.add_artist(
                Line2D(*place, color=colour, marker=marker, mew=1.5 * (marker == "_"))
            )
            x -= 1.7 * _KEY_GAP


def points(
    axes: Axes, x: ArrayLike, y: ArrayLike, colour: str, size: float, marker: str = "o"
) -> None:
    if count := np.size(x):
        is_cloud = count > _MOST_SEPARATE_POINTS
        axes.plot(x, y, marker, color=colour, markersize=size, clip_on=False, rasterized=is_cloud)


def segments(
    axes: Axes, ends: Sequence[ArrayLike], colour: str, width: float, **style: Any
) -> None:
    """`ends` are x0, y0, x1 and y1. As one line with gaps, they are one element of a file."""
    x0, y0, x1, y1, gaps = np.broadcast_arrays(*ends, np.nan)
    x, y = np.stack([x0, x1, gaps], -1).ravel(), np.stack([y0, y1, gaps], -1).ravel()
    axes.plot(x, y, color=colour, linewidth=width, **style)
