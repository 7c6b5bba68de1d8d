"""Which figures a run has, in order of importance, and the names of their files."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gwfm.reporting.figures.colocalization import draw_colocalization
from gwfm.reporting.figures.founders import draw_founders
from gwfm.reporting.figures.layout import Span
from gwfm.reporting.figures.locus import draw_locus
from gwfm.reporting.figures.scan import Overview, draw_scan
from gwfm.reporting.figures.style import ReportFigure, house_style
from gwfm.reporting.figures.traits import LocusPlaces, draw_trait_map
from gwfm.reporting.findings import Findings
from gwfm.reporting.sharing import Overlaps
from gwfm.store.runs.results import Results

TRAIT_MAP = "traits"
_LONGEST_NAME = 120
_LOCI_FOR_A_SCAN = 3


@dataclass(frozen=True)
class Drawing:
    """`key` is the anchor of its trait or locus, if it has one. `title` may hold any character.

    It goes to a worker, which reads for itself whatever is large.
    """

    key: str
    title: str
    draw: Callable[[], ReportFigure]

    def figure(self) -> ReportFigure:
        with house_style():
            return self.draw()

    def render(self, file_format: str, dpi: int) -> bytes:
        return self.figure().as_bytes(file_format, dpi)


def run_drawings(results: Results, findings: Findings, overlaps: Overlaps) -> list[Drawing]:
    """The map of traits, then the strongest loci, with a trait's scan after every few."""
    ranked, rho = [], findings.settings["rho"]
    genome = findings.chromosomes, findings.unit
    for rank, locus in enumerate(findings.loci):
        if locus.has_variants:
            threshold = findings.trait_named[locus.trait].row["threshold"]
            draw = partial(_locus, results, locus.key, locus.facts.extent, threshold, rho)
            title = "locus-{trait}-{chrom}-{start}-{end}".format(**locus.row)
            ranked.append((rank, Drawing(locus.anchor, title, draw)))
        if locus.has_founders:
            draw = partial(_founders, results, locus.key)
            title = "founders-{trait}-{chrom}-{start}-{end}".format(**locus.row)
            ranked.append((rank, Drawing(locus.founders_anchor, title, draw)))
        if locus.colocalized:
            draw = partial(_colocalization, results, locus.key)
            title = "expression-{trait}-{chrom}-{start}-{end}".format(**locus.row)
            ranked.append((rank, Drawing(locus.expression_anchor, title, draw)))
    for rank, trait in enumerate(findings.traits):
        if trait.row["n_tested"]:
            draw = partial(_genome, partial(draw_scan, trait), results, trait.key, *genome)
            ranked.append(
                (_LOCI_FOR_A_SCAN * rank, Drawing(trait.anchor, f"scan-{trait.name}", draw))
            )
    if len(set((places := _places(findings, overlaps)).traits)) > 1:
        key = findings.traits[0].key
        draw = partial(_genome, partial(draw_trait_map, places), results, key, *genome)
        ranked.append((-1, Drawing(TRAIT_MAP, TRAIT_MAP, draw)))
    return [drawing for _, drawing in sorted(ranked, key=lambda pair: pair[0])]


def _locus(results: Results, key: str, extent: Span, threshold: float, rho: float) -> ReportFigure:
    return draw_locus(results.loci.read_json(f"{key}.json"), extent, threshold, rho)


def _founders(results: Results, key: str) -> ReportFigure:
    return draw_founders(results.loci.read_json(f"{key}.json"))


def _colocalization(results: Results, key: str) -> ReportFigure:
    return draw_colocalization(results.loci.read_json(f"{key}.json"))


def _genome(
    draw: Callable[[Overview, list[str], str], ReportFigure],
    results: Results,
    trait_key: str,
    chromosomes: list[str],
    unit: str,
) -> ReportFigure:
    return draw(results.read_overview(trait_key), chromosomes, unit)


def _places(findings: Findings, overlaps: Overlaps) -> LocusPlaces:
    loci = [locus for locus in findings.loci if locus.is_significant]
    sharing = {x.id for pair in overlaps.pairs if pair.colocalizes for x in pair.loci}
    return LocusPlaces(
        [locus.trait for locus in loci],
        np.array([locus.chromosome_index for locus in loci]),
        np.array([locus.row["lead_position"] for locus in loci]),
        np.array([(x.id in overlaps.overlapping) + (x.id in sharing) for x in loci]),
    )


def file_stems(drawings: Sequence[Drawing]) -> dict[str, str]:
    """For each key, a name that is safe on any system and differs from the others in any case."""
    stems = [re.sub(r"[^A-Za-z0-9_-]+", "_", each.title)[:_LONGEST_NAME] for each in drawings]
    uses = Counter(stem.lower() for stem in stems)
    return {
        drawing.key: stem if uses[stem.lower()] == 1 else f"{stem}-{drawing.key[-8:]}"
        for drawing, stem in zip(drawings, stems, strict=True)
    }
