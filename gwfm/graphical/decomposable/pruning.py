"""Cutting a graph down to the loci near the outcomes and covariates."""

import numpy as np

from gwfm.arrays import Flags, Ints

POPULATION = 0


def within(edges: Ints, sources: Flags, steps: int) -> Flags:
    """The vertices at most `steps` edges from a source, on paths that avoid the population.

    Nearly every locus is two edges from every other through the population.
    """
    first, second = edges[(edges != POPULATION).all(axis=1)].T
    reached = sources.copy()
    for _ in range(steps):
        touched = reached[first] | reached[second]
        reached[first[touched]] = reached[second[touched]] = True
    return reached


def induced(edges: Ints, keep: Flags) -> Ints:
    """The edges among the kept vertices, renumbered. An induced subgraph stays chordal."""
    number: Ints = np.cumsum(keep) - 1
    return number[edges[keep[edges].all(axis=1)]]


def prune(edges: Ints, n_hubs: int, n_loci: int, steps: int) -> tuple[Ints, Ints]:
    """The loci within `steps` edges of a hub other than the population, and the graph on them."""
    vertices = np.arange(n_hubs + n_loci)
    keep = within(edges, (vertices != POPULATION) & (vertices < n_hubs), steps)
    keep[:n_hubs] = True
    return np.flatnonzero(keep[n_hubs:]), induced(edges, keep)
