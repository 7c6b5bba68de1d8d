"""The store's zarr array of calls, (rows, samples), whose chunks each hold whole rows."""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from gwfm.arrays import Ints
from gwfm.store.folder import Folder, is_remote
from gwfm.store.genotypes.manifest import damaged
from gwfm.store.genotypes.source import DOSAGE_SCALE, MISSING_CALL

PADDING = -1
_CHUNK_GENOTYPES = 1 << 20
# With fewer rows, a biobank's chunks would be millions of files.
_FEWEST_DEFAULT_ROWS, _MOST_DEFAULT_ROWS = 16, 4096
_REMOTE_REQUESTS = 8
# The search for signals returns to the same few variants again and again.
_CACHED_GENOTYPES = 1 << 25
_GENOTYPES_A_WRITE = 1 << 23


def default_chunk_variants(n_samples: int) -> int:
    rows = min(max(_CHUNK_GENOTYPES // n_samples, _FEWEST_DEFAULT_ROWS), _MOST_DEFAULT_ROWS)
    # Blosc does not shuffle the end of a chunk unless it holds a multiple of 8 calls.
    step = 8 // math.gcd(n_samples, 8)
    return rows - rows % step or rows


class CallReader:
    def __init__(
        self, folder: Folder, chunk_rows: int, n_samples: int, shared_among: int = 1
    ) -> None:
        """The cache's room is `shared_among` so many readers."""
        self._folder = folder
        room = _CACHED_GENOTYPES // (chunk_rows * n_samples * shared_among)
        self._chunk = lru_cache(room)(self._read_chunk)

    def chunks(self, numbers: list[int]) -> Iterator[Ints]:
        """Each in turn. They must not be changed."""
        with ThreadPoolExecutor(_REMOTE_REQUESTS) as pool:
            yield from (pool.map if is_remote(self._folder.url) else map)(self._chunk, numbers)

    def has_chunks(self, count: int) -> bool:
        return set(self._folder.names()) >= {"zarr.json", *map(_chunk_name, range(count))}

    @cached_property
    def _array(self) -> zarr.Array[Any]:
        with self._folder.explaining("read"):
            try:
                return zarr.open_array(**self._folder.zarr_location, mode="r", zarr_format=3)
            except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
                raise damaged(self._folder.locate("zarr.json"), "missing or corrupt") from error

    def _read_chunk(self, number: int) -> Ints:
        url = self._folder.locate(_chunk_name(number))
        with self._folder.explaining("read"):
            try:
                calls = np.asarray(self._array.blocks[number])
            except (RuntimeError, ValueError) as error:
                raise damaged(url, "corrupt") from error
        # zarr gives the fill value for a lost chunk, and padding only ever ends a real one.
        if calls[0, 0] == PADDING:
            raise damaged(url, "missing")
        return calls


class CallAppender:
    """Adds rows to a new array. zarr compresses and writes while the caller reads on."""

    def __init__(self, folder: Folder, chunk_rows: int, n_samples: int, dtype: str) -> None:
        self.chunk_rows, self.n_rows = chunk_rows, 0
        self._folder = folder
        scale = 1 if dtype == "int8" else DOSAGE_SCALE
        with folder.explaining("written"):
            self._array = zarr.create_array(
                **folder.zarr_location,
                shape=(0, n_samples),
                dtype=dtype,
                chunks=(chunk_rows, n_samples),
                chunk_key_encoding={"name": "default", "separator": "."},
                fill_value=PADDING,
                compressors=[
                    BloscCodec(cname="lz4", clevel=1, shuffle="bitshuffle"),
                    Crc32cCodec(),
                ],
                dimension_names=["variants", "samples"],
                attributes={"scale": scale, "missing": MISSING_CALL * scale},
                zarr_format=3,
                config={"write_empty_chunks": True},
            )
        rows = chunk_rows * max(_GENOTYPES_A_WRITE // (chunk_rows * n_samples), 1)
        self._batch = np.empty((rows, n_samples), dtype)
        self._pool = ThreadPoolExecutor(1)
        self._writes: deque[Future[None]] = deque()

    def append(self, calls: Ints) -> None:
        while len(calls):
            filled = self.n_rows % len(self._batch)
            piece, calls = np.split(calls, [len(self._batch) - filled])
            self._batch[filled : filled + len(piece)] = piece
            self.n_rows += len(piece)
            if filled + len(piece) == len(self._batch):
                self._writes.append(self._pool.submit(self._write, self._batch))
                self._batch = np.empty_like(self._batch)
            if len(self._writes) > 2:
                self._writes.popleft().result()

    def pad_to_chunk(self) -> None:
        shape = (-self.n_rows % self.chunk_rows, self._batch.shape[1])
        self.append(np.broadcast_to(np.array(PADDING, self._batch.dtype), shape))

    def finish(self) -> int:
        """Write what is left. Returns the number of chunks."""
        self.pad_to_chunk()
        for write in self._writes:
            write.result()
        self._write(self._batch[: self.n_rows % len(self._batch)])
        return self.n_rows // self.chunk_rows

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _write(self, calls: Ints) -> None:
        with self._folder.explaining("written"):
            self._array.append(calls)


def _chunk_name(number: int) -> str:
    return f"c.{number}.0"
