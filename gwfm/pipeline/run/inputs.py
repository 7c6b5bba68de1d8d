"""Reads and checks the inputs of `gwfm run` before any heavy work, and lists every problem."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gwfm.arrays import Floats
from gwfm.config.run import RunSettings
from gwfm.errors import InputError, Problems, some
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.annotation.genes import Annotation
from gwfm.io.annotation.regions import Region, parse_region, read_regions
from gwfm.io.annotation.variant_lists import read_gene_map, read_names, read_priors
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.io.remote import fingerprint
from gwfm.io.samples.design import Design, trait_design
from gwfm.io.samples.kinship import kinship_files, open_kinship
from gwfm.io.samples.phenotypes import Study
from gwfm.pipeline.core.annotations import Annotations, annotate_store, require_genotyped
from gwfm.pipeline.core.study import read_annotation, read_phenotypes
from gwfm.pipeline.crosses.study import check_settings, is_cross
from gwfm.pipeline.run.locus_source import MAX_LOCUS_VARIANTS
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.genotypes.source import GenotypeSource, Samples

log = logging.getLogger(__name__)

MAX_SAMPLES = 2_000_000
"""Genotyped. A task holds a few hundred variants of every one."""
_REASONS_SHOWN = 10


@dataclass(frozen=True)
class Inputs:
    genotypes: GenotypeSource
    designs: dict[str, Design]
    unusable: dict[str, str]
    """Why each other trait cannot be analysed."""
    male: Floats
    """Each sample's sex in the files: 1, 0 or NaN."""
    annotation: Annotation | None
    regions: list[Region] | None
    gene_map: pd.DataFrame | None
    priors: dict[str, float] | None
    candidates: list[str] | None
    counts: dict[str, int]
    fingerprints: dict[str, Any]
    is_cross: bool
    places: pd.DataFrame | None = None
    """Where the traits lie, if they come from an expression BED."""


def read_inputs(settings: RunSettings) -> Inputs:
    problems = Problems()
    read = problems.attempt
    header = read(lambda urls: open_genotypes(urls, settings.positions), settings.genotypes)
    if header is not None and header.samples.count > MAX_SAMPLES:
        raise InputError(
            f"{settings.genotypes[0]} has {header.samples.count:,} samples, and the limit is "
            f"{MAX_SAMPLES:,}. Give a file with fewer, or summary statistics with --statistics."
        )
    study = read(lambda genotypes: _read_study(settings, genotypes), header)
    read(lambda genotypes: check_settings(settings, genotypes), header)
    if header is None:
        for table in (settings.phenotypes, settings.covariates, settings.kinship_file):
            read(fingerprint, table)
    annotation = read(lambda _: read_annotation(settings, header), settings.genes)
    regions = read(lambda text: [parse_region(text)], settings.region)
    regions = regions or read(read_regions, settings.loci)
    gene_map = read(read_gene_map, settings.gene_map)
    priors = read(read_priors, settings.priors)
    candidates = read(read_names, settings.candidate_genes)
    designs, unusable = {}, {}
    if study is not None:
        read(lambda own: _check_cis(settings, own), study)
        for trait in study.traits.columns:
            try:
                designs[trait] = _design(study, trait, settings)
            except InputError as error:
                unusable[trait] = str(error)
    with problems.collect():
        require_a_trait(len(designs), unusable)
    if study is not None and regions:
        regions = read(lambda own: _name_traits(own, list(study.traits.columns), settings), regions)
    if header is not None and (chromosomes := header.chromosomes) is not None:
        read(lambda given: _relabel(given, chromosomes, settings), regions)
    problems.raise_if_any()
    assert header is not None and study is not None
    counts = {**study.counts, **(annotation.counts if annotation else {})}
    fingerprints = {url: fingerprint(url) for url in [*header.files, *_other_files(settings)]}
    return Inputs(
        genotypes=header,
        designs=designs,
        unusable=unusable,
        male=_declared_sex(header.samples, study),
        annotation=annotation,
        regions=regions,
        gene_map=gene_map,
        priors=priors,
        candidates=candidates,
        counts=counts,
        fingerprints=fingerprints,
        is_cross=is_cross(settings, header),
        places=study.places,
    )


def _check_cis(settings: RunSettings, study: Study) -> None:
    if study.places is None and settings.cis_window is not None:
        raise InputError(
            "--cis-window is for traits that have positions. Give --phenotypes as an expression "
            "BED, whose header starts with #chr, start and end."
        )
    names = ("region", "loci", "environment")
    if study.places is not None and (given := [n for n in names if getattr(settings, n)]):
        raise InputError(
            f"{settings.phenotypes} is an expression BED, whose traits are each mapped in their "
            f"own window. Leave out --{given[0]}, and choose traits with --trait."
        )


def require_a_trait(n_usable: int, unusable: Mapping[str, str]) -> None:
    """A trait that cannot be analysed stops the run only if no other can be."""
    problems = Problems()
    for reason in () if n_usable else islice(unusable.values(), _REASONS_SHOWN):
        problems.add(reason)
    problems.raise_if_any()


def _declared_sex(samples: Samples, study: Study) -> Floats:
    """The genotypes' own, or else the tables'. A strain with records of both sexes has none."""
    male = np.array([np.nan, 1, 0])[samples.sexes or np.zeros(samples.count, int)]
    if study.male is None:
        return male
    means = pd.Series(study.male).groupby(study.samples).mean().to_numpy()
    return np.where(np.isnan(male) & (means % 1 == 0), means, male)


def place_inputs(
    settings: RunSettings, inputs: Inputs, store: GenotypeStore
) -> tuple[Annotations, list[Region] | None]:
    """The checks that need the variants, which some formats reveal only when they are imported."""
    problems = Problems()
    regions = None
    if settings.loco and len(store.chromosomes) < 2:
        problems.add("--loco needs genotypes on two chromosomes or more. Drop it.")
    with problems.collect():
        if inputs.regions is not None:
            regions = _relabel(inputs.regions, list(store.chromosomes), settings)
            _check_unit(settings, store)
            # A cross's founders are known between its markers too.
            regions = regions if inputs.is_cross else _occupied(regions, store, settings)
    with problems.collect():
        listed = inputs.candidates
        candidates = None if listed is None else (listed, str(settings.candidate_genes))
        annotations = annotate_store(
            store, inputs.annotation, inputs.gene_map, inputs.priors, candidates
        )
        tables = {settings.gene_map: annotations.links, settings.priors: annotations.priors}
        for source, table in tables.items():
            if source is not None and table is not None:
                require_genotyped(table["variant"].tolist(), source, store)
    problems.raise_if_any()
    return annotations, regions


def _check_unit(settings: RunSettings, store: GenotypeStore) -> None:
    if settings.loci is not None and store.unit != "bp":
        raise InputError(f"{settings.loci} is in bases, and the map in centimorgans. Use --region.")
    if settings.region and settings.region.strip().lower().endswith("cm") != (store.unit != "bp"):
        example = "1:20-40Mb" if store.unit == "bp" else "1:20-40cM"
        raise InputError(f"--region must be in the map's unit, {store.unit}, such as {example}.")


def _other_files(settings: RunSettings) -> list[str]:
    names: tuple[str, ...] = (
        "phenotypes",
        "covariates",
        "genes",
        "loci",
        "gene_map",
        "priors",
        "candidate_genes",
    )
    names += ("founders", "genetic_map", "cross_info", "founder_variants")
    urls = [url for name in names if isinstance(url := getattr(settings, name), str)]
    return urls + (kinship_files(settings.kinship_file) if settings.kinship_file else [])


def _read_study(settings: RunSettings, genotypes: GenotypeSource) -> Study:
    study = read_phenotypes(settings, genotypes, settings.trait)
    if settings.kinship_file is None:
        return study
    samples = genotypes.samples
    covered = open_kinship(settings.kinship_file, samples).coverage(samples.count)
    log.info("%d of %d genotyped samples are in the kinship matrix", covered.sum(), len(covered))
    traits = study.traits.copy()
    traits.loc[~covered[study.samples]] = np.nan
    left = np.unique(study.samples[traits.notna().any(axis=1)])
    counts = {**study.counts, "samples with a trait and kinship": len(left)}
    return replace(study, traits=traits, counts=counts)


def _design(study: Study, trait: str, settings: RunSettings) -> Design:
    design = trait_design(study, trait)
    if design.dropped:
        log.info("%s: constant or redundant in its samples: %s", trait, some(design.dropped))
    if settings.transform == "none":
        return design
    ranks = pd.Series(design.values).rank().to_numpy()
    return replace(design, values=ndtri((ranks - 0.5) / len(ranks)), unit=1.0)


def _name_traits(regions: list[Region], traits: list[str], settings: RunSettings) -> list[Region]:
    """Regions for traits that this run does not analyse are dropped."""
    known = {name.casefold(): name for name in traits} | {name: name for name in ["", *traits]}
    named = {r.trait: known.get(r.trait, known.get(r.trait.casefold())) for r in regions}
    others = [name for name, found in named.items() if found is None]
    if len(others) == len(named):
        raise InputError(
            f"{settings.loci} has regions for {some(others)}, but the traits are {some(traits)}. "
            "Use the same names in both."
        )
    if others:
        log.warning(
            "%s: skipping the regions of %s, which are not analysed", settings.loci, some(others)
        )
    return [replace(r, trait=name) for r in regions if (name := named[r.trait]) is not None]


def _relabel(regions: list[Region], chromosomes: list[str], settings: RunSettings) -> list[Region]:
    source = settings.loci or "--region"
    labels = match_chromosomes({region.chrom for region in regions}, chromosomes, source)
    if absent := {region.chrom for region in regions} - labels.keys():
        log.warning("%s: no genotypes on chromosome %s", source, some(sorted(absent)))
    return [replace(r, chrom=labels[r.chrom]) for r in regions if r.chrom in labels]


def _occupied(regions: list[Region], store: GenotypeStore, settings: RunSettings) -> list[Region]:
    source = settings.loci or "--region"
    sizes = {
        f"{r.chrom}:{r.start}-{r.end}": (r, len(store.rows_in(r.chrom, r.start, r.end)))
        for r in regions
    }
    empty = [name for name, (_, size) in sizes.items() if size == 0]
    if large := [name for name, (_, size) in sizes.items() if size > MAX_LOCUS_VARIANTS]:
        raise InputError(
            f"{source}: {some(large)} holds more than the limit of {MAX_LOCUS_VARIANTS:,} "
            "variants in a locus. Give a narrower region."
        )
    if len(empty) == len(sizes):
        raise InputError(
            f"{source}: no variant lies in {some(empty)}. Check the genome build, and give "
            "positions in bases."
        )
    if empty:
        log.warning("%s: skipping regions with no variant: %s", source, some(empty))
    return [r for r in regions if f"{r.chrom}:{r.start}-{r.end}" not in empty]
