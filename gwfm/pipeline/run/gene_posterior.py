"""From a whitened locus to its rows of loci.tsv, genes.tsv and variants.tsv."""

import math
from typing import Any

import numpy as np

from gwfm.config.run import RunSettings
from gwfm.errors import some
from gwfm.finemapping.genes.assignment import GeneShares
from gwfm.finemapping.ld import UnitVectors
from gwfm.finemapping.locus import LocusPosterior, finemap_locus
from gwfm.lmm.wald import p_value
from gwfm.pipeline.core.annotations import Annotations
from gwfm.pipeline.run.loci import Locus
from gwfm.pipeline.run.locus_source import WhitenedLocus
from gwfm.signals.modes import Effect
from gwfm.store.runs.results import Row

_LEFT_BY_A_MAJOR_GENE = 0.5


def locus_result(
    locus: Locus, whitened: WhitenedLocus | None, annotations: Annotations, settings: RunSettings
) -> Row:
    region = locus.region
    place: Row = {"trait": locus.trait.name, "locus": locus.id, "chrom": region.chrom}
    place |= {"start": region.start, "end": region.end, "unit": locus.unit}
    if whitened is None:
        empty = {"n_variants": 0, "n_genes": 0, "set_size": 0, "method": "none"}
        row = {**place, **empty, "notes": "no variant passed the filters"}
        return {"locus": row, "genes": {}, "variants": {}, "details": {}}
    settings = whitened.settings or settings
    shares, gene_notes = _within_reach(whitened, region.chrom, annotations)
    genes = annotations.columns_of(shares.genes)
    posterior = finemap_locus(
        whitened.z,
        UnitVectors(whitened.rows),
        settings,
        df=whitened.df if settings.residual_variance == "unknown" else None,
        genome_variants=locus.genome_variants,
        priors=whitened.priors,
        shares=shares.shares,
        candidates=genes.get("candidate"),
        significant_z=whitened.significant_z,
    )
    listing = whitened.listing(posterior)
    variants, lead, signal = dict(listing.columns), listing.lead, next(iter(locus.own), None)
    log_p = variants.pop("log_p")
    variants |= {"p": p_value(log_p), "neg_log10_p": -log_p / np.log(10)}
    in_set = variants["position"][variants["in_set"]]
    summary = {
        "n_variants": len(log_p),
        "lead_variant": variants["variant"][lead],
        "lead_position": int(variants["position"][lead]),
        "lead_p": float(variants["p"][lead]),
        "adjusted_p": signal and float(p_value(np.asarray(locus.log_p(signal)))),
        "environments": ", ".join(locus.trait.sites) or None,
        "mode": Effect(**signal["effect"]).mode if signal and "effect" in signal else None,
        "n_genes": len(shares.genes),
        "expected_signals": float(posterior.expected_signals),
        "no_signal_probability": float(posterior.signal_count_probability[0]),
        "set_size": int(np.count_nonzero(posterior.gene_in_set)),
        "set_probability": float(posterior.gene_set_probability),
        "outside_probability": float(posterior.outside_probability),
        "variant_set_size": len(in_set),
        "interval_start": int(in_set.min()),
        "interval_end": int(in_set.max()),
        "method": posterior.method,
        "sampling_error": float(posterior.error),
        "notes": "; ".join(
            [
                *gene_notes,
                *whitened.notes,
                *posterior.notes,
                *_rival_notes(locus),
                *_tagging_notes(locus),
            ]
        ),
    }
    return {
        "locus": {**place, **summary, **listing.facts},
        "genes": _gene_columns(genes, shares, posterior),
        "variants": _as_lists(variants),
        "details": _details(locus, whitened, shares, posterior),
        **listing.extras,
    }


def _within_reach(
    whitened: WhitenedLocus, chrom: str, annotations: Annotations
) -> tuple[GeneShares, list[str]]:
    """The nearest gene of a variant is not its gene if the annotation ends megabases short."""
    shares, lead = whitened.shares, whitened.lead
    if annotations.links is not None or not len(annotations.genes):
        return shares, []
    positions = whitened.variants["position"].to_numpy()
    lost = annotations.out_of_reach(chrom, positions)
    if not lost.any():
        return shares, []
    values = shares.shares * ~(lost | lost[lead])[:, None]
    kept = values.any(axis=0)
    shares = GeneShares(
        shares.genes[kept], values[:, kept], shares.nearest_counts[kept], shares.reach
    )
    if not lost[lead]:
        return shares, []
    genes = annotations.columns_of(annotations.genes_on(chrom))
    gaps = np.abs(np.append(genes["start"], genes["end"]) - positions[lead])
    cause = f"its nearest is {gaps.min() / 1e6:.1f} Mb away" if len(gaps) else "it has none there"
    return shares, [
        f"no gene is named, as --genes does not cover this locus ({cause}): check that it is "
        "whole, and has the genotypes' build and chromosome numbers"
    ]


def _rival_notes(locus: Locus) -> list[str]:
    rivals = [
        name
        for signal in locus.own
        for name, row in signal["rivals"].items()
        if row not in locus.rows
    ]
    if not rivals:
        return []
    return [f"the signal could also come from outside the locus, at {some(rivals)}"]


def _tagging_notes(locus: Locus) -> list[str]:
    left = math.prod(1 - signal["explained"] for signal in locus.own)
    if len(locus.own) < 2 or left > _LEFT_BY_A_MAJOR_GENE:
        return []
    return [
        "the locus explains most of the trait, so its signals may be markers that piece together "
        "one variant that was not genotyped"
    ]


def _gene_columns(genes: Row, shares: GeneShares, posterior: LocusPosterior) -> Row:
    columns = {
        **genes,
        "n_variants": shares.nearest_counts,
        "probability": posterior.gene_probability,
        "rank": posterior.gene_rank,
        "in_set": posterior.gene_in_set,
    }
    order = np.argsort(posterior.gene_rank, kind="stable")
    return _as_lists({name: column[order] for name, column in columns.items()})


def _details(
    locus: Locus, whitened: WhitenedLocus, shares: GeneShares, posterior: LocusPosterior
) -> Row:
    return {
        **_as_lists(
            {
                "signal_count_probability": posterior.signal_count_probability,
                "set_curve": posterior.set_curve,
            }
        ),
        "variant_set_probability": float(posterior.variant_set_probability),
        "max_causal": int(posterior.max_causal),
        "gamma": float(posterior.gamma),
        "prior_variance": float(posterior.prior_variance),
        "reach": shares.reach,
        "df": whitened.df,
        "signals_conditioned_on": len(locus.given),
    }


def _as_lists(columns: dict[str, Any]) -> Row:
    return {name: np.asarray(column).tolist() for name, column in columns.items()}
