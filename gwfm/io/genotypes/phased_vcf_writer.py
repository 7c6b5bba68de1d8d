"""Writing haplotypes as a VCF in BGZF blocks, which tabix can index."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np
import pyarrow as pa

from gwfm.arrays import Ints
from gwfm.store.genotypes.source import Samples

# Section 4.1 of the SAM specification: a gzip member whose extra field holds its own size.
_BLOCK_HEADER = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
_BLOCK_BYTES = 0xFF00
_FIXED_FIELDS = "{chrom}\t{position}\t{variant}\t{other_allele}\t{effect_allele}\t.\t.\t.\tGT"


def write_haplotypes(
    handle: IO[bytes],
    samples: Samples,
    chromosomes: Sequence[str],
    blocks: Iterable[tuple[pa.Table, Ints]],
) -> None:
    """A block is variants and their alleles (variants, 2 * samples). ALT is the effect allele."""
    header = [
        "##fileformat=VCFv4.2",
        "##source=gwfm graph",
        *(f"##contig=<ID={name}>" for name in chromosomes),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *_names(samples)]),
    ]
    _write_blocks(handle, "".join(f"{line}\n" for line in header).encode())
    for variants, alleles in blocks:
        calls = np.empty((len(alleles), 2 * alleles.shape[1]), np.uint8)
        calls[:, 0::4], calls[:, 2::4], calls[:, 1::2] = ord("\t"), ord("|"), ord("0") + alleles
        fixed = (_FIXED_FIELDS.format_map(variant).encode() for variant in variants.to_pylist())
        lines = (start + row.tobytes() + b"\n" for start, row in zip(fixed, calls, strict=True))
        _write_blocks(handle, b"".join(lines))
    handle.write(_block(b""))


def _names(samples: Samples) -> list[str]:
    if samples.ids is None:
        return [f"sample{number + 1}" for number in range(samples.count)]
    if samples.family_ids is None or len(set(samples.ids)) == samples.count:
        return samples.ids
    return [f"{family}_{own}" for family, own in zip(samples.family_ids, samples.ids, strict=True)]


def _write_blocks(handle: IO[bytes], text: bytes) -> None:
    for start in range(0, len(text), _BLOCK_BYTES):
        handle.write(_block(text[start : start + _BLOCK_BYTES]))


def _block(text: bytes) -> bytes:
    body = zlib.compress(text, level=3, wbits=-15)
    size = struct.pack("<H", len(_BLOCK_HEADER) + len(body) + 9)
    return _BLOCK_HEADER + size + body + struct.pack("<II", zlib.crc32(text), len(text))
