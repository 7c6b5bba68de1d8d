"""Where along a locus a QTL is weighed, and what belongs to each such knot: genes and variants."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted
from gwfm.finemapping.genes.territories import Territories
from gwfm.haplotypes.evidence import Variants

_KNOTS, _LEAST_SPACING = 300, 10_000
_MOST_POSITIONS = 600
# A catalogue says nothing of a stretch with no variant for so many times its usual gap, or so far.
_GAPS_TO_A_HOLE, _LEAST_HOLE = 30, 100_000
_NEARBY = 200_000
_SEQUENCE_GAP, _ARRAY_GAP = 1_000, 20_000


@dataclass(frozen=True)
class Knots:
    """Each stands for the bases between two `edges`, and lies a `fraction` past position `left`."""

    position: Ints
    edges: Floats
    left: Ints
    fraction: Floats

    @classmethod
    def along(cls, positions: Ints, start: int, end: int, leads: Ints) -> Knots:
        """At the stored `positions`, where the founders' dosages bend, and evenly between."""
        spacing = max((end - start) / _KNOTS, _LEAST_SPACING)
        bends = positions[:: 1 + len(positions) // _MOST_POSITIONS]
        bends = np.unique(np.clip([start, *bends, *positions[leads], end], start, end))
        at = np.append(0, np.cumsum(np.maximum(np.rint(np.diff(bends) / spacing), 1)))
        places = np.unique(np.interp(np.arange(at[-1] + 1), at, bends).round().astype(np.int64))
        edges = np.array([start - 0.5, *((places[1:] + places[:-1]) / 2), end + 0.5])
        index = np.interp(places, positions, np.arange(len(positions)))
        return cls(places, edges, index.astype(int), index % 1)

    def interpolated(self, values: Floats) -> Floats:
        """`values` has a first axis over the positions."""
        right = np.minimum(self.left + 1, len(values) - 1)
        shares = self.fraction.astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
        return np.asarray(values[self.left] * (1 - shares) + values[right] * shares)

    def of(self, positions: Ints | Floats) -> Ints:
        return np.searchsorted(self.edges[1:-1], positions)

    def gene_masses(self, territories: Territories) -> csr_array:
        """(knots, genes): the prior mass of a QTL."""
        cells = territories.refined(self.edges, self.edges[0], self.edges[-1])
        edges = np.clip(cells.edges, self.edges[0], self.edges[-1])
        pieces = np.arange(len(edges) - 1)
        knot = self.of((edges[:-1] + edges[1:]) / 2)
        lengths = csr_array((np.diff(edges), (knot, pieces)), (len(self.position), len(pieces)))
        return csr_array((lengths @ cells.owners).multiply(territories.prior_densities()))


def place_variants(
    knots: Knots, mass: Floats, table: pd.DataFrame, shares: Floats
) -> tuple[pd.DataFrame, Variants | None]:
    """A catalogue's variants that differ among the founders, with their share of the `mass`.

    A founder with no call gets the others' mean, so it counts for neither allele.
    """
    known = np.isfinite(shares)
    means = np.where(known, shares, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    shares = np.where(known, shares, means[:, None].round(1))
    differs = np.ptp(shares, axis=1) > 0.5
    if not differs.any():
        return table[:0], None
    table = table[differs].reset_index(drop=True)
    splits, split = np.unique(shares[differs], axis=0, return_inverse=True)
    position = table["position"].to_numpy(np.int64)
    knot, gaps = knots.of(position), np.diff(position)
    hole = max(_GAPS_TO_A_HOLE * float(np.median(gaps)), _LEAST_HOLE) if len(gaps) else _LEAST_HOLE
    # The stretch that the catalogue covers, up to each edge.
    lengths = np.append(0, np.cumsum(gaps * (gaps <= hole)))
    covered = np.diff(np.interp(knots.edges, position, lengths)) / np.diff(knots.edges)
    gap = np.log(max(lengths[-1], hole) / len(position))
    trusted = np.interp(
        gap, np.log([_SEQUENCE_GAP, _ARRAY_GAP]), [fitted.IN_A_SEQUENCE, fitted.IN_AN_ARRAY]
    )
    trust = trusted * covered
    counts = np.zeros((len(mass), len(splits)))
    np.add.at(counts, (knot, split), 1)
    nearby = np.exp(-np.abs(knots.position[:, None] - knots.position) / _NEARBY) @ counts
    nearby *= (covered / (nearby.sum(axis=1) + 1e-300))[:, None]
    each = np.full(len(knot), max(trust @ mass, 1e-6) / len(knot))
    return table, Variants(knot, split, splits, each, trust, nearby)
