"""How near each trait with no locus came to having one."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from gwfm.reporting import wording
from gwfm.reporting.findings import MOST_LOCI, Findings, TraitFinding
from gwfm.store.genotypes.source import in_unit
from gwfm.store.runs.results import Results

# Each is a small file, for which object storage keeps a reader waiting.
_READS_AT_ONCE = 8


@dataclass(frozen=True)
class BestPeak:
    """`reason` is that of its row of near_misses.tsv, if it has one."""

    p: float
    place: str
    reason: str | None


def best_peaks(results: Results, findings: Findings, asked: Collection[str]) -> dict[str, BestPeak]:
    """By the trait's name, for those that a page can list."""
    traits = [
        trait
        for rank, trait in enumerate(findings.traits)
        if not trait.n_loci and (rank < MOST_LOCI or trait.anchor in asked)
    ]
    reasons = {(x["trait"], x["chrom"], x["position"]): x["reason"] for x in findings.near_misses}
    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        peaks = pool.map(partial(_best_peak, results, findings, reasons), traits)
    return {trait.name: peak for trait, peak in zip(traits, peaks, strict=True) if peak}


def _best_peak(
    results: Results,
    findings: Findings,
    reasons: dict[tuple[str, str, float], str],
    trait: TraitFinding,
) -> BestPeak | None:
    overview = results.read_overview(trait.key)
    if not len(overview["position"]):
        return None
    best = overview["neg_log10_p"].argmax()
    chrom = findings.chromosomes[overview["chromosome"][best]]
    position = in_unit(int(overview["position"][best]), findings.unit)
    digits = 0 if findings.unit == "bp" else 1
    return BestPeak(
        10 ** -float(overview["neg_log10_p"][best]),
        f"{wording.chromosome(chrom)} at {wording.number(position, digits)} {findings.unit}",
        reasons.get((trait.name, chrom, position)),
    )
