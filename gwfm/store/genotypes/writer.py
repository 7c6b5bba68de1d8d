"""Streaming a genotype source into a store."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.store.access import restrict
from gwfm.store.folder import Folder
from gwfm.store.genotypes import manifest as manifests
from gwfm.store.genotypes.calls import CallAppender, default_chunk_variants
from gwfm.store.genotypes.manifest import SEXES, Manifest, Stretch
from gwfm.store.genotypes.sorting import BatchFile, Spool, batch_file, natural_key, runs, spool
from gwfm.store.genotypes.source import DOSAGE_SCALE, Block, GenotypeSource
from gwfm.store.genotypes.variants import UniqueIds, encode_part, in_parts, part_name, text_bytes

log = logging.getLogger(__name__)

# Past this many, sequences are scaffolds. They share chunks, or padding would outweigh the data.
ALIGNED_CHROMOSOMES = 64
RENAMED = "repeated variant ids, renamed to ID:dup2, ID:dup3 and so on"

Progress = Callable[[int], None]


@dataclass(frozen=True)
class _Plan:
    """What the writer assumes until the variants show otherwise."""

    dtype: str = "int8"
    sort: bool = False


class _Replan(Exception):
    def __init__(self, plan: _Plan) -> None:
        self.plan = plan


def write_store(
    source: GenotypeSource,
    url: str,
    fingerprints: dict[str, Any],
    chunk_variants: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Write the store at `url`. `progress` hears how many variants have been read."""
    chunk_rows = chunk_variants or default_chunk_variants(source.samples.count)
    plan = _Plan()
    while True:
        try:
            with manifests.new_data_folder(url) as name, batch_file() as variants:
                restrict(url, fingerprints)
                writer = _Writer(source, Folder(url) / name, plan, chunk_rows, variants)
                writer.write_calls(progress)
                manifests.publish(url, writer.write_tables(name, fingerprints))
        except _Replan as change:
            plan = change.plan
        else:
            manifests.remove_unused_data(url)
            restrict(url, fingerprints)
            return


@dataclass
class _OpenStretch:
    array_row: int
    n_variants: int = 0
    last_position: int = 0
    batches: list[int] = field(default_factory=list)
    calls_hash: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)


class _Writer:
    """One attempt at writing a data folder. Chromosomes go into the array as they arrive."""

    def __init__(
        self,
        source: GenotypeSource,
        folder: Folder,
        plan: _Plan,
        chunk_rows: int,
        variants: BatchFile,
    ) -> None:
        self.source = source
        self.folder = folder
        self.plan = plan
        self.variants = variants
        self.appender = CallAppender(folder / "calls", chunk_rows, source.samples.count, plan.dtype)
        self.stretches: dict[str | None, _OpenStretch] = {}
        self.counts: Counter[str] = Counter()
        self.checksums: dict[str, str] = {}
        self.n_chunks = 0

    def write_calls(self, progress: Progress | None) -> None:
        layout = self.source.samples.count, self.plan.dtype
        with closing(self.appender), spool(*layout) as unplaced, spool(*layout) as unsorted:
            placed = _set_aside_unplaced(self._read(progress), unplaced)
            for block in _sorted(placed, unsorted) if self.plan.sort else placed:
                self._add_placed(block)
            for block in unplaced.blocks():
                self._add(None, block)
            if not self.stretches:
                raise InputError(f"{some(self.source.files)}: no variants. Check the file.")
            self.n_chunks = self.appender.finish()

    def write_tables(self, name: str, fingerprints: dict[str, Any]) -> Manifest:
        labels = sorted(filter(None, self.stretches), key=natural_key)
        ordered = {key: self.stretches[key] for key in (*labels, None) if key in self.stretches}
        names = dict(vars(self.source.samples))
        # Sex stays out of the digest, which is the same whatever format the calls came in.
        if (sexes := names.pop("sexes")) is not None:
            self._write_checked(SEXES, json.dumps(sexes).encode())
        samples = json.dumps(names).encode()
        self._write_checked("samples.json", samples)
        digest = xxhash.xxh3_128(samples)
        first_positions = []
        for number, part in enumerate(self._parts(list(ordered.values()))):
            self._write_checked(part_name(number), encode_part(part))
            first_positions.append(part["position"][0].as_py())
            digest.update(_content_hash(part))
        for stretch in ordered.values():
            digest.update(stretch.calls_hash.digest())
        return Manifest(
            data_folder=name,
            digest=digest.hexdigest(),
            n_samples=self.source.samples.count,
            dtype=self.plan.dtype,
            chunk_variants=self.appender.chunk_rows,
            n_chunks=self.n_chunks,
            stretches=[
                Stretch(label, stretch.n_variants, stretch.array_row, stretch.last_position)
                for label, stretch in ordered.items()
            ],
            part_first_positions=first_positions,
            checksums=self.checksums,
            chromosome_lengths=dict(self.source.chromosome_lengths),
            build=self.source.build,
            counts=dict(+self.counts),
            sources=fingerprints,
        )

    def _read(self, progress: Progress | None) -> Iterator[Block]:
        """The source's blocks, with calls of the planned type."""
        n_read = 0
        for block in self.source.blocks():
            if block.calls.dtype != self.plan.dtype:
                if self.plan.dtype == "int8":
                    raise _Replan(replace(self.plan, dtype="int16"))
                block = replace(block, calls=block.calls * np.int16(DOSAGE_SCALE))
            self.counts.update(block.counts)
            n_read += len(block)
            if progress:
                progress(n_read)
            yield block

    def _add_placed(self, block: Block) -> None:
        labels = block.variants["chrom"]
        positions = block.variants["position"].to_numpy()
        changes = pc.not_equal(labels[1:], labels[:-1]).to_numpy(zero_copy_only=False)
        for start, stop in runs(changes):
            label = labels[start].as_py()
            if not self._continues_order(label, positions[start:stop]):
                log.info("The variants are out of order on chromosome %s: sorting them.", label)
                raise _Replan(replace(self.plan, sort=True))
            self._add(label, block.slice(start, stop))

    def _continues_order(self, label: str, positions: Ints) -> bool:
        stretch = self.stretches.get(label)
        if stretch and (
            label != next(reversed(self.stretches)) or positions[0] < stretch.last_position
        ):
            return False
        return bool((positions[1:] >= positions[:-1]).all())

    def _add(self, label: str | None, block: Block) -> None:
        if label not in self.stretches:
            if len(self.stretches) <= ALIGNED_CHROMOSOMES:
                self.appender.pad_to_chunk()
            self.stretches[label] = _OpenStretch(self.appender.n_rows)
        stretch = self.stretches[label]
        calls = np.ascontiguousarray(block.calls)
        stretch.n_variants += len(block)
        stretch.last_position = block.variants["position"][-1].as_py()
        stretch.batches.append(len(self.variants))
        stretch.calls_hash.update(calls.data)
        self.variants.append(block.variants)
        self.appender.append(calls)

    def _parts(self, stretches: list[_OpenStretch]) -> Iterator[pa.RecordBatch]:
        numbers = [number for stretch in stretches for number in stretch.batches]
        n_variants = sum(stretch.n_variants for stretch in stretches)
        ids = UniqueIds(in_parts(map(self.variants.__getitem__, numbers)), n_variants)
        yield from map(ids.rename, in_parts(map(self.variants.__getitem__, numbers)))
        self.counts[RENAMED] += ids.n_renamed

    def _write_checked(self, name: str, content: bytes) -> None:
        self.checksums[name] = manifests.checksum(content)
        self.folder.write_bytes(name, content)


def _set_aside_unplaced(blocks: Iterable[Block], unplaced: Spool) -> Iterator[Block]:
    for block in blocks:
        is_placed = block.variants["position"].to_numpy() > 0
        if not is_placed.all():
            unplaced.append(block.take(np.flatnonzero(~is_placed)))
            block = block.take(np.flatnonzero(is_placed))
        if len(block):
            yield block


def _sorted(blocks: Iterable[Block], scratch: Spool) -> Iterator[Block]:
    for block in blocks:
        scratch.append(block)
    return scratch.sorted_blocks()


def _content_hash(part: pa.RecordBatch) -> bytes:
    """A hash of the values alone. Parquet's bytes also name the library that wrote them."""
    digest = xxhash.xxh3_128()
    for column in part.columns:
        if pa.types.is_string(column.type):
            content, lengths = text_bytes(column)
            digest.update(lengths.data)
            digest.update(content.data)
        else:
            digest.update(column.to_numpy().data)
    return digest.digest()
