"""The loci of different traits that overlap, and whether their signals have one causal variant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gwfm.arrays import Ints
from gwfm.finemapping.colocalization import given_other_pairs
from gwfm.reporting import wording
from gwfm.reporting.findings import Findings, LocusFinding
from gwfm.store.runs.results import Results
from gwfm.store.runs.signal_pairs import StoredSignals, compare

_MOST_PAIRS = 500
# The prior of `gwfm colocalize` is for a cis window. A locus is often narrower, and two traits'
# meeting in so short a stretch is itself evidence.
_NARROWEST_WINDOW = 2_000_000
_COLOCALIZED = 0.8
# The prior is up to 9%, so only a lower probability is evidence against sharing.
_APART = 0.05
_NOTABLE_GENE = 0.02


@dataclass(frozen=True)
class LocusPair:
    """`probability` is that of one causal variant, for the two signals that suit each other best.

    It is None where there are no variants to compare, as in a cross.
    """

    loci: tuple[LocusFinding, LocusFinding]
    probability: float | None

    @property
    def colocalizes(self) -> bool:
        return (self.probability or 0) >= _COLOCALIZED

    @property
    def overlap(self) -> str:
        start, end = self._common("start", "end")
        return wording.stretch(start, end, self.loci[0].unit)

    @property
    def verdict(self) -> str:
        if self.loci[0].has_founders:
            start, end = self._common("interval_start", "interval_end")
            return "Their intervals overlap" if start <= end else "Their intervals are apart"
        if self.colocalizes:
            return "Probably one variant"
        if (self.probability or 0) > 0.5:
            return "Perhaps one variant"
        if self.probability is not None and self.probability < _APART:
            return "Probably different"
        return "Cannot tell"

    @property
    def genes(self) -> list[str]:
        """Those that are in both sets and notable in both, by their lesser probability."""
        first, second = (_notable_genes(locus) for locus in self.loci)
        both = [gene for gene in first if gene in second]
        return [name for _, name in sorted(both, key=lambda gene: -min(first[gene], second[gene]))]

    def _common(self, start: str, end: str) -> tuple[int, int]:
        return max(x.row[start] for x in self.loci), min(x.row[end] for x in self.loci)


@dataclass(frozen=True)
class Overlaps:
    """`pairs` are those of the strongest loci, of `n_pairs`. `overlapping` has the ids of all."""

    pairs: list[LocusPair]
    n_pairs: int
    overlapping: set[str]


def find_overlaps(results: Results, findings: Findings) -> Overlaps:
    """The pairs that are likeliest to share a variant come first."""
    loci = [locus for locus in findings.loci if locus.is_significant]
    n_pairs, is_overlapping = 0, np.zeros(len(loci), bool)
    chosen: list[tuple[LocusFinding, LocusFinding]] = []
    for rank, stronger in _stronger_overlapping(loci):
        n_pairs += len(stronger)
        is_overlapping[rank] = is_overlapping[stronger] = True
        chosen += ((loci[at], loci[rank]) for at in islice(stronger, _MOST_PAIRS - len(chosen)))
    keys = list({locus.key: None for pair in chosen for locus in pair if not locus.has_founders})
    stored = results.loci.read_all_json([f"{key}.json" for key in keys])
    # One run has one set of variants, so their alleles need no matching.
    signals = {
        key: StoredSignals.of(result, findings.settings["rho"], "position")
        for key, result in zip(keys, stored, strict=True)
    }
    chances = np.array(
        [None if a.has_founders else _shared(signals[a.key], signals[b.key]) for a, b in chosen],
        float,
    )
    chances[~np.isnan(chances)] = given_other_pairs(chances[~np.isnan(chances)])
    pairs = [
        LocusPair(pair, None if np.isnan(chance) else chance)
        for pair, chance in zip(chosen, chances.tolist(), strict=True)
    ]
    pairs.sort(key=lambda pair: -(pair.probability or 0))
    return Overlaps(pairs, n_pairs, {loci[at].id for at in np.flatnonzero(is_overlapping)})


def _stronger_overlapping(loci: Sequence[LocusFinding]) -> Iterator[tuple[int, Ints]]:
    """Each locus that overlaps earlier ones of other traits, with those."""
    starts, ends = (np.array([locus.row[name] for locus in loci]) for name in ("start", "end"))
    traits = np.unique([locus.trait for locus in loci], return_inverse=True)[1]
    members: dict[int, list[int]] = defaultdict(list)
    for rank, locus in enumerate(loci):
        members[locus.chromosome_index].append(rank)
    on = {chromosome: np.array(ranks) for chromosome, ranks in members.items()}
    for rank, locus in enumerate(loci):
        near = on[locus.chromosome_index]
        near = near[: np.searchsorted(near, rank)]
        near = near[(starts[near] <= ends[rank]) & (ends[near] >= starts[rank])]
        if len(near := near[traits[near] != traits[rank]]):
            yield rank, near


def _shared(first: StoredSignals, second: StoredSignals) -> float | None:
    n_variants = len(np.union1d(first.position, second.position))
    span = max(first.end, second.end) - min(first.start, second.start) + 1
    in_window = round(n_variants * max(_NARROWEST_WINDOW / span, 1))
    best = np.fmax.reduce(compare(first, second, in_window).probability, axis=None)
    return None if np.isnan(best) else float(best)


def _notable_genes(locus: LocusFinding) -> dict[tuple[str, str], float]:
    members = zip(locus.genes["gene_id"], locus.first_genes(locus.row["set_size"]), strict=False)
    return {(gene_id, name): p for gene_id, (name, p) in members if p >= _NOTABLE_GENE}
