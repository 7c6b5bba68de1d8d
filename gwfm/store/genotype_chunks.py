"""The store's zarr array of calls, a chunk at a time.

Chunks go straight through zarr's codecs. zarr's own indexing would read a lost chunk as fill
values without a word, and sends the reads of all threads through one event loop.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numcodecs import Blosc, blosc
from numcodecs.checksum32 import CRC32C

from gwfm.arrays import Ints
from gwfm.store.folder import Folder, is_remote
from gwfm.store.genotype_manifest import damaged
from gwfm.store.genotype_source import DOSAGE_SCALE, MISSING_CALL

PADDING = -1
_CHUNK_GENOTYPES = 1 << 20
_MOST_DEFAULT_ROWS = 4096
_REMOTE_REQUESTS = 8
_LEVEL = 1
_COMPRESSOR = Blosc("lz4", _LEVEL, Blosc.BITSHUFFLE)
_CHECKSUM = CRC32C(location="end")
blosc.use_threads = False  # As zarr sets it: the callers' threads are the parallelism.


def default_chunk_variants(n_samples: int) -> int:
    rows = min(max(_CHUNK_GENOTYPES // n_samples, 1), _MOST_DEFAULT_ROWS)
    # Blosc does not shuffle the end of a chunk unless it holds a multiple of 8 calls.
    step = 8 // math.gcd(n_samples, 8)
    return rows - rows % step or rows


@dataclass(frozen=True)
class CallArray:
    """An array (rows, samples) whose chunks each hold `chunk_rows` whole rows."""

    folder: Folder
    chunk_rows: int
    n_samples: int
    dtype: str

    def empty_chunk(self) -> Ints:
        return np.empty((self.chunk_rows, self.n_samples), self.dtype)

    def write_chunk(self, number: int, calls: Ints) -> None:
        content = _CHECKSUM.encode(_COMPRESSOR.encode(calls))
        self.folder.write_bytes(_chunk_name(number), content)

    def read_chunks(self, numbers: Sequence[int]) -> Iterator[Ints]:
        """Each chunk in turn, in one buffer that the next overwrites."""
        calls = self.empty_chunk()
        for number, content in zip(numbers, self._fetch(numbers), strict=True):
            try:
                _COMPRESSOR.decode(_CHECKSUM.decode(content), calls)
            except (RuntimeError, ValueError) as error:
                raise damaged(self.folder.locate(_chunk_name(number)), "corrupt") from error
            yield calls

    def has_chunks(self, count: int) -> bool:
        return set(self.folder.names()).issuperset(map(_chunk_name, range(count)))

    def write_metadata(self, n_chunks: int) -> None:
        scale = 1 if self.dtype == "int8" else DOSAGE_SCALE
        metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [n_chunks * self.chunk_rows, self.n_samples],
            "data_type": self.dtype,
            "chunk_grid": _named("regular", chunk_shape=[self.chunk_rows, self.n_samples]),
            "chunk_key_encoding": _named("default", separator="."),
            "fill_value": PADDING,
            "codecs": [
                _named("bytes", endian="little"),
                _named(
                    "blosc",
                    cname=_COMPRESSOR.cname,
                    clevel=_LEVEL,
                    shuffle="bitshuffle",
                    typesize=np.dtype(self.dtype).itemsize,
                    blocksize=0,
                ),
                {"name": "crc32c"},
            ],
            "dimension_names": ["variants", "samples"],
            "attributes": {"scale": scale, "missing": MISSING_CALL * scale},
        }
        self.folder.write_json("zarr.json", metadata, indent=2)

    def _fetch(self, numbers: Sequence[int]) -> Iterator[bytes]:
        if not is_remote(self.folder.url):
            yield from map(self._fetch_one, numbers)
            return
        with ThreadPoolExecutor(_REMOTE_REQUESTS) as pool:
            yield from pool.map(self._fetch_one, numbers)

    def _fetch_one(self, number: int) -> bytes:
        try:
            return self.folder.read_bytes(_chunk_name(number))
        except FileNotFoundError as error:
            raise damaged(self.folder.locate(_chunk_name(number)), "missing") from error


class CallAppender:
    """Adds rows to a `CallArray`. Threads compress and write while the caller reads on."""

    def __init__(self, array: CallArray) -> None:
        self.array = array
        self.n_rows = 0
        self._chunk = array.empty_chunk()
        threads = _REMOTE_REQUESTS if is_remote(array.folder.url) else 2
        self._pool = ThreadPoolExecutor(threads)
        self._writes: deque[Future[None]] = deque()
        self._most_writes = 4 * threads

    def append(self, calls: Ints) -> None:
        size = self.array.chunk_rows
        while len(calls):
            filled = self.n_rows % size
            piece, calls = calls[: size - filled], calls[size - filled :]
            self.n_rows += len(piece)
            if len(piece) == size:
                self._submit(piece)
                continue
            self._chunk[filled : filled + len(piece)] = piece
            if filled + len(piece) == size:
                self._submit(self._chunk)
                self._chunk = self.array.empty_chunk()

    def pad_to_chunk(self) -> None:
        shape = (-self.n_rows % self.array.chunk_rows, self.array.n_samples)
        self.append(np.broadcast_to(np.array(PADDING, self.array.dtype), shape))

    def finish(self) -> int:
        """Write what is left and the array's metadata. Returns the number of chunks."""
        self.pad_to_chunk()
        for write in self._writes:
            write.result()
        n_chunks = self.n_rows // self.array.chunk_rows
        self.array.write_metadata(n_chunks)
        return n_chunks

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit(self, chunk: Ints) -> None:
        if len(self._writes) == self._most_writes:
            self._writes.popleft().result()
        number = self.n_rows // self.array.chunk_rows - 1
        self._writes.append(self._pool.submit(self.array.write_chunk, number, chunk))


def _chunk_name(number: int) -> str:
    return f"c.{number}.0"


def _named(name: str, **configuration: Any) -> dict[str, Any]:
    return {"name": name, "configuration": configuration}
