"""Chromosomes laid end to end."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gwfm.arrays import Floats, Ints
from gwfm.reporting import wording
from gwfm.reporting.figures.panel import Limits, Panel

_GAPS = 0.06
_NARROWEST_NAMED = 0.004


class Genome:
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
        self.starts = self.ends - lengths
        self.limits: Limits = (0, float(self.ends[-1] + gap))
        self._shift = np.zeros(len(names))
        self._shift[self.present] = self.starts - first[self.present]

    def place(self, chromosome: ArrayLike, position: ArrayLike) -> Floats:
        return np.asarray(self._shift[np.asarray(chromosome, np.intp)] + np.asarray(position))

    def label(self, panel: Panel) -> None:
        wide = self.ends - self.starts >= min(
            _NARROWEST_NAMED * self.limits[1], (self.ends - self.starts).max()
        )
        names = (wording.bare_chromosome(self.names[index]) for index in self.present[wide])
        labels = [wording.shortened(name, 14) for name in names]
        middles = (self.starts + self.ends)[wide] / 2
        panel.x_axis("Chromosome", zip(middles.tolist(), labels, strict=True), marks=False)
