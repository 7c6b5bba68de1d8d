"""Coalescent trees of haplotypes from three continents, on which variants are placed.

A tree is its leaves in drawing order and the height of the node between each two neighbours.
Merging random neighbours of a shuffled row gives Kingman's coalescent, with no loop over nodes.
"""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints

_HAPLOTYPES_IN_POPULATION = 20_000
_EURASIAN_SPLIT, _AFRICAN_SPLIT = 920.0, 2_000.0
_SIZE_TOLERANCE = 0.15


@dataclass(frozen=True)
class Genealogy:
    """Branch b lies above `leaves[first[b] : last[b]]`."""

    leaves: Ints
    first: Ints
    last: Ints
    length: Floats

    def carriers(self, count: int, rng: np.random.Generator) -> Ints:
        """The minor allele of a mutation that about `count` haplotypes carry."""
        below = self.last - self.first
        miss = np.abs(np.minimum(below, len(self.leaves) - below) - count)
        weight = np.cumsum(self.length * (miss <= max(miss.min(), _SIZE_TOLERANCE * count)))
        branch = np.searchsorted(weight, rng.random() * weight[-1], side="right")
        inside = slice(self.first[branch], self.last[branch])
        if 2 * below[branch] > len(self.leaves):
            return np.delete(self.leaves, inside)
        return self.leaves[inside].copy()


def draw_tree(continent: Ints, rng: np.random.Generator) -> Genealogy:
    """`continent` is 0, 1 or 2 for each haplotype. The first two split more recently."""
    tips = [np.flatnonzero(continent == code) for code in range(3)]
    europe, asia, africa = ((leaves, np.full(len(leaves), np.inf)) for leaves in tips)
    eurasia = [_coalesce([part], 0.0, _EURASIAN_SPLIT, rng) for part in (europe, asia)]
    world = [
        _coalesce(eurasia, _EURASIAN_SPLIT, _AFRICAN_SPLIT, rng),
        _coalesce([africa], 0.0, _AFRICAN_SPLIT, rng),
    ]
    leaves, heights = _coalesce(world, _AFRICAN_SPLIT, np.inf, rng)
    heights = np.append(heights, np.inf)
    first = _previous_higher(heights)
    last = len(leaves) - _previous_higher(heights[::-1])[::-1]
    length = np.minimum(heights[first], heights[last])[1:-1] - heights[1:-1]
    below_root = np.isfinite(length)
    return Genealogy(leaves, first[1:-1][below_root], last[1:-1][below_root], length[below_root])


def _coalesce(
    parts: list[tuple[Ints, Floats]], start: float, end: float, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Pool lineages and merge them until `end`. An infinite height precedes each lineage."""
    leaves = np.concatenate([part[0] for part in parts])
    heights = np.concatenate([part[1] for part in parts])
    lineage = np.cumsum(np.isinf(heights)) - 1
    order = np.argsort(rng.permutation(lineage[-1] + 1)[lineage], kind="stable")
    leaves, heights = leaves[order], heights[order]
    left = np.arange(lineage[-1] + 1, 1, -1)
    times = start + np.cumsum(rng.exponential(2 * _HAPLOTYPES_IN_POPULATION / (left * (left - 1))))
    gaps = rng.permutation(np.flatnonzero(np.isinf(heights))[1:])
    heights[gaps] = np.where(times < end, times, np.inf)
    return leaves, heights


def _previous_higher(heights: Floats) -> Ints:
    previous = np.maximum(np.arange(len(heights)) - 1, 0)
    while (lower := heights[previous] < heights).any():
        previous = np.where(lower, previous[previous], previous)
    return previous
