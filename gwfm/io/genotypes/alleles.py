"""From VCF's alleles and DS values to dosages on the diploid scale, for any ploidy."""

from collections.abc import Sequence

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.io.genotypes.records import NO_ALLELE
from gwfm.store.genotype_source import MISSING_CALL, encode_dosages

MISSING_ALLELE = -1
PADDING_ALLELE = -2
_CALLS_AT_ONCE = 1 << 17  # Larger temporary arrays cost more in page faults than in arithmetic.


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


def diploid_calls(alleles: Ints, allele: Ints) -> Ints:
    """`call_dosages` as hard calls, for int8 `alleles` (variants, samples, 2)."""
    calls = np.empty(alleles.shape[:2], np.int8)
    size = max(_CALLS_AT_ONCE // alleles.shape[1], 1)
    for start in range(0, len(calls), size):
        rows = slice(start, start + size)
        pairs, counted, out = np.ascontiguousarray(alleles[rows]), allele[rows], calls[rows]
        if counted.max() == 1 and pairs.view(np.uint8).max() <= 1:
            _add_pairs(pairs, out)
            continue
        _add_pairs_with_gaps(pairs, out)
        others = np.flatnonzero((counted > 1) | (pairs.max(axis=(1, 2)) > 1))
        if len(others):
            out[others] = encode_dosages(call_dosages(pairs[others], counted[others, None]))
    return calls


def _add_pairs(pairs: Ints, out: Ints) -> None:
    """Adds every byte to the next and keeps every other sum, as strided access is much slower."""
    flat = pairs.reshape(-1)
    sums = np.empty_like(flat)
    np.add(flat[:-1], flat[1:], out=sums[:-1])
    np.copyto(out, sums.view("<i2").reshape(out.shape), casting="unsafe")


def _add_pairs_with_gaps(pairs: Ints, out: Ints) -> None:
    words = pairs.view("<i2")[..., 0]
    first, second = words.astype(np.int8), (words >> 8).astype(np.int8)
    if second.min() == PADDING_ALLELE:
        np.copyto(second, first, where=second == PADDING_ALLELE)
    np.add(first, second, out=out)
    # A masked copy is slow where missing calls are scattered.
    out |= -((first | second) < 0).view(np.int8)
    out &= MISSING_CALL


def imputed_dosages(values: Floats, alleles: Ints | None, allele: int | Ints) -> Floats:
    """DS values (..., samples), which run from 0 to the ploidy. The call stands in for a gap."""
    gaps = np.isnan(values)
    # VCF's missing value is a signalling NaN, which would raise warnings in arithmetic.
    dosages = np.where(gaps, np.float32(np.nan), values).astype(np.float32, copy=False)
    if alleles is None:
        return dosages
    if alleles.shape[-1] != 2 or alleles.min() == PADDING_ALLELE:
        ploidy = ploidies(alleles)
        # A bare "." is a missing call of any ploidy, not a haploid one.
        ploidy[(ploidy == 1) & (alleles[..., 0] < 0)] = 2
        dosages *= np.divide(2, ploidy, dtype=np.float32)
    if gaps.any():
        np.copyto(dosages, call_dosages(alleles, allele), where=gaps)
    return dosages
