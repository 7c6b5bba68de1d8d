"""The seam between kinship and everything that uses it.

A whitening takes rows over samples to coordinates in which K is diagonal and the noise is white.
There V = h K + (1 - h) I is diagonal for every h, which is all that REML and V^-1 products need.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwfm.arrays import Flags, Floats, Ints


class Whitening(ABC):
    samples: Ints
    """The genotyped samples that it covers, ascending."""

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

    @abstractmethod
    def variance_among(self, present: Flags) -> float:
        """The variance of u over some samples that K implies: mean diagonal less mean entry."""

    def indicators(self, chosen: Flags) -> Floats:
        """For each chosen sample, the rotated row that is 1 there and 0 elsewhere."""
        return self.rotate(np.flatnonzero(chosen)[:, None] == np.arange(len(chosen)))

    def triangle(self, precisions: Floats, n_variants: int) -> Floats | None:
        """L with V^-1 = L L', if multiplying so many variants by it beats rotating them."""
        return None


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
