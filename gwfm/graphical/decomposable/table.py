"""Discrete variables held as bit sets over rows, and their contingency tables.

Person i has the haplotype rows 2i and 2i + 1. Variables are numbered with the person-level ones
("hubs") first, then the loci in chromosome order.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numba import int64
from numba.extending import intrinsic

from gwfm.arrays import Floats, Ints, Words
from gwfm.jit import bare_kernel

MAX_CELLS = 2**16
MAX_MEMBERS = 16
EVEN_BITS = np.uint64(0x5555555555555555)


class BitTable(NamedTuple):
    """A variable with k levels has k - 1 planes, which flag the rows at levels 1 to k - 1."""

    planes: Words
    first_plane: Ints
    levels: Ints
    rows: int
    all_rows: Words
    x_log_x: Floats
    masks: Words
    cursor: Ints


def pack(flags: Ints) -> Words:
    """(variables, rows) of 0 and 1 to (variables, words)."""
    packed = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(words: Words, rows: int) -> Ints:
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=rows, bitorder="little")


def spread(first_rows: Words) -> Words:
    """Extend flags on people's first haplotypes to their second."""
    return first_rows | (first_rows << np.uint64(1))


def make_table(hubs: Sequence[Ints], alleles: Words, rows: int) -> BitTable:
    """`hubs` hold a level from 0 upwards for each row; `alleles` (loci, words) is copied."""
    hub_levels = [int(codes.max()) + 1 for codes in hubs]
    hub_planes = [
        pack((codes == np.arange(1, count)[:, None]).view(np.uint8))
        for codes, count in zip(hubs, hub_levels, strict=True)
    ]
    levels = np.concatenate([hub_levels, np.full(len(alleles), 2)]).astype(np.int64)
    counts = np.arange(rows + 1.0)
    return BitTable(
        planes=np.concatenate([*hub_planes, alleles]),
        first_plane=np.cumsum(levels - 1) - (levels - 1),
        levels=levels,
        rows=rows,
        all_rows=pack(np.ones((1, rows), np.uint8))[0],
        x_log_x=counts * np.log(np.maximum(counts, 1)),
        masks=np.zeros((MAX_MEMBERS + 1, alleles.shape[1]), np.uint64),
        cursor=np.zeros((MAX_MEMBERS + 1, 4), np.int64),
    )


def _emit_count_bits(_context: Any, word: Any) -> Any:
    """The processor's population count, which numba does not expose."""
    return int64(word), lambda _target, builder, _signature, values: builder.ctpop(values[0])


count_bits = cast(Callable[[np.uint64], int], intrinsic(_emit_count_bits))


@bare_kernel
def tabulate(table: BitTable, members: Ints, size: int, counts: Ints) -> int:
    """Count the rows in each cell of `members[:size]`, the last varying fastest.

    Splits the set of rows by one variable after another, and never enters an empty cell.
    Returns the number of cells.
    """
    masks, cursor, planes = table.masks, table.cursor, table.planes
    cells = 1
    for depth in range(size):
        cells *= table.levels[members[depth]]
    for cell in range(cells):
        counts[cell] = 0
    for word in range(masks.shape[1]):
        masks[0, word] = table.all_rows[word]
    depth, cell, mask, left = 0, 0, 0, table.rows
    level = table.levels[members[0]] - 1
    while True:
        variable = members[depth]
        found, inner = left, mask
        if level > 0:
            found, inner = 0, depth + 1
            plane = table.first_plane[variable] + level - 1
            for word in range(masks.shape[1]):
                inside = masks[mask, word] & planes[plane, word]
                masks[inner, word] = inside
                masks[mask, word] ^= inside
                found += count_bits(inside)
        left -= found
        inner_cell = cell * table.levels[variable] + level
        level -= 1
        if depth == size - 1:
            counts[inner_cell] = found
        elif found > 0:
            cursor[depth, 0], cursor[depth, 1] = cell, mask
            cursor[depth, 2], cursor[depth, 3] = left, level
            depth, cell, mask, left = depth + 1, inner_cell, inner, found
            level = table.levels[members[depth]] - 1
        while left == 0:
            if depth == 0:
                return cells
            depth -= 1
            cell, mask = cursor[depth, 0], cursor[depth, 1]
            left, level = cursor[depth, 2], cursor[depth, 3]
