"""The map that goes with a marker matrix: each marker's chromosome and position."""

from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.io.genotypes import records
from gwfm.io.genotypes.bimbam import Positions, read_annotation
from gwfm.io.table import Table, read_table
from gwfm.io.variant_lists import VARIANT_NAMES

CHROMOSOME_NAMES = ("chromosome", "chrom", "chr")
POSITION_NAMES = ("positionbp", "posbp", "bp", "position", "pos")
_MARKER_NAMES = ("snpnames", "snpname", *VARIANT_NAMES, "markers", "markerid", "name", "locus")
# Names such as allele1, A1 and REF do not say which allele a matrix counts.
_ALLELE_NAMES = {"effect": ("effectallele", "countedallele"), "other": ("otherallele",)}


class MarkerMap(Positions):
    """Positions that are also found under the names that R gives to columns."""

    def __init__(self, url: str) -> None:
        table = _read_map(url)
        super().__init__(url, table)
        self._names = pa.array(table["variant"].tolist(), pa.string())
        self._alleles = [
            pa.array(list(table.get(role, [records.NO_ALLELE] * len(table))), pa.string())
            for role in _ALLELE_NAMES
        ]

    def find(self, names: pa.StringArray) -> Ints:
        """The map's row for each name, or -1. R's respelling counts where it has one reading."""
        found = self.ids.get_indexer(pd.Index(names.to_pylist()))
        absent = np.flatnonzero(found < 0)
        if len(absent):
            lost = names.take(absent)
            respelled, rows = self._respelled
            here = rows[respelled.get_indexer(pd.Index(lost.to_pylist()))]
            there = self.ids.get_indexer(pd.Index(_as_r_names(lost).to_pylist()))
            found[absent] = np.where(here >= 0, here, there)
            contested = pd.Index(found).duplicated(keep=False)
            found[absent[contested[absent]]] = -1
        return np.asarray(found)

    def markers(self, names: pa.StringArray, found: Ints) -> pa.RecordBatch:
        """The variants for these names and their rows, spelled as in the map."""
        rows = pa.array(found, mask=found < 0)
        effect, other = (column.take(rows).fill_null(records.NO_ALLELE) for column in self._alleles)
        return self.variants(found, pc.coalesce(self._names.take(rows), names), effect, other)

    @cached_property
    def _respelled(self) -> tuple["pd.Index[str]", Ints]:
        """R's names that stand for one marker each, and their rows, with -1 added for no match."""
        names = pd.Index(_as_r_names(self._names).to_pylist())
        rows = np.flatnonzero(~names.duplicated(keep=False))
        return names[rows], np.append(rows, -1)


@lru_cache(1)
def shared_map(url: str, version: str) -> MarkerMap:
    """One copy serves the files of all chromosomes, until the file's `version` changes."""
    return MarkerMap(url)


def _as_r_names(names: pa.StringArray) -> pa.StringArray:
    """What R's make.names, and so read.csv, makes of each name."""
    valid_start = pc.match_substring_regex(names, r"^(?:\pL|\.(?:\D|$))")
    names = pc.if_else(valid_start, names, pc.binary_join_element_wise("X", names, ""))
    return pc.replace_substring_regex(names, r"[^\pL\pN._]", ".")


def _read_map(url: str) -> pd.DataFrame:
    table = read_table(url, {*_MARKER_NAMES, *CHROMOSOME_NAMES, *POSITION_NAMES})
    if table.header is None:
        if not table.first_row_is_header():
            return read_annotation(url)
        table = table.with_header()
    chromosome, position = table.find(CHROMOSOME_NAMES), table.find(POSITION_NAMES)
    if chromosome is None or position is None or table.width < 3:
        raise InputError(
            f"{url} has the columns {some(table.header or (), 8)}. A map needs three, named "
            "marker, chromosome and position (in base pairs). Rename or add them."
        )
    positions = np.nan_to_num(table.numbers(position, whole=True))
    table.require(
        position,
        (positions == np.rint(positions)) & (np.abs(positions) < 2**53),
        "is not a position in base pairs. Convert cM or Mb to base pairs.",
    )
    columns = {
        "variant": table.texts(_marker_column(table, (chromosome, position))),
        "chrom": table.texts(chromosome),
        "position": positions.astype(np.int64),
    }
    for role, names in _ALLELE_NAMES.items():
        if (column := table.find(names)) is not None:
            alleles = table.column(column)
            unknown = pc.is_in(alleles, records.MISSING_WORDS)
            columns[role] = pc.if_else(unknown, records.NO_ALLELE, alleles).to_pylist()
    return pd.DataFrame(columns).drop_duplicates()


def _marker_column(table: Table, taken: tuple[int, int]) -> int:
    """The column named for markers, or else the first that is more than R's row numbers."""
    if (named := table.find(_MARKER_NAMES)) is not None:
        return named
    spare = [column for column in range(table.width) if column not in taken]
    worded = (column for column in spare if pc.ascii_is_decimal(table.column(column)).false_count)
    return next(worded, spare[0])
