"""Square or triangular matrices of signed r, bare or with the labels that R and pandas add."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.text.fields import split_fields
from gwfm.io.text.files import read_lines
from gwfm.io.text.numbers import Notation, is_word, parse_numbers
from gwfm.io.text.table import Table, parse_table

_BLOCK_CELLS = 1 << 20
_DIAGONAL = re.compile(r"1(?:[.,]0+(?:[eE]\+0+)?)?|0[.,]999\d*|-?(?i:nan?)")
_HOW = "Give a square matrix of signed r, as from plink --r square."


@dataclass(frozen=True)
class LdMatrix:
    values: Floats
    """With NaN kept."""
    counted: dict[str, str] = field(default_factory=dict)
    """Each variant's counted allele, from labels such as rs1_A, as PLINK's .raw has them."""


def read_ld(url: str, variants: Sequence[str] | None = None) -> LdMatrix:
    """A matrix that is labelled with `variants` is put in their order."""
    lines = read_lines(url)
    if (triangle := _ragged_triangle(lines, url)) is not None:
        return LdMatrix(_mirrored(triangle))
    table, labels = _without_labels(parse_table(lines, url))
    if len(table) != table.width:
        raise InputError(
            f"{url} has {len(table):,} rows and {table.width:,} columns, so it is cut short or "
            f"is not an LD matrix. {_HOW}"
        )
    step = max(1, _BLOCK_CELLS // table.width)
    matrix: Floats = np.empty((table.width, table.width))
    for start in range(0, table.width, step):
        matrix[start : start + step] = _numbers(table.take(slice(start, start + step)))
    matrix = _mirrored(matrix)
    if labels is None or variants is None or labels == list(variants):
        return LdMatrix(matrix)
    counted = {name: allele for name, _, allele in (label.rpartition("_") for label in labels)}
    if len(counted) == len(labels) and set(variants) <= set(counted):
        return LdMatrix(_in_order(matrix, list(counted), variants, url), counted)
    return LdMatrix(_in_order(matrix, labels, variants, url))


def _ragged_triangle(lines: Sequence[str], url: str) -> Floats | None:
    """Rows of 1, 2, 3, ... values, or the reverse, as from plink --r triangle."""
    rows = [row for line in lines if (row := line.strip(" \t,;"))]
    if len(rows) < 2 or not any(map(_DIAGONAL.fullmatch, (rows[0], rows[-1]))):
        return None
    fields = split_fields(rows, url, is_ragged=True)
    widths, rising = np.diff(fields.starts), np.arange(1, len(rows) + 1)
    is_lower = np.array_equal(widths, rising)
    if not is_lower and not np.array_equal(widths, rising[::-1]):
        return None
    parsed = parse_numbers(fields.cells, Notation(fields.cells))
    if (faulty := parsed.words | parsed.ambiguous).any():
        cell = pc.filter(fields.cells, faulty)[0].as_py()
        raise InputError(f"{url}: {cell[:60]!r} is not a correlation. {_HOW}")
    matrix, lower = np.zeros((len(rows), len(rows))), np.tri(len(rows), dtype=bool)
    matrix[lower if is_lower else lower.T] = parsed.values
    return matrix


def _mirrored(matrix: Floats) -> Floats:
    """Fill a triangle that holds only zeros or gaps, as from plink --r square0, from the other."""
    for half in (matrix, matrix.T):
        if not any(np.nan_to_num(row[index + 1 :]).any() for index, row in enumerate(half)):
            for index, row in enumerate(half):
                row[index + 1 :] = half[index + 1 :, index]
            break
    return matrix


def _is_count(cells: Sequence[str]) -> bool:
    """Whether cells run 0, 1, 2 or 1, 2, 3, as labels do and correlations cannot."""
    runs = ([str(first + index) for index in range(len(cells))] for first in (0, 1))
    return len(cells) > 1 and cells[-1] not in ("0", "1") and list(cells) in runs


def _without_labels(table: Table) -> tuple[Table, list[str] | None]:
    labels = None
    if table.header is None and len(table) > 1:
        top = table.row(0)
        names = top if top[0] else top[1:]
        if all(map(is_word, names)) or _is_count(names):
            table = table.with_header()
    if {"snpa", "ida"} & set(table.keys):
        raise InputError(f"{table.url} lists pairs of variants. {_HOW}")
    if table.header:
        labels = table.header[-len(table) :]
    first = table.texts(0)
    unnamed = table.header is not None and not table.header[0]
    if table.width == len(table) + 1 and (unnamed or all(map(is_word, first)) or _is_count(first)):
        table = replace(table, columns=table.columns[1:])
        if labels and set(labels) == set(first) and labels != first:
            raise InputError(f"{table.url} has its rows and columns in different orders.")
        labels = labels if labels and _is_count(first) else first
    return replace(table, header=None), labels


def _numbers(block: Table) -> Floats:
    cells = block.cells.take((block.starts[:, None] + block.columns).ravel())
    parsed = parse_numbers(cells, block.notation)
    if (faulty := parsed.words | parsed.ambiguous).any():
        row, column = divmod(int(np.argmax(faulty)), block.width)
        raise block.fault(row, column, f"is not a correlation. {_HOW}")
    return parsed.values.reshape(len(block), block.width)


def _in_order(matrix: Floats, labels: list[str], variants: Sequence[str], url: str) -> Floats:
    position = {label: index for index, label in enumerate(labels)}
    absent = [variant for variant in variants if variant not in position]
    # Labels such as V1 or 0 say nothing about the order.
    if len(absent) == len(variants) or _is_count(labels):
        return matrix
    if absent or len(position) < len(labels):
        in_place = (a == b or b not in position for a, b in zip(labels, variants, strict=False))
        if len(labels) == len(variants) and all(in_place):
            return matrix
        raise InputError(
            f"The labels in {url} do not match the statistics: it "
            + (f"lacks {some(absent)}" if absent else "repeats some variants")
            + ". Give the same variants in both files."
        )
    order = [position[variant] for variant in variants]
    return matrix[np.ix_(order, order)]
