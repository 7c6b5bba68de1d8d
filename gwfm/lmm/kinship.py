"""The kinship matrix K = X'X / M of M standardised variants."""

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import fill_missing, of_samples, row_squares
from gwfm.lmm.lapack import add_gram


def standardised(
    dosages: Floats, min_maf: float, max_missing: float
) -> tuple[Floats, Flags, Floats]:
    """The variants that enter the kinship, at variance 1; which they are; and their deviations."""
    filled, missing_share = fill_missing(dosages)
    means = filled.mean(axis=1, keepdims=True)
    deviations = filled - means
    variances = row_squares(deviations) / dosages.shape[1]
    minor_frequency = np.minimum(means, 2 - means)[:, 0] / 2
    usable = (minor_frequency >= min_maf) & (missing_share <= max_missing) & (variances > 1e-8)
    rows, scales = deviations if usable.all() else deviations[usable], np.sqrt(variances[usable])
    rows /= scales[:, None]
    return rows, usable, scales


class KinshipSum:
    """The lower triangle of X'X for `samples`, and M, summed over blocks of variants.

    Variants are filtered and standardised over all genotyped samples. The kinship of two samples
    then does not depend on which others have a trait, so runs on different traits can be merged.
    """

    def __init__(self, samples: Ints, min_maf: float, max_missing: float) -> None:
        self.samples = samples
        self.min_maf = min_maf
        self.max_missing = max_missing
        self.lower: Floats = np.zeros((len(samples), len(samples)), np.float32)
        self.n_variants = 0.0

    def add(self, dosages: Floats) -> None:
        rows, _, _ = standardised(dosages, self.min_maf, self.max_missing)
        if len(rows):
            self.add_rows(rows, len(rows))

    def add_rows(self, rows: Floats, total_variance: float) -> None:
        """Centred rows over all genotyped samples, which count for as many variants."""
        add_gram(self.lower, of_samples(rows, self.samples))
        self.n_variants += total_variance
