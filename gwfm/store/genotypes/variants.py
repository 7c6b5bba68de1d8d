"""The store's variant table: Parquet parts of a fixed number of rows, with unique ids."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gwfm.arrays import Ints

PART_ROWS = 1 << 14


def part_name(number: int) -> str:
    return f"variants/{number:06d}.parquet"


def encode_part(part: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    repetitive = ["chrom", "effect_allele", "other_allele"]
    pq.write_table(
        pa.table(part),
        sink,
        use_dictionary=repetitive,
        column_encoding={"position": "DELTA_BINARY_PACKED"},
        write_statistics=False,
    )
    return bytes(sink.getvalue())


def decode_part(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)


def in_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, cut into parts."""
    waiting: list[pa.RecordBatch] = []
    room = PART_ROWS
    for batch in batches:
        while len(batch) >= room:
            yield pa.concat_batches([*waiting, batch.slice(0, room)])
            batch, waiting, room = batch.slice(room), [], PART_ROWS
        waiting.append(batch)
        room -= len(batch)
    if room < PART_ROWS:
        yield pa.concat_batches(waiting)


class UniqueIds:
    """Renames the second `rs1` to `rs1:dup2`, and so on, in 8 bytes of memory a variant."""

    def __init__(self, batches: Iterable[pa.RecordBatch], n_variants: int) -> None:
        hashes = np.empty(n_variants, np.uint64)
        filled = 0
        for batch in batches:
            hashes[filled : filled + len(batch)] = _hash_ids(batch)
            filled += len(batch)
        hashes.sort()
        self._repeated = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
        self._seen: Counter[str] = Counter()
        self.n_renamed = 0

    def rename(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Call it on the same variants, in the store's order."""
        if not len(self._repeated):
            return batch
        hashes = _hash_ids(batch)
        nearest = self._repeated.take(np.searchsorted(self._repeated, hashes), mode="clip")
        ids = batch["variant"].to_pylist()
        for row in np.flatnonzero(nearest == hashes).tolist():
            self._seen[ids[row]] += 1
            if (copy := self._seen[ids[row]]) > 1:
                ids[row] += f":dup{copy}"
                self.n_renamed += 1
        return batch.set_column(0, "variant", pa.array(ids, pa.string()))


def text_bytes(texts: pa.StringArray) -> tuple[NDArray[np.uint8], Ints]:
    """The texts end to end, and the length of each."""
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return np.frombuffer(content, np.uint8)[ends[0] : ends[-1]], np.diff(ends)


def _hash_ids(batch: pa.RecordBatch) -> NDArray[np.uint64]:
    """Ids with equal hashes are compared as text."""
    return pd.util.hash_array(batch["variant"].to_numpy(zero_copy_only=False), categorize=False)
