"""The seam between kinship and everything that uses it.

A whitening takes rows over samples to coordinates in which K is diagonal and the noise is white.
There V = h K + (1 - h) I is diagonal for every h, which is all that REML and V^-1 products need.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwfm.arrays import Flags, Floats, Ints


class Whitening(ABC):
    samples: Ints
    """The genotyped samples that it covers, ascending."""
    weights: Floats | None
    diagonal: Floats
    """K's, among the samples."""

    @property
    @abstractmethod
    def variances(self) -> Floats:
        """K's diagonal in the new coordinates."""

    @abstractmethod
    def rotate(self, rows: Floats) -> Floats:
        """Rows over samples, in the new coordinates and in single precision."""

    @abstractmethod
    def unrotate(self, rows: Floats) -> Floats:
        """The transpose of `rotate`."""

    def variance_among(self, present: Flags) -> float:
        """The variance of u over some samples that K implies: mean diagonal less mean entry."""
        return self._variance_among_all if present.all() else self._variance_among(present)

    @cached_property
    def _variance_among_all(self) -> float:
        return self._variance_among(np.ones(len(self.samples), bool))

    def _variance_among(self, present: Flags) -> float:
        mean = self.rotate(self._noise * present / np.count_nonzero(present))
        return float(self.diagonal[present].mean() - self.variances @ mean**2)

    @property
    def _noise(self) -> Floats | float:
        return 1.0 if self.weights is None else 1 / self.weights

    def indicators(self, chosen: Flags) -> Floats:
        """For each chosen sample, the rotated row that is 1 there and 0 elsewhere."""
        return self.rotate(np.flatnonzero(chosen)[:, None] == np.arange(len(chosen)))

    def whitened_squares(self, precisions: Floats, n_variants: int) -> Callable[[Floats], Floats]:
        """A function from rows x, which it uses up, to x'V^-1 x as (traits, rows).

        `precisions` are the diagonals of the traits' V^-1, and it will be given `n_variants` rows
        in all. This is where a scan spends its time.
        """

        def squares(rows: Floats) -> Floats:
            rotated = self.rotate(rows)
            return np.asarray(precisions @ np.square(rotated, out=rotated).T)

        return squares


@dataclass(frozen=True)
class Identity(Whitening):
    """K is 0. `scales` are the roots of the samples' weights."""

    samples: Ints
    scales: Floats

    @cached_property
    def variances(self) -> Floats:
        return np.zeros(len(self.samples))

    def rotate(self, rows: Floats) -> Floats:
        return np.multiply(rows, self.scales, dtype=np.float32)

    unrotate = rotate

    def variance_among(self, present: Flags) -> float:
        return 0.0
