"""From users' genotype files to a store."""

import logging
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from gwfm.config.base import Location, Locations, Settings
from gwfm.config.keywords import PathLike
from gwfm.config.load import load_settings
from gwfm.errors import InputError
from gwfm.io.genotypes.formats import open_genotypes
from gwfm.io.remote import fingerprint
from gwfm.store.folder import Folder
from gwfm.store.genotypes.manifest import MANIFEST, is_store
from gwfm.store.genotypes.reader import GenotypeStore, open_store
from gwfm.store.genotypes.source import GenotypeSource
from gwfm.store.genotypes.writer import Progress, write_store

log = logging.getLogger(__name__)

MAX_CHUNK_GENOTYPES = 1 << 28


class ImportSettings(Settings):
    genotypes: Locations
    out: Location
    positions: Location | None = None
    chunk_variants: Annotated[int, Field(ge=1)] | None = None


def import_genotypes(
    genotypes: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    positions: PathLike | None = None,
    chunk_variants: int | None = None,
    progress: Progress | None = None,
) -> GenotypeStore:
    """Convert genotypes to a store, unless `out` already holds one made from the same files.

    Args:
        genotypes: PLINK bed or pgen, VCF, BCF, VCF Zarr, BIMBAM, a marker matrix or a store;
            several files or a pattern for one file a chromosome.
        out: A new or empty folder, or an earlier store to replace; local, s3:// or gs://.
        positions: The map of BIMBAM genotypes or of a marker matrix.
        chunk_variants: Variants in a chunk. Default: about a million genotypes.
        progress: Called with the number of variants read so far.
    """
    given = {
        "genotypes": genotypes,
        "out": out,
        "positions": positions,
        "chunk_variants": chunk_variants,
    }
    settings = load_settings(ImportSettings, "import", None, given)
    return import_source(open_genotypes(settings.genotypes, settings.positions), settings, progress)


def store_of(
    files: Sequence[str],
    out: str,
    positions: str | None = None,
    source: GenotypeSource | None = None,
) -> GenotypeStore:
    """The store that the files are, or else their import at `out`. `source` has them open."""
    if len(files) == 1 and is_store(files[0]):
        return open_store(files[0])
    settings = ImportSettings(genotypes=tuple(files), out=out, positions=positions)
    return import_source(source or open_genotypes(files, positions), settings)


def import_source(
    source: GenotypeSource, settings: ImportSettings, progress: Progress | None = None
) -> GenotypeStore:
    _check_chunk_size(settings.chunk_variants, source.samples.count)
    fingerprints = {url: fingerprint(url) for url in source.files}
    store = _reusable_store(settings, fingerprints)
    if store is None:
        write_store(source, settings.out, fingerprints, settings.chunk_variants, progress)
        store = open_store(settings.out)
    else:
        log.info("Reusing %s: it was made from the same, unchanged files.", store.url)
    for description, count in store.counts.items():
        log.warning("Genotypes: %s: %d", description, count)
    return store


def _check_chunk_size(chunk_variants: int | None, n_samples: int) -> None:
    if chunk_variants is not None and chunk_variants * n_samples > MAX_CHUNK_GENOTYPES:
        raise InputError(
            f"--chunk-variants {chunk_variants} is too many for {n_samples:,} samples. "
            f"Give at most {MAX_CHUNK_GENOTYPES // n_samples}, or leave it out."
        )


def _reusable_store(settings: ImportSettings, fingerprints: dict[str, Any]) -> GenotypeStore | None:
    try:
        store = open_store(settings.out)
    except InputError:
        return None
    is_own_source = list(fingerprints) == [Folder(settings.out).locate(MANIFEST)]
    unchanged = is_own_source or list(store.manifest.sources.items()) == list(fingerprints.items())
    same_chunks = settings.chunk_variants in (None, store.manifest.chunk_variants)
    return store if unchanged and same_chunks and store.has_all_files() else None
