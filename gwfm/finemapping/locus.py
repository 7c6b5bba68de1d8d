"""Fine-map one locus: from z-scores and LD to probabilities and rho causal sets."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.config.finemap import FinemapSettings
from gwfm.errors import InputError
from gwfm.finemapping.coverage import VariantCoverage
from gwfm.finemapping.enumeration import Enumeration
from gwfm.finemapping.genes.gene_sets import summarise_genes
from gwfm.finemapping.ld import LD
from gwfm.finemapping.model import Model, build_model
from gwfm.finemapping.prior import default_gamma, default_prior_variance, log_odds_of_signal
from gwfm.finemapping.search import DEFAULT_CAP, is_piled, search
from gwfm.finemapping.sets import greedy_set, rank_groups, weight_rule_set
from gwfm.finemapping.signals import label_signals

MAX_LOCUS_VARIANTS = 100_000
_IMPRECISE = 0.005
_CERTAIN = 1 - 1e-12


@dataclass(frozen=True)
class LocusPosterior:
    """The probability of a set, and `outside_probability`, are given that there is a signal.

    The set's genes take the first ranks, and `set_curve[i]` is the probability of ranks 1 to i + 1.
    `error` is the estimated standard error of the least precise probability of a variant or count.
    """

    variant_probability: Floats
    variant_signal: Ints
    variant_in_set: Flags
    variant_set_probability: float
    gene_probability: Floats
    gene_rank: Ints
    gene_in_set: Flags
    gene_set_probability: float
    set_curve: Floats
    signal_count_probability: Floats
    expected_signals: float
    outside_probability: float
    method: Literal["exact", "sampled"]
    error: float
    max_causal: int
    gamma: float
    prior_variance: float
    notes: list[str]


def finemap_locus(
    z: Floats,
    ld: LD,
    settings: FinemapSettings,
    *,
    df: float | None = None,
    genome_variants: int | None = None,
    priors: Floats | None = None,
    shares: Floats | None = None,
    candidates: Flags | None = None,
    significant_z: float | None = None,
    threads: int = 1,
) -> LocusPosterior:
    """Fine-map m variants with finite z-scores, which must be score statistics if `df` is given.

    `priors` (m,) are probabilities of being causal, NaN for the default. `shares` (m, genes) has
    rows that sum to at most 1. `candidates` (genes,) limits the gene set to a list. A locus
    that passed a genome-wide threshold has that score as `significant_z`.
    """
    z = np.asarray(z, np.float64)
    gamma = settings.gamma or default_gamma(len(z), genome_variants)
    variance = settings.prior_variance or default_prior_variance(z, df)
    odds = _prior_odds(np.full(len(z), np.nan) if priors is None else priors, gamma)

    def enumerate_with(factors: Floats) -> tuple[Enumeration, Model]:
        model = build_model(z, ld, odds * factors, variance, df)
        return search(model, ld, settings, threads), model

    result, model = enumerate_with(np.ones(len(z)))
    if significant_z is not None:
        lead = int(np.argmax(np.abs(z)))
        gain = log_odds_of_signal(significant_z, df, odds[lead] or gamma, variance)
        result = replace(result, log_signal_odds=result.log_signal_odds + gain)
    in_set, set_probability = _variant_set(result, model, settings)
    shares = np.empty((len(z), 0)) if shares is None else shares
    genes = summarise_genes(result, model, shares, candidates, settings, enumerate_with)
    cap = settings.max_causal or max(len(result.counts), DEFAULT_CAP)
    counts = np.append(result.count_probability, np.zeros(cap - len(result.counts)))
    probability = result.signal_probability * model.per_variant(result.expected)
    return LocusPosterior(
        variant_probability=np.minimum(probability, 1),
        variant_signal=label_signals(result, model, ld, settings.rho),
        variant_in_set=in_set,
        variant_set_probability=set_probability,
        gene_probability=genes.probability,
        gene_rank=genes.rank,
        gene_in_set=genes.in_set,
        gene_set_probability=genes.set_probability,
        set_curve=genes.curve,
        signal_count_probability=counts,
        expected_signals=float(counts @ np.arange(cap + 1)),
        outside_probability=genes.outside_probability,
        method=result.method,
        error=result.error,
        max_causal=cap,
        gamma=gamma,
        prior_variance=variance,
        notes=_search_notes(result, model, settings) + genes.notes,
    )


def _prior_odds(priors: Floats, gamma: float) -> Floats:
    probability = np.minimum(np.where(np.isnan(priors), gamma, priors.astype(float)), _CERTAIN)
    if not probability.any():
        raise InputError("every variant of the locus has a prior of 0. Raise some in --priors.")
    return np.asarray(probability / (1 - probability))


def _variant_set(
    result: Enumeration, model: Model, settings: FinemapSettings
) -> tuple[Flags, float]:
    coverage = VariantCoverage(result)
    groups = rank_groups(result.expected / model.sizes, np.ones(model.n_classes, bool))
    if settings.set_rule == "weights":
        chosen = weight_rule_set(result.expected, groups, settings.rho)
    else:
        chosen = greedy_set(coverage, groups, settings.rho)
    probability = coverage.cumulative(np.where(chosen, 0, -1))[0]
    return np.append(chosen, False)[model.class_of], float(probability)


def _search_notes(result: Enumeration, model: Model, settings: FinemapSettings) -> list[str]:
    cap, notes = len(result.counts), []
    if settings.max_causal is None and cap > DEFAULT_CAP:
        notes.append(f"cap on causal variants raised to {cap}")
    if is_piled(result, model):
        at_cap = result.count_probability[-1]
        notes.append(
            f"probability {at_cap:.2f} lies at the cap of {cap} causal variants; there may be more"
        )
    if result.error > _IMPRECISE:
        notes.append(f"sampling error of up to {result.error:.2g} in a probability")
    if result.signal_probability < 0.5:
        notes.append(f"probably no signal (probability {result.count_probability[0]:.2f})")
    return notes
