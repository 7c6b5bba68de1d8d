"""A figure as a list of marks, laid out in inches from its top left corner."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gwfm.arrays import Floats
from gwfm.reporting.figures.colours import INK, MUTED
from gwfm.reporting.figures.font import fitted, text_width
from gwfm.reporting.figures.marks import (
    POINTS_PER_INCH,
    Align,
    Lines,
    Marker,
    Points,
    Polygons,
    Shape,
    Text,
)

WIDTH = 11.0
SMALL, NORMAL, LARGE = 8.5, 9.5, 12.5
_KEY_SIZE = 6.5

Key = tuple[str, str, Marker | Literal["line"]]
"""An entry of a legend: its label, colour and symbol."""


class Sheet:
    """Later shapes cover earlier ones, and text covers them all."""

    def __init__(self, height: float) -> None:
        self.height = height
        self.shapes: list[Shape] = []
        self.texts: list[Text] = []

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = SMALL,
        colour: str = INK,
        *,
        align: Align = "left",
        bold: bool = False,
        italic: bool = False,
        upright: bool = False,
    ) -> None:
        """One line, centred on y. Control characters become spaces, as XML allows few of them."""
        if not text.isprintable():
            text = "".join(letter if letter.isprintable() else " " for letter in text)
        baseline = y if upright else y + 0.36 * size / POINTS_PER_INCH
        self.texts.append(Text(x, baseline, text, size, colour, align, bold, italic, upright))

    def title(self, title: str, subtitle: str) -> None:
        room = WIDTH - 0.3
        self.text(0.12, 0.22, fitted(title, room, LARGE, bold=True), LARGE, bold=True)
        self.text(0.12, 0.46, fitted(subtitle, room, NORMAL), NORMAL, MUTED)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float, dashes: tuple[float, ...] = ()
    ) -> None:
        if len(vertices := _finite_rows(x, y)):
            self.shapes.append(Lines(vertices[None], colour, width, dashes))

    def segments(
        self,
        ends: Sequence[ArrayLike],
        colour: str,
        width: float = 0.7,
        dashes: tuple[float, ...] = (),
    ) -> None:
        """`ends` are x0, y0, x1 and y1."""
        if len(rows := _finite_rows(*ends)):
            self.shapes.append(Lines(rows.reshape(-1, 2, 2), colour, width, dashes))

    def boxes(self, corners: Sequence[ArrayLike], colour: str) -> None:
        """`corners` are x0, y0, x1 and y1."""
        x0, y0, x1, y1 = corners
        if len(rows := _finite_rows(x0, y0, x1, y0, x1, y1, x0, y1)):
            self.shapes.append(Polygons(rows.reshape(-1, 4, 2), colour))

    def badge(self, x: float, y: float, text: str, colour: str, fill: str) -> None:
        """Bold text in the middle of a box with round corners."""
        radius = NORMAL / 2 / POINTS_PER_INCH
        half_width = text_width(text, NORMAL, bold=True) / 2
        pivots = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * (half_width, radius) + (x, y)
        angles = np.pi / 2 * (np.arange(4)[:, None] + np.linspace(0, 1, 9))
        arcs = pivots[:, None] + radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        self.shapes.append(Polygons(arcs.reshape(1, -1, 2), fill))
        self.text(x, y, text, NORMAL, colour, align="center", bold=True)

    def points(
        self, x: ArrayLike, y: ArrayLike, colour: str, size: float, marker: Marker = "o"
    ) -> None:
        if len(centres := _finite_rows(x, y)):
            self.shapes.append(Points(centres, colour, size, marker))

    def legend(self, right: float, y: float, keys: Sequence[Key], title: str = "") -> None:
        """One row that ends at `right`."""
        for label, colour, symbol in reversed(keys):
            right -= text_width(label, SMALL)
            self.text(right, y, label, colour=MUTED)
            x, half = right - 0.09, _KEY_SIZE / 2 / POINTS_PER_INCH
            if symbol == "line":
                self.segments((x - half, y, x + half, y), colour, 1.5)
            else:
                self.points(x, y, colour, _KEY_SIZE, symbol)
            right -= 0.27
        if title:
            self.text(right + 0.04, y, title, colour=MUTED, align="right")


def _finite_rows(*columns: ArrayLike) -> Floats:
    """A single value stands for a whole column."""
    rows = np.empty((np.broadcast(*columns).size, len(columns)))
    for index, column in enumerate(columns):
        rows[:, index] = column
    finite = np.isfinite(rows)
    return rows if finite.all() else rows[finite.all(axis=1)]
