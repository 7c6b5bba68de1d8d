"""A rectangle of a sheet with two linear scales."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gwfm.arrays import Floats
from gwfm.reporting.figures.colours import GRID, MUTED
from gwfm.reporting.figures.font import text_width
from gwfm.reporting.figures.marks import Marker
from gwfm.reporting.figures.sheet import NORMAL, SMALL, Key, Sheet

NEG_LOG10_P = "\u2212log₁₀ p"
# So that rounding error neither drops a tick at a limit nor widens the step.
_SLACK = 1e-9

Limits = tuple[float, float]


def round_values(limits: Limits, most: int, integer: bool = False) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, that make at most `most` steps."""
    low, high = limits
    least = (high - low) / most
    power = 10.0 ** math.floor(math.log10(least))
    step = next(
        power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - _SLACK)
    )
    if integer:
        step = max(step, 1.0)
    first, last = math.ceil(low / step - _SLACK), math.floor(high / step + _SLACK)
    return [multiple * step for multiple in range(first, last + 1)]


@dataclass(frozen=True)
class Panel:
    sheet: Sheet
    left: float
    right: float
    top: float
    bottom: float
    x_limits: Limits
    y_limits: Limits = (0.0, 1.0)

    def x(self, values: ArrayLike) -> Floats:
        """Places on the sheet. What lies beyond the limits stays at the edge."""
        return np.asarray(np.interp(np.asarray(values), self.x_limits, (self.left, self.right)))

    def y(self, values: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(values), self.y_limits, (self.bottom, self.top)))

    def heading(self, text: str, keys: Sequence[Key] = (), legend_title: str = "") -> None:
        self.sheet.text(self.left, self.top - 0.19, text, NORMAL, bold=True)
        self.sheet.legend(self.right, self.top - 0.19, keys, legend_title)

    def points(
        self, x: ArrayLike, y: ArrayLike, colour: str, size: float, marker: Marker = "o"
    ) -> None:
        self.sheet.points(self.x(x), self.y(y), colour, size, marker)

    def rule(self, value: float, colour: str) -> None:
        y = self.y(value)
        self.sheet.segments((self.left, y, self.right, y), colour, 0.9, dashes=(4, 3))

    def y_axis(self, title: str = "", *, as_percent: bool = False, most: int = 5) -> None:
        """Grid lines, their labels and the base line. Call it before drawing the data."""
        values = round_values(self.y_limits, most)
        heights = self.y(values)
        self.sheet.segments((self.left, heights, self.right, heights), GRID)
        self.sheet.segments((self.left, self.bottom, self.right, self.bottom), MUTED)
        for value, y in zip(values, heights, strict=True):
            label = f"{100 * value:g}%" if as_percent else f"{value:g}"
            self.sheet.text(self.left - 0.06, y, label, colour=MUTED, align="right")
        if title:
            middle = (self.top + self.bottom) / 2
            self.sheet.text(
                self.left - 0.52, middle, title, colour=MUTED, align="center", upright=True
            )

    def x_axis(self, title: str, ticks: Iterable[tuple[float, str]], marks: bool = True) -> None:
        """A label that would touch the one before it is left out."""
        places, free_from = [], -np.inf
        for value, label in ticks:
            x, half = float(self.x(value)), text_width(label, SMALL) / 2
            if x - half >= free_from:
                self.sheet.text(x, self.bottom + 0.15, label, colour=MUTED, align="center")
                places.append(x)
                free_from = x + half + 0.035
        if marks:
            self.sheet.segments((places, self.bottom, places, self.bottom + 0.05), MUTED)
        if title:
            middle = (self.left + self.right) / 2
            self.sheet.text(middle, self.bottom + 0.37, title, colour=MUTED, align="center")

    def whole_number_axis(self, title: str) -> None:
        values = round_values(self.x_limits, 5, integer=True)
        self.x_axis(title, [(value, f"{value:,.0f}") for value in values])
