"""Sizeable losses of samples and variants, in sentences that name no sample."""

import logging
from collections.abc import Iterator, Mapping

from gwfm.pipeline.core.annotations import Annotations
from gwfm.store.genotypes.reader import GenotypeStore

log = logging.getLogger(__name__)

_SIZEABLE = 0.05


def announce_losses(
    counts: Mapping[str, int], store: GenotypeStore, annotations: Annotations
) -> list[str]:
    """Log them as warnings, and return them for the summary and the report."""
    losses = [*_samples(counts), *_variants(store, annotations)]
    for loss in losses:
        log.warning("%s", loss)
    return losses


def _samples(counts: Mapping[str, int]) -> Iterator[str]:
    """Genotyped samples that simply lack a phenotype are normal."""
    rows, matched = counts["phenotype rows"], counts["phenotype rows with genotypes"]
    if rows - matched > _SIZEABLE * rows:
        yield (
            f"{rows - matched:,} of the {rows:,} rows of phenotypes name no genotyped sample, and "
            "are left out."
        )
    measured = counts["samples with a trait"]
    for name, lack in (("every covariate", "a covariate"), ("kinship", "a row in --kinship")):
        lost = measured - counts.get(f"samples with a trait and {name}", measured)
        if lost > _SIZEABLE * measured:
            yield f"{lost:,} of the {measured:,} samples with a trait lack {lack} and are left out."


def _variants(store: GenotypeStore, annotations: Annotations) -> Iterator[str]:
    total = store.n_variants
    if len(store.unplaced) > _SIZEABLE * total:
        yield f"{len(store.unplaced):,} of the {total:,} variants have no position, so no locus."
    if annotations.links is None and len(annotations.genes):
        ends = annotations.genes.groupby("chrom")["end"].max()
        beyond = sum(
            len(store.rows_in(chrom, int(ends[chrom] + annotations.farthest), last))
            if chrom in ends
            else len(store.chromosomes[chrom])
            for chrom, last in store.last_positions.items()
        )
        if beyond > _SIZEABLE * total:
            yield (
                f"{beyond:,} of the {total:,} variants lie far beyond the last gene of their "
                "chromosome, or on one with none, so no gene is named there."
            )
