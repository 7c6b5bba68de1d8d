"""The page of a `gwfm run` or `gwfm merge`."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from gwfm.reporting import methods, verdicts
from gwfm.reporting.findings import MOST_LOCI, Findings, TraitFinding
from gwfm.reporting.gallery import Drawing
from gwfm.reporting.gene_data import annotated_names, gene_data
from gwfm.reporting.page import MOST_PAGE_BYTES, Draw, Picture, embed, render
from gwfm.reporting.peaks import best_peaks
from gwfm.reporting.sharing import Overlaps
from gwfm.store.runs.results import Results

_FIGURES_KEPT = 10
_FILTERS = {
    "n_missing_calls": "with enough calls",
    "n_low_frequency": "common enough",
    "n_few_carriers": "with enough carriers",
    "n_collinear": "not explained by the covariates",
}


def run_page(
    results: Results,
    findings: Findings,
    overlaps: Overlaps,
    drawings: Sequence[Drawing],
    draw: Draw,
    most_figures: int | None,
    asked: Collection[str],
) -> bytes:
    """`asked` has the anchors of the traits and loci that must be there, with their figures."""
    drawings = sorted(drawings, key=lambda each: each.key not in asked)
    pictures = embed(draw, drawings, most_figures)
    is_full = len(pictures) < len(drawings[:most_figures])
    common = {
        "findings": findings,
        "verdicts": verdicts,
        "pictures": pictures,
        "n_drawings": len(drawings),
        "asked": asked,
        "overlaps": overlaps,
        "peaks": best_peaks(results, findings, asked),
        "variants_left": partial(_variants_left, findings),
        "methods": methods.run_methods(findings),
        "reference": methods.CAVIAR_GENE,
    }
    most = min(MOST_LOCI, max(len(findings.loci), len(findings.traits)))
    names = annotated_names(results, findings)
    while True:
        content = {**common, **_listed(findings, most, pictures, names), "is_full": is_full}
        page = render("run.html", findings.record, results.folder.url, **content)
        if len(page) <= MOST_PAGE_BYTES or not most:
            return page
        if _drop_pictures(pictures, len(page) - MOST_PAGE_BYTES):
            is_full = True
        else:
            most = most * 2 // 3


def _drop_pictures(pictures: dict[str, Picture], excess: int) -> bool:
    """Figures give way to answers, the last first, until few are left. Says whether any went."""
    before = len(pictures)
    while excess > 0 and len(pictures) > _FIGURES_KEPT:
        excess -= len(pictures.popitem()[1].uri)
    return len(pictures) < before


def _listed(
    findings: Findings, most: int, pictures: Mapping[str, Picture], names: Mapping[str, str] | None
) -> dict[str, Any]:
    """The first `most` loci and traits, and any others that are drawn."""
    loci = [x for rank, x in enumerate(findings.loci) if rank < most or x.anchor in pictures]
    traits = [x for rank, x in enumerate(findings.traits) if rank < most or x.anchor in pictures]
    return {
        "loci": loci,
        "traits": traits,
        "anchors": {each.anchor for each in loci} | {each.anchor for each in traits},
        "most": most,
        "n_genes_left_out": sum(x.row["n_genes"] - len(x.genes["gene"]) for x in loci),
        "gene_data": gene_data(findings, loci, names),
    }


def _variants_left(findings: Findings, trait: TraitFinding) -> list[tuple[str, int]]:
    row, left = trait.row, trait.row["n_variants"]
    if findings.is_cross:
        return [("positions tested", row["n_tested"])]
    if findings.is_of_statistics:
        matched = ("matched to the panel", row["n_with_ld"])
        return [("in the file", left), ("usable", row["n_tested"]), matched]
    steps = [("genotyped" if findings.cis_window is None else "in its window", left)]
    for column, label in _FILTERS.items():
        left -= row[column]
        steps.append((label, left))
    return steps
