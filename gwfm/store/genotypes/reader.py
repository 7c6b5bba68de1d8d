"""Reading a genotype store."""

import json
import os
from bisect import bisect_left
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwfm.arrays import Ints
from gwfm.errors import InputError
from gwfm.store.folder import Folder
from gwfm.store.genotypes.calls import CallReader
from gwfm.store.genotypes.manifest import (
    MANIFEST,
    SEXES,
    Manifest,
    checksum,
    damaged,
    is_store,
    parse_manifest,
)
from gwfm.store.genotypes.source import CENTIMORGANS, VARIANT_SCHEMA, Samples, decode_dosages
from gwfm.store.genotypes.variants import PART_ROWS, decode_part, part_name

_CACHED_PARTS = 16
_GENOTYPES_IN_A_DASK_CHUNK = 1 << 24


class GenotypeStore:
    """Genotypes with one row a variant: by chromosome, then position, and the unplaced last.

    Attributes:
        chromosomes: The rows of each chromosome, in natural order.
        unplaced: The rows of the variants that have no position.
        digest: A hash of the samples, variants and calls, whatever the format or chunk size.
        counts: What the import noticed, as {description: number of variants}.
    """

    def __init__(self, url: str, manifest: Manifest) -> None:
        self.url = url
        self.manifest = manifest
        self.n_samples = manifest.n_samples
        self.digest = manifest.digest
        self.chromosome_lengths = manifest.chromosome_lengths
        self.build = manifest.build
        self.unit = CENTIMORGANS if manifest.build == CENTIMORGANS else "bp"
        self.counts = manifest.counts
        self._first_rows = [0, *accumulate(each.n_variants for each in manifest.stretches)]
        self.n_variants = self._first_rows[-1]
        self.chromosomes: dict[str, range] = {}
        self.last_positions: dict[str, int] = {}
        self.unplaced = range(self.n_variants, self.n_variants)
        for stretch, first in zip(manifest.stretches, self._first_rows, strict=False):
            rows = range(first, first + stretch.n_variants)
            if stretch.chrom is None:
                self.unplaced = rows
            else:
                self.chromosomes[stretch.chrom] = rows
                self.last_positions[stretch.chrom] = stretch.last_position
        self._data = Folder(url) / manifest.data_folder
        self._calls = CallReader(self._data / "calls", manifest.chunk_variants, self.n_samples)
        array_rows = [each.array_row for each in manifest.stretches]
        self._shifts = np.subtract(array_rows, self._first_rows[:-1])
        self._part = lru_cache(_CACHED_PARTS)(self._read_part)

    def __repr__(self) -> str:
        return f"<GenotypeStore {self.url}: {self.n_variants} variants, {self.n_samples} samples>"

    def __reduce__(self) -> tuple[Any, ...]:
        return open_store, (self.url,)

    @cached_property
    def samples(self) -> Samples:
        has_sexes = SEXES in self.manifest.checksums
        sexes = json.loads(self._read_checked(SEXES)) if has_sexes else None
        return Samples(**json.loads(self._read_checked("samples.json")), sexes=sexes)

    def dosages(self, start: int, stop: int) -> NDArray[np.float32]:
        """Copies of the effect allele, (stop - start, samples), with NaN for missing."""
        self._check_rows(start, stop)
        return self.dosages_at(np.arange(start, stop))

    def dosages_at(self, rows: Ints) -> NDArray[np.float32]:
        """As `dosages`, for scattered rows in any order."""
        self._check_rows(int(rows.min(initial=0)), int(rows.max(initial=-1)) + 1)
        owners = np.searchsorted(self._first_rows, rows, side="right") - 1
        numbers, offsets = np.divmod(rows + self._shifts[owners], self.manifest.chunk_variants)
        order = np.argsort(numbers, kind="stable")
        wanted, firsts = np.unique(numbers[order], return_index=True)
        calls = np.empty((len(rows), self.n_samples), self.manifest.dtype)
        chunks = self._calls.chunks(wanted.tolist())
        for chunk, own in zip(chunks, np.split(order, firsts[1:]), strict=False):
            calls[own] = chunk[offsets[own]]
        return decode_dosages(calls)

    def to_dask(self) -> Any:
        """All of `dosages`, (variants, samples), as a Dask array."""
        import dask.array as da

        chunk = self.manifest.chunk_variants
        size = chunk * max(_GENOTYPES_IN_A_DASK_CHUNK // (chunk * self.n_samples), 1)
        rows = da.arange(self.n_variants, chunks=size)
        shape, meta = (rows.chunks[0], (self.n_samples,)), np.empty((0, 0), np.float32)
        name = f"dosages-{self.manifest.data_folder}-{checksum(os.fsencode(self.url))}"
        return rows.map_blocks(self.dosages_at, new_axis=1, chunks=shape, meta=meta, name=name)

    def variants(self, start: int, stop: int) -> pa.Table:
        """Columns variant, chrom, position (0 if unplaced), effect_allele and other_allele."""
        self._check_rows(start, stop)
        if start == stop:
            return VARIANT_SCHEMA.empty_table()
        parts = map(self._part, range(start // PART_ROWS, (stop - 1) // PART_ROWS + 1))
        return pa.concat_tables(parts).slice(start % PART_ROWS, stop - start)

    def rows_in(self, chrom: str, start: int, end: int) -> range:
        """The rows with start <= position <= end. Empty for a chromosome that is not here."""
        rows = self.chromosomes.get(chrom)
        if rows is None:
            return range(0)
        first = self._first_row_from(rows, start)
        return range(first, max(first, self._first_row_from(rows, end + 1)))

    def has_all_files(self) -> bool:
        parts = {f"variants/{name}" for name in (self._data / "variants").names()}
        present = parts.union(self._data.names())
        return present >= self.manifest.checksums.keys() and self._calls.has_chunks(
            self.manifest.n_chunks
        )

    def _first_row_from(self, rows: range, position: int) -> int:
        """The first of a chromosome's rows at or after a position, from one part of the table."""
        first_part, last_part = rows.start // PART_ROWS, (rows.stop - 1) // PART_ROWS
        starts = self.manifest.part_first_positions
        part = bisect_left(starts, position, first_part + 1, last_part + 1) - 1
        start, stop = (max(rows.start, part * PART_ROWS), min(rows.stop, (part + 1) * PART_ROWS))
        positions = self.variants(start, stop)["position"].to_numpy()
        return start + int(np.searchsorted(positions, position))

    def _check_rows(self, start: int, stop: int) -> None:
        if not 0 <= start <= stop <= self.n_variants:
            raise IndexError(f"rows {start} to {stop} of a store with {self.n_variants} variants")

    def _read_part(self, number: int) -> pa.Table:
        return decode_part(self._read_checked(part_name(number)))

    def _read_checked(self, name: str) -> bytes:
        try:
            content = self._data.read_bytes(name)
        except FileNotFoundError as error:
            raise damaged(self._data.locate(name), "missing") from error
        if checksum(content) != self.manifest.checksums[name]:
            raise damaged(self._data.locate(name), "corrupt")
        return content


def open_store(url: str | os.PathLike[str]) -> GenotypeStore:
    """Open the store that `gwfm import` wrote at a path or URL. Any thread may read from it."""
    url = os.fspath(url)
    try:
        content = Folder(url).read_bytes(MANIFEST)
    except (FileNotFoundError, NotADirectoryError) as error:
        state = "an import that did not finish" if is_store(url) else "not a genotype store"
        raise InputError(f"{url} is {state}. Run: gwfm import FILE --out STORE") from error
    return _open_version(url, content)


@lru_cache(8)
def _open_version(url: str, manifest: bytes) -> GenotypeStore:
    return GenotypeStore(url, parse_manifest(url, manifest))
