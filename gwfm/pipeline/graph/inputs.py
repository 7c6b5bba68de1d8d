"""Reads and checks the inputs of `gwfm graph` before any heavy work, and lists every problem."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwfm.config.graph import GraphSettings
from gwfm.errors import InputError, Problems, some
from gwfm.graphical.decomposable.chordal import MAX_HUBS
from gwfm.graphical.people import Role, Variable
from gwfm.io.annotation.genes import Annotation
from gwfm.io.annotation.variant_lists import read_names
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.io.genotypes.phased_vcf import check_phased
from gwfm.io.remote import fingerprint
from gwfm.io.samples.design import trait_design
from gwfm.io.samples.phenotypes import Study, read_columns
from gwfm.pipeline.core.study import read_annotation, read_phenotypes
from gwfm.store.genotypes.source import GenotypeSource, Samples

log = logging.getLogger(__name__)

MAX_POPULATIONS = 100
_FEWEST_IN_A_CLASS = 5
_FEWEST_COMPLETE_CASES = 20


@dataclass(frozen=True)
class Phenotypes:
    population: Variable | None
    covariates: tuple[Variable, ...]
    outcomes: tuple[Variable, ...]
    counts: dict[str, int]


@dataclass(frozen=True)
class GraphInputs:
    genotypes: GenotypeSource
    phenotypes: Phenotypes
    annotation: Annotation
    variants: list[str] | None
    pathway: list[str] | None
    fingerprints: dict[str, Any]


def read_inputs(settings: GraphSettings) -> GraphInputs:
    problems = Problems()
    header = phenotypes = None
    with problems.collect():
        header = open_genotypes(settings.genotypes, settings.positions)
        if settings.phased:
            check_phased(header.files)
    with problems.collect():
        fingerprint(settings.phenotypes)
        phenotypes = _read_phenotypes(settings, header) if header else None
    annotation = problems.attempt(lambda _: read_annotation(settings, header), settings.genes)
    variants = problems.attempt(read_names, settings.variants)
    pathway = problems.attempt(read_names, settings.pathway_genes)
    problems.raise_if_any()
    assert header is not None and phenotypes is not None and annotation is not None
    tables = (settings.phenotypes, settings.covariates, settings.genes)
    files = [*header.files, *tables, settings.variants, settings.pathway_genes]
    fingerprints = {url: fingerprint(url) for url in files if url}
    return GraphInputs(header, phenotypes, annotation, variants, pathway, fingerprints)


def _read_phenotypes(settings: GraphSettings, genotypes: GenotypeSource) -> Phenotypes:
    samples = genotypes.samples
    _check_roles(settings)
    problems = Problems()
    study = population = None
    with problems.collect():
        study = read_phenotypes(settings, genotypes, settings.outcome)
    with problems.collect():
        population = _read_population(settings, samples)
    problems.raise_if_any()
    assert study is not None
    covariates = (_variable(str(name), "covariate", own) for name, own in study.covariates.items())
    phenotypes = Phenotypes(
        population,
        tuple(
            each
            for each in covariates
            if each.name.casefold() != (settings.population or "").casefold()
        ),
        tuple(_variable(str(name), "outcome", own) for name, own in study.traits.items()),
        study.counts,
    )
    _check_models(settings, study, phenotypes)
    return phenotypes


def _check_roles(settings: GraphSettings) -> None:
    given = {name.casefold() for name in (*settings.covariate, settings.population or "")}
    if both := [name for name in settings.outcome if name.casefold() in given]:
        raise InputError(
            f"{some(both)} is given as an --outcome and also as a --covariate or the "
            "--population. Give each column one role."
        )


def _read_population(settings: GraphSettings, samples: Samples) -> Variable | None:
    if (name := settings.population) is None:
        return None
    missing = settings.missing or None
    table = read_columns(samples, settings.phenotypes, [name], categorical=[name], missing=missing)
    population = _variable(name, "population", table[name])
    if not 0 < len(population.labels) <= min(MAX_POPULATIONS, int(population.known.sum()) // 2):
        raise InputError(
            f"{settings.phenotypes}: the population {name} has {len(population.labels):,} labels "
            f"for {population.known.sum():,} genotyped people. It needs 1 to {MAX_POPULATIONS} "
            "shared labels. Give a numeric measure of ancestry as a --covariate instead."
        )
    return population


def _variable(name: str, role: Role, column: pd.Series[Any]) -> Variable:
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = tuple(map(str, column.cat.categories))
        return Variable(name, role, np.where(column.isna(), np.nan, column.cat.codes), labels)
    values = column.to_numpy(float)
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) != 2:
        return Variable(name, role, values)
    codes = np.where(np.isnan(values), np.nan, values == levels[1])
    return Variable(name, role, codes, tuple(f"{level:.10g}" for level in levels))


def _check_models(settings: GraphSettings, study: Study, phenotypes: Phenotypes) -> None:
    count = 1 + len(phenotypes.covariates) + len(phenotypes.outcomes)
    if count > MAX_HUBS:
        raise InputError(
            f"A graph holds at most {MAX_HUBS - 1} outcomes and covariates, and {count - 1} were "
            "given. Use fewer, or scan many traits with `gwfm run`."
        )
    if (population := phenotypes.population) is not None:
        codes = np.nan_to_num(population.values, nan=-1).astype(int)
        column = pd.Categorical.from_codes(codes, pd.Index(population.labels))
        study = replace(study, covariates=study.covariates.assign(**{population.name: column}))
    problems = Problems()
    for outcome in phenotypes.outcomes:
        with problems.collect():
            _check_outcome(study, outcome)
    problems.raise_if_any()
    complete = study.covariate_values.complete & study.traits.notna().all(axis=1).to_numpy()
    if settings.scoring == "paper" and complete.sum() < _FEWEST_COMPLETE_CASES:
        raise InputError(
            f"{settings.phenotypes}: only {complete.sum()} genotyped people have every outcome and "
            "covariate, and the paper's scoring uses no others. Use the default scoring."
        )


def _check_outcome(study: Study, outcome: Variable) -> None:
    try:
        rows = trait_design(study, outcome.name).samples
    except InputError as error:
        raise InputError(str(error).replace("--trait", "--outcome")) from None
    if outcome.binary:
        counts = np.bincount(outcome.values[rows].astype(int))
        if counts.min() < _FEWEST_IN_A_CLASS:
            raise InputError(
                f"The outcome {outcome.name} is {outcome.labels[counts.argmin()]} in only "
                f"{counts.min()} of the people who have every covariate, and each class needs "
                f"{_FEWEST_IN_A_CLASS}. Leave it out."
            )
    log.info("%s: %d people have it, the population and every covariate", outcome.name, len(rows))
