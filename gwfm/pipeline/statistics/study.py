"""Reads and checks the inputs of a run on summary statistics, before any heavy work."""

import re
from dataclasses import dataclass, replace

import numpy as np

from gwfm.config.run import RunSettings
from gwfm.errors import InputError, Problems, some
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.annotation.regions import Region, parse_region, read_regions
from gwfm.io.annotation.variant_lists import read_gene_map, read_names, read_priors
from gwfm.io.remote import fingerprint
from gwfm.io.statistics.genome import statistics_blocks
from gwfm.pipeline.core.study import read_annotation
from gwfm.pipeline.run.inputs import Inputs
from gwfm.pipeline.statistics.evidence import open_panel
from gwfm.pipeline.statistics.placing import study_size

_FIRST_CHARACTERS = 1 << 20
_SUFFIXES = re.compile(r"(\.(gz|bgz|zst|bz2|txt|tsv|csv|z|ma|assoc|glm|linear|regenie))+$")
# Settings that describe samples, traits or a cross.
_NEED_GENOTYPES = (
    "genotypes phenotypes covariates covariate categorical missing transform weights environment "
    "kinship loco founders founder_variants cross_type cross_info genetic_map genotype_error "
    "cis_window kinship_rank"
)


@dataclass(frozen=True)
class SummaryStudy:
    """`inputs` has the panel as its genotypes. `n_samples` is from the file's first rows."""

    url: str
    trait: str
    n_samples: int
    has_alleles: bool
    inputs: Inputs


def read_summary_study(settings: RunSettings) -> SummaryStudy:
    url, problems = str(settings.statistics), Problems()
    read = problems.attempt
    read(_check_settings, settings)
    trait = next(iter(settings.trait), None) or _SUFFIXES.sub("", url.rpartition("/")[2]) or "trait"
    panel = read(lambda urls: open_panel(urls, settings.positions), settings.reference or None)
    first = read(lambda _: next(statistics_blocks(url, _FIRST_CHARACTERS)), url)
    with problems.collect():
        if first is not None:
            sizes = first["n"].to_numpy()
            in_file = round(float(np.nanmax(sizes))) if (sizes > 0).any() else None
            size = study_size(settings.samples, in_file, url)
    annotation = read(lambda _: read_annotation(settings, panel), settings.genes)
    regions = read(lambda text: [parse_region(text)], settings.region)
    regions = regions or read(lambda loci: _regions_of(trait, loci), settings.loci)
    if regions and panel is not None and (chromosomes := panel.chromosomes) is not None:
        source = settings.loci or "--region"
        read(lambda own: match_chromosomes([r.chrom for r in own], chromosomes, source), regions)
    gene_map, priors = read(read_gene_map, settings.gene_map), read(read_priors, settings.priors)
    candidates = read(read_names, settings.candidate_genes)
    problems.raise_if_any()
    assert panel is not None and first is not None
    lists = (settings.loci, settings.gene_map, settings.priors, settings.candidate_genes)
    files = [*panel.files, url, *filter(None, (settings.genes, *lists))]
    inputs = Inputs(
        genotypes=panel,
        designs={},
        unusable={},
        male=np.empty(0),
        annotation=annotation,
        regions=regions,
        gene_map=gene_map,
        priors=priors,
        candidates=candidates,
        counts=dict(annotation.counts) if annotation else {},
        fingerprints={file: fingerprint(file) for file in files},
        is_cross=False,
    )
    return SummaryStudy(url, trait, size, first["effect_allele"].null_count < len(first), inputs)


def _check_settings(settings: RunSettings) -> None:
    problems, fields = Problems(), RunSettings.model_fields
    names = _NEED_GENOTYPES.split()
    if unused := [name for name in names if getattr(settings, name) != fields[name].default]:
        flags = some((f"--{name.replace('_', '-')}" for name in unused), len(unused))
        problems.add(
            f"--statistics are of a study that is already analysed, so {flags} cannot be used. "
            "Leave out one or the other; a panel of genotypes goes to --reference."
        )
    if not settings.reference:
        problems.add("--statistics needs --reference: genotypes of the same population, for LD.")
    if len(settings.trait) > 1:
        problems.add(
            "--statistics holds one trait, which --trait names. Run each file by itself, and join "
            "the runs with `gwfm merge`."
        )
    problems.raise_if_any()


def _regions_of(trait: str, url: str) -> list[Region]:
    regions = read_regions(url)
    own = [replace(r, trait="") for r in regions if r.trait.casefold() in ("", trait.casefold())]
    if not own:
        raise InputError(
            f"{url} has regions for {some(dict.fromkeys(r.trait for r in regions))}, but the trait "
            f"is {trait}. Name it with --trait."
        )
    return own
