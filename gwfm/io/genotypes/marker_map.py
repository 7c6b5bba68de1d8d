"""The map of genotypes that hold no positions: each marker's chromosome and position."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.io.annotation.variant_lists import VARIANT_NAMES
from gwfm.io.genotypes import records
from gwfm.io.remote import fingerprint
from gwfm.io.text.files import read_lines
from gwfm.io.text.table import Table, parse_table, read_table

NOT_IN_POSITIONS = "variants left unplaced because --positions lacks them"
_GEMMA_COLUMNS = ("marker", "position", "chromosome")
_BIM_COLUMNS = ("chromosome", "marker", "cM", "position")
CHROMOSOME_NAMES = ("chromosome", "chrom", "chr")
POSITION_NAMES = ("positionbp", "posbp", "bp", "position", "pos")
MARKER_NAMES = ("snpnames", "snpname", *VARIANT_NAMES, "markers", "markerid", "name", "locus")
# Names such as allele1, A1 and REF do not say which allele a matrix counts.
_ALLELE_NAMES = {"effect": ("effectallele", "countedallele"), "other": ("otherallele",)}


class MarkerMap:
    """Where each marker lies. It is also found under the name that R would give its column."""

    def __init__(self, url: str, by_order: bool) -> None:
        self.url, table = url, _read_map(_in_order(url) if by_order else _by_name(url))
        self.ids = pd.Index(table["variant"])
        if self.ids.has_duplicates:
            raise InputError(
                f"{url} gives several positions for {some(self.ids[self.ids.duplicated()])}. "
                "Give each variant an id of its own, and one line."
            )
        self._table = pa.RecordBatch.from_pydict(table.to_dict("list"))

    def find(self, names: pa.StringArray) -> Ints:
        """The map's row for each name, or -1. R's spelling or another case counts if one fits."""
        found = self.ids.get_indexer(pd.Index(names.to_pylist()))
        absent = np.flatnonzero(found < 0)
        if len(absent):
            lost = names.take(absent)
            respelled, rows = self._respelled
            found[absent] = rows[
                respelled.get_indexer(pd.Index(pc.utf8_upper(_as_r_names(lost)).to_pylist()))
            ]
            contested = pd.Index(found).duplicated(keep=False)
            found[absent[contested[absent]]] = -1
        return np.asarray(found)

    def markers(
        self, names: pa.StringArray, found: Ints, alleles: Sequence[pa.Array] = ()
    ) -> pa.RecordBatch:
        """The variants for these names and their rows, spelled as in the map; -1 is unplaced."""
        rows = self._table.take(pa.array(found, mask=found < 0))
        effect, other = alleles or (rows[r].fill_null(records.NO_ALLELE) for r in _ALLELE_NAMES)
        ids, labels = pc.coalesce(rows["variant"], names), rows["chrom"].fill_null("")
        return records.variant_table(
            ids, labels, rows["position"].fill_null(0).to_numpy(), effect, other
        )

    @cached_property
    def _respelled(self) -> tuple[pd.Index[str], Ints]:
        """R's names that stand for one marker each, and their rows, with -1 added for no match."""
        names = pd.Index(pc.utf8_upper(_as_r_names(self._table["variant"])).to_pylist())
        rows = np.flatnonzero(~names.duplicated(keep=False))
        return names[rows], np.append(rows, -1)


def open_map(url: str, by_order: bool = False) -> MarkerMap:
    """One copy serves the files of all chromosomes, until the file changes."""
    return _map_of_version(url, by_order, repr(fingerprint(url)))


@lru_cache(1)
def _map_of_version(url: str, by_order: bool, version: str) -> MarkerMap:
    return MarkerMap(url, by_order)


def _as_r_names(names: pa.StringArray) -> pa.StringArray:
    """What R's make.names, and so read.csv, makes of each name."""
    valid_start = pc.match_substring_regex(names, r"^(?:\pL|\.(?:\D|$))")
    names = pc.if_else(valid_start, names, pc.binary_join_element_wise("X", names, ""))
    return pc.replace_substring_regex(names, r"[^\pL\pN._]", ".")


def _by_name(url: str) -> Table:
    table = read_table(url, {*MARKER_NAMES, *CHROMOSOME_NAMES, *POSITION_NAMES})
    if table.header is None:
        return table.with_header() if table.first_row_is_header() else _in_order(url)
    return table


def _in_order(url: str) -> Table:
    """PLINK's map, or GEMMA's annotation, which mixes commas with spaces and may be wider."""
    names: tuple[str, ...] = (
        _BIM_COLUMNS if re.search(r"(?i)\.(bim|map)(\.gz|\.zst)?$", url) else _GEMMA_COLUMNS
    )
    rows = (line.replace(",", " ").split()[: len(names)] for line in read_lines(url))
    table = parse_table(["\t".join(row) for row in rows], url)
    if names is _BIM_COLUMNS and table.width < len(names):
        names = ("chromosome", "marker", "position")
    table = table.with_header() if table.first_row_is_header() else table
    return replace(table, header=list(names[: table.width]))


def _read_map(table: Table) -> pd.DataFrame:
    url = table.url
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
        column = table.find(names)
        alleles = pa.repeat("", len(table)) if column is None else table.column(column)
        unknown = pc.is_in(alleles, records.MISSING_WORDS)
        columns[role] = pc.if_else(unknown, records.NO_ALLELE, alleles).to_pylist()
    frame = pd.DataFrame(columns).drop_duplicates()
    placed = frame[frame["position"] > 0]
    if placed["chrom"].nunique() > 2 * placed["position"].nunique():
        raise InputError(
            f"{url} has more chromosomes than positions. "
            "Order its columns as GEMMA does: id, position, chromosome."
        )
    return frame


def _marker_column(table: Table, taken: tuple[int, int]) -> int:
    """The column named for markers, or else the first that is more than R's row numbers."""
    if (named := table.find(MARKER_NAMES)) is not None:
        return named
    spare = [column for column in range(table.width) if column not in taken]
    worded = (column for column in spare if pc.ascii_is_decimal(table.column(column)).false_count)
    return next(worded, spare[0])
