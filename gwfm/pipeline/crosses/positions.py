"""The stored founder dosages of a cross: a zarr array for each chromosome, in map order."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, starmap

import numpy as np
import pyarrow as pa

from gwfm.arrays import Floats, Ints
from gwfm.pipeline.core.work import Arrays, Item
from gwfm.store.folder import Folder
from gwfm.store.genotypes.calls import CallReader
from gwfm.store.genotypes.source import decode_dosages

_VALUES_A_CHUNK = 1 << 19


def chunk_positions(width: int, n_samples: int) -> int:
    return max(_VALUES_A_CHUNK // (width * n_samples) // 8, 1) * 8


def array_folder(layout: Item, index: int) -> Folder:
    return layout.folder / f"{layout.key}-{index}.zarr"


@dataclass(frozen=True)
class Positions:
    """They stand where a run on genotypes has variants, and are asked for as a store's are.

    `layout` holds each position's name, place and weight in the kinship, and the cross's facts.
    """

    layout: Item

    @cached_property
    def arrays(self) -> Arrays:
        return self.layout.read()

    @cached_property
    def chromosomes(self) -> dict[str, range]:
        stretches = starmap(range, pairwise(self.arrays["bounds"].tolist()))
        return dict(zip(self.arrays["chromosomes"].tolist(), stretches, strict=True))

    @property
    def position(self) -> Ints:
        return self.arrays["position"]

    @property
    def centimorgans(self) -> Floats:
        return self.arrays["centimorgans"]

    @property
    def founders(self) -> list[str]:
        return list(self.arrays["founders"].tolist())

    @property
    def width(self) -> int:
        return int(self.arrays["width"])

    @property
    def n_variants(self) -> int:
        return len(self.position)

    @property
    def unplaced(self) -> range:
        return range(self.n_variants, self.n_variants)

    def rows_in(self, chrom: str, start: int, end: int) -> range:
        """With the position on either side, between which the region's ends are interpolated."""
        rows = self.chromosomes.get(chrom, range(0))
        places = self.position[rows.start : rows.stop]
        first, last = np.searchsorted(places, start, "right") - 1, np.searchsorted(places, end)
        return rows[max(int(first), 0) : int(last) + 1]

    def variants(self, start: int, stop: int) -> pa.Table:
        return self._table.slice(start, stop - start)

    def dosages(self, rows: range, samples: Ints) -> Floats:
        """(rows, `width`, samples)."""
        parts: list[Ints] = [np.empty((0, self.width, int(self.arrays["n_samples"])), np.int16)]
        size = chunk_positions(*parts[0].shape[1:])
        for reader, own in zip(self._readers, self.chromosomes.values(), strict=True):
            start, stop = max(rows.start - own.start, 0), min(rows.stop, own.stop) - own.start
            numbers = list(range(start // size, -(-stop // size))) if start < stop else []
            for number, chunk in zip(
                numbers, reader.chunks(numbers) if numbers else (), strict=True
            ):
                held = chunk.reshape(size, self.width, -1)
                parts.append(held[max(start - number * size, 0) : stop - number * size])
        calls = np.concatenate(parts)
        return decode_dosages(
            calls.take(samples, axis=2) if len(samples) < calls.shape[2] else calls
        )

    @cached_property
    def _readers(self) -> list[CallReader]:
        n_samples, count = int(self.arrays["n_samples"]), len(self.chromosomes)
        rows = self.width * chunk_positions(self.width, n_samples)
        return [
            CallReader(array_folder(self.layout, index), rows, n_samples, shared_among=count)
            for index in range(count)
        ]

    @cached_property
    def _table(self) -> pa.Table:
        labels = np.repeat(self.arrays["chromosomes"], np.diff(self.arrays["bounds"]))
        return pa.table(
            {"variant": self.arrays["variant"], "chrom": labels, "position": self.position}
        )


@lru_cache(maxsize=2)
def open_positions(layout: Item) -> Positions:
    return Positions(layout)
