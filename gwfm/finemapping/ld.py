"""The LD of a locus, as a matrix or as the vectors whose dot products make it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.weights import outer_kernel
from gwfm.jit import bare_kernel

# Up to this size the samplers would ask for most rows, and one symmetric product is cheaper.
_WHOLE_MATRIX_LIMIT = 1500
_WORTH_A_COPY = 0.85
_PAIRS_PER_BATCH = 256
_MIRRORED_TOGETHER = 32
_BAND = 64
_LAST_DIGITS = 1e-12


@dataclass(frozen=True)
class Correlations:
    """R itself: (m, m), symmetric, with ones on the diagonal.

    `resolution` is the least variance of one variant given others that the matrix can be trusted
    for, if it was rounded.
    """

    matrix: Floats
    resolution: float = 0.0

    def block(self, variants: Ints) -> Floats:
        # Copying runs of whole rows first is quicker than a two-way index.
        first, stop = variants.min(), variants.max() + 1
        if np.array_equal(variants, np.arange(first, stop)):
            return self.matrix[first:stop, first:stop].copy()
        return np.asarray(self.matrix[variants, first:stop].take(variants - first, axis=1))

    def with_all(self, variants: Ints) -> Floats:
        return self.matrix[variants]

    def among(self, variants: Ints) -> Callable[[Ints], Floats]:
        """A function from places in `variants` to their rows of R among them all."""
        if len(variants) == len(self.matrix):
            return self.with_all
        return lambda places: self.matrix[variants[places]].take(variants, axis=1)

    def pairs(self, first: Ints, second: Ints) -> Floats:
        return self.matrix[first, second]


@dataclass(frozen=True)
class UnitVectors:
    """A (m, n), each row of length 1, so that R = A A' need never be held whole."""

    rows: Floats
    resolution: ClassVar[float] = 0.0

    def block(self, variants: Ints) -> Floats:
        chosen = self.rows[variants]
        return chosen @ chosen.T

    def with_all(self, variants: Ints) -> Floats:
        return self.rows[variants] @ self.rows.T

    def among(self, variants: Ints) -> Callable[[Ints], Floats]:
        # A copy is worth its memory only if it spares much of every product.
        if len(variants) < _WORTH_A_COPY * len(self.rows):
            return UnitVectors(self.rows[variants]).with_all
        return lambda places: self.with_all(variants[places]).take(variants, axis=1)

    def pairs(self, first: Ints, second: Ints) -> Floats:
        products = np.empty(len(first))
        for start in range(0, len(first), _PAIRS_PER_BATCH):
            batch = slice(start, start + _PAIRS_PER_BATCH)
            left, right = self.rows[first[batch]], self.rows[second[batch]]
            products[batch] = np.vecdot(left, right) / np.sqrt(
                np.vecdot(left, left) * np.vecdot(right, right)
            )
        return products


LD = Correlations | UnitVectors


class RowCache:
    """Rows of R among some variants, computed when first needed.

    Variant i has `rows[slots[i]]`, or a slot of -1. The rows are exactly symmetric, since a
    configuration must get the same fit whichever of its members is added last.
    """

    def __init__(self, ld: LD, variants: Ints) -> None:
        self._ld = ld
        self._variants = variants
        self._count = 0
        size = len(variants)
        self.slots = np.full(size, -1, np.int64)
        self.rows = np.empty((0, size), np.float32)
        if size <= _WHOLE_MATRIX_LIMIT:
            self.fill()

    @cached_property
    def _rows_of(self) -> Callable[[Ints], Floats]:
        return self._ld.among(self._variants)

    def fill(self) -> None:
        """Compute every row now."""
        if self._count < len(self.slots):
            self.rows = np.ascontiguousarray(self._ld.block(self._variants), np.float32)
            np.fill_diagonal(self.rows, 1)
            self._count = len(self.slots)
            self.slots[:] = np.arange(self._count)

    def block(self, members: Ints) -> Floats:
        if self._count == len(self.slots):
            return self.rows.take(self.slots[members], axis=0).take(members, axis=1)
        return self._ld.block(self._variants[members])

    def fetch(self, members: Ints) -> None:
        lacking = members[self.slots[members] < 0]
        if not len(lacking):
            return
        new = np.unique(lacking)
        self._append(new, self._rows_of(new))
        mirror_rows(self.rows, self.slots, np.flatnonzero(self.slots >= 0), new)

    def _append(self, members: Ints, fresh: Floats) -> None:
        end = self._count + len(members)
        if end > len(self.rows):
            # Pages that are never written cost no memory, so room is generous and copies are rare.
            grown = np.empty((min(8 * end, len(self.slots)), len(self.slots)), np.float32)
            grown[: self._count] = self.rows[: self._count]
            self.rows = grown
        self.rows[self._count : end] = fresh
        self.slots[members] = np.arange(self._count, end)
        self._count = end


@outer_kernel
def mirror_rows(rows: Floats, slots: Ints, held: Ints, new: Ints) -> None:
    """Where a new row meets an earlier one, it takes the earlier one's value."""
    for first in range(0, len(new), _MIRRORED_TOGETHER):
        for other in held:
            source = rows[slots[other]]
            for member in new[first : first + _MIRRORED_TOGETHER]:
                if slots[other] <= slots[member]:
                    rows[slots[member], other] = 1 if other == member else source[member]


def is_correlation_matrix(matrix: Floats) -> bool:
    """Whether it is symmetric, within -1 and 1, and 1 on the diagonal, to its last digits."""
    if not np.abs(matrix.diagonal() - 1).max() <= _LAST_DIGITS:
        return False
    return _is_bounded_and_symmetric(by_row(matrix))


def by_row(symmetric: Floats) -> Floats:
    """A read-only view with whole rows in memory. A table's values often lie by column."""
    rows = np.ascontiguousarray(symmetric.T if symmetric.flags.f_contiguous else symmetric).view()
    rows.flags.writeable = False
    return rows


@bare_kernel
def _is_bounded_and_symmetric(matrix: Floats) -> bool:
    """A band of rows is read with the same band of columns, so each cache line is read once."""
    size = len(matrix)
    for first in range(0, size, _BAND):
        end, faults = min(first + _BAND, size), 0
        for row in range(end):
            upper = matrix[row, first:end]
            for j in range(len(upper)):
                is_same = abs(upper[j] - matrix[first + j, row]) <= _LAST_DIGITS
                faults += not (is_same & (abs(upper[j]) <= 1 + _LAST_DIGITS))
        if faults:
            return False
    return True
