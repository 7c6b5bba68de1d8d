"""A trait's locus beside a gene's: their shared variants, and the chance of a shared cause."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.colocalization import prior_ratio, shared_probability, signal_weights
from gwfm.store.runs.results import Row

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_BASES = frozenset("ACGT")
# A signal with less than this on variants that both runs could have cannot be compared.
_LEAST_COMPARABLE = 0.1
# No finer than a cross's locus is weighed. Signals wider than this do not depend on it.
STRETCH = 10_000

Matching = Literal["alleles", "position", "stretch"]
"""What two runs can share: a variant, a base, or in a cross only a stretch of bases."""


@dataclass(frozen=True)
class StoredSignals:
    """A stored locus. `weights` has a row for each signal, and a last for what belongs to none.

    If no signal stands out, that last one is compared, as signal 0.
    """

    start: int
    end: int
    position: Ints
    keys: pd.Index[str]
    strength: Floats
    weights: Floats

    @classmethod
    def of(cls, result: Row, rho: float, matching: Matching) -> StoredSignals:
        locus, variants = result["locus"], result["variants"]
        alleles = zip(variants["effect_allele"], variants["other_allele"], strict=True)
        places = zip(variants["position"], alleles, strict=True)
        keys = [f"{at} {_site(*pair) if matching == 'alleles' else ''}" for at, pair in places]
        weights = signal_weights(
            np.array(variants["probability"]), np.array(variants["signal"]), rho
        )
        position, strength = np.array(variants["position"]), np.array(variants["neg_log10_p"])
        signals = cls(locus["start"], locus["end"], position, pd.Index(keys), strength, weights)
        if matching != "stretch":
            return signals
        is_catalogued = np.array(variants.get("founders", [""] * len(keys))) != ""
        return signals._in_stretches(np.unique(position[~is_catalogued]))

    def _in_stretches(self, knots: Ints) -> StoredSignals:
        """Each of the `knots` spreads its weight, and that of rows near it, halfway to the next.

        So loci that were weighed at different positions meet on one grid along the chromosome.
        """
        middles = (knots[1:] + knots[:-1]) / 2
        edges = [min(self.start, knots[0]) - 0.5, *middles, max(self.end, knots[-1]) + 0.5]
        nearest = np.searchsorted(middles, self.position)
        starts = STRETCH * np.arange(self.start // STRETCH, self.end // STRETCH + 1)
        bounds = np.append(starts, starts[-1] + STRETCH) - 0.5
        running = (np.cumsum(np.bincount(nearest + 1, row, len(edges))) for row in self.weights)
        return replace(
            self,
            position=np.maximum(starts, self.start),
            keys=pd.Index(starts.astype(str)),
            strength=np.interp(starts, self.position, self.strength),
            weights=np.array([np.diff(np.interp(bounds, edges, row)) for row in running]),
        )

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


def compare(trait: StoredSignals, gene: StoredSignals, window_places: int) -> Comparison:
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
    probability = shared_probability(overlap, np.outer(*exists), prior_ratio(window_places))
    return Comparison(probability, (counts[0], counts[1], len(matched)))
