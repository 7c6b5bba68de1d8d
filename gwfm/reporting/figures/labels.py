"""Placing labels and genes so that none covers another."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from scipy.optimize import isotonic_regression

from gwfm.arrays import Floats, Ints
from gwfm.reporting.figures.style import GREY, MUTED, NORMAL, SMALL
from gwfm.reporting.figures.svg import POINTS_AN_INCH, text_size
from gwfm.reporting.wording import shortened

_MOST_LETTERS = 250


def plain(text: str, letters: int = _MOST_LETTERS) -> str:
    """A user's text for a label. Control characters become spaces, as XML allows few of them."""
    return "".join(each if each.isprintable() else " " for each in shortened(text, letters))


@lru_cache(maxsize=4096)
def text_width(text: str, size: float, weight: str = "normal") -> float:
    """In inches."""
    return float(text_size(text, FontProperties(size=size, weight=weight))[0]) / POINTS_AN_INCH


def fitted(text: str, room: float, size: float, weight: str = "normal") -> str:
    """The text, shortened until it is at most `room` inches wide."""
    letters = min(len(text), _MOST_LETTERS)
    while letters > 1 and (width := text_width(plain(text, letters), size, weight)) > room:
        letters = min(letters - 1, int(letters * room / width) + 1)
    return plain(text, letters)


def inches_of(axes: Axes) -> Floats:
    """Its width and height."""
    return np.array([side / axes.figure.dpi for side in axes.bbox.size])


def name_points(
    axes: Axes, names: Sequence[str], x: Floats, y: Floats, notes: Sequence[str] = ()
) -> int:
    """Name as many of the first points as fit in a row above the axes, and say how many.

    A point whose y is NaN lies elsewhere, and gets no line to it.
    """
    (width, height), (left, right), top = inches_of(axes), axes.get_xlim(), axes.get_ylim()[1]
    widths = np.array([text_width(name, NORMAL) for name in names])
    if notes:
        widths = np.maximum(widths, [text_width(note, SMALL - 1) for note in notes])
    widths = (widths + 0.14) * (right - left) / width
    count = int(np.searchsorted(np.cumsum(widths), right - left, side="right"))
    centres = spread(x[:count], widths[:count], left, right)
    name_y, note_y, foot = top * (
        1 + np.array([0.5, 0.34, 0.29] if notes else [0.15, 0, 0.1]) / height
    )
    lines = []
    for index, centre in enumerate(centres):
        axes.text(centre, name_y, names[index], size=NORMAL, style="italic", ha="center")
        if notes:
            axes.text(centre, note_y, notes[index], size=SMALL - 1, color=MUTED, ha="center")
        if np.isfinite(y[index]):
            lines += [(centre, foot), (x[index], top), (x[index], y[index]), (np.nan, np.nan)]
    axes.plot(*np.reshape(lines, (-1, 2)).T, color=GREY, linewidth=0.6, clip_on=False, zorder=0.8)
    return count


def spread(wanted: Floats, widths: Floats, left: float, right: float) -> Floats:
    """The centres nearest to `wanted`, in least squares, at which labels in a row do not overlap.

    Less the widths before it, each centre must be at least the one before. The widths must fit.
    """
    if not len(wanted):
        return wanted
    order = np.argsort(wanted, kind="stable")
    offsets = np.cumsum(widths[order]) - widths[order] / 2
    rising = isotonic_regression(wanted[order] - offsets).x
    centres = np.empty(len(order))
    centres[order] = offsets + np.clip(rising, left, right - widths.sum())
    return centres


def lanes(starts: Floats, ends: Floats, n_lanes: int, gap: float) -> Ints:
    """Each interval's lane: the first that is free, or failing that the one that frees soonest."""
    free_from = [-np.inf] * n_lanes
    chosen = np.zeros(len(starts), np.intp)
    order = np.argsort(starts, kind="stable")
    for index, start, end in np.column_stack([order, starts[order], ends[order]]).tolist():
        waits = [taken if taken > start else start for taken in free_from]
        chosen[int(index)] = lane = waits.index(min(waits))
        free_from[lane] = max(free_from[lane], end + gap)
    return chosen
