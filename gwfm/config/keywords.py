"""The API's keywords, for type checkers and editors. The settings models validate them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from gwfm.config.statistics import StatisticsKeywords

PathLike = str | os.PathLike[str]


class StudyKeywords(TypedDict, total=False):
    genotypes: PathLike | Sequence[PathLike]
    phenotypes: PathLike
    genes: PathLike
    out: PathLike
    positions: PathLike | None
    covariates: PathLike | None
    covariate: str | Sequence[str]
    categorical: str | Sequence[str]
    missing: str | Sequence[str]
    gene_type: str | Sequence[str]
    chunk_variants: int | None
    workers: int | None
    scheduler: str | None
    dashboard: bool
    cluster: Mapping[str, Any]


class CrossKeywords(TypedDict, total=False):
    founders: PathLike | None
    genetic_map: PathLike | None
    cross_type: str | None
    cross_info: int | PathLike | None
    founder_variants: PathLike | None
    genotype_error: float


class RunKeywords(StudyKeywords, CrossKeywords, StatisticsKeywords, total=False):
    cache: PathLike | None
    trait: str | Sequence[str]
    transform: Literal["none", "rank-normal"]
    region: str | None
    loci: PathLike | None
    cis_window: int | None
    assignment: Literal["spread", "nearest"]
    gene_map: PathLike | None
    candidate_genes: PathLike | None
    priors: PathLike | None
    kinship: PathLike | None
    loco: bool | None
    weights: str | None
    environment: str | None
    alpha: float
    min_maf: float
    min_carriers: int
    kinship_rank: int | None
    max_missing: float
    rho: float
    max_causal: int | None
    gamma: float | None
    prior_variance: float | None
    residual_variance: Literal["unknown", "known"]
    exact: bool
    set_rule: Literal["greedy", "brute-force", "weights"]
    seed: int
    associations: bool
    report: bool


class GraphKeywords(StudyKeywords, total=False):
    outcome: str | Sequence[str]
    population: str | None
    variants: PathLike | None
    scoring: Literal["averaged", "paper"]
    penalty: float
    reach: int
    transform: Literal["none", "rank-normal"]
    false_variants: float
    expected_causal: float | None
    effect_sd: float
    gene_prior: bool
    pathway_genes: PathLike | None
    pathway_odds: float
    phased: bool
    write_vcf: bool
    phasing_penalty: float
    phasing_reach: int
    window: int
    sweeps: int | None
    proposals: int
    genotype_error: float
    cache: PathLike | None
    report: bool
    seed: int
