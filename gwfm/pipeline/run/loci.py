"""Which stretches of the genome are fine-mapped, and given which signals elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from gwfm.io.annotation.regions import Region
from gwfm.pipeline.run.search import Search
from gwfm.pipeline.run.workspace import WHOLE_GENOME, Segment, Trait, Workspace
from gwfm.signals.search import signal_limit
from gwfm.store.genotypes.source import in_unit
from gwfm.store.runs.results import Row


@dataclass(frozen=True)
class Locus:
    """`own` are its signals. `given` indexes the codes of the trait's other signals, as covariates.

    Without them a strong neighbour would leak into the locus, and any strong effect elsewhere
    would count as noise. `segment` and `h` give the model in which it is significant, at
    `threshold`.
    """

    trait: Trait
    search_key: str
    genome_variants: int
    region: Region
    rows: range
    own: list[Row]
    given: list[int]
    segment: Segment
    h: float | None
    threshold: float
    unit: str

    def log_p(self, signal: Row) -> float:
        """A signal's, allowing for the other analyses of its trial."""
        return float(signal["log_p"] - math.log(self.trait.alpha_share))

    @property
    def id(self) -> str:
        start, end = (in_unit(each, self.unit) for each in (self.region.start, self.region.end))
        return f"{self.trait.name}:{self.region.chrom}:{start}-{end}"


def merged(regions: Sequence[Region], chromosomes: Sequence[str]) -> list[Region]:
    """The regions along the genome, with those that overlap joined."""
    order = {chrom: index for index, chrom in enumerate(chromosomes)}
    joined: list[Region] = []
    for region in sorted(regions, key=lambda region: (order[region.chrom], region.start)):
        last = joined[-1] if joined else None
        if last is not None and last.chrom == region.chrom and region.start <= last.end:
            joined[-1] = Region(last.chrom, last.start, max(last.end, region.end))
        else:
            joined.append(region)
    return joined


def define_loci(
    space: Workspace, searches: Sequence[Search], regions: list[Region] | None
) -> list[Locus]:
    """The loci of one trait. A trial has several searches, and each place goes to the strongest."""
    found = [locus for search in searches for locus in _loci_of(space, search, regions)]
    if len(searches) == 1:
        return found
    kept: list[Locus] = []
    for locus in sorted(found, key=lambda locus: min(map(locus.log_p, locus.own), default=0)):
        rows = locus.rows
        if not any(rows.start < other.rows.stop and other.rows.start < rows.stop for other in kept):
            kept.append(locus)
    return sorted(kept, key=lambda locus: locus.rows.start)


def _loci_of(space: Workspace, search: Search, regions: list[Region] | None) -> list[Locus]:
    """The user's regions or, if there are none, those that the trait's signals span."""
    if regions is None:
        regions = [Region(s["chrom"], s["start"], s["end"]) for s in search.signals]
    regions = [replace(r, trait="") for r in regions if r.trait in ("", search.trait.name)]
    return [locus_at(space, search, r) for r in merged(regions, list(space.sites.chromosomes))]


def locus_at(space: Workspace, search: Search, region: Region) -> Locus:
    rows = space.sites.rows_in(region.chrom, region.start, region.end)
    signals = search.signals
    own = [signal for signal in signals if signal["lead"] in rows]

    def may_lie_here(signal: Row) -> bool:
        overlaps = signal["first"] < rows.stop and rows.start <= signal["last"]
        return overlaps or any(rival in rows for rival in signal["rivals"].values())

    needs_loco = any(signal.get("needs_loco") for signal in own)
    segment = space.segment_of(rows.start) if needs_loco else WHOLE_GENOME
    elsewhere = [
        index
        for index, signal in enumerate(signals)
        if not may_lie_here(signal) and (needs_loco or not signal.get("needs_loco"))
    ]
    strongest = sorted(elsewhere, key=lambda index: signals[index]["log_p"])
    bounds = [0, *accumulate(signal.get("n_codes", 1) for signal in signals)]
    chosen = sorted(strongest[: signal_limit(search.trait.df)])
    given = [code for index in chosen for code in range(bounds[index], bounds[index + 1])]
    h = search.h.get(segment.name)
    n_tested, threshold = search.row["n_tested"], search.row["threshold"]
    return Locus(
        search.trait,
        search.key,
        n_tested,
        region,
        rows,
        own,
        given,
        segment,
        h,
        threshold,
        space.store.unit,
    )
