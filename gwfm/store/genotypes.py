"""Reading a genotype store."""

import json
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwfm.arrays import Ints
from gwfm.errors import InputError
from gwfm.store.folder import Folder
from gwfm.store.genotype_chunks import CallArray
from gwfm.store.genotype_manifest import (
    MANIFEST,
    SEXES,
    Manifest,
    checksum,
    damaged,
    is_store,
    parse_manifest,
)
from gwfm.store.genotype_source import VARIANT_SCHEMA, Samples, decode_dosages
from gwfm.store.genotype_variants import PART_ROWS, decode_part, part_name

__all__ = ["GenotypeStore", "is_store", "open_store"]

_CACHED_PARTS = 16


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
        self._calls = CallArray(
            self._data / "calls", manifest.chunk_variants, self.n_samples, manifest.dtype
        )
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
        dosages = np.empty((stop - start, self.n_samples), np.float32)
        by_chunk = [
            (number, [rows for _, rows in pieces])
            for number, pieces in groupby(self._pieces(start, stop), key=lambda piece: piece[0])
        ]
        chunks = self._calls.read_chunks([number for number, _ in by_chunk])
        filled = 0
        for (_, wanted), chunk in zip(by_chunk, chunks, strict=True):
            for rows in wanted:
                calls = chunk[rows]
                decode_dosages(calls, dosages[filled : filled + len(calls)])
                filled += len(calls)
        return dosages

    def dosages_at(self, rows: Ints) -> NDArray[np.float32]:
        """As `dosages`, for scattered rows in any order."""
        self._check_rows(int(rows.min(initial=0)), int(rows.max(initial=-1)) + 1)
        owners = np.searchsorted(self._first_rows, rows, side="right") - 1
        shifts = np.subtract([s.array_row for s in self.manifest.stretches], self._first_rows[:-1])
        numbers, offsets = np.divmod(rows + shifts[owners], self.manifest.chunk_variants)
        wanted = np.unique(numbers).tolist()
        calls = np.empty((len(rows), self.n_samples), self.manifest.dtype)
        for number, chunk in zip(wanted, self._calls.read_chunks(wanted), strict=True):
            calls[numbers == number] = chunk[offsets[numbers == number]]
        dosages = np.empty(calls.shape, np.float32)
        decode_dosages(calls, dosages)
        return dosages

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

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[int, slice]]:
        """The chunks under a range of rows, each with the rows wanted from it."""
        size = self.manifest.chunk_variants
        while start < stop:
            index = bisect_right(self._first_rows, start) - 1
            array_row = self.manifest.stretches[index].array_row + start - self._first_rows[index]
            number, offset = divmod(array_row, size)
            count = min(stop - start, self._first_rows[index + 1] - start, size - offset)
            yield number, slice(offset, offset + count)
            start += count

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
