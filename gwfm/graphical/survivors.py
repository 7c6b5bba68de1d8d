"""The loci that reach the genome-wide fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints, Words
from gwfm.graphical.decomposable.table import EVEN_BITS, pack, spread, unpack

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Survivors:
    """`rows` identifies the loci.

    `strength` (outcomes, loci) ranks each outcome's candidates, and is -inf for other loci.
    `dosage` is (loci, people), with missing calls filled in.
    """

    rows: Ints
    haplotypes: Words
    dosage: Floats
    strength: Floats


def join(parts: Sequence[Survivors], rng: np.random.Generator) -> Survivors:
    """Pool chromosomes. Their graphs stay behind, since the union need not be chordal.

    Which haplotype comes first on one chromosome says nothing about another, so each person's
    order is drawn anew for each.
    """
    return Survivors(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([_shuffle_pairs(part.haplotypes, rng) for part in parts]),
        np.concatenate([part.dosage for part in parts]),
        np.concatenate([part.strength for part in parts], axis=1),
    )


def of_people(haplotypes: Words, people: Ints, n_people: int) -> Words:
    """The haplotypes of some of the people."""
    if len(people) == n_people:
        return haplotypes
    columns = (2 * people[:, None] + np.arange(2)).ravel()
    blocks = np.array_split(haplotypes, 1 + len(haplotypes) // _ROWS_AT_ONCE)
    return np.concatenate([pack(unpack(block, 2 * n_people)[:, columns]) for block in blocks])


def fill_missing(dosage: Floats, haplotypes: Words) -> Floats:
    """Replace the NaNs of `dosage`, in place, with what the haplotypes hold."""
    missing = np.isnan(dosage)
    if missing.any():
        alleles = unpack(haplotypes, 2 * dosage.shape[1])
        np.copyto(dosage, alleles[:, ::2] + alleles[:, 1::2], where=missing)
    return dosage


def _shuffle_pairs(haplotypes: Words, rng: np.random.Generator) -> Words:
    coins = rng.integers(2**64, size=haplotypes.shape[1], dtype=np.uint64)
    swapped = (haplotypes ^ (haplotypes >> np.uint64(1))) & coins & EVEN_BITS
    return haplotypes ^ spread(swapped)
