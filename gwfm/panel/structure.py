"""What kind of population the genotypes come from, which decides the kinship that suits it."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints

# Mean r^2 within a chromosome, beyond that between chromosomes. It is 0.1 to 0.5 in F2s and
# recombinant inbred lines of two parents, and under 0.04 in outbred stocks and diversity panels.
_LINKED_THROUGHOUT = 0.08
_ONE_CHROMOSOME_SHARE = 0.9
_SHORT_BASES = 10_000_000
# In a cross of two parents all variants have one frequency, but for drift.
_FREQUENCY_SPREAD_IN_A_CROSS = 0.05
# How much of the chi-square of unrelated samples the two ends of a region may add between them.
_RELATED_INFLATION = 0.5


@dataclass(frozen=True)
class Structure:
    """`is_regional` genotypes cover one chromosome at most. Those may show no relatedness.

    A region `is_short` if its variants are linked throughout, or it is far less than a chromosome.
    """

    is_cross: bool
    is_regional: bool
    shows_relatedness: bool
    is_short: bool = False

    @property
    def is_one_locus_much(self) -> bool:
        """Whether a single locus makes much of the genotypes' own kinship."""
        return self.is_cross or self.is_regional


def find_structure(
    standardised: Floats, chromosome: Ints, frequency: Floats, bases: int
) -> Structure:
    """From common variants (m, n) that are evenly spaced along the genotypes.

    `bases` is the length that the variants of the largest chromosome cover.
    """
    m, n = standardised.shape
    if m < 3:
        return Structure(is_cross=False, is_regional=False, shows_relatedness=True)
    r2 = np.square(standardised @ standardised.T / n)
    same = chromosome[:, None] == chromosome
    is_regional = np.bincount(chromosome).max() > _ONE_CHROMOSOME_SHARE * m
    within = (r2[same].sum() - np.trace(r2)) / max(np.count_nonzero(same) - m, 1)
    if not is_regional:
        is_cross = within - r2[~same].mean() > _LINKED_THROUGHOUT
        return Structure(bool(is_cross), is_regional=False, shows_relatedness=True)
    spread = np.minimum(frequency, 1 - frequency).std()
    is_linked = bool(within - 1 / n > _LINKED_THROUGHOUT)
    is_short = is_linked or bases < _SHORT_BASES
    is_cross = is_linked and spread < _FREQUENCY_SPREAD_IN_A_CROSS
    # Relatives are alike at both ends of a region. Others are alike at one, by chance.
    ends_agree = n * r2[: m // 3, -(m // 3) :].mean() > 1 + _RELATED_INFLATION
    return Structure(bool(is_cross), True, bool(ends_agree and not is_cross), is_short)
