"""An expression BED, as QTLtools and tensorQTL take it: a row for each trait, with its place."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.samples.columns import MissingCodes, refuse_negative_codes
from gwfm.io.text.files import text_blocks
from gwfm.io.text.layout import name_key
from gwfm.io.text.numbers import is_number, is_word, parse_numbers
from gwfm.io.text.table import AMBIGUOUS, Table, parse_table

_CHROMOSOME_NAMES = ("chr", "chrom", "chromosome", "chromosomename", "seqnames", "xchr", "xchrom")
_START, _END = re.compile("start|left|^s1$"), re.compile("end|stop|right|^s2$")
_ID = re.compile("id$|gene|name|probe|pheno|trait")
_ROW_OF_A_BED = re.compile(r"chr\d+\s+\d+\s+\d+\s")
# Row numbers and the id may come before the chromosome.
_MOST_BEFORE_THE_PLACE = 2
_HEADER_CHARACTERS, _HEADER_LINES, _ROWS_INSPECTED = 1 << 16, 30, 20
_BLOCK_CHARACTERS = 1 << 23
_LAYOUT = "An expression BED has chromosome, start, end and id, and then a column for each sample."


@dataclass(frozen=True)
class ExpressionBed:
    """`places` has chrom, start, end (from 1, inclusive) and group, by the name of each trait."""

    url: str
    samples: list[str]
    places: pd.DataFrame
    values: Floats
    """Shape (traits, samples)."""


@dataclass(frozen=True)
class _Columns:
    chrom: int
    id: int
    group: int
    first_sample: int


def is_expression_bed(url: str) -> bool:
    """One that lacks its header counts too, so that its reader can say so."""
    text = next(text_blocks(url, _HEADER_CHARACTERS), "")
    for line in text.split("\n")[:_HEADER_LINES]:
        separator = "[\t,;|]" if re.search("[\t,;|]", line) else " +"
        keys = map(name_key, re.split(separator, line[:500]))
        if _place_column([key for key in keys if key]) is not None:
            return True
    return _ROW_OF_A_BED.match(text) is not None


def read_expression(url: str, traits: Sequence[str], codes: MissingCodes) -> ExpressionBed:
    """`traits` chooses rows by their ids, with or without a version. None chosen means all."""
    columns, header, places, values = None, None, [], []
    for part in _parts(url):
        columns, header = columns or _find_columns(part), header or part.header
        if part.header != header:
            raise InputError(f"{url} has values in a column with no name. Name or remove it.")
        places.append(_places(part, columns))
        values.append(_values(part, columns.first_sample, codes))
    assert columns is not None and header is not None
    table = pd.concat(places)
    lines = table.pop("line")
    if len(repeated := table.index[table.index.duplicated()].unique()):
        raise InputError(
            f"{url} has the trait {some(repeated)} twice, first on lines "
            f"{some(lines[repeated[0]].astype(str))}. Give each row its own id."
        )
    rows = _chosen(url, table.index.tolist(), traits) if traits else slice(None)
    samples = header[columns.first_sample :]
    return ExpressionBed(url, samples, table.iloc[rows], np.vstack(values)[rows])


def unversioned(name: str) -> str:
    """ENSG00000184983.5 without its version. In AC006.1 or Y74C9A.2 the number is no version."""
    stem, dot, version = name.upper().partition(".")
    return stem if dot and stem.startswith("ENS") and version[:1].isdigit() else name.upper()


def _parts(url: str) -> Iterator[Table]:
    """A transcriptome's cells are too many to hold as text, so the file is parsed in blocks.

    Each is put under the top of the file, which shows the layout, and keeps its lines' numbers.
    """
    top: list[str] = []
    n_read = 0
    for block in text_blocks(url, _BLOCK_CHARACTERS):
        lines = block.removesuffix("\n").split("\n")
        table = parse_table([*top, *[""] * (n_read - len(top)), *lines], url, _CHROMOSOME_NAMES)
        if len(own := table.take(table.lines > n_read)):
            yield own
        top, n_read = top or lines[: table.lines[0]], n_read + len(lines)


def _place_column(keys: list[str]) -> int | None:
    """That of the chromosome, which the start and the end follow."""
    for at, key in enumerate(keys[:-2][: _MOST_BEFORE_THE_PLACE + 1]):
        if key in _CHROMOSOME_NAMES and _START.search(keys[at + 1]) and _END.search(keys[at + 2]):
            return at
    return None


def _find_columns(table: Table) -> _Columns:
    """QTLtools has a group and a strand after the id, and tensorQTL has neither."""
    keys, top = table.keys, table.take(slice(_ROWS_INSPECTED))
    if (chrom := _place_column(keys)) is None:
        raise InputError(
            f"{table.url} has no header that is as wide as its rows. Start it with a line of "
            "#chr, start, end, id and the samples' ids."
        )

    def is_strand(column: int) -> bool:
        return keys[column] in ("strand", "strd") or "+" in top.texts(column)

    def is_text(column: int) -> bool:
        cells = top.texts(column)
        return any(map(is_word, cells)) and not any(map(is_number, cells))

    def could_be_ids(column: int) -> bool:
        cells = top.texts(column)
        numbered = all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
        return numbered or any(map(is_word, cells)) or _ID.search(keys[column]) is not None

    before = [at for at in range(chrom) if keys[at] and (is_text(at) or _ID.search(keys[at]))]
    name = before[0] if before else chrom + 3
    group = first = max(name + 1, chrom + 3)
    if first + 1 < table.width and is_strand(first + 1):
        first += 2
    while first < table.width and (is_text(first) or is_strand(first)):
        first += 1
    if first >= table.width:
        raise InputError(f"{table.url} lists places in the genome, but no samples. {_LAYOUT}")
    if not could_be_ids(name):
        raise table.fault(0, name, f"is a value, where the trait's id should be. {_LAYOUT}")
    return _Columns(chrom, name, group if group < first and not is_strand(group) else name, first)


def _places(table: Table, columns: _Columns) -> pd.DataFrame:
    start, end = (_positions(table, columns.chrom + offset) for offset in (1, 2))
    table.require(columns.chrom + 1, start <= end, "is past the end. Correct it.")
    names = table.texts(columns.id)
    table.require(columns.id, np.array(names) != "", "is no id. Give the trait one.")
    places = {
        "chrom": table.texts(columns.chrom),
        "start": np.maximum(np.minimum(start + 1, end), 1).astype(np.int64),
        "end": np.maximum(end, 1).astype(np.int64),
        "group": table.texts(columns.group),
        "line": table.lines,
    }
    return pd.DataFrame(places, index=names)


def _positions(table: Table, column: int) -> Floats:
    bases = table.numbers(column, whole=True)
    is_whole = (bases >= 0) & (bases < 2**53) & (bases % 1 == 0)
    table.require(column, is_whole, "is not a position in bases. Correct it, or remove the row.")
    return bases


def _values(table: Table, first: int, codes: MissingCodes) -> Floats:
    cells = table.cells.take((table.starts[:, None] + table.columns[first:]).ravel())
    parsed, shape = parse_numbers(cells, table.notation, codes.words), (len(table), -1)
    no_number = "is not a number. Correct it, or give it with --missing if it means no value."
    for wrong, complaint in ((parsed.words, no_number), (parsed.ambiguous, AMBIGUOUS)):
        if wrong.any():
            row, column = divmod(int(wrong.argmax()), table.width - first)
            raise table.fault(row, first + column, complaint)
    values = parsed.values.reshape(shape)
    refuse_negative_codes(table, first, values, codes)
    return np.where(np.isin(values, codes.numbers), np.nan, values)


def _chosen(url: str, names: list[str], wanted: Sequence[str]) -> list[int]:
    """A gene's id chooses every row whose id starts with it, as those of its exons can."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        rows.setdefault(unversioned(name), []).append(row)
    exact = {name: [row] for row, name in enumerate(names)}
    found = {name: exact.get(name) or rows.get(unversioned(name), []) for name in wanted}
    if absent := [name for name, own in found.items() if not own]:
        raise InputError(f"There is no trait named {some(absent)} in {url}. It has {some(names)}.")
    return list(dict.fromkeys(row for own in found.values() for row in own))
