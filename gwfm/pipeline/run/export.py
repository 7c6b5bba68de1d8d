"""`gwfm export`: one locus's z-scores and whitened LD, for other fine-mapping programs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwfm.arrays import Floats
from gwfm.config.base import resolve_location
from gwfm.config.keywords import PathLike
from gwfm.errors import InputError, some
from gwfm.io.annotation.regions import Region
from gwfm.io.statistics.exported import write_exported
from gwfm.lmm.filters import Filters
from gwfm.lmm.wald import wald_statistic
from gwfm.pipeline.run.genotype_loci import GenotypeLoci
from gwfm.pipeline.run.loci import locus_at
from gwfm.pipeline.run.search import read_searches
from gwfm.pipeline.run.workspace import Workspace, forget_bases
from gwfm.store.runs.checksums import naming_lost_files, require_undamaged
from gwfm.store.runs.folder import OWN_STORE, RunFolder
from gwfm.store.runs.results import Index, LocusEntry, Results

MAX_EXPORTED_VARIANTS = 30_000
"""The LD of this many is already 8 GB of text."""


@dataclass(frozen=True)
class ExportedLocus:
    """`variants` has the score `z` of each variant, with `df` degrees of freedom, in LD order."""

    id: str
    variants: pd.DataFrame
    ld: Floats
    df: int
    files: list[str]


@naming_lost_files()
def export(run: PathLike, locus: str, out: PathLike | None = None) -> ExportedLocus:
    """The statistics that the enumerator used. With a prefix `out`, they are also written.

    `locus` is an id from loci.tsv, or its CHR:START-END alone if only one trait has that.
    """
    folder = RunFolder(resolve_location(run))
    require_undamaged(folder, ignoring_tables=True)
    index = Results(folder).index()
    entry = _find(index, locus, folder)
    if "founders" in index.identity:
        raise InputError(
            f"{folder.url} is a run on a cross. Its loci have an effect for each founder, which no "
            "z-scores and LD can hold. Use variants.tsv and founder_effects.tsv."
        )
    if "statistics" in index.identity:
        raise InputError(
            f"{folder.url} is a run on summary statistics. Its LD is the panel's, which other "
            "programs would take for the study's. Use variants.tsv, or `gwfm locus --reference`."
        )
    if entry.source is not None:
        folder = RunFolder(entry.source)
        require_undamaged(folder, ignoring_tables=True)
    space = _workspace(folder, index)
    (search,) = read_searches(space, [entry.search_key])
    placed = locus_at(space, search, Region(entry.chrom, entry.start, entry.end))
    whitened = GenotypeLoci(space).scores(placed)
    forget_bases()
    if not 0 < len(whitened.z) <= MAX_EXPORTED_VARIANTS:
        raise InputError(
            f"{entry.id} has {len(whitened.z):,} tested variants, and 1 to "
            f"{MAX_EXPORTED_VARIANTS:,} can be exported. Run another --region and export that."
        )
    variants = whitened.variants.to_pandas().assign(frequency=whitened.frequency, z=whitened.z)
    rows = whitened.rows.astype(np.float64)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    ld = np.clip(rows @ rows.T, -1, 1)
    np.fill_diagonal(ld, 1)
    files = []
    if out is not None:
        wald = wald_statistic(whitened.z, whitened.df)
        files = write_exported(resolve_location(out), variants, wald, ld, whitened.df)
    return ExportedLocus(entry.id, variants, ld, whitened.df, files)


def _find(index: Index, name: str, folder: RunFolder) -> LocusEntry:
    # In a table, an id that a spreadsheet would run as a formula has gained an apostrophe.
    exact = [entry for entry in index.loci if name in (entry.id, f"'{entry.id}")]
    found = exact or [entry for entry in index.loci if entry.id == f"{entry.trait}:{name}"]
    if len(found) == 1:
        return found[0]
    if not index.loci:
        raise InputError(f"{folder.url} has no loci. Run it with --region to choose one.")
    cause = "several traits have the locus" if found else "there is no locus"
    choices = some(entry.id for entry in found or index.loci)
    raise InputError(f"{folder.url}: {cause} {name}. Give an id from loci.tsv: {choices}")


def _workspace(folder: RunFolder, index: Index) -> Workspace:
    identity = index.identity
    store = folder.record().get("store") or folder.work.locate(OWN_STORE)
    filters = Filters(identity["min_maf"], identity["min_carriers"], identity["max_missing"])
    record = folder.record()
    space = Workspace(
        folder,
        store,
        identity["kinship"],
        filters,
        identity["loco"],
        record.get("survey"),
        rank=record.get("kinship_rank"),
        block_variants=record.get("block_variants"),
    )
    if space.store.digest != identity["genotypes"]:
        raise InputError(f"{store} has changed since the locus was fine-mapped. Repeat the run.")
    return space
