"""A marker matrix with its map, as R and GAPIT write it: a row for each sample or each marker."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Ints
from gwfm.errors import InputError, some
from gwfm.io.annotation.variant_lists import VARIANT_NAMES
from gwfm.io.genotypes import records
from gwfm.io.genotypes.marker_map import (
    CHROMOSOME_NAMES,
    NOT_IN_POSITIONS,
    POSITION_NAMES,
    MarkerMap,
    open_map,
)
from gwfm.io.genotypes.matrix_calls import MatrixCalls, are_codes, by_marker
from gwfm.io.text.layout import name_key
from gwfm.io.text.matrix import MatrixText
from gwfm.io.text.streams import Lines
from gwfm.store.genotypes.source import Block, GenotypeSource, Samples

_CORNER_NAMES = (*VARIANT_NAMES, "taxa", "ind", "iid", "sample", "line", "genotype", "name")


def open_marker_matrix(text: MatrixText, positions: str | None) -> GenotypeSource | None:
    """None if the file holds no genotypes, as far as can be told without a map."""
    url = text.url
    if positions is None:
        fields = pc.list_slice(next(text.batches()).fields, 1).flatten()
        if not _mostly(are_codes(text.numbers(fields))):
            return None
        raise InputError(
            f"{url} looks like a marker matrix, which holds no positions. Give its map with "
            "--positions FILE, with the columns marker, chromosome and position."
        )
    marker_map = open_map(positions)
    top = next(text.batches())
    name_column = _name_column(text, top, marker_map)
    row_names = text.plain(top.column(name_column))
    column_names = text.header[name_column + 1 :]
    if not len(column_names):
        return None
    in_rows, in_header = marker_map.find(row_names) >= 0, marker_map.find(column_names) >= 0
    if _mostly(in_rows) and _mostly(in_header):
        raise InputError(
            f"{url}: {positions} has the names of both its rows ({_examples(row_names)}) and its "
            f"columns ({_examples(column_names)}), so either could be the markers. "
            "Give the samples names that differ from the markers'."
        )
    if marker_map.find(text.header[name_column : name_column + 1])[0] >= 0:
        lack = "column of sample ids" if _mostly(in_header) else "header of sample ids"
        raise InputError(
            f"{url} starts with the marker {text.header[name_column]}, so it has no {lack}. "
            "Add one."
        )
    if in_header.mean() > in_rows.mean():
        return _SampleRows(text, marker_map, name_column)
    source = _MarkerRows(text, marker_map, name_column)
    if not _mostly(in_rows):
        source.check_names()
    return source


class _Matrix(GenotypeSource):
    """What both orientations share: the names of the rows, and the coding of the values."""

    def __init__(
        self, text: MatrixText, marker_map: MarkerMap, name_column: int, first_column: int
    ) -> None:
        self.files = [text.url, marker_map.url]
        self._text = text
        self._map = marker_map
        self._name_column = name_column
        self._column_names = text.names_from(first_column)
        self._calls = MatrixCalls(text, first_column)

    def _row_names(self, lines: Lines) -> pa.StringArray:
        names = self._text.plain(lines.column(self._name_column))
        if "" in (listed := names.to_pylist()):
            raise lines.error(listed.index(""), "the row has no name. Name or remove it.")
        return names

    def _block(self, names: pa.StringArray, found: Ints, calls: Ints) -> Block:
        counts = {NOT_IN_POSITIONS: int(np.count_nonzero(found < 0))}
        return self._calls.block(self._map.markers(names, found), calls, counts)

    def _require_most_in_map(self, n_absent: int, n_markers: int, examples: list[str]) -> None:
        if 2 * n_absent <= n_markers:
            return
        url, map_url = self.files
        cause = f"{n_absent:,} of the {n_markers:,} markers of {url} ({some(examples, 3)}) are not"
        if n_absent == n_markers:
            cause = (
                f"Neither the rows of {url} ({some(examples, 3)}) nor its columns "
                f"({_examples(self._column_names)}) are named"
            )
        raise InputError(
            f"{cause} in {map_url} ({some(self._map.ids, 3)}). "
            "Use the map of this matrix, with the same marker names in both."
        )


class _MarkerRows(_Matrix):
    """A row for each marker, so that a batch of rows is a block."""

    def __init__(self, text: MatrixText, marker_map: MarkerMap, name_column: int) -> None:
        # rrBLUP's layout repeats the map between the markers' names and their genotypes.
        first = name_column + 1
        places = (*CHROMOSOME_NAMES, *POSITION_NAMES)
        while first < len(text.header) and name_key(text.header[first].as_py()) in places:
            first += 1
        super().__init__(text, marker_map, name_column, first)
        self.samples = records.checked_samples(text.url, self._column_names.to_pylist())

    def check_names(self) -> None:
        for _ in self._matched_batches():
            pass

    def blocks(self) -> Iterator[Block]:
        for lines, names, found in self._matched_batches():
            yield self._block(names, found, self._calls.read(lines))

    def _matched_batches(self) -> Iterator[tuple[Lines, pa.StringArray, Ints]]:
        n_absent = n_markers = 0
        examples: list[str] = []
        for lines in self._text.batches():
            names = self._row_names(lines)
            found = self._map.find(names)
            n_absent += int(np.count_nonzero(found < 0))
            n_markers += len(names)
            examples += names.filter(found < 0)[: 4 - len(examples)].to_pylist()
            yield lines, names, found
        self._require_most_in_map(n_absent, n_markers, examples)


class _SampleRows(_Matrix):
    """A row for each sample. No marker is whole before the last row, so all calls are held."""

    def __init__(self, text: MatrixText, marker_map: MarkerMap, name_column: int) -> None:
        super().__init__(text, marker_map, name_column, name_column + 1)
        self._found = marker_map.find(self._column_names)
        absent = self._column_names.filter(self._found < 0)
        self._require_most_in_map(len(absent), len(self._found), absent[:4].to_pylist())
        self.n_variants = len(self._found)
        self.samples = self._read_samples()
        self._held: list[Ints] = []

    def _read_samples(self) -> Samples:
        batches = self._text.leading_fields(self._name_column + 1)
        ids = [name for lines in batches for name in self._row_names(lines).to_pylist()]
        return records.checked_samples(self._text.url, ids)

    def blocks(self) -> Iterator[Block]:
        # Kept until the last block, since the store starts again on dosages or unsorted markers.
        self._held = self._held or list(map(self._calls.read, self._text.batches()))
        for markers, calls in by_marker(self._held, self.samples.count):
            yield self._block(self._column_names[markers], self._found[markers], calls)
        self._held = []


def _name_column(text: MatrixText, top: Lines, marker_map: MarkerMap) -> int:
    """The first column, unless it has R's row names and the real names stand beside it."""
    if text.header[0].as_py() or marker_map.find(text.header[1:2])[0] >= 0:
        return 0
    first, second = text.plain(top.column(0)), text.plain(top.column(1))
    values = text.numbers(second)
    numbered = all(map(str.isdecimal, first.to_pylist()))
    unlike_genotypes = _mostly(~are_codes(values) & ~np.isnan(values))
    is_corner = name_key(text.header[1].as_py()) in _CORNER_NAMES
    if first.equals(second) or (numbered and (unlike_genotypes or is_corner)):
        return 1
    if is_corner:
        # Reading on would give each column its neighbour's name.
        raise InputError(
            f"{text.url}, line {text.header_line}: {text.header[1]} stands above the second "
            "column, and the names of the rows are in the first. Check that the header names "
            "every column."
        )
    return 0


def _mostly(flags: Flags) -> bool:
    return bool(flags.mean() >= 0.5)


def _examples(names: pa.StringArray) -> str:
    return some(names[:4].to_pylist(), 3)
