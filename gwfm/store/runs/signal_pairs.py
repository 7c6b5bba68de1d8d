"""A trait's locus beside a gene's: their shared variants, and the chance of a shared cause."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.colocalization import prior_ratio, shared_probability, signal_weights
from gwfm.store.runs.results import Row

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_BASES = frozenset("ACGT")
# A signal with less than this on variants that both runs could have cannot be compared.
_LEAST_COMPARABLE = 0.1


@dataclass(frozen=True)
class StoredSignals:
    """A stored locus. `weights` has a row for each signal, and a last for what belongs to none.

    If no signal stands out, that last one is compared, as signal 0.
    """

    start: int
    end: int
    position: Ints
    keys: "pd.Index[str]"
    strength: Floats
    weights: Floats

    @classmethod
    def of(cls, result: Row, rho: float, by_alleles: bool) -> "StoredSignals":
        locus, variants = result["locus"], result["variants"]
        alleles = zip(variants["effect_allele"], variants["other_allele"], strict=True)
        places = zip(variants["position"], alleles, strict=True)
        keys = [f"{at} {_site(*pair) if by_alleles else ''}" for at, pair in places]
        weights = signal_weights(
            np.array(variants["probability"]), np.array(variants["signal"]), rho
        )
        position, strength = np.array(variants["position"]), np.array(variants["neg_log10_p"])
        return cls(locus["start"], locus["end"], position, pd.Index(keys), strength, weights)

    @property
    def compared(self) -> Floats:
        return self.weights[:-1] if len(self.weights) > 1 else self.weights

    def number(self, row: int) -> int:
        return row + 1 if len(self.weights) > 1 else 0


def names_bases(result: Row) -> bool:
    """Some files call their alleles 1 and 2, or A and B. Those are matched by position alone."""
    alleles = [*result["variants"]["effect_allele"], *result["variants"]["other_allele"]]
    return sum(_BASES.issuperset((allele or "?").upper()) for allele in alleles) > 0.8 * len(
        alleles
    )


def _site(first: str | None, second: str | None) -> str:
    """The same for either order of the alleles, and for either strand of a substitution."""
    first, second = first or "", second or ""
    spellings = [sorted([first.upper(), second.upper()])]
    if len(first) == len(second) == 1:
        spellings.append(sorted(allele.translate(_COMPLEMENT) for allele in spellings[0]))
    return "/".join(min(spellings))


@dataclass(frozen=True)
class Comparison:
    """`probability` is (the trait's signals, the gene's), and NaN where it cannot be told.

    `counts` are the variants of each in the stretch that both loci cover, and those that match.
    """

    probability: Floats
    counts: tuple[int, int, int]


def compare(trait: StoredSignals, gene: StoredSignals, window_variants: int) -> Comparison:
    """A variant that only one run has is left out. One beyond the other's locus is not shared."""
    start, end = max(trait.start, gene.start), min(trait.end, gene.end)
    codes, distinct = pd.factorize(trait.keys.append(gene.keys))
    own_codes = np.split(codes, [len(trait.keys)])
    matched = np.intersect1d(own_codes[0], own_codes[1])
    posteriors, exists, counts = [], [], []
    for side, own in zip((trait, gene), own_codes, strict=True):
        inside = (side.position >= start) & (side.position <= end)
        weights = side.compared * (~inside | np.isin(own, matched))
        kept, whole = weights.sum(axis=1), side.compared.sum(axis=1)
        kept[kept <= _LEAST_COMPARABLE * whole] = np.nan
        sums = np.array([np.bincount(own, row, len(distinct)) for row in weights])
        posteriors.append(sums / kept[:, None])
        exists.append(np.minimum(whole, 1))
        counts.append(int(inside.sum()))
    overlap = np.minimum(posteriors[0] @ posteriors[1].T, 1)
    probability = shared_probability(overlap, np.outer(*exists), prior_ratio(window_variants))
    return Comparison(probability, (counts[0], counts[1], len(matched)))
