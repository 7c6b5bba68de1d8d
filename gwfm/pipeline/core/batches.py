"""Ways to cut work into tasks. None depends on the workers, so neither do the results."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from gwfm.arrays import Ints

# Enough rows for BLAS to run at full speed, and few enough cells to stay near the cache.
_READ_CELLS = 2**22
_READ_ROWS = (1024, 8192)
_MOST_READ_CELLS = 2**26
_TABLE_ROWS = 2**18


def split(rows: range, parts: int) -> list[range]:
    """At most `parts` non-empty ranges of nearly equal length."""
    bounds = [rows.start + len(rows) * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(bounds) if stop > start]


def rows_per_read(n_samples: int) -> int:
    rows = min(max(_READ_CELLS // n_samples, _READ_ROWS[0]), _READ_ROWS[1])
    return min(rows, max(_MOST_READ_CELLS // n_samples, 1))


def reads(rows: range, n_samples: int, width: int = 1) -> list[range]:
    """The pieces in which a task reads its variants, or positions that have `width` rows each."""
    return split(rows, max(1, -(-len(rows) * width // rows_per_read(n_samples))))


def light_reads(rows: range, n_samples: int, n_probes: int = 1) -> list[range]:
    """As `reads`, for a pass that only multiplies by a few rows, and so gains from the cache."""
    size = min(max(_READ_CELLS // n_samples, n_probes), rows_per_read(n_samples))
    return split(rows, max(1, -(-len(rows) // size)))


def evenly(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def table_reads(n_variants: int) -> list[range]:
    """The pieces in which the whole variant table is read."""
    return split(range(n_variants), 1 + n_variants // _TABLE_ROWS)


def grouped[Piece, Key: Hashable](
    items: Iterable[Piece], key: Callable[[Piece], Key]
) -> dict[Key, list[Piece]]:
    groups: dict[Key, list[Piece]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def filled[Piece](items: Iterable[Piece], share: Callable[[Piece], float]) -> Iterator[list[Piece]]:
    """Consecutive batches whose shares sum to at most 1, or that hold one larger item."""
    batch: list[Piece] = []
    total = 0.0
    for item in items:
        if batch and total + share(item) > 1:
            yield batch
            batch, total = [], 0.0
        batch.append(item)
        total += share(item)
    if batch:
        yield batch
