"""How likely two loci of one haplotype are to have been inherited together, in outbred stocks.

Each function gives the `stay` of `chains`: the correlation of the founders at two loci with
recombination fraction r, for a haplotype of the given generation.
"""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from gwfm.arrays import Floats

# The Diversity Outbred descend from 144 partly inbred lines of the Collaborative Cross. These are
# their numbers by generation of sib mating. A heterogeneous stock starts straight from its funnel.
PROGENITORS = {
    "do": {4: 21, 5: 64, 6: 24, 7: 10, 8: 5, 9: 9, 10: 5, 11: 3, 12: 3},
    "hs": {1: 1},
}
_CHANCE = 1 / 64


def eight_way_autosome(r: Floats, generation: int, progenitors: Mapping[int, int]) -> Floats:
    both_from_one = _over_lines(_sib_autosome(r), progenitors) * (1 - r) / 2
    return _correlation(both_from_one) * (1 - r) ** (generation - 1)


def eight_way_x(r: Floats, generation: int, progenitors: Mapping[int, int]) -> Floats:
    """In females and in males. A line's X comes from its first mother's two founders, or father."""
    maternal, paternal = (
        _over_lines(_sib_x(r, *start), progenitors) for start in ((0.5, 0.0), (0.0, 1.0))
    )
    female, male = _correlation((maternal * (2 - r) + paternal * (1 - r)) / 8)
    return _mated_x(r, female, male, generation - 1)


def balanced_intercross_x(r: Floats, generation: int) -> Floats:
    """In females and in males, for lines that were crossed in both directions."""
    male = _mated_x(r, 1 - r, 1 - 2 * r, generation - 2)[1]
    # R/qtl2 starts females from these two generations, and results must agree with it.
    female, following = 1 - 2 * r, (4 - 9 * r + 3 * r * r) / 4
    for _ in range(generation - 2):
        female, following = following, (1 - r) * (female + following) / 2
    return np.array([female, male])


def maternal_share(generation: int) -> float:
    """The share of females' X that comes from the first mother. Males lag by a generation."""
    return 2 / 3 + (-0.5) ** generation / 3


def directed_intercross_x(r: Floats, generation: int) -> Floats:
    """In females and in males, for lines that were crossed in one direction."""
    female, male = np.full_like(r, 0.5), np.ones_like(r)
    for earlier in range(generation - 1):
        gamete = (1 - r) * female + r * maternal_share(earlier) * maternal_share(earlier - 1)
        female, male = (gamete + male) / 2, gamete
    shares = np.array([[maternal_share(generation)], [maternal_share(generation - 1)]])
    return np.asarray((np.array([female, male]) - shares**2) / (shares * (1 - shares)))


def _correlation(both_from_one: Floats) -> Floats:
    return (both_from_one - _CHANCE) / (1 / 8 - _CHANCE)


def _mated_x(r: Floats, female: Floats, male: Floats, generations: int) -> Floats:
    for _ in range(generations):
        female, male = ((1 - r) * female + male) / 2, (1 - r) * female
    return np.array([female, male])


def _over_lines(by_generation: Iterator[Floats], progenitors: Mapping[int, int]) -> Floats:
    values = list(islice(by_generation, 1, max(progenitors) + 2))
    chosen = [values[generation] for generation in progenitors]
    return np.asarray(np.average(chosen, axis=0, weights=list(progenitors.values())))


def _sib_autosome(r: Floats) -> Iterator[Floats]:
    """From (A x B) x (C x D) on, the chance that both loci of a haplotype are A's.

    `across` is the chance for loci on an animal's two haplotypes, and `mates` for two animals.
    """
    same, across, mates = np.full_like(r, 0.25), np.zeros_like(r), np.zeros_like(r)
    while True:
        yield same
        same, across, mates = (1 - r) * same + r * across, mates, (same + across) / 4 + mates / 2


def _sib_x(r: Floats, in_mother: float, in_father: float) -> Iterator[Floats]:
    """The same for X, in females and in males, from a founder's shares in the first pair."""
    female, male = np.full_like(r, in_mother), np.full_like(r, in_father)
    across, mates = np.zeros_like(r), np.zeros_like(r)
    while True:
        yield np.array([female, male])
        gamete = (1 - r) * female + r * across
        across, mates = mates, (female + across) / 4 + mates / 2
        female, male = (gamete + male) / 2, gamete
