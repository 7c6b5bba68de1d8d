"""VCF Zarr stores, as bio2zarr and sgkit write them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import zarr
from numpy.typing import NDArray
from zarr.abc.buffer import Buffer
from zarr.abc.store import Store
from zarr.storage import WrapperStore

from gwfm.arrays import Ints
from gwfm.errors import InputError
from gwfm.io.genotypes import records
from gwfm.io.genotypes.alleles import call_dosages, imputed_dosages
from gwfm.io.genotypes.vcz_gaps import WITNESSES, check_absent_calls
from gwfm.io.text.files import cut_short
from gwfm.store.folder import Folder
from gwfm.store.genotypes.source import Block, GenotypeSource, block_rows

_REQUIRED = ("sample_id", "contig_id", "variant_contig", "variant_position", "variant_allele")
_CALLS = ("call_genotype", "call_DS")
_OPTIONAL = (
    "variant_id",
    "variant_filter",
    "filter_id",
    "contig_length",
    "region_index",
    *WITNESSES,
)
# A row of region_index starts: chunk, contig, first position, last position.
_INDEX_COLUMNS = {"variant_contig": 1, "variant_position": 3}
_BLOSC_HEADER = 16
_SITES_A_TABLE = 1 << 14
_BLOCKS_A_READ = 8  # Each read through zarr has a fixed cost of about a millisecond.


class _WholeChunks(WrapperStore[Store]):
    """Blosc trusts the length in a chunk's header, and would read past the end of a cut one."""

    blosc_arrays: tuple[str, ...] = ()

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Buffer | None:
        content = await super().get(key, prototype, byte_range)
        if content is not None and byte_range is None and key.startswith(self.blosc_arrays):
            header = content[:_BLOSC_HEADER].to_bytes()
            if len(content) < max(int.from_bytes(header[12:], "little"), _BLOSC_HEADER):
                raise ValueError(f"{key} ends early")
        return content


class VczSource(GenotypeSource):
    """Read by the same rules as a VCF."""

    def __init__(self, url: str) -> None:
        self.files = [url]
        self._url = url
        with self._reading():
            store = _WholeChunks(zarr.open_group(**Folder(url).zarr_location, mode="r").store)
            group = zarr.open_group(store, mode="r", use_consolidated=False)
            found = {name: group.get(name) for name in (*_REQUIRED, *_CALLS, *_OPTIONAL)}
            self._arrays = {name: x for name, x in found.items() if isinstance(x, zarr.Array)}
            self._check_arrays()
            store.blosc_arrays = tuple(f"{n}/" for n, x in self._arrays.items() if _is_blosc(x))
            self.samples = records.checked_samples(url, self._texts("sample_id").to_pylist())
            self._contigs = self._texts("contig_id")
            meta: Any = group.attrs.get("vcf_meta_information", [])
            _, self.build = records.declared_genome(f"##{key}={value}" for key, value in meta)
            if "contig_length" in self._arrays:
                lengths = self._read("contig_length").tolist()
                pairs = zip(self._contigs.to_pylist(), lengths, strict=True)
                self.chromosome_lengths = {label: length for label, length in pairs if length > 0}

    def blocks(self) -> Iterator[Block]:
        calls = next(name for name in _CALLS if name in self._arrays)
        n_sites, height = self._arrays[calls].shape[0], self._arrays[calls].chunks[0]
        call_step = height * max(_BLOCKS_A_READ * block_rows(self.samples.count) // height, 1)
        step = call_step * max(_SITES_A_TABLE // call_step, 1)
        with self._reading():
            self._check_chunks()
        for start in range(0, n_sites, step):
            with self._reading():
                yield from self._blocks_in(slice(start, min(start + step, n_sites)), call_step)

    def _blocks_in(self, sites: slice, call_step: int) -> Iterator[Block]:
        variants, site, allele = self._variants(sites)
        counts = {
            records.SPLIT: int(np.count_nonzero(allele == 2)),
            records.FILTERED: self._count_filtered(sites),
        }
        size = block_rows(self.samples.count)
        for first in range(0, sites.stop - sites.start, call_step):
            held = slice(sites.start + first, sites.start + first + call_step)
            alleles, values = (self._read(x, held) if x in self._arrays else None for x in _CALLS)
            low, high = np.searchsorted(site, [first, first + call_step]).tolist()
            for start in range(low, high, size):
                rows = slice(start, min(start + size, high))
                table = variants[rows]
                calls = self._calls(table, site[rows] - first, allele[rows], alleles, values)
                yield Block(table, calls, counts if start == 0 else {})

    def _variants(self, sites: slice) -> tuple[pa.RecordBatch, Ints, Ints]:
        """One variant for each alternative allele, with its site and its allele's number."""
        names = _as_strings(self._read("variant_allele", sites))
        names = np.column_stack([names, np.full(len(names), "", object)])
        names[names[:, 1] == "", 1] = records.NO_ALLELE
        site, alternative = np.nonzero(names[:, 1:] != "")
        allele = alternative + 1
        ids = pa.repeat("", len(names))
        if "variant_id" in self._arrays:
            ids = self._texts("variant_id", sites)
        variants = records.variant_table(
            ids.take(site),
            self._contigs.take(self._read("variant_contig", sites)[site]),
            self._read("variant_position", sites)[site],
            pa.array(names[site, allele], pa.string()),
            pa.array(names[site, 0], pa.string()),
        )
        return variants, site, allele

    def _calls(
        self,
        variants: pa.RecordBatch,
        site: Ints,
        allele: Ints,
        alleles: Ints | None,
        values: NDArray[Any] | None,
    ) -> Ints:
        alleles = None if alleles is None else alleles[site]
        if values is not None:
            values = np.atleast_3d(values)
            chosen = values[site, :, np.minimum(allele, values.shape[2]) - 1]
            chosen[allele > values.shape[2]] = np.nan
            dosages = imputed_dosages(chosen, alleles, allele[:, None])
            return records.checked_dosages(self._url, dosages, variants)
        assert alleles is not None
        dosages = call_dosages(alleles, allele[:, None].astype(alleles.dtype))
        return records.checked_dosages(self._url, dosages, variants)

    def _count_filtered(self, sites: slice) -> int:
        if not {"variant_filter", "filter_id"} <= self._arrays.keys():
            return 0
        failing = [name != "PASS" for name in self._texts("filter_id").to_pylist()]
        return int(self._read("variant_filter", sites)[:, failing].any(axis=1).sum())

    def _check_arrays(self) -> None:
        absent = [name for name in _REQUIRED if name not in self._arrays]
        if self._arrays.keys().isdisjoint(_CALLS):
            absent.append(_CALLS[0])
        if absent:
            raise InputError(
                f"{self._url} is not a whole VCF Zarr store: it has no {', '.join(absent)}. "
                "Write it again: vcf2zarr convert FILE.vcf.gz OUT.vcz"
            )
        shape = self._arrays["variant_position"].shape + self._arrays["sample_id"].shape
        for name, array in self._arrays.items():
            dimensions = 2 if name in _CALLS else int(name.startswith("variant_"))
            if array.shape[:dimensions] != shape[:dimensions]:
                raise cut_short(self._url, f"{name} has the shape {array.shape}, not {shape}")

    def _check_chunks(self) -> None:
        """zarr would read a lost chunk as zeros, which are valid calls."""
        for name, array in self._arrays.items():
            absent = array.nchunks - array.nchunks_initialized
            if absent and name in _CALLS and array.shards is None:
                check_absent_calls(self._url, name, self._arrays)
            elif absent > self._zero_chunks(name):
                raise cut_short(self._url, f"{absent} chunks of {name} are missing")

    def _zero_chunks(self, name: str) -> int:
        """How many of an array's chunks may be all zeros, which zarr does not write."""
        array = self._arrays[name]
        if name in _INDEX_COLUMNS and "region_index" in self._arrays:
            index = self._read("region_index")
            return array.nchunks - len(np.unique(index[index[:, _INDEX_COLUMNS[name]] != 0, 0]))
        return array.nchunks if name in ("variant_contig", "variant_filter", *WITNESSES) else 0

    def _read(self, name: str, sites: slice = slice(None)) -> NDArray[Any]:
        return np.asarray(self._arrays[name][sites])

    def _texts(self, name: str, sites: slice = slice(None)) -> pa.StringArray:
        return pa.array(_as_strings(self._read(name, sites)), pa.string())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with Folder(self._url).explaining("read"):
            try:
                yield
            except (RuntimeError, ValueError, IndexError, KeyError, TypeError) as error:
                raise cut_short(self._url, f"zarr cannot read it ({error})") from error


def _is_blosc(array: zarr.Array[Any]) -> bool:
    return array.shards is None and "blosc" in repr(array.compressors[-1:]).lower()


def _as_strings(texts: NDArray[Any]) -> NDArray[np.object_]:
    """sgkit writes alleles as bytes."""
    return (texts.astype(str) if texts.dtype.kind == "S" else texts).astype(object)
