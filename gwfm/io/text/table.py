"""The reader behind every text table: rows of equal width, with or without a header."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError
from gwfm.io.text.fields import Fields, split_fields
from gwfm.io.text.files import read_lines
from gwfm.io.text.layout import find_layout, name_key
from gwfm.io.text.numbers import Notation, is_number, is_word, parse_numbers, parse_whole_numbers

AMBIGUOUS = (
    "is ambiguous: the mark could be a decimal point or group thousands, and nothing else in the "
    "file settles it. Save the numbers with a point for decimals and no thousands separator."
)


@dataclass(frozen=True)
class Sheet:
    """The lines of a table that is part of another file. `url` names it in messages."""

    url: str
    lines: list[str]


@dataclass(frozen=True)
class Table:
    """Text cells. The cell in row i and column j is `cells[starts[i] + columns[j]]`."""

    url: str
    header: list[str] | None
    cells: pa.Array
    starts: Ints
    columns: Ints
    lines: Ints
    notation: Notation
    separator: str

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def width(self) -> int:
        return len(self.columns)

    @cached_property
    def keys(self) -> list[str]:
        return [name_key(name) for name in self.header or ()]

    def find(self, keys: Sequence[str]) -> int | None:
        """The column with the first of these names that the header has."""
        key = next((key for key in keys if key in self.keys), None)
        if key is None:
            return None
        if self.keys.count(key) > 1:
            raise InputError(f"{self.url} has several columns named {key}. Keep one of them.")
        return self.keys.index(key)

    def column(self, index: int) -> pa.Array:
        return self.cells.take(self.starts + self.columns[index])

    def texts(self, index: int) -> list[str]:
        return list(self.column(index).to_pylist())

    def row(self, index: int) -> list[str]:
        return list(self.cells.take(self.starts[index] + self.columns).to_pylist())

    def take(self, rows: Ints | Flags | slice) -> Table:
        return replace(self, starts=self.starts[rows], lines=self.lines[rows])

    def name(self, column: int) -> str:
        return (self.header[column] if self.header else "") or f"column {column + 1}"

    def fault(self, row: int, column: int, complaint: str) -> InputError:
        """An error that points at one cell."""
        cell = self.cells[self.starts[row] + self.columns[column]].as_py()
        place = f"{self.url}, line {self.lines[row]}"
        return InputError(f"{place}: {cell[:60]!r} in {self.name(column)} {complaint}")

    def require(self, column: int, valid: Flags, complaint: str) -> None:
        """Stop at the first row that is not valid."""
        if not valid.all():
            raise self.fault(int(np.argmin(valid)), column, complaint)

    def first_row_is_header(self) -> bool:
        """Whether the first row has a word above a column of numbers."""
        below = [self.row(index) for index in range(1, min(len(self), 6))]
        return any(
            is_word(cell) and sum(is_number(row[index]) - is_word(row[index]) for row in below) > 0
            for index, cell in enumerate(self.row(0))
        )

    def with_header(self) -> Table:
        """The table with its first row taken as the header."""
        return replace(self.take(slice(1, None)), header=self.row(0))

    def numbers(self, column: int, whole: bool = False, missing: Collection[str] = ()) -> Floats:
        """A column that may hold only numbers and missing values, which become NaN."""
        parse = parse_whole_numbers if whole else partial(parse_numbers, missing=missing)
        parsed = parse(self.column(column), self.notation)
        self.require(column, ~parsed.ambiguous, AMBIGUOUS)
        self.require(column, ~parsed.words, "is not a number. Correct it.")
        return parsed.values


def read_table(url: str, known: Collection[str] = ()) -> Table:
    """Read a table, skipping titles, comments, empty rows and empty columns.

    A row near the top that holds one of the `known` names, given as `name_key` writes them, is
    the header. Without one, `header` is None and the caller decides about the first row.
    """
    return parse_table(read_lines(url), url, known)


def parse_table(
    lines: Sequence[str], url: str, known: Collection[str] = (), bare_ids: bool = False
) -> Table:
    """With `bare_ids`, a row that ends after its id has missing values."""
    fields = split_fields(lines, url)
    layout = find_layout(fields, known, url, bare_ids)
    starts, header = fields.starts[layout.rows], layout.header
    if len(bare := np.flatnonzero(np.diff(fields.starts)[layout.rows] < layout.width)):
        rows = (fields.row(row) + [""] * layout.width for row in layout.rows[bare])
        padded = pa.array([cell for row in rows for cell in row[: layout.width]], fields.cells.type)
        starts[bare] = len(fields.cells) + layout.width * np.arange(len(bare))
        fields = replace(fields, cells=pa.concat_arrays([fields.cells, padded]))
    columns = np.flatnonzero([_is_used(fields, starts, header, i) for i in range(layout.width)])
    if header is not None:
        header = [header[index] for index in columns]
    notation = Notation(fields.cells)
    return Table(
        url,
        header,
        fields.cells,
        starts,
        columns,
        fields.lines[layout.rows],
        notation,
        fields.separator,
    )


def _is_used(fields: Fields, starts: Ints, header: list[str] | None, column: int) -> bool:
    if (header and header[column]) or fields.cells[starts[0] + column].as_py():
        return True
    return bool(pc.any(pc.not_equal(fields.cells.take(starts + column), "")).as_py())
