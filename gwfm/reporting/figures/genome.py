"""Chromosomes laid end to end."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gwfm.arrays import Floats, Ints
from gwfm.reporting import wording
from gwfm.reporting.figures.labels import inches_of, plain, text_width
from gwfm.reporting.figures.layout import name_ticks, x_axis
from gwfm.reporting.figures.style import SMALL

_GAPS = 0.06
_NARROWEST_NAMED = 0.004


def position_axis(axes: Axes, chrom: str, unit: str) -> None:
    start, end = axes.get_xlim()
    size = 1e6
    if unit == "bp":
        unit, size = ("Mb", 1e6) if end - start > 5000 else ("bp", 1)
    x_axis(axes, f"Position on {plain(wording.chromosome(chrom), 60)} ({unit})", 9)
    step = np.diff(axes.xaxis.get_majorticklocs())[0]
    digits = max(0, -math.floor(math.log10(step / size) + 1e-9))
    axes.xaxis.set_major_formatter(lambda x, _: f"{x / size:,.{digits}f}" if x >= 0 else "")


class GenomeAxis:
    """Each chromosome spans the positions that are given for it, and one with none is left out."""

    def __init__(self, names: Sequence[str], chromosome: Ints, position: Ints) -> None:
        first, last = np.full(len(names), np.inf), np.full(len(names), -np.inf)
        # `at` is many times slower if it has to convert the values itself.
        bases = position.astype(float)
        np.minimum.at(first, chromosome, bases)
        np.maximum.at(last, chromosome, bases)
        self.names = names
        self.present = np.flatnonzero(last >= first)
        lengths = (last - first + 1)[self.present]
        gap = _GAPS * lengths.sum() / max(len(lengths), 6)
        self.ends = np.cumsum(lengths + gap)
        if len(lengths) == 1:
            self.ends = last[self.present] + 1
        self.starts = self.ends - lengths
        self.limits = (float(self.starts[0] - gap), float(self.ends[-1] + gap))
        self._shift = np.zeros(len(names))
        self._shift[self.present] = self.starts - first[self.present]

    def place(self, chromosome: ArrayLike, position: ArrayLike) -> Floats:
        return np.asarray(self._shift[np.asarray(chromosome, np.intp)] + np.asarray(position))

    def label(self, axes: Axes, unit: str) -> None:
        """A name that would touch the one before it is left out. One chromosome has positions."""
        if len(self.present) == 1:
            position_axis(axes, self.names[self.present[0]], unit)
            return
        widths, scale = self.ends - self.starts, self.limits[1] / inches_of(axes)[0]
        ticks, free_from = {}, -np.inf
        for index in np.flatnonzero(widths >= min(_NARROWEST_NAMED * self.limits[1], widths.max())):
            name = plain(wording.bare_chromosome(self.names[self.present[index]]), 14)
            middle, half = self.ends[index] - widths[index] / 2, scale * text_width(name, SMALL) / 2
            if middle - half >= free_from:
                ticks[middle], free_from = name, middle + half + 0.035 * scale
        x_axis(axes, "Chromosome")
        name_ticks(axes.xaxis, ticks)
