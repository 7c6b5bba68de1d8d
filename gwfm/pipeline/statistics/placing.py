"""A file's statistics, put on the panel's chromosomes and in order."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.io.annotation.chromosomes import match_chromosomes
from gwfm.io.statistics.genome import statistics_blocks
from gwfm.pipeline.core.batches import table_reads
from gwfm.store.genotypes.reader import GenotypeStore

FEWEST_SAMPLES = 10
# The study's size is that of its fuller variants, whatever a few rows claim.
_FULL_QUANTILE = 0.9


@dataclass(frozen=True)
class Placed:
    """`order` sorts `table`. Then come the `counts` of each chromosome, and last the unplaced."""

    table: pa.Table
    order: Ints
    counts: dict[str, int]
    n_samples: int | None

    def rows(self, start: int, stop: int) -> pa.Table:
        return self.table.take(self.order[start:stop])


def place_statistics(url: str, store: GenotypeStore) -> Placed:
    table = pa.concat_tables(statistics_blocks(url))
    if not np.isfinite(table["z"].to_numpy()).any():
        raise InputError(f"{url} has no usable statistic: every row is missing one.")
    for index, column in enumerate(table.column_names):
        table = table.set_column(index, column, table[column].combine_chunks())
    if not table["position"].to_numpy().any():
        table = _placed_by_id(table, url, store)
    labels, names = table["chrom"].unique().drop_null(), list(store.chromosomes)
    matches = match_chromosomes(labels.to_pylist(), names, url)
    number_of = {name: number for number, name in enumerate(names)}
    numbers = [number_of.get(matches.get(label, ""), len(names)) for label in labels.to_pylist()]
    codes = pc.index_in(table["chrom"], labels).fill_null(len(labels)).to_numpy()
    positions = table["position"].to_numpy()
    chromosome = np.where(positions > 0, np.array([*numbers, len(names)])[codes], len(names))
    counts = np.bincount(chromosome, minlength=len(names)).tolist()
    sizes = table["n"].to_numpy()
    size = round(float(np.nanquantile(sizes, _FULL_QUANTILE))) if (sizes > 0).any() else None
    order = np.lexsort((positions, chromosome))
    return Placed(table, order, dict(zip(names, counts, strict=False)), size)


def study_size(given: int | None, in_file: int | None, url: str) -> int:
    size = given or in_file
    if size is None:
        raise InputError(f"{url} has no column of sample sizes. Give the study's with --samples.")
    if size < FEWEST_SAMPLES:
        raise InputError(
            f"{url}: {size} samples are too few. Give the study's size with --samples."
        )
    return size


def _placed_by_id(table: pa.Table, url: str, store: GenotypeStore) -> pa.Table:
    pieces = (store.variants(rows.start, rows.stop) for rows in table_reads(store.n_variants))
    panel = pa.concat_tables(piece.select(["variant", "chrom", "position"]) for piece in pieces)
    rows = pc.index_in(table["variant"], panel["variant"])
    if rows.null_count == len(rows):
        raise InputError(
            f"{url} has no chromosomes and positions, and none of its ids "
            f"({some(table['variant'])}) is in the panel ({some(panel['variant'])}). Add columns "
            "named chrom and position."
        )
    places = panel.take(rows)
    table = table.drop_columns(["chrom", "position"]).append_column("chrom", places["chrom"])
    return table.append_column("position", places["position"].fill_null(0).cast(pa.int64()))
