"""The rows Z of a kinship Z'Z in marker space: the markers themselves, or a summary of them.

A window of markers is summarised by its leading principal components. Those hold more of the
kinship than as many markers would, and what they leave is spread evenly over the variants.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.jit import bare_kernel
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.lapack import add_gram, eigendecompose

# Of a row's half range. Single precision moves a hard call by less.
_HARD_CALL_ERROR = 1e-5
_NEGLIGIBLE_VARIANCE = 1e-4


@dataclass(frozen=True)
class Codes:
    """Rows as small integers, (samples, rows): row k is `scales[k] * (codes[:, k] - means[k])`.

    A row's ends and its middle are exact, so hard calls lose nothing in a byte.
    """

    codes: Ints
    means: Floats
    scales: Floats

    @classmethod
    def of(cls, rows: Floats, may_round: bool = False) -> Codes:
        """Uses up `rows`. Dosages and filled calls take two bytes, unless it `may_round` them."""
        low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
        reach = np.maximum(high - low, 1e-30) / 2
        rows -= (low + high) / 2
        rows /= reach
        fits = may_round or all(abs(row - np.rint(row)).max() < _HARD_CALL_ERROR for row in rows)
        kind = np.iinfo(np.int8) if fits else np.iinfo(np.int16)
        # The bounds hold a rounding error back from overflowing.
        np.rint(np.multiply(rows, kind.max, out=rows), out=rows).clip(-kind.max, kind.max, out=rows)
        codes: Ints = np.asarray(rows, kind.dtype).T
        return cls(codes, rows.mean(axis=1, dtype=float), reach[:, 0] / kind.max)


@dataclass(frozen=True)
class Summary:
    """The components are `loadings` times the standardised markers.

    A marker's `linkage` is its LD score among what they leave of its window.
    """

    loadings: Floats
    linkage: Floats

    @classmethod
    def of(cls, standardised: Floats, count: int) -> Summary:
        m, n = standardised.shape
        if not m:
            return cls(np.empty((0, 0), np.float32), np.empty(0))
        values, vectors = eigendecompose(standardised @ standardised.T / np.float32(n))
        first = max(m - count, int(np.count_nonzero(values < _NEGLIGIBLE_VARIANCE)))
        left, squares = np.maximum(values[:first], 0), np.square(vectors[:first])
        shares = left @ squares
        is_left = shares > 100 * _NEGLIGIBLE_VARIANCE
        return cls(vectors[first:], (left**2 @ squares)[is_left] / shares[is_left])


@dataclass(frozen=True)
class Components:
    """Z among some `samples`, less its scales. `blocks` hold the codes of samples from `starts`.

    Every product is a sum over tiles of samples, so a block is needed only while it is used.
    """

    blocks: Sequence[Ints]
    starts: Ints
    means: Floats
    samples: Ints

    def times(self, rows: Floats) -> Floats:
        """(rows, samples) to (rows, components)."""
        products = np.zeros((len(rows), len(self.means)), np.float32)
        for own, tile in self._tiles(len(rows), rows.shape[1]):
            products += rows[:, own] @ tile
        return products

    def combined(self, coefficients: Floats) -> Floats:
        """The transpose of `times`."""
        rows = np.empty((len(coefficients), len(self.samples)), np.float32)
        for own, tile in self._tiles(len(rows), len(self.samples)):
            rows[:, own] = coefficients @ tile.T
        return rows

    def gram(self, roots: Floats) -> Floats:
        """The lower triangle of Z W Z', given the `roots` of the samples' weights."""
        lower = np.zeros((len(self.means),) * 2, np.float32)
        for own, tile in self._tiles(len(lower), len(self.samples)):
            tile *= roots[own, None]
            add_gram(lower, tile)
        return lower

    def squares(self, scales: Floats) -> Floats:
        """The diagonal of Z'Z."""
        return np.concatenate(
            [row_squares(tile * scales) for _, tile in self._tiles(1, len(self.samples))]
        )

    def _tiles(self, n_rows: int, n_samples: int) -> Iterator[tuple[slice, Floats]]:
        """Of the first `n_samples`. A tile stays in the cache if few rows will multiply it."""
        size = int(np.clip(16 * n_rows, 32, 2048))
        room = np.empty((size, len(self.means)), np.float32)
        means, samples = self.means.astype(np.float32), self.samples[:n_samples]
        bounds = np.searchsorted(samples, [*self.starts, np.inf]).tolist()
        for number, start in enumerate(self.starts):
            first, stop = bounds[number : number + 2]
            if stop > first:
                block, offsets = self.blocks[number], samples - start
                for row in range(first, stop, size):
                    own = slice(row, min(row + size, stop))
                    _centre(block, offsets[own], means, room)
                    yield own, room[: own.stop - row]


@bare_kernel
def _centre(codes: Ints, rows: Ints, means: Floats, out: Floats) -> None:
    for index in range(len(rows)):
        source, target = codes[rows[index]], out[index]
        for column in range(len(means)):
            target[column] = np.float32(source[column]) - means[column]
