"""From VCF's alleles and DS values to dosages on the diploid scale, for any ploidy."""

from collections.abc import Sequence

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.io.genotypes.records import NO_ALLELE, ROUNDING

MISSING_ALLELE = -1
PADDING_ALLELE = -2


def alternatives(alleles: Sequence[str]) -> Sequence[str]:
    """The effect alleles of a site. One with none still gives a variant, as in a PLINK file."""
    return alleles or (NO_ALLELE,)


def ploidies(alleles: Ints) -> Ints:
    """For calls (..., samples, slots) that are padded to the highest ploidy; at least 1."""
    counts = np.ones(alleles.shape[:-1], np.int16)
    for slot in range(1, alleles.shape[-1]):
        counts += alleles[..., slot] != PADDING_ALLELE
    return counts


def call_dosages(alleles: Ints, allele: int | Ints) -> Floats:
    """2 x copies of `allele` / ploidy for calls (..., samples, slots); NaN if any slot is missing.

    So a haploid call is 0 or 2, as PLINK and GEMMA code it.
    """
    copies = np.zeros(alleles.shape[:-1], np.int16)
    missing = alleles[..., 0] < 0
    # A loop over the slots, as numpy is ten times slower at reducing a short last axis.
    for slot in range(alleles.shape[-1]):
        copies += alleles[..., slot] == allele
        missing |= alleles[..., slot] == MISSING_ALLELE
    dosages: Floats = np.divide(2 * copies, ploidies(alleles), dtype=np.float32)
    np.copyto(dosages, np.float32(np.nan), where=missing)
    return dosages


def imputed_dosages(values: Floats, alleles: Ints | None, allele: int | Ints) -> Floats:
    """DS values (..., samples), which run from 0 to the ploidy. The call stands in for a gap."""
    gaps = np.isnan(values)
    # VCF's missing value is a signalling NaN, which would raise warnings in arithmetic.
    dosages = np.where(gaps, np.float32(np.nan), values).astype(np.float32, copy=False)
    if alleles is None:
        return dosages
    if alleles.shape[-1] != 2 or alleles.min() == PADDING_ALLELE:
        ploidy = ploidies(alleles)
        # A bare "." can be a missing call of any ploidy. It is haploid at a site that has other
        # haploid calls, or whose diploid gaps are written "./.", as PLINK 2 writes them.
        is_gap = alleles[..., 0] < 0
        is_bare = is_gap & (ploidy == 1)
        has_haploids = np.where(is_gap, ploidy > 1, ploidy == 1).any(axis=-1, keepdims=True)
        is_too_high = (is_bare & (dosages > 1 + ROUNDING)).any(axis=-1, keepdims=True)
        ploidy[is_bare & (is_too_high | ~has_haploids)] = 2
        dosages *= np.divide(2, ploidy, dtype=np.float32)
    if gaps.any():
        np.copyto(dosages, call_dosages(alleles, allele), where=gaps)
    return dosages
