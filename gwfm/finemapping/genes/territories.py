"""Which gene is nearest to each base of a chromosome."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted

_CHROMOSOMES_KEPT = 64
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True)
class Territories:
    """A chromosome cut into pieces, within each of which the same genes are nearest.

    Piece i runs from `edges[i]` to `edges[i + 1]`. Row i of `owners` (pieces, genes) sums to 1:
    equally near genes, such as overlapping ones, share the piece equally. Base x covers
    x - 1/2 to x + 1/2.
    """

    edges: Floats
    owners: csr_array

    def lengths(self) -> Floats:
        """The number of bases that each gene owns."""
        return np.asarray(self.owners.T @ np.diff(self.edges))

    def prior_densities(self) -> Floats:
        """Each gene's prior for a base: 1, plus a fixed amount spread over what the gene owns.

        So short genes among close neighbours are not written off.
        """
        lengths = self.lengths()
        return np.asarray(1 + fitted.PRIOR_PER_GENE * np.median(lengths) / lengths)

    def nearest(self, positions: Ints) -> csr_array:
        """(positions, genes): each row is shared equally by the genes nearest to the position."""
        # Only a base midway between two genes lies on an edge, and so finds two pieces.
        left, right = (np.searchsorted(self.edges, positions, side) - 1 for side in _SIDES)
        if np.array_equal(left, right):
            return self.owners[left]
        return _share_equally((self.owners[left] > 0) + (self.owners[right] > 0))

    def pieces_between(self, start: float, end: float) -> tuple[int, int]:
        """The first piece that reaches past `start`, and the first that lies beyond `end`."""
        first, last = np.searchsorted(self.edges, [start, end]).tolist()
        return max(first - 1, 0), min(last, len(self.edges) - 1)

    def refined(self, cuts: Floats, start: float, end: float) -> Territories:
        """The pieces between `start` and `end`, cut again at `cuts`."""
        first, last = self.pieces_between(start, end)
        inside = (cuts > self.edges[first]) & (cuts < self.edges[last])
        edges = np.union1d(self.edges[first : last + 1], cuts[inside])
        return Territories(edges, self.owners[np.searchsorted(self.edges, edges[:-1], "right") - 1])


def find_territories(gene_starts: Ints, gene_ends: Ints, last_position: int) -> Territories:
    """Territories from base 1 to the last gene or `last_position`. Genes are 1-based, inclusive."""
    bounds = np.array([gene_starts - 0.5, gene_ends + 0.5], np.float64)
    return _territories(bounds.tobytes(), max(last_position + 0.5, float(bounds[1].max())))


@lru_cache(maxsize=_CHROMOSOMES_KEPT)
def _territories(bounds: bytes, last: float) -> Territories:
    """Remembered, as the loci of a chromosome all have the same."""
    starts, ends = np.frombuffer(bounds).reshape(2, -1)
    by_start = np.argsort(starts, kind="stable")
    covered_to = np.maximum.accumulate(ends[by_start])
    next_starts = starts[by_start][1:]
    gaps = next_starts > covered_to[:-1]
    gap_starts, gap_ends = covered_to[:-1][gaps], next_starts[gaps]
    middles = (gap_starts + gap_ends) / 2

    # A gene that borders a gap owns the nearer half of it, and the outer genes own the two ends.
    first = min(0.5, starts.min())
    lefts = _replace(starts, np.append(starts.min(), gap_ends), np.append(first, middles))
    rights = _replace(ends, np.append(gap_starts, ends.max()), np.append(middles, last))

    edges = np.unique(np.concatenate([lefts, rights]))
    first_piece = np.searchsorted(edges, lefts)
    counts = np.searchsorted(edges, rights) - first_piece
    genes = np.repeat(np.arange(len(starts)), counts)
    pieces = np.arange(len(genes)) + np.repeat(first_piece - (np.cumsum(counts) - counts), counts)
    owned = csr_array((np.ones(len(genes)), (pieces, genes)), shape=(len(edges) - 1, len(starts)))
    return Territories(edges, _share_equally(owned))


def _replace(values: Floats, old: Floats, new: Floats) -> Floats:
    """`values`, with each that is in the sorted `old` replaced by its counterpart in `new`."""
    index = np.minimum(np.searchsorted(old, values), len(old) - 1)
    return np.where(old[index] == values, new[index], values)


def _share_equally(members: csr_array) -> csr_array:
    counts = np.diff(members.indptr)
    shares = 1.0 / np.repeat(counts, counts)
    return csr_array((shares, members.indices, members.indptr), shape=members.shape)
