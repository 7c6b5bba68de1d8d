"""Square matrices of signed correlations, bare or with the labels that R and pandas add."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.text.numbers import is_word, parse_numbers
from gwfm.io.text.table import Table, read_table

_BLOCK_CELLS = 1 << 20
_HOW = "Give a square matrix of signed r, as from plink --r square --keep-allele-order."


def read_ld(url: str, variants: Sequence[str] | None = None) -> Floats:
    """The matrix, with NaN kept. One labelled with `variants` is put in their order."""
    table, labels = _without_labels(read_table(url))
    if len(table) != table.width:
        raise InputError(
            f"{url} has {len(table):,} rows and {table.width:,} columns, so it is cut short or "
            f"is not an LD matrix. {_HOW}"
        )
    step = max(1, _BLOCK_CELLS // table.width)
    matrix = np.empty((table.width, table.width))
    for start in range(0, table.width, step):
        matrix[start : start + step] = _numbers(table.take(slice(start, start + step)))
    if labels is None or variants is None or labels == list(variants):
        return matrix
    return _in_order(matrix, labels, variants, url)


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
