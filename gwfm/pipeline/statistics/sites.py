"""The matched statistics as a run stores them: in blocks along each chromosome."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gwfm.pipeline.core.work import Item
from gwfm.pipeline.run.workspace import Workspace
from gwfm.store.folder import Folder

SHELF = "statistics"
VARIANT_COLUMNS = ["variant", "chrom", "position", "effect_allele", "other_allele"]


class SiteBlock(NamedTuple):
    """Rows `start` to `stop`, at positions `first` to `last`. The unplaced have no `chrom`."""

    chrom: str | None
    start: int
    stop: int
    first: int
    last: int


def block_item(shelf: Folder, key: str, block: SiteBlock) -> Item:
    return Item(shelf, f"{key}-{block.start:010d}.parquet")


def write_block(item: Item, table: pa.Table) -> None:
    repeated = ["chrom", "effect_allele", "other_allele", "n", "match"]
    with item.folder.writer(item.name) as handle:
        pq.write_table(table, handle, use_dictionary=repeated, write_statistics=False)


def read_block(item: Item, columns: list[str] | None = None) -> pa.Table:
    content = pa.BufferReader(item.folder.read_bytes(item.name))
    return pq.ParquetFile(content).read(columns, use_threads=False)


_recent_block = lru_cache(maxsize=8)(read_block)


@dataclass(frozen=True)
class MatchedSites:
    """A row for each statistic. `names` are all the panel's chromosomes."""

    shelf: Folder
    key: str
    names: tuple[str, ...]
    blocks: tuple[SiteBlock, ...]

    @cached_property
    def chromosomes(self) -> dict[str, range]:
        sizes = dict.fromkeys(self.names, 0)
        for block in self.blocks:
            if block.chrom is not None:
                sizes[block.chrom] += block.stop - block.start
        stops = np.cumsum(list(sizes.values())).tolist()
        return {name: range(end - sizes[name], end) for name, end in zip(sizes, stops, strict=True)}

    @property
    def n_variants(self) -> int:
        return self.blocks[-1].stop

    @property
    def unplaced(self) -> range:
        return range(self.chromosomes[self.names[-1]].stop, self.n_variants)

    def item(self, block: SiteBlock) -> Item:
        return block_item(self.shelf, self.key, block)

    def rows_in(self, chrom: str, start: int, end: int) -> range:
        own = [b for b in self.blocks if b.chrom == chrom and b.first <= end and start <= b.last]
        if not own:
            return range(0)
        positions = self.table(own[0].start, own[-1].stop)["position"].to_numpy()
        return range(*(own[0].start + np.searchsorted(positions, [start, end + 1])).tolist())

    def table(self, start: int, stop: int) -> pa.Table:
        """Every column of a range that is not empty."""
        own = [block for block in self.blocks if block.start < stop and start < block.stop]
        whole = pa.concat_tables(_recent_block(self.item(block)) for block in own)
        return whole.slice(start - own[0].start, stop - start)

    def variants(self, start: int, stop: int) -> pa.Table:
        return self.table(start, stop).select(VARIANT_COLUMNS)

    def whole_columns(self, *names: str) -> list[NDArray[Any]]:
        whole = pa.concat_tables(read_block(self.item(block), [*names]) for block in self.blocks)
        return [whole[name].to_numpy() for name in names]


@dataclass(frozen=True)
class StatisticsWorkspace(Workspace):
    """Its store is the reference panel."""

    matched: MatchedSites

    @property
    def sites(self) -> MatchedSites:
        return self.matched
