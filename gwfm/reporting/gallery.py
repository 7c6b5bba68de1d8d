"""Which figures a run has, in order of importance, and the names of their files."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from gwfm.reporting.figures.locus import draw_locus
from gwfm.reporting.figures.scan import draw_scan
from gwfm.reporting.figures.sheet import Sheet
from gwfm.reporting.figures.svg import svg_bytes
from gwfm.reporting.figures.traits import draw_trait_map
from gwfm.reporting.findings import Findings, Locus, Trait
from gwfm.reporting.sharing import shared_groups
from gwfm.store.results import Results

TRAIT_MAP = "traits"
_LONGEST_NAME = 120
_LOCI_FOR_A_SCAN = 3


@dataclass(frozen=True)
class Drawing:
    """`key` is the anchor of its trait or locus, if it has one. `title` may hold any character."""

    key: str
    title: str
    draw: Callable[[], Sheet]

    def render(self, file_format: str, dpi: int) -> bytes:
        """The same figure always gives the same bytes."""
        if file_format == "svg":
            return svg_bytes(self.draw(), dpi)
        from gwfm.reporting.figures.printing import printed_bytes

        return printed_bytes(self.draw(), file_format, dpi)


def run_drawings(results: Results, findings: Findings) -> list[Drawing]:
    """The map of traits, then the strongest loci, with a trait's scan after every few."""
    ranked = [
        (rank, _locus_drawing(results, findings, locus))
        for rank, locus in enumerate(findings.loci)
        if locus.has_variants
    ]
    ranked += [
        (_LOCI_FOR_A_SCAN * rank, _scan_drawing(results, findings, trait))
        for rank, trait in enumerate(findings.traits)
        if trait.row["n_tested"]
    ]
    if len({locus.trait for locus in findings.loci if locus.is_significant}) > 1:
        ranked.append((-1, Drawing(TRAIT_MAP, TRAIT_MAP, partial(_trait_map, results, findings))))
    return [drawing for _, drawing in sorted(ranked, key=lambda pair: pair[0])]


def _locus_drawing(results: Results, findings: Findings, locus: Locus) -> Drawing:
    def draw() -> Sheet:
        threshold = findings.trait_named[locus.trait].row["threshold"]
        stored = results.loci.read_json(f"{locus.key}.json")
        return draw_locus(stored, locus.facts.extent, threshold, findings.settings["rho"])

    return Drawing(locus.anchor, "locus-{trait}-{chrom}-{start}-{end}".format(**locus.row), draw)


def _scan_drawing(results: Results, findings: Findings, trait: Trait) -> Drawing:
    def draw() -> Sheet:
        return draw_scan(trait, results.read_overview(trait.key), findings.chromosomes)

    return Drawing(trait.anchor, f"scan-{trait.name}", draw)


def _trait_map(results: Results, findings: Findings) -> Sheet:
    outline = results.read_overview(findings.traits[0].key)
    shared = shared_groups(findings.loci)
    return draw_trait_map(findings, shared, outline["chromosome"], outline["position"])


def file_stems(drawings: Sequence[Drawing]) -> dict[str, str]:
    """For each key, a name that is safe on any system and differs from the others in any case."""
    stems = [re.sub(r"[^A-Za-z0-9_-]+", "_", each.title)[:_LONGEST_NAME] for each in drawings]
    uses = Counter(stem.lower() for stem in stems)
    return {
        drawing.key: stem if uses[stem.lower()] == 1 else f"{stem}-{drawing.key[-8:]}"
        for drawing, stem in zip(drawings, stems, strict=True)
    }
