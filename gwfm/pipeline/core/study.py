"""The genotypes, phenotypes and genes that a command's settings name."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from gwfm.config.run import RunSettings
from gwfm.config.study import StudySettings
from gwfm.errors import InputError
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.annotation.genes import Annotation, read_genes
from gwfm.io.crosses.cross import CrossSource
from gwfm.io.samples.columns import MissingCodes
from gwfm.io.samples.expression import is_expression_bed, read_expression
from gwfm.io.samples.phenotypes import Study, read_study
from gwfm.pipeline.core.execution import Execution
from gwfm.pipeline.core.importing import ImportSettings, import_genotypes, import_source
from gwfm.store.folder import is_remote
from gwfm.store.genotypes.manifest import is_store
from gwfm.store.genotypes.reader import GenotypeStore, open_store
from gwfm.store.genotypes.source import GenotypeSource
from gwfm.store.runs.folder import OWN_STORE

log = logging.getLogger(__name__)


def read_annotation(settings: StudySettings, genotypes: GenotypeSource | None) -> Annotation:
    """Chromosomes that cannot match are refused now, where the format tells them before import."""
    annotation = read_genes(settings.genes, settings.gene_type)
    if genotypes is not None and genotypes.chromosomes is not None:
        labels = annotation.genes["chrom"].unique()
        match_chromosomes(labels, genotypes.chromosomes, annotation.url, annotation.aliases)
    return annotation


def provide_store(
    execution: Execution, settings: StudySettings, source: GenotypeSource
) -> GenotypeStore:
    """The user's store, or one in the run's folder that is made from the user's files."""
    first = settings.genotypes[0]
    if len(settings.genotypes) == 1 and is_store(first):
        execution.record["store"] = url = first
    else:
        url = execution.folder.work.locate(OWN_STORE)
        given = settings.model_dump(include={"genotypes", "positions", "chunk_variants"})
        # Workers that share only object storage with us cannot see our files.
        if settings.cluster.is_local or (is_remote(url) and not is_remote(first)):
            execution.stages.run_here(
                "Import", partial(import_source, source, ImportSettings(out=url, **given))
            )
        else:
            execution.stages.run("Import", [partial(_import, url, given)])
    store = open_store(url)
    if not store.chromosomes:
        raise InputError(
            f"{first}: no variant has a chromosome and a position, so no gene can be named. "
            "Add them to the file; for BIMBAM or a marker matrix, give --positions."
        )
    log.info(
        "Genotypes: %d samples, %d variants, of which %d have no position",
        store.n_samples,
        store.n_variants,
        len(store.unplaced),
    )
    return store


def _import(url: str, settings: dict[str, Any]) -> None:
    import_genotypes(out=url, **settings)


def read_phenotypes(
    settings: StudySettings, genotypes: GenotypeSource, traits: Sequence[str]
) -> Study:
    """Only `gwfm run` models replicates. A cross's own traits declare their missing values."""
    run = settings if isinstance(settings, RunSettings) else None
    cross = genotypes.cross if isinstance(genotypes, CrossSource) else None
    if (phenotypes := settings.phenotypes or (cross.traits if cross else None)) is None:
        raise InputError(
            f"--phenotypes is required, as {genotypes.files[0]} has no traits of its own. Give it "
            "as a flag or in the config file."
        )
    bed = None
    if run is not None and isinstance(phenotypes, str) and is_expression_bed(phenotypes):
        bed = read_expression(phenotypes, traits, MissingCodes.parse(settings.missing))
    return read_study(
        genotypes.samples,
        bed or phenotypes,
        traits=traits,
        covariates=settings.covariates,
        covariate_names=settings.covariate,
        categorical=settings.categorical,
        missing=settings.missing or (None if settings.phenotypes else "none"),
        replicates=run is not None,
        weights=run.weights if run else None,
        environment=run.environment if run else None,
        spare=cross.covariates if cross else None,
    )
