"""BGEN, through the bgen library."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched, combinations_with_replacement
from typing import Any

import numpy as np
import pyarrow as pa
from bgen import BgenReader

from gwfm.arrays import Floats
from gwfm.errors import InputError
from gwfm.io.genotypes import records
from gwfm.io.genotypes.plink_tables import samples_of
from gwfm.io.remote import is_file, local_copy
from gwfm.io.text.files import cut_short
from gwfm.io.text.streams import peek, read_lines
from gwfm.store.genotypes.source import Block, GenotypeSource, Samples, block_rows

_COLUMNS = {"ID_1": "FID", "ID_2": "IID", "ID": "IID", "SEX": "SEX"}


class BgenSource(GenotypeSource):
    """Every allele but the first is counted. A .sample file beside it names the samples."""

    def __init__(self, url: str) -> None:
        sample_file = f"{url.rpartition('.')[0]}.sample"
        self.files = [url, sample_file] if is_file(sample_file) else [url]
        with self._reader() as reader:
            count, ids = (
                reader.header.nsamples,
                reader.samples if reader.header.has_sample_ids else None,
            )
        if self.files[1:]:
            self.samples = _read_samples(sample_file)
        else:
            self.samples = records.checked_samples(url, ids) if ids else Samples(None, None, count)
        if self.samples.count != count:
            raise InputError(
                f"{sample_file} lists {self.samples.count:,} samples, but {url} holds {count:,}. "
                "Use the .sample file that was written with it."
            )

    def blocks(self) -> Iterator[Block]:
        url, n_read = self.files[0], 0
        with self._reader() as reader:
            sites = map(_site, reader)
            for batch in batched(sites, block_rows(self.samples.count), strict=False):
                n_read += len(batch)
                *columns, dosages = zip(*(row for site in batch for row in site), strict=True)
                ids, labels, positions, effect, other = map(pa.array, columns)
                variants = records.variant_table(ids, labels, positions.to_numpy(), effect, other)
                calls = records.checked_dosages(url, np.array(dosages, np.float32), variants)
                yield Block(variants, calls, {records.SPLIT: sum(len(s) > 1 for s in batch)})
            if n_read != reader.header.nvariants:
                raise cut_short(url, f"it holds {n_read:,} of {reader.header.nvariants:,} variants")

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        with local_copy(self.files[0]) as path:
            try:
                with BgenReader(str(path), delay_parsing=True) as reader:
                    yield reader
            except (ValueError, RuntimeError, IndexError, OverflowError) as error:
                raise cut_short(self.files[0], f"the bgen library says {str(error)!r}") from error


def _read_samples(url: str) -> Samples:
    """Below the header there is a row of types."""
    batches = read_lines(url)
    first = peek(url, batches)
    names = [_COLUMNS.get(name.upper(), "") for name in first.row(0)]
    names = names if "IID" in names else ["IID", *names[1:]]
    rows = [first[2:], *batches]
    for lines in rows:
        lines.require_widths(lines.widths >= len(names), f"the header has {len(names)}")
    return samples_of(url, ((lines, names) for lines in rows))


def _site(site: Any) -> list[tuple[str, str, int, str, str, Floats]]:
    name = site.varid if site.rsid in ("", ".") else site.rsid
    other, *effects = site.alleles
    dosages = _dosages(site) if effects else [np.zeros(len(site.ploidy))]
    pairs = zip(effects or [records.NO_ALLELE], dosages, strict=True)
    return [(name, site.chrom, site.pos, effect, other, values) for effect, values in pairs]


def _dosages(site: Any) -> Floats:
    """(alleles but the first, samples), on the diploid scale."""
    n_alleles, ploidies = len(site.alleles), site.ploidy
    if n_alleles == 2 and not site.is_phased and (ploidies == 2).all():
        return np.asarray(site.alt_dosage)[None]
    probabilities = site.probabilities
    dosages = np.full((n_alleles, len(ploidies)), np.nan)
    for ploidy in set(ploidies.tolist()) - {0}:
        copies = np.tile(np.eye(n_alleles), (ploidy, 1))
        if not site.is_phased:
            # BGEN lists genotypes in colex order of their alleles.
            genotypes = combinations_with_replacement(range(n_alleles), ploidy)
            ordered = sorted(genotypes, key=lambda genotype: genotype[::-1])
            copies = np.array([np.bincount(each, minlength=n_alleles) for each in ordered])
        own = ploidies == ploidy
        dosages[:, own] = (probabilities[own, : len(copies)] @ copies).T * 2 / ploidy
    return dosages[1:]
