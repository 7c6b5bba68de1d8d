"""`gwfm locus` and `gwfm.finemap`: one locus from summary statistics."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from gwfm.arrays import Floats
from gwfm.config.load import ConfigPath, load_settings
from gwfm.config.locus import LocusSettings
from gwfm.finemapping.ld import Correlations
from gwfm.finemapping.locus import LocusPosterior, finemap_locus
from gwfm.io.statistics.caviar import LocusFiles
from gwfm.pipeline.locus.agreement import make_consistent
from gwfm.pipeline.locus.annotations import (
    CandidateGenes,
    GeneMap,
    LocusAnnotations,
    Priors,
    annotate_locus,
)
from gwfm.pipeline.locus.inputs import FileOrArray, LocusData, load_locus
from gwfm.version import __version__


@dataclass(frozen=True)
class FinemapResult:
    """The posterior of one locus. docs/locus.md describes each field.

    `variants` is in the order of the input and indexed by place in it. `genes` is by rank, and
    empty without a gene map. The probability of a set is given that the locus has a signal.
    """

    variants: pd.DataFrame
    genes: pd.DataFrame
    signal_count_probability: Floats
    expected_signals: float
    variant_set_probability: float
    gene_set_probability: float | None
    outside_probability: float | None
    method: Literal["exact", "sampled"]
    error: float
    max_causal: int
    gamma: float
    prior_variance: float
    dropped: list[str]
    notes: list[str]
    files: list[str]

    @property
    def variant_set(self) -> list[str]:
        return list(self.variants["variant"][self.variants["in_set"]])

    @property
    def gene_set(self) -> list[str]:
        return list(self.genes["gene"][self.genes["in_set"]])


def finemap(
    z: FileOrArray,
    ld: FileOrArray,
    *,
    variants: Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    samples: int | None = None,
    statistic: Literal["wald", "score"] | None = None,
    gene_map: GeneMap | None = None,
    candidate_genes: CandidateGenes | None = None,
    priors: Priors | None = None,
    rho: float | None = None,
    max_causal: int | None = None,
    gamma: float | None = None,
    prior_variance: float | None = None,
    exact: bool | None = None,
    set_rule: Literal["greedy", "brute-force", "weights"] | None = None,
    histogram: bool | None = None,
    ld_check: bool | None = None,
    threads: int | None = None,
    seed: int | None = None,
    config: ConfigPath | None = None,
) -> FinemapResult:
    """Fine-map one locus from its z-scores and signed LD, each a file or an array.

    `variants` names the entries of an array. The other arguments are the options of `gwfm locus`,
    and None means its default or the value in `config`. Nothing is written without a prefix `out`.
    Raises `InputError` for input that cannot be used, such as z that contradicts the LD.
    """
    arguments = locals()
    given = {name: arguments[name] for name in LocusSettings.model_fields}
    # A settings model holds paths only, so the objects in memory go round it.
    for name in ("gene_map", "candidate_genes", "priors"):
        if not isinstance(given[name], str | os.PathLike):
            del given[name]
    settings = load_settings(LocusSettings, "locus", config, given)
    files = LocusFiles.at(settings.out) if settings.out else None
    as_given = load_locus(z, ld, variants)
    annotations = annotate_locus(
        as_given,
        settings.priors if priors is None else priors,
        settings.gene_map if gene_map is None else gene_map,
        settings.candidate_genes if candidate_genes is None else candidate_genes,
    )
    data = make_consistent(as_given, settings)
    posterior = finemap_locus(
        data.z,
        Correlations(data.ld, data.resolution),
        settings,
        df=None if settings.samples is None else settings.samples - 1,
        priors=annotations.priors,
        shares=annotations.shares,
        candidates=annotations.candidates,
        threads=settings.threads or CPU_COUNT,
    )
    result = _result(replace(as_given, notes=data.notes), annotations, posterior)
    if files is None:
        return result
    counts = result.signal_count_probability if settings.histogram else None
    summary = _summary(result, data, settings)
    return replace(result, files=files.write(result.variants, result.genes, counts, summary))


def _result(
    data: LocusData, annotations: LocusAnnotations, posterior: LocusPosterior
) -> FinemapResult:
    variants = {
        "variant": data.variants,
        "z": data.z,
        "probability": posterior.variant_probability,
        "signal": posterior.variant_signal,
        "in_set": posterior.variant_in_set,
    }
    genes = {
        "gene": np.array(annotations.genes, object),
        "n_variants": annotations.n_variants,
        "probability": posterior.gene_probability,
        "rank": posterior.gene_rank,
        "in_set": posterior.gene_in_set,
        "cumulative_probability": posterior.set_curve[posterior.gene_rank - 1],
    }
    if annotations.candidates is not None:
        genes["candidate"] = annotations.candidates
    by_rank = posterior.gene_rank.argsort()
    has_genes = bool(annotations.genes)
    return FinemapResult(
        variants=pd.DataFrame(variants, index=data.rows),
        genes=pd.DataFrame({name: np.asarray(column)[by_rank] for name, column in genes.items()}),
        signal_count_probability=posterior.signal_count_probability,
        expected_signals=posterior.expected_signals,
        variant_set_probability=posterior.variant_set_probability,
        gene_set_probability=posterior.gene_set_probability if has_genes else None,
        outside_probability=posterior.outside_probability if has_genes else None,
        method=posterior.method,
        error=posterior.error,
        max_causal=posterior.max_causal,
        gamma=posterior.gamma,
        prior_variance=posterior.prior_variance,
        dropped=list(data.dropped),
        notes=[*data.notes, *annotations.notes, *posterior.notes],
        files=[],
    )


def _summary(result: FinemapResult, data: LocusData, settings: LocusSettings) -> dict[str, Any]:
    names = (field.name for field in fields(result))
    figures = {
        name: np.asarray(getattr(result, name)).tolist()
        for name in names
        if name not in ("variants", "genes", "files")
    }
    inputs = {"z": data.z_source, "ld": data.ld_source}
    return {"version": __version__, **inputs, "settings": settings.model_dump(), **figures}
