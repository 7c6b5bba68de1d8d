"""The page of a `gwfm run` or `gwfm merge`."""

from collections.abc import Collection, Mapping
from typing import Any

from gwfm.reporting import methods, verdicts, wording
from gwfm.reporting.figures.layout import MAIN, WIDTH
from gwfm.reporting.findings import MOST_LOCI, Findings, LocusFinding, TraitFinding
from gwfm.reporting.gallery import run_drawings
from gwfm.reporting.page import MOST_PAGE_BYTES, Draw, Picture, embed, render
from gwfm.reporting.sharing import shared_groups
from gwfm.store.genotypes.source import in_unit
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
    draw: Draw,
    most_figures: int | None,
    asked: Collection[str],
) -> bytes:
    """`asked` has the anchors of the traits and loci that must be there, with their figures."""
    drawings = sorted(run_drawings(results, findings), key=lambda each: each.key not in asked)
    pictures = embed(draw, drawings, most_figures)
    is_full = len(pictures) < len(drawings[:most_figures])
    common = {
        "findings": findings,
        "verdicts": verdicts,
        "pictures": pictures,
        "n_drawings": len(drawings),
        "asked": asked,
        "groups": shared_groups(findings.loci),
        "strongest": _strongest_variant(results, findings),
        "variants_left": _variants_left,
        "methods": methods.run_methods(findings),
        "reference": methods.CAVIAR_GENE,
    }
    most = min(MOST_LOCI, max(len(findings.loci), len(findings.traits)))
    while True:
        content = {**common, **_listed(findings, most, pictures), "is_full": is_full}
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


def _listed(findings: Findings, most: int, pictures: Mapping[str, Picture]) -> dict[str, Any]:
    """The first `most` loci and traits, and any others that are drawn."""
    loci = [x for rank, x in enumerate(findings.loci) if rank < most or x.anchor in pictures]
    traits = [x for rank, x in enumerate(findings.traits) if rank < most or x.anchor in pictures]
    return {
        "loci": loci,
        "traits": traits,
        "anchors": {each.anchor for each in loci} | {each.anchor for each in traits},
        "most": most,
        "n_genes_left_out": sum(x.row["n_genes"] - len(x.genes["gene"]) for x in loci),
        "gene_data": {
            "axis": [edge / WIDTH for edge in MAIN],
            "loci": [_gene_data(locus) for locus in loci if locus.genes["gene"]],
        },
    }


def _gene_data(locus: LocusFinding) -> dict[str, Any]:
    """The page's script builds table rows from this, only as they come into view."""
    genes = locus.genes
    return {
        **genes,
        "probability": [float(f"{value:.3g}") for value in genes["probability"]],
        "curve": [round(value, 4) for value in locus.set_curve[: locus.row["set_size"]]],
        "anchor": locus.anchor,
        "trait": locus.trait,
        "home": locus.row["chrom"],
        "extent": locus.facts.extent,
        "setSize": locus.row["set_size"],
    }


def _variants_left(trait: TraitFinding) -> list[tuple[str, int]]:
    steps, left = [], trait.row["n_variants"]
    for column, label in _FILTERS.items():
        left -= trait.row[column]
        steps.append((label, left))
    return steps


def _strongest_variant(results: Results, findings: Findings) -> dict[str, Any] | None:
    """What came nearest, when the only trait has no locus."""
    if findings.loci or len(findings.traits) > 1:
        return None
    overview = results.read_overview(findings.traits[0].key)
    if not len(overview["position"]):
        return None
    best = overview["neg_log10_p"].argmax()
    chrom = findings.chromosomes[overview["chromosome"][best]]
    position = in_unit(overview["position"][best], findings.unit)
    return {
        "p": 10 ** -float(overview["neg_log10_p"][best]),
        "place": f"{wording.chromosome(chrom)} at {position:,} {findings.unit}",
    }
