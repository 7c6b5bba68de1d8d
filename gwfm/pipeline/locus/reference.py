"""One locus from a file of statistics and a panel of genotypes, matched as in `gwfm run`."""

from dataclasses import dataclass
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from gwfm.arrays import Ints
from gwfm.config.locus import LocusSettings
from gwfm.errors import InputError, some
from gwfm.finemapping.locus import MAX_LOCUS_VARIANTS
from gwfm.finemapping.panel_model import PanelEvidence
from gwfm.io.annotation.alignment import align_genes
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.annotation.genes import read_genes
from gwfm.io.annotation.regions import parse_region
from gwfm.lmm.filters import Filters
from gwfm.pipeline.core.importing import store_of
from gwfm.pipeline.locus.inputs import LocusData
from gwfm.pipeline.statistics.evidence import candidates, open_panel, panel_evidence
from gwfm.pipeline.statistics.matching import (
    Matcher,
    count_matches,
    describe_matches,
    has_ld,
    require_overlap,
)
from gwfm.pipeline.statistics.placing import Placed, place_statistics
from gwfm.store.genotypes.reader import GenotypeStore

_SIGNIFICANT_Z = 5.45
# With so many samples, a Wald statistic is its own score.
_UNKNOWN_SIZE = 10**9
_NO_FILTERS = Filters(min_maf=0, min_carriers=1, max_missing=0.5)


@dataclass(frozen=True)
class ReferenceLocus:
    """Variants are in order of position. `data` has no LD, and `genes` are the chromosome's."""

    data: LocusData
    evidence: PanelEvidence
    positions: Ints
    genes: pd.DataFrame | None
    n_samples: int | None
    may_be_own: bool


def load_reference_locus(url: str, settings: LocusSettings) -> ReferenceLocus:
    annotation = read_genes(settings.genes, ()) if settings.genes else None
    panel = open_panel(settings.reference, None)
    with TemporaryDirectory() as scratch:
        store = store_of(settings.reference, f"{scratch}/panel.zarr", source=panel)
        placed = place_statistics(url, store)
        chrom, start, stop = _extent(placed, url, settings.region, store)
        given, size = placed.rows(start, stop), settings.samples or placed.n_samples
        if settings.statistic is not None:
            is_wald = pa.repeat(settings.statistic == "wald", len(given))
            given = given.drop_columns("is_wald").append_column("is_wald", is_wald)
        matcher = Matcher(url, store, size or _UNKNOWN_SIZE, placed.n_samples, _NO_FILTERS)
        matched = matcher.match(given, chrom)
        counts = count_matches(matched, chrom, store)
        require_overlap(counts, url, settings.reference[0])
        best = np.abs(matched["z"].to_numpy()[has_ld(matched["match"].to_numpy())]).max()
        kept = candidates(matched, min(_SIGNIFICANT_Z, best))
        evidence = panel_evidence(matched.take(kept), store)
        genes = None if annotation is None else align_genes(annotation, store)
    names, notes = matched["variant"].to_numpy(), [describe_matches(counts)]
    if given["effect_allele"].null_count == len(given):
        notes.append("the statistics name no alleles, so signs are taken to be the panel's")
    dropped = list(np.delete(names, kept))
    if settings.region is None and len(unplaced := placed.rows(stop, len(placed.order))):
        strongest = np.argsort(-np.abs(unplaced["z"].to_numpy()), kind="stable")
        lost = unplaced["variant"].fill_null(".").take(strongest).to_pylist()
        dropped += lost
        notes.append(f"dropped {len(lost)} with no place, the strongest first: {some(lost, 10)}")
    data = LocusData(
        variants=list(names[kept]),
        rows=placed.order[start:stop][kept],
        z=given["z"].to_numpy()[kept],
        ld=np.empty((0, 0)),
        is_wald=False,
        file_samples=placed.n_samples,
        z_source=url,
        ld_source=settings.reference[0],
        dropped=tuple(dropped),
        notes=tuple(notes),
    )
    own_genes = None if genes is None else genes[genes["chrom"] == chrom]
    positions = matched["position"].to_numpy()[kept]
    return ReferenceLocus(data, evidence, positions, own_genes, size, matcher.may_be_own)


def _extent(
    placed: Placed, url: str, text: str | None, store: GenotypeStore
) -> tuple[str, int, int]:
    """The locus's chromosome, and its first and end row among the sorted statistics."""
    chromosomes = [chrom for chrom, count in placed.counts.items() if count]
    region = parse_region(text) if text else None
    if region is not None:
        chromosomes = list(
            match_chromosomes([region.chrom], store.chromosomes, "--region").values()
        )
    advice = "Choose one locus with --region, or fine-map them all with `gwfm run --statistics`."
    if len(chromosomes) != 1:
        raise InputError(f"{url} has variants on chromosomes {some(chromosomes)}. {advice}")
    (chrom,) = chromosomes
    start = sum(list(placed.counts.values())[: list(placed.counts).index(chrom)])
    stop = start + placed.counts[chrom]
    if region is not None:
        positions = placed.table["position"].to_numpy()[placed.order[start:stop]]
        start, stop = (start + np.searchsorted(positions, [region.start, region.end + 1])).tolist()
    if start == stop:
        raise InputError(f"{url} has no variant in {text}. Check --region and the genome build.")
    if stop - start > MAX_LOCUS_VARIANTS:
        raise InputError(
            f"{url}: {stop - start:,} variants are above the limit of {MAX_LOCUS_VARIANTS:,}. "
            f"{advice}"
        )
    return chrom, start, stop
