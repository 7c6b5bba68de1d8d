"""A large table of numbers with named rows and columns, read a batch of rows at a time."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Floats
from gwfm.errors import InputError
from gwfm.io.text.fields import WHITESPACE, split_fields
from gwfm.io.text.numbers import Notation, parse_numbers
from gwfm.io.text.streams import Lines, whole_lines

_SAMPLED_FIELDS = 1000
_TOP_LINES = 12
_FEWEST_TOP_LINES = 3
_TOP_CHARACTERS = 1 << 17
_QUOTED_SEPARATOR = "\x01"


@dataclass(frozen=True)
class MatrixText:
    """`header` has a name for each field of a row: an empty one above R's row names."""

    url: str
    separator: str
    header: pa.StringArray
    header_line: int

    def batches(self) -> Iterator[Lines]:
        """The rows below the header, each as wide as it. Their fields keep any quotes."""
        width = len(self.header)
        expected = f"the header on line {self.header_line} calls for {width:,}"
        for lines in split_lines(self.url, self.separator, self.header_line + 1):
            fit = lines.widths >= width
            if (lines.widths > width).any():
                extra = pc.list_slice(lines.fields, width)
                filled = pc.not_equal(self.plain(extra.flatten()), "")
                fit[pc.list_parent_indices(extra).filter(filled).to_numpy()] = False
            lines.require_widths(fit, expected)
            yield lines

    def leading_fields(self, count: int) -> Iterator[Lines]:
        """The rows with only their first `count` fields split off, which is far quicker."""
        for lines in split_lines(self.url, self.separator, self.header_line + 1, count):
            lines.require_widths(lines.widths > count, "a name and its genotypes are expected")
            yield lines

    def names_from(self, column: int) -> pa.StringArray:
        if "" in (names := self.header[column:].to_pylist()):
            raise InputError(
                f"{self.url}: column {column + names.index('') + 1} has no name in the header. "
                "Name or remove it."
            )
        return self.header[column:]

    def plain(self, fields: pa.StringArray) -> pa.StringArray:
        return plain_fields(fields, self.separator)

    def numbers(self, fields: pa.StringArray) -> Floats:
        return as_numbers(fields, self.separator)


def as_numbers(fields: pa.StringArray, separator: str = WHITESPACE) -> Floats:
    """NaN for a missing value, and infinity for a field that is no number."""
    if len(fields[:_SAMPLED_FIELDS].unique()) > _SAMPLED_FIELDS // 2:
        with suppress(pa.ArrowInvalid):
            return np.array(fields.cast(pa.float32()))
    # Genotypes have few different values, so each is converted once.
    coded = fields.dictionary_encode()
    # No genotype or kinship reaches a thousand, so a comma within one is a decimal mark.
    distinct = pc.replace_substring(plain_fields(coded.dictionary, separator), ",", ".")
    distinct = distinct.cast(pa.large_string())
    parsed = parse_numbers(distinct, Notation(distinct))
    with np.errstate(over="ignore"):
        values = np.where(parsed.words | parsed.ambiguous, np.inf, parsed.values).astype(np.float32)
    return np.asarray(values.take(coded.indices.to_numpy()))


def read_matrix_text(url: str, comment: str | None = None) -> MatrixText | None:
    """Find the separator and the header, past any title. None if the file is no table.

    A line that starts with `comment` is never the header.
    """
    top = ["" if comment and line.startswith(comment) else line for line in _top_lines(url)]
    if not any(top):
        return None
    fields = split_fields(top, url)
    rows = [fields.row(index) for index in range(len(fields.lines))]
    filled = [sum(map(bool, row)) for row in rows]
    if max(filled, default=0) < 2:
        return None
    separator = fields.separator
    if separator == WHITESPACE and top[fields.lines[-1] - 1].strip().count("\t") > 1:
        separator = "\t"  # Or one name with a space could pass for the name that R leaves out.
    titles = [
        2 * count < max(filled) or (row[0].startswith("#") and len(row) != len(rows[-1]))
        for row, count in zip(rows, filled, strict=True)
    ]
    header_line = int(fields.lines[np.argmin(titles)])
    header = plain_fields(
        next(split_lines(url, separator, header_line)).fields[0].values, separator
    )
    named = np.flatnonzero(pc.binary_length(header).to_numpy())
    below = next(split_lines(url, separator, header_line + 1), None)
    if below is None or not len(named):
        return None
    header = header[: named[-1] + 1]
    # R writes no name above its row names. A separator that ends each row adds a field too.
    longer = below.where(below.widths > len(header))
    beyond = plain_fields(longer.column(len(header)), separator).to_pylist()
    if 2 * len(longer) > len(below) and any(beyond):
        header = pa.concat_arrays([pa.array([""]), header])
    return MatrixText(url, separator, header, header_line) if len(header) > 1 else None


def find_separator(url: str) -> str:
    """By one line below any title, as the rows of a triangle differ in length."""
    last = [line for line in _top_lines(url) if line.strip()][-1:]
    return split_fields(last * 2, url).separator if last else WHITESPACE


def _top_lines(url: str) -> list[str]:
    top: list[str] = []
    n_filled = n_characters = 0
    with closing(whole_lines(url)) as batches:
        for line in (line.as_py() for lines, _ in batches for line in lines):
            top.append(line)
            n_filled += bool(line.strip()) and not line.startswith("#")
            n_characters += len(line)
            if n_filled >= (_FEWEST_TOP_LINES if n_characters > _TOP_CHARACTERS else _TOP_LINES):
                break
    return top


def split_lines(
    url: str, separator: str, first_line: int, splits: int | None = None, trim: bool = False
) -> Iterator[Lines]:
    """The lines that are not blank. `trim` takes separators off their ends."""
    for lines, numbers in whole_lines(url):
        filled = pc.match_substring_regex(lines, r'[^\s,;|"]').to_numpy(zero_copy_only=False)
        keep = filled & (numbers >= first_line)
        if not keep.any():
            continue
        lines, numbers = lines.filter(keep), numbers[keep]
        lines = pc.utf8_rtrim(lines, f"{separator} ") if trim else lines
        if pc.match_substring(lines, '"').true_count:
            hidden = [
                _hide_quoted(line, separator, f"{url}, line {number}")
                for line, number in zip(lines.to_pylist(), numbers, strict=True)
            ]
            lines = pa.array(hidden, pa.string())
        if separator == WHITESPACE:
            fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines), max_splits=splits)
        else:
            fields = pc.split_pattern(lines, separator, max_splits=splits)
        yield Lines(url, fields, numbers)


def _hide_quoted(line: str, separator: str, place: str) -> str:
    """Put a stand-in for separators within quotes. A CSV parser is slow on rows this wide."""
    parts = line.split('"')
    if len(parts) % 2 == 0:
        raise InputError(f"{place}: a quote mark has no partner. Close or remove the quote.")
    quoted = '"'.join(parts[1::2])
    if separator not in quoted:
        return line
    parts[1::2] = quoted.replace(separator, _QUOTED_SEPARATOR).split('"')
    return '"'.join(parts)


def plain_fields(fields: pa.StringArray, separator: str) -> pa.StringArray:
    """Fields without their quotes and outer spaces."""
    fields = pc.utf8_trim_whitespace(fields)
    if pc.starts_with(fields, '"').true_count:
        fields = pc.replace_substring_regex(fields, '^"(.*)"$', r"\1")
        fields = pc.replace_substring(fields, '""', '"')
    return pc.utf8_trim_whitespace(pc.replace_substring(fields, _QUOTED_SEPARATOR, separator))
