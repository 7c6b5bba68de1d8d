"""Which variants a trait can test, counted in that trait's own samples."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gwfm.arrays import Flags, Floats, Ints


class Verdict(IntEnum):
    """Why a variant is left out, in the order that the filters apply."""

    TESTED = 0
    MISSING_CALLS = 1
    LOW_FREQUENCY = 2
    FEW_CARRIERS = 3
    COLLINEAR = 4

    @property
    def label(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Filters:
    min_maf: float
    min_carriers: int
    max_missing: float


@dataclass(frozen=True)
class AlleleCounts:
    """Each is (groups of samples, variants). The last two count the effect allele."""

    called: Floats
    frequency: Floats
    carriers: Floats
    homozygotes: Floats


def count_alleles(dosages: Floats, membership: Floats) -> AlleleCounts:
    """Count in each group: `dosages` is (variants, samples), `membership` 0/1 (groups, samples)."""

    def total(values: Floats | Flags) -> Floats:
        return np.asarray(membership @ values.astype(np.float32, copy=False).T)

    alleles = total(dosages)
    called = np.broadcast_to(membership.sum(axis=1)[:, None], alleles.shape)
    if np.isnan(alleles).any():
        missing = np.isnan(dosages)
        called = called - total(missing)
        alleles = total(np.where(missing, np.float32(0), dosages))
    frequency = alleles / (2 * np.maximum(called, 1))
    return AlleleCounts(called, frequency, total(dosages >= 0.5), total(dosages > 1.5))


def shows_modes(
    carriers: Ints | Floats, homozygotes: Ints | Floats, n: int | Ints, fewest: int
) -> Flags:
    """Whether dominance can be told from additivity, which takes enough of every genotype.

    The few heterozygotes of an inbred panel do not count, as most of them are errors.
    """
    rarer = np.minimum(n - carriers, homozygotes)
    heterozygotes = carriers - homozygotes
    return np.asarray((rarer >= fewest) & (heterozygotes >= np.maximum(fewest, rarer / 2)))


def judge(counts: AlleleCounts, group_sizes: Ints, filters: Filters) -> Ints:
    """The `Verdict` on each variant in each group, short of the test for collinearity."""
    minor_frequency = np.minimum(counts.frequency, 1 - counts.frequency)
    minor_carriers = np.minimum(counts.carriers, counts.called - counts.homozygotes)
    missing = 1 - counts.called / group_sizes[:, None]
    # A variant exactly on a limit passes, whichever way single precision rounds it.
    slack = 2e-7
    failures = [
        missing > filters.max_missing + slack,
        (minor_frequency < filters.min_maf - slack) | (minor_frequency <= 0),
        minor_carriers < filters.min_carriers,
    ]
    reasons = [Verdict.MISSING_CALLS, Verdict.LOW_FREQUENCY, Verdict.FEW_CARRIERS]
    return np.select(failures, [np.int8(reason) for reason in reasons], np.int8(Verdict.TESTED))
