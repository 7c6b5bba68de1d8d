"""Kinship as text: a square or a triangle, with or without names, or a list of pairs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError
from gwfm.io.text.matrix import as_numbers, find_separator, plain_fields, split_lines
from gwfm.io.text.numbers import is_number, is_word
from gwfm.io.text.streams import Lines

Entries = tuple[Ints, Ints, Floats]
"""Rows, columns and values."""

_PAIR_WIDTHS = (3, 4)


@dataclass(frozen=True)
class KinshipText:
    """The numbers start in the field `first_column` of the line `first_line`."""

    url: str
    separator: str
    first_line: int
    first_column: int
    size: int
    labels: list[str] | None
    is_symmetric: bool
    """Whether each pair is given once, as in a triangle or a list."""
    is_list: bool = False

    def entries(self) -> Iterator[Entries]:
        row, index = 0, {label: at for at, label in enumerate(self.labels or ())}
        for lines in _rows(self.url, self.separator, self.first_line):
            fields = pc.list_slice(lines.fields, self.first_column)
            counts = fields.value_lengths().to_numpy()
            owners = np.repeat(np.arange(len(lines)), counts)
            values = as_numbers(fields.flatten(), self.separator)
            if np.isinf(values).any():
                at = int(np.isinf(values).argmax())
                cell = fields.flatten()[at].as_py()[:40]
                raise lines.error(owners[at], f"{cell!r} is not a number. Correct or remove it.")
            if self.is_list:
                pair = (_names(lines, column, self.separator) for column in (0, 1))
                rows, columns = (np.array([index[name] for name in names]) for names in pair)
                yield rows, columns, values
            else:
                yield (
                    row + owners,
                    np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners],
                    values,
                )
            row += len(lines)


def read_kinship_text(url: str, n_samples: int) -> KinshipText:
    """Find the layout in one pass that keeps only each row's width and first field."""
    separator = find_separator(url)
    numbers, widths, firsts = [], [], []
    top: dict[int, list[str]] = {}
    for lines in _rows(url, separator, 1):
        for at in range(min(len(lines), 12 - len(top))):
            top[len(top)] = plain_fields(lines.fields[at].values, separator).to_pylist()
        numbers += lines.numbers.tolist()
        widths += lines.widths.tolist()
        firsts += _names(lines, 0, separator)
    if not widths:
        raise InputError(f"{url} is empty. Check the step that wrote it.")
    width = widths[-1]
    if len(widths) > width + 2 and width in _PAIR_WIDTHS and widths[-2] == width:
        start = next((at for at in top if widths[at] == width and is_number(top[at][-1])), 0)
        return _list(url, separator, numbers[start], width)
    for labelled in (0, 1):
        size = width - labelled
        if 1 < size <= len(widths) and widths[-size:] == list(range(1 + labelled, width + 1)):
            names = firsts[-size:] if labelled else None
            return KinshipText(url, separator, numbers[-size], labelled, size, names, True)
    # Above the rows there may be a title, TASSEL's count of samples, or the columns' names.
    start = next((at for at in top if widths[at] >= width - 1 and any(top[at][1:])), 0)
    head = top[start]
    is_short = widths[start] == width - 1
    has_header = is_short or not head[0] or any(map(is_word, head[1:]))
    if len(widths) - start == width + 1 and len(set(head)) == width:
        has_header = has_header or all(map(str.isdecimal, head))
    elif len(widths) - start == width and is_word(head[0]):
        has_header = True
    start += has_header
    size = len(widths) - start
    if not size:
        raise InputError(f"{url} has a header but no rows. Check the step that wrote it.")
    has_names = is_short or not head[0] or is_word(firsts[-1]) or size == width - 1 >= n_samples
    _require_square(url, widths[start:], numbers[start:], width - has_names, has_names)
    labels = _labels(
        url, firsts[start:] if has_names else None, head[-size:] if has_header else None
    )
    return KinshipText(url, separator, numbers[start], int(has_names), size, labels, False)


def _rows(url: str, separator: str, first_line: int) -> Iterator[Lines]:
    for lines in split_lines(url, separator, first_line, trim=True):
        is_comment = pc.match_substring_regex(lines.column(0), "^#(#|$|[^#]* )")
        if len(lines := lines.where(~is_comment.to_numpy(zero_copy_only=False))):
            yield lines


def _names(lines: Lines, column: int, separator: str) -> list[str]:
    return list(plain_fields(lines.column(column), separator).to_pylist())


def _list(url: str, separator: str, first_line: int, width: int) -> KinshipText:
    """Two ids and a value. GCTA's .grm.gz has a count of variants before the value."""
    names: dict[str, None] = {}
    for lines in _rows(url, separator, first_line):
        lines.require_widths(lines.widths == width, "two ids and their kinship are expected")
        names |= dict.fromkeys(_names(lines, 0, separator) + _names(lines, 1, separator))
    return KinshipText(url, separator, first_line, width - 1, len(names), list(names), True, True)


def _require_square(url: str, widths: list[int], lines: list[int], size: int, names: bool) -> None:
    needed = f"a square matrix for {size:,} samples needs that many"
    for line, width in zip(lines, widths, strict=True):
        if width != size + names:
            usual = max(set(widths), key=widths.count) - names
            line, width = (line, width) if usual == size else (lines[-1], widths[-1])
            raise InputError(
                f"{url}, line {line}: {width - names:,} values, where other rows have {usual:,}. "
                "Check that the file is whole."
            )
    if len(widths) != size:
        raise InputError(f"{url} has {len(widths):,} rows, where {needed}. Check that it is whole.")


def _labels(url: str, rows: list[str] | None, columns: list[str] | None) -> list[str] | None:
    """R respells the names of columns, and numbers rows and columns that have none."""
    if rows and columns and rows != columns and sorted(rows) == sorted(columns):
        raise InputError(f"{url} has its rows and columns in different orders. Sort both alike.")
    if columns and columns == [f"V{number + 1}" for number in range(len(columns))]:
        columns = None
    if rows and columns and rows != columns and rows == [str(n + 1) for n in range(len(rows))]:
        return columns
    return rows or columns
