"""The import stage of a run."""

import logging
from functools import partial

from gwfm.config.study import StudySettings
from gwfm.errors import InputError
from gwfm.pipeline.execution import Execution
from gwfm.pipeline.importing import import_genotypes
from gwfm.store.folder import is_remote
from gwfm.store.genotypes import GenotypeStore, is_store, open_store

log = logging.getLogger(__name__)

OWN_STORE = "genotypes.zarr"


def provide_store(execution: Execution, settings: StudySettings) -> GenotypeStore:
    """The user's store, or one in the run's folder that is made from the user's files."""
    first = settings.genotypes[0]
    if len(settings.genotypes) == 1 and is_store(first):
        execution.record["store"] = url = first
    else:
        url = execution.folder.work.locate(OWN_STORE)
        task = partial(_import, settings, url)
        # Workers that share only object storage with us cannot see our files.
        if settings.cluster.is_local or (is_remote(url) and not is_remote(first)):
            execution.stages.run_here("Import", task)
        else:
            execution.stages.run("Import", [task])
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


def _import(settings: StudySettings, url: str) -> None:
    import_genotypes(
        settings.genotypes,
        url,
        positions=settings.positions,
        chunk_variants=settings.chunk_variants,
    )
