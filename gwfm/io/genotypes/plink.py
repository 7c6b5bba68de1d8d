"""PLINK's .bed and .pgen. pgenlib reads both, and a .bed several times faster than bed-reader."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pgenlib
import pyarrow.compute as pc

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError
from gwfm.io.genotypes import records
from gwfm.io.genotypes.plink_tables import PlinkSites, read_samples, read_sites
from gwfm.io.remote import file_size, local_copy, open_file
from gwfm.io.text.files import cut_short
from gwfm.io.text.streams import leading_lines
from gwfm.store.genotypes.sorting import natural_key
from gwfm.store.genotypes.source import (
    MISSING_CALL,
    Block,
    GenotypeSource,
    block_rows,
    encode_dosages,
)

# The header is laid out in the PLINK 2 file format specification (pgen_spec.pdf).
_MAGIC = b"\x6c\x1b"
_SAMPLE_MAJOR_BED, _BED, _FIXED_WIDTH_CALLS, _VARIABLE_WIDTH = 0x00, 0x01, 0x02, 0x10
_HEADER_BYTES = 12
_BED_HEADER_BYTES = 3
_SAMPLED_BYTES = 1 << 20


class PlinkSource(GenotypeSource):
    """The counted allele is column 5 of a .bim, which is ALT in a .pvar."""

    def __init__(self, calls: str, variants: str, samples: str) -> None:
        self.files = [calls, variants, samples]
        with open_file(calls) as handle:
            self._header = handle.read(_HEADER_BYTES)
        self._check_magic()
        self.samples = read_samples(samples)
        self.chromosome_lengths, self.build = records.declared_genome(leading_lines(variants, "##"))
        self._survey_variants()
        self._check_shape()
        if self._header[2] == _BED:
            self._check_spare_bits()

    def blocks(self) -> Iterator[Block]:
        url, variants_url, _ = self.files
        offsets = None
        if self.n_variants != len(self._alternatives):
            offsets = np.append(0, np.cumsum(self._alternatives + 1)).astype(np.uintp)
        with local_copy(url) as path:
            try:
                shape = self.samples.count, len(self._alternatives)
                with pgenlib.PgenReader(os.fsencode(path), *shape, None, offsets) as reader:
                    calls = _CallReader(reader, self.samples.count, self._may_hold_dosages())
                    for sites in read_sites(variants_url):
                        yield from calls.read(sites)
            except RuntimeError as error:
                raise cut_short(url, f"pgenlib says {str(error).strip()!r}") from error

    def _survey_variants(self) -> None:
        labels: set[str] = set()
        alternatives = [np.empty(0, np.uint8)]
        for sites in read_sites(self.files[1]):
            placed = sites.variants["position"].to_numpy() > 0
            labels.update(pc.unique(sites.variants["chrom"].filter(placed)).to_pylist())
            alternatives.append(sites.alternatives.astype(np.uint8))
        self._alternatives = np.concatenate(alternatives)
        self.n_variants = int(self._alternatives.sum())
        self.chromosomes = sorted(labels, key=natural_key)

    def _check_magic(self) -> None:
        url = self.files[0]
        if len(self._header) <= _BED_HEADER_BYTES and _MAGIC.startswith(self._header[:2]):
            raise InputError(f"{url} is empty. Check the step that wrote it.")
        if not self._header.startswith(_MAGIC):
            raise InputError(
                f"{url} does not start as a PLINK genotype file does. It is corrupt or another "
                "kind of file (a BED file of genes goes to --genes)."
            )
        if self._header[2] == _SAMPLE_MAJOR_BED:
            raise InputError(
                f"{url} is in PLINK's old sample-major order. "
                "Convert it: plink2 --bfile PREFIX --make-bed --out converted"
            )

    def _check_shape(self) -> None:
        url, variants_url, samples_url = self.files
        n_sites, n_samples = len(self._alternatives), self.samples.count
        if self._header[2] == _BED:
            size, expected = (file_size(url), _BED_HEADER_BYTES + n_sites * -(-n_samples // 4))
            mismatch = size != expected and f"has {size:,} bytes, not the {expected:,} needed for"
        else:
            held = [int.from_bytes(self._header[at : at + 4], "little") for at in (3, 7)]
            mismatch = held != [n_sites, n_samples] and (
                f"holds {held[0]:,} variants and {held[1]:,} samples, not"
            )
        if mismatch:
            raise InputError(
                f"{url} {mismatch} the {n_sites:,} variants of {variants_url} and the "
                f"{n_samples:,} samples of {samples_url}. One of the three is truncated or from "
                "another data set: copy or write them again, together."
            )

    def _check_spare_bits(self) -> None:
        """A .fam that lost a line can still fit the size, and would shift every later sample."""
        url, _, samples_url = self.files
        whole_bytes, in_last_byte = divmod(self.samples.count, 4)
        if not in_last_byte:
            return
        with open_file(url) as handle:
            start = np.frombuffer(handle.read(_SAMPLED_BYTES), np.uint8)
        spare = start[_BED_HEADER_BYTES + whole_bytes :: whole_bytes + 1] >> 2 * in_last_byte
        if len(np.unique(spare)) > 1:
            raise InputError(
                f"{url} holds calls for more samples than the {self.samples.count:,} of "
                f"{samples_url}. Restore that file, and drop samples with plink2 --remove."
            )

    def _may_hold_dosages(self) -> bool:
        if self._header[2] == _VARIABLE_WIDTH:
            # Storage modes 0 to 3 have 4-bit record types, which leave no room for a dosage flag.
            return self._header[-1] & 0x0F > 3
        return self._header[2] not in (_BED, _FIXED_WIDTH_CALLS)


@dataclass
class _CallReader:
    """Reads the calls of one run of sites after another."""

    reader: pgenlib.PgenReader
    n_samples: int
    as_dosages: bool
    next_site: int = 0

    @property
    def _dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self.as_dosages else np.int8)

    def read(self, sites: PlinkSites) -> Iterator[Block]:
        first_rows = np.append(0, np.cumsum(sites.alternatives))
        n_split = int(np.count_nonzero(sites.alternatives > 1))
        counts = {records.SPLIT: n_split, records.FILTERED: sites.n_filtered}
        size = block_rows(self.n_samples, self._dtype.itemsize)
        for start in range(0, len(sites.alternatives), size):
            calls = self._read_sites(sites.alternatives[start : start + size])
            variants = sites.variants.slice(first_rows[start], len(calls))
            yield Block(variants, calls, counts if start == 0 else {})

    def _read_sites(self, alternatives: Ints) -> Ints:
        first, self.next_site = self.next_site, self.next_site + len(alternatives)
        shape = (int(alternatives.sum()), self.n_samples)
        values = np.empty(shape, self._dtype)
        read_range = self.reader.read_dosages_range if self.as_dosages else self.reader.read_range
        if len(values) == len(alternatives):
            read_range(first, self.next_site, values)
        else:
            row = 0
            for site, count in enumerate(alternatives.tolist(), first):
                for allele in range(1, count + 1):
                    read_range(site, site + 1, values[row : row + 1], allele)
                    row += 1
        if self.as_dosages:
            return _encode(values)
        values &= MISSING_CALL  # pgenlib's missing code, -9, ends in the same two bits.
        return values


def _encode(dosages: Floats) -> Ints:
    if dosages.min() < 0:
        np.copyto(dosages, np.float32(np.nan), where=dosages < 0)
    return encode_dosages(dosages)
