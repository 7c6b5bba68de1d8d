"""VCF and BCF, through cyvcf2. No index is needed."""

import gzip
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np
import pyarrow as pa
from cyvcf2 import VCF, Variant
from cyvcf2.cyvcf2 import set_htslib_log_level

from gwfm.arrays import Floats
from gwfm.errors import InputError
from gwfm.io.genotypes import records
from gwfm.io.genotypes.alleles import alternatives, call_dosages, imputed_dosages
from gwfm.io.remote import local_copy
from gwfm.io.text.files import cut_short, open_content
from gwfm.store.genotypes.source import Block, GenotypeSource, block_rows, decode_dosages

_BCF_MAGIC = b"BCF\2"
_BCF_PREAMBLE_BYTES = 9
_FIXED_COLUMNS = 9
_SILENT = 0
_DOSAGE_OF_A_CALL = decode_dosages(np.arange(4, dtype=np.int8))


class VcfSource(GenotypeSource):
    """The counted allele is ALT. A record's DS is used where it has one, and else its GT."""

    def __init__(self, url: str) -> None:
        self.files = [url]
        # htslib needs a local file, and the header is not worth a download.
        with open_content(url) as content:
            *meta_lines, columns = _header_lines(url, content)
        self.samples = records.checked_samples(url, columns.split("\t")[_FIXED_COLUMNS:])
        self.chromosome_lengths, self.build = records.declared_genome(meta_lines)

    def blocks(self) -> Iterator[Block]:
        url, size = self.files[0], block_rows(self.samples.count)
        builder = _BlockBuilder(url)
        for record in read_records(url):
            if len(builder.rows) >= size:
                yield builder.build()
                builder = _BlockBuilder(url)
            try:
                builder.add(record)
            except InputError, MemoryError:
                raise
            except Exception as error:  # cyvcf2 decodes a record's fields only on demand.
                raise _malformed(url, f"the record at position {position_of(record)}") from error
        if builder.rows:
            yield builder.build()


def read_records(url: str) -> Iterator[Variant]:
    """Every record in file order. Its `gt_types` are 0, 1, 2, and 3 for a missing or half call."""
    set_htslib_log_level(_SILENT)
    record = None
    with _readable_copy(url) as path:
        try:
            with closing(VCF(str(path), gts012=True, strict_gt=True)) as reader:
                for record in reader:
                    if record.CHROM:  # The first blank line comes as a record; others fail.
                        yield record
        except Exception as error:  # cyvcf2 raises nothing more specific.
            if record is None:
                raise _malformed(url, "its header or first record") from error
            if not record.CHROM:
                problem = f"{url} has blank lines, which a VCF may not. Remove them."
                raise InputError(problem) from error
            raise _malformed(
                url, f"the record after {record.CHROM}:{position_of(record)}"
            ) from error


def position_of(record: Variant) -> int:
    """cyvcf2's POS has only 32 bits, which the chromosomes of wheat and pine outrun."""
    return int(record.start) + 1


@contextmanager
def _readable_copy(url: str) -> Iterator[Path]:
    """htslib refuses a header that ends in a tab, and VCF 4.4's mark before a first allele."""
    with open_content(url) as content:
        is_text = not content.peek(4).startswith(_BCF_MAGIC)
        top = list(takewhile(lambda line: line[:1] in b"#\r\n", content)) if is_text else []
    is_new = bool(top) and top[0].strip() >= b"##fileformat=VCFv4.4"
    if not (is_new or any(re.match(rb"#CHROM.*[\t ]\r?\n", line) for line in top)):
        with local_copy(url) as path:
            yield path
        return
    with TemporaryDirectory(prefix="gwfm-") as scratch:
        path = Path(scratch, "plain.vcf.gz")
        with open_content(url) as content, gzip.open(path, "wb", compresslevel=1) as copy:
            for line in content:
                copy.write(line.rstrip().replace(b"\t|", b"\t").replace(b"\t/", b"\t") + b"\n")
        yield path


def _malformed(url: str, place: str) -> InputError:
    return InputError(
        f"{url} is truncated or malformed in {place}. Copy or write it again; for the details: "
        f"bcftools view {shlex.quote(url)} > /dev/null"
    )


def _header_lines(url: str, content: IO[bytes]) -> list[str]:
    lines: list[str] = []
    start = content.read(_BCF_PREAMBLE_BYTES)
    first = (b"" if start.startswith(_BCF_MAGIC) else start) + content.readline()
    for raw in chain([first], content):
        lines.append(raw.decode("utf-8", "replace").rstrip())
        if not lines[0].startswith("##fileformat=VCF"):
            raise InputError(
                f"{url} does not start with ##fileformat=VCFv4.2 or the like. "
                "Make that the first line, with nothing before it, not even a byte-order mark."
            )
        if lines[-1].startswith("#CHROM"):
            return lines
        if lines[-1] and not lines[-1].startswith("#"):
            break
    raise cut_short(url, "its header has no #CHROM line")


class _BlockBuilder:
    def __init__(self, url: str) -> None:
        self.url = url
        self.rows: list[tuple[str, str, int, str, str]] = []
        self._values: list[Floats] = []
        self._counts: Counter[str] = Counter()

    def add(self, record: Variant) -> None:
        effects = alternatives(record.ALT)
        fields = record.FORMAT
        if "GT" not in fields and "DS" not in fields:
            raise InputError(
                f"{self.url}: the record at {record.CHROM}:{position_of(record)} has neither GT "
                "nor DS. Check that the file is whole, and call or impute genotypes from any "
                "likelihoods."
            )
        self._values += self._dosages(record, fields, len(effects))
        name = record.ID or ""
        self.rows += [
            (name, record.CHROM, position_of(record), effect, record.REF) for effect in effects
        ]
        if len(effects) > 1:
            self._counts[records.SPLIT] += 1
        if record.FILTER is not None:
            self._counts[records.FILTERED] += 1

    def build(self) -> Block:
        ids, chromosomes, positions, effect, other = map(pa.array, zip(*self.rows, strict=True))
        variants = records.variant_table(ids, chromosomes, positions.to_numpy(), effect, other)
        calls = records.checked_dosages(self.url, np.array(self._values), variants)
        return Block(variants, calls, self._counts)

    def _dosages(self, record: Variant, fields: list[str], n_effects: int) -> list[Floats]:
        if n_effects == 1 and "DS" not in fields:
            # cyvcf2's own coding of haploid and diploid calls is the store's.
            calls = record.gt_types
            if record.ploidy <= 2:
                return [_DOSAGE_OF_A_CALL.take(calls)]
        alleles = record.genotype.array()[:, :-1] if "GT" in fields else None
        if alleles is not None and "DS" not in fields:
            return [call_dosages(alleles, allele) for allele in range(1, n_effects + 1)]
        values = record.format("DS")
        if values is None or values.dtype.kind != "f":
            raise InputError(
                f"{self.url} does not declare DS as a Float. Add this line to its header: "
                '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">'
            )
        if values.shape[1] != n_effects:
            if not np.isnan(values).all():
                raise InputError(
                    f"{self.url}: the record at {record.CHROM}:{position_of(record)} has "
                    f"{values.shape[1]} DS values a sample for {n_effects} ALT alleles. Give one "
                    "for each allele."
                )
            values = np.full((len(values), n_effects), np.nan, np.float32)
        return [imputed_dosages(values[:, index], alleles, index + 1) for index in range(n_effects)]
