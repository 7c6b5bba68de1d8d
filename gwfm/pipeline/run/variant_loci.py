"""A locus whose columns are the variants themselves."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gwfm.arrays import Floats, Ints
from gwfm.config.run import RunSettings
from gwfm.finemapping.genes.assignment import GeneShares, assign_genes
from gwfm.finemapping.ld import UnitVectors
from gwfm.finemapping.locus import LocusPosterior
from gwfm.lmm.wald import score_log_p, score_threshold
from gwfm.pipeline.core.annotations import Annotations
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.locus_source import Listing, WhitenedLocus


@dataclass(frozen=True)
class VariantScores:
    """The tested variants, whose LD is `rows` rows'. `scan_z` is given no other locus."""

    variants: pa.Table
    store_rows: Ints
    frequency: Floats
    scan_z: Floats
    z: Floats
    rows: Floats
    df: int


@dataclass(frozen=True, kw_only=True)
class VariantLocus(WhitenedLocus):
    frequency: Floats
    log_p: Floats

    def listing(self, posterior: LocusPosterior) -> Listing:
        columns = {
            **{name: self.variants[name].to_numpy() for name in self.variants.column_names},
            "frequency": self.frequency,
            "z": self.z,
            "log_p": self.log_p,
            "lead_r2": np.minimum(np.square(self.rows @ self.rows[self.lead]), 1),
            "probability": posterior.variant_probability,
            "signal": posterior.variant_signal,
            "in_set": posterior.variant_in_set,
        }
        extras = self.signal_genes(columns["probability"], columns["signal"], self.shares.shares)
        return Listing(columns, self.lead, extras=extras)


def variant_locus(
    locus: Locus, scores: VariantScores, annotations: Annotations, settings: RunSettings
) -> VariantLocus | None:
    if not len(scores.z):
        return None
    names = scores.variants["variant"].to_pylist()
    threshold = locus.threshold * locus.trait.alpha_share
    shares = _shares(locus.region.chrom, names, scores, annotations, settings)
    return VariantLocus(
        gene_ids=annotations.gene_columns["gene_id"][shares.genes].tolist(),
        rho=settings.rho,
        variants=scores.variants,
        z=scores.z,
        rows=scores.rows,
        df=scores.df,
        priors=annotations.priors_of(names),
        shares=shares,
        lead=_lead(locus, scores),
        significant_z=score_threshold(threshold, scores.df) if locus.own else None,
        frequency=scores.frequency,
        log_p=score_log_p(scores.scan_z, locus.trait.df),
    )


def _shares(
    chrom: str,
    names: list[str],
    scores: VariantScores,
    annotations: Annotations,
    settings: RunSettings,
) -> GeneShares:
    if annotations.links is not None:
        return annotations.mapped_shares(names, chrom)
    rows = annotations.genes_on(chrom)
    shares = assign_genes(
        settings.assignment,
        scores.variants["position"].to_numpy(),
        annotations.gene_columns["start"][rows],
        annotations.gene_columns["end"][rows],
        UnitVectors(scores.rows),
        scores.z,
        annotations.transcripts_on(chrom),
    )
    return replace(shares, genes=rows[shares.genes])


def _lead(locus: Locus, scores: VariantScores) -> int:
    """The first signal found here, or else the strongest variant."""
    for signal in locus.own:
        if len(found := np.flatnonzero(scores.store_rows == signal["lead"])):
            return int(found[0])
    return int(np.argmax(np.abs(scores.scan_z).round(3)))
