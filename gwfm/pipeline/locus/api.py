"""`gwfm locus` and `gwfm.finemap`: one locus from summary statistics."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from gwfm.arrays import Floats
from gwfm.config.keywords import PathLike
from gwfm.config.load import ConfigPath, load_settings
from gwfm.config.locus import LocusSettings
from gwfm.errors import InputError
from gwfm.finemapping.ld import UnitVectors
from gwfm.finemapping.locus import LocusPosterior, finemap_locus
from gwfm.io.statistics.caviar import LocusFiles
from gwfm.pipeline.locus.annotations import (
    CandidateGenes,
    GeneMap,
    LocusAnnotations,
    Priors,
    annotate_locus,
    place_genes,
)
from gwfm.pipeline.locus.inputs import FileOrArray, LocusData, load_locus, source_name
from gwfm.pipeline.locus.reference import load_reference_locus
from gwfm.pipeline.locus.scores import matrix_scores, reference_scores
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
    ld: FileOrArray | None = None,
    *,
    reference: PathLike | Sequence[PathLike] | None = None,
    region: str | None = None,
    genes: PathLike | None = None,
    panel_size: int | None = None,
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

    With a panel as `reference` in place of `ld`, the variants come in order of position.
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
    _check_sources(z, ld, settings)
    locus = load_reference_locus(source_name(z, "z"), settings) if ld is None else None
    data = locus.data if locus else load_locus(z, cast(FileOrArray, ld), variants)
    gene_map = settings.gene_map if gene_map is None else gene_map
    listed = settings.candidate_genes if candidate_genes is None else candidate_genes
    placed_genes = locus.genes if locus and gene_map is None else None
    annotations = annotate_locus(
        data,
        settings.priors if priors is None else priors,
        gene_map,
        listed if placed_genes is None else None,
    )
    scores = reference_scores(locus, settings) if locus else matrix_scores(data, settings)
    if locus and placed_genes is not None:
        assert isinstance(scores.ld, UnitVectors)
        place_genes(annotations, placed_genes, locus.positions, scores.ld, scores.z, listed)
    posterior = finemap_locus(
        scores.z,
        scores.ld,
        scores.settings,
        df=scores.df,
        priors=annotations.priors,
        shares=annotations.shares,
        candidates=annotations.candidates,
        threads=settings.threads or CPU_COUNT,
    )
    result = _result(replace(data, notes=scores.notes), annotations, posterior)
    if files is None:
        return result
    counts = result.signal_count_probability if settings.histogram else None
    summary = _summary(result, data, settings)
    return replace(result, files=files.write(result.variants, result.genes, counts, summary))


def _check_sources(z: FileOrArray, ld: FileOrArray | None, settings: LocusSettings) -> None:
    if (ld is None) != bool(settings.reference):
        raise InputError("Give the LD once: a matrix with -l, or genotypes with --reference.")
    if ld is not None and (settings.genes or settings.region):
        raise InputError(
            "--genes and --region need --reference, which places the variants. With -l, give "
            "--gene-map."
        )
    if ld is None and settings.panel_size:
        raise InputError("--panel-size describes -l. Leave it out, as --reference has its own.")
    if ld is None and not isinstance(z, str | os.PathLike):
        raise InputError("With a reference, z must be a file that names its variants.")


def _result(
    data: LocusData, annotations: LocusAnnotations, posterior: LocusPosterior
) -> FinemapResult:
    variants = {
        "variant": data.variants,
        "z": data.z.copy(),
        "probability": posterior.variant_probability,
        "signal": posterior.variant_signal,
        "in_set": posterior.variant_in_set,
    }
    has_genes = bool(annotations.genes)
    return FinemapResult(
        variants=pd.DataFrame(variants, index=data.rows, copy=False),
        genes=_gene_table(annotations, posterior),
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


def _gene_table(annotations: LocusAnnotations, posterior: LocusPosterior) -> pd.DataFrame:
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
    columns = {name: np.asarray(column)[by_rank] for name, column in genes.items()}
    return pd.DataFrame(columns, copy=False)


def _summary(result: FinemapResult, data: LocusData, settings: LocusSettings) -> dict[str, Any]:
    names = (field.name for field in fields(result))
    figures = {
        name: np.asarray(getattr(result, name)).tolist()
        for name in names
        if name not in ("variants", "genes", "files")
    }
    inputs = {"z": data.z_source, "ld": data.ld_source}
    return {"version": __version__, **inputs, "settings": settings.model_dump(), **figures}
