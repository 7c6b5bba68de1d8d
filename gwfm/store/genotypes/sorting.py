"""Putting variants in order, with the calls on disk rather than in memory."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from gwfm.arrays import Flags, Ints
from gwfm.store.genotypes.source import VARIANT_SCHEMA, Block, block_rows


def natural_key(label: str) -> tuple[list[str | int], str]:
    """Orders chr2 before chr10, and both before chrX."""
    pieces = re.split(r"([0-9]+)", label.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], label


class BatchFile:
    """Tables of variants in a scratch file, read back by number."""

    def __init__(self, handle: IO[bytes]) -> None:
        self._handle = handle
        self._offsets = [0]

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def append(self, batch: pa.RecordBatch) -> None:
        self._handle.seek(self._offsets[-1])
        self._offsets.append(self._offsets[-1] + self._handle.write(batch.serialize()))

    def __getitem__(self, number: int) -> pa.RecordBatch:
        start, stop = self._offsets[number : number + 2]
        self._handle.seek(start)
        return pa.ipc.read_record_batch(
            pa.py_buffer(self._handle.read(stop - start)), VARIANT_SCHEMA
        )


class Spool:
    """Blocks of one call type, set aside in scratch files."""

    def __init__(self, variants: BatchFile, calls: IO[bytes], n_samples: int, dtype: str) -> None:
        self._variants = variants
        self._calls = calls
        self._n_samples = n_samples
        self._dtype = dtype

    def append(self, block: Block) -> None:
        self._variants.append(block.variants)
        self._calls.write(np.ascontiguousarray(block.calls).data)

    def blocks(self) -> Iterator[Block]:
        """The blocks as they were appended."""
        first = 0
        for number in range(len(self._variants)):
            variants = self._variants[number]
            yield Block(variants, self._read_calls(np.arange(first, first + len(variants))))
            first += len(variants)

    def sorted_blocks(self) -> Iterator[Block]:
        """Each chromosome in one run, by position; ties keep their order."""
        if not len(self._variants):
            return
        variants = pa.concat_batches([self._variants[i] for i in range(len(self._variants))])
        chromosomes = variants["chrom"].dictionary_encode().indices.to_numpy()
        order = np.lexsort((variants["position"].to_numpy(), chromosomes))
        size = block_rows(self._n_samples)
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            yield Block(variants.take(rows), self._read_calls(rows))

    def _read_calls(self, rows: Ints) -> Ints:
        calls = np.empty((len(rows), self._n_samples), self._dtype)
        row_bytes = calls[0].nbytes
        for start, stop in runs(np.diff(rows) != 1):
            self._calls.seek(int(rows[start]) * row_bytes)
            content = self._calls.read((stop - start) * row_bytes)
            calls[start:stop] = np.frombuffer(content, self._dtype).reshape(stop - start, -1)
        return calls


def runs(breaks: Flags) -> Iterator[tuple[int, int]]:
    """The (start, stop) of each run in n items, given n - 1 flags for a break after the item."""
    return pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1])


@contextmanager
def batch_file() -> Iterator[BatchFile]:
    # A file with no name vanishes even if the process is killed.
    with tempfile.TemporaryFile() as handle:
        yield BatchFile(handle)


@contextmanager
def spool(n_samples: int, dtype: str) -> Iterator[Spool]:
    with batch_file() as variants, tempfile.TemporaryFile() as calls:
        yield Spool(variants, calls, n_samples, dtype)
