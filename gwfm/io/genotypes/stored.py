"""A gwfm store as a source, to describe it, copy it or join it to others."""

from collections.abc import Iterator

import pyarrow as pa

from gwfm.store.folder import Folder
from gwfm.store.genotypes.manifest import MANIFEST
from gwfm.store.genotypes.reader import open_store
from gwfm.store.genotypes.source import Block, GenotypeSource, block_rows, encode_dosages


class StoreSource(GenotypeSource):
    def __init__(self, url: str) -> None:
        self._store = open_store(url)
        self.files = [Folder(url).locate(MANIFEST)]
        self.samples = self._store.samples
        self.n_variants = self._store.n_variants
        self.chromosomes = list(self._store.chromosomes)
        self.chromosome_lengths = self._store.chromosome_lengths
        self.build = self._store.build

    def blocks(self) -> Iterator[Block]:
        store = self._store
        size = block_rows(store.n_samples)
        for start in range(0, store.n_variants, size):
            stop = min(start + size, store.n_variants)
            variants = pa.concat_batches(store.variants(start, stop).to_batches())
            calls = encode_dosages(store.dosages(start, stop))
            yield Block(variants, calls, store.counts if start == 0 else {})
