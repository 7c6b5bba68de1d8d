"""Tables with a row for each sample: finding their ids and joining them to the genotypes."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError
from gwfm.io.samples.ids import match_ids
from gwfm.io.samples.layouts import read_by_sample
from gwfm.io.text.numbers import is_number, is_word
from gwfm.io.text.table import Sheet, Table
from gwfm.store.genotypes.source import Samples

log = logging.getLogger(__name__)

_SUBJECTS = "sample individual indiv subject participant animal mouse strain accession ecotype line"
_ID_NAMES = frozenset(
    {"iid", "id", "ids", "id1", "id2", "eid", "taxa", "taxon", "genotype", "samples", "name"}
    | {subject + ending for subject in _SUBJECTS.split() for ending in ("", "id", "name")}
)
_PEDIGREE_NAMES = frozenset({"fid", "sid", "familyid"})
_PARENT_NAMES = frozenset({"pat", "mat"})


@dataclass(frozen=True)
class SampleTable:
    """The rows of a file that belong to genotyped samples; row i fills record `records[i]`.

    A sample's first record has the sample's own number, whether or not a row fills it. Further rows
    of samples follow those, and `owners` gives every record's sample.
    """

    table: Table
    records: Ints
    owners: Ints
    n_samples: int
    n_rows_in_file: int
    n_matched_rows: int
    columns: dict[str, int]
    """The columns that are not ids, by name."""
    is_plink: bool
    has_header: bool
    kinds: dict[str, str]
    """What TASSEL's header says of each column: data, factor or covariate."""


def read_sample_table(
    source: str | Sheet, samples: Samples, stem: str, replicates: bool = False
) -> SampleTable:
    """Read and join a table. Columns without a header are named `stem`1, `stem`2 and so on.

    Only with `replicates` may a sample have several rows that differ.
    """
    ids = set(samples.ids or ())
    table, kinds = read_by_sample(source, _ID_NAMES | _PEDIGREE_NAMES, ids)
    _refuse_other_formats(table)
    if table.header is None and _starts_with_header(table, ids):
        table = table.with_header()
    has_header = table.header is not None
    if not has_header:
        table = replace(table, header=_default_header(table, samples, stem))
    family = table.find(["fid", "familyid"])
    has_ids = samples.ids is not None and (has_header or table.keys[0] in ("fid", "id"))
    column = _id_column(table, samples, family) if has_ids else None
    if column is None and not has_header:
        _refuse_decimal_commas(table)
    if column is None:
        rows = positions = _join_by_order(table, samples)
        n_matched = len(rows)
    else:
        rows, positions = _join_by_id(table, samples, column, family)
        n_matched = len(rows)
        rows, positions = _without_copies(table, column, rows, positions, replicates)
    is_further = np.append(False, np.diff(positions) == 0)
    records = np.where(is_further, samples.count - 1 + np.cumsum(is_further), positions)
    owners = np.append(np.arange(samples.count), positions[is_further])
    marks = table.cells[: table.starts.min()].to_pylist()
    is_plink = "iid" in table.keys and (family is not None or "#IID" in marks)
    columns = _value_columns(table, column)
    declared = {name: kinds[at] for name, at in columns.items() if at < len(kinds)}
    return SampleTable(
        table.take(rows),
        records,
        owners,
        samples.count,
        len(table),
        n_matched,
        columns,
        is_plink,
        has_header,
        declared,
    )


def _refuse_other_formats(table: Table) -> None:
    if table.keys[:3] == ["chrom", "pos", "id"] or table.keys[:3] == ["chrom", "start", "end"]:
        raise InputError(
            f"{table.url} lists places in the genome, not samples. "
            "Check which file went to which option."
        )


def _refuse_decimal_commas(table: Table) -> None:
    if (table.separator, table.width) != (",", 2):
        return
    wholes = (cell.removeprefix("-") for cell in table.texts(0))
    if all(map(str.isdigit, [*wholes, *table.texts(1)])):
        raise InputError(
            f"{table.url}, line {table.lines[0]}: {','.join(table.row(0))!r} could be one number "
            "with a decimal comma, or two columns. Save decimals with a point, or separate the "
            "columns with tabs."
        )


def _starts_with_header(table: Table, ids: set[str]) -> bool:
    first = table.row(0)
    if len(table) == 1 or any(cell in ids for cell in first[:2]):
        return False
    names_only = not any(map(is_number, first)) and any(map(is_word, first))
    return names_only or table.first_row_is_header()


def _shared_ids(table: Table, column: int, ids: pa.Array) -> int:
    """How many different genotyped samples a column names."""
    return int(pc.sum(pc.is_in(ids, pc.utf8_lower(table.column(column))), min_count=0).as_py())


def _lower_case_ids(samples: Samples) -> pa.Array:
    return pc.unique(pc.utf8_lower(pa.array(samples.ids or [], pa.large_string())))


def _looks_like_ids(cells: Sequence[str]) -> bool:
    """Text, or whole numbers that never repeat, which few measurements are."""
    if 2 * sum(map(is_word, cells)) > len(cells):
        return True
    return len(set(cells)) == len(cells) >= 10 and all(cell.isdigit() for cell in cells)


def _default_header(table: Table, samples: Samples, stem: str) -> list[str]:
    """Names for the columns of a .fam, FID/IID, id-first or id-less file."""
    leading = [table.texts(index) for index in range(min(2, table.width - 1))]
    ids = _lower_case_ids(samples)
    shared = [_shared_ids(table, index, ids) for index in range(len(leading))] + [0, 0]
    families = set(samples.family_ids or ())
    if _is_fam(table):
        names = ["FID", "IID", "PAT", "MAT", "SEX"]
    elif samples.ids is None and not any(is_word(cells[0]) for cells in leading):
        names = ["FID", "IID"] if leading[1:] and leading[0] == leading[1] else []
    elif len(table) == samples.count and not (
        2 * max(shared) > len(table) or any(map(_looks_like_ids, leading[:1]))
    ):
        names = ["FID", "IID"] if leading[1:] and is_word(leading[1][0]) else []
    elif leading[1:] and (
        leading[0] == leading[1]
        or shared[1] > shared[0]
        or (shared[1] == shared[0] > 0 and families.issuperset(leading[0]))
        or (not shared[0] and _looks_like_ids(leading[1]))
    ):
        names = ["FID", "IID"]
    else:
        names = ["ID"] if leading and (shared[0] or _looks_like_ids(leading[0])) else []
    return names + [f"{stem}{index + 1}" for index in range(table.width - len(names))]


def _is_fam(table: Table) -> bool:
    if table.width < 6:
        return False
    if table.url.lower().removesuffix(".gz").endswith((".fam", ".tfam")):
        return True
    no_parents = set(table.texts(2)) == set(table.texts(3)) == {"0"}
    return no_parents and set(table.texts(4)) <= {"0", "1", "2"} and is_word(table.row(0)[1])


def _id_column(table: Table, samples: Samples, family: int | None) -> int | None:
    """The column of sample ids, or None if the rows can only be taken in order."""
    if (column := table.find(["iid"])) is not None:
        return column
    ids = _lower_case_ids(samples)
    named = [index for index, key in enumerate(table.keys) if key in _ID_NAMES]
    shared = {index: _shared_ids(table, index, ids) for index in named}
    if not any(shared.values()):
        shared = _unnamed_id_columns(table, ids, text_only=bool(named))
    if any(shared.values()):
        return _best_id_column(table, shared)
    if named or family is not None or (table.width > 1 and _looks_like_ids(table.texts(0))):
        return named[0] if named else 0
    # Taking the rows in order is safe only if no column could be ids of other samples.
    texts = (index for index, cell in enumerate(table.row(0)) if is_word(cell))
    return next((index for index in texts if len(set(table.texts(index))) == len(table)), None)


def _unnamed_id_columns(table: Table, ids: pa.Array, text_only: bool) -> dict[int, int]:
    """Other columns that name samples. Whole numbers can match by chance, so must not repeat."""
    found = np.flatnonzero(np.asarray(pc.is_in(pc.utf8_lower(table.cells), ids)))
    starts = np.sort(table.starts)
    found = found[found >= starts[0]]
    offsets = found - starts[np.searchsorted(starts, found, side="right") - 1]
    shared = {}
    for column in np.flatnonzero(np.isin(table.columns, offsets)).tolist():
        cells = table.texts(column)
        count = _shared_ids(table, column, ids)
        needed = 1 if column == 0 else 0.9 * min(len(cells), len(ids))
        numbered = 2 * len(set(cells)) > len(cells) and all(map(str.isdigit, cells))
        if any(map(is_word, cells[:20])) or (numbered and count >= needed and not text_only):
            shared[column] = count
    return shared


def _best_id_column(table: Table, shared: dict[int, int]) -> int:
    best = max(shared, key=lambda column: shared[column])
    for other, count in shared.items():
        if 2 * count > shared[best] and not table.column(other).equals(table.column(best)):
            raise InputError(
                f"{table.url}: both {table.name(best)} and {table.name(other)} hold ids of "
                "genotyped samples, and they disagree. Name the right column IID."
            )
    return best


def _join_by_order(table: Table, samples: Samples) -> Ints:
    lacking = "the genotypes have" if samples.ids is None else "it has"
    if len(table) != samples.count:
        raise InputError(
            f"{table.url} has {len(table):,} rows, but there are {samples.count:,} genotyped "
            f"samples. As {lacking} no sample ids, it needs one row for each sample, in the same "
            "order, with NA for a missing value."
        )
    log.warning("%s: rows are taken in the genotypes' order, as %s no ids", table.url, lacking)
    return np.arange(samples.count)


def _join_by_id(
    table: Table, samples: Samples, column: int, family: int | None
) -> tuple[Ints, Ints]:
    """The rows that match a genotyped sample, and those samples, in the samples' order."""
    families = table.texts(family) if family is not None else []
    found = match_ids(table.texts(column), families, samples, table.url, table.name(column))
    rows = np.flatnonzero(found >= 0)
    rows = rows[np.argsort(found[rows], kind="stable")]
    return rows, found[rows]


def _without_copies(
    table: Table, column: int, rows: Ints, positions: Ints, replicates: bool
) -> tuple[Ints, Ints]:
    """Drop exact copies of a row. Among replicates, equal rows can be real, so all are kept."""
    unique, first, inverse = np.unique(positions, return_index=True, return_inverse=True)
    for row, earlier in zip(rows.tolist(), rows[first][inverse].tolist(), strict=True):
        if row != earlier and table.row(row) != table.row(earlier):
            if replicates:
                return rows, positions
            raise table.fault(
                row,
                column,
                f"is also on line {table.lines[earlier]}, with other values. Give each person one "
                "row. Only `gwfm run` takes replicates.",
            )
    if len(unique) < len(rows):
        log.warning("%s: ignored %d exact copies of a row", table.url, len(rows) - len(unique))
    return rows[first], unique


def _value_columns(table: Table, id_column: int | None) -> dict[str, int]:
    ids = _PEDIGREE_NAMES | (_PARENT_NAMES if {"pat", "mat"} <= set(table.keys) else set())
    columns: dict[str, int] = {}
    for index, key in enumerate(table.keys):
        if index == id_column or key in ids or _is_other_id(table, index):
            continue
        name = " ".join(table.name(index).split())
        if name in columns:
            raise InputError(f"{table.url} has two columns named {name}. Rename one of them.")
        columns[name] = index
    return columns


def _is_other_id(table: Table, column: int) -> bool:
    """A second id, or the row numbers that R and pandas add."""
    key = table.keys[column]
    if key in ("iid", "id", "id1", "id2") or (key in _ID_NAMES and key.endswith("id")):
        return True
    if column > 0 or not re.fullmatch("|x|unnamed0|index|row|no", key):
        return False
    return not key or _looks_like_ids(table.texts(column))
