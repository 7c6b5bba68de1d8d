"""The phase of heterozygous calls in VCF and BCF files, which the dosage store does not keep.

cyvcf2 is imported only when phase is asked for.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gwfm.arrays import Flags, Ints
from gwfm.errors import InputError
from gwfm.io.genotypes.alleles import alternatives
from gwfm.io.genotypes.vcf import VcfSource, position_of, read_records
from gwfm.store.genotypes.source import Samples

_IDENTITY = ("chrom", "position", "other_allele", "effect_allele")
_DIPLOID_COLUMNS = 3

Identity = tuple[object, ...]


def check_phased(files: Sequence[str]) -> None:
    for url in files:
        _sample_ids(url)


def read_phase(files: Sequence[str], variants: pa.Table, samples: Samples) -> tuple[Ints, Ints]:
    """Which calls are phased and heterozygous, and which of those have the effect allele first.

    Both are (variants, samples), packed by `np.packbits`, in the order of the store's.
    """
    rows: dict[Identity, deque[int]] = defaultdict(deque)
    for row, identity in enumerate(
        zip(*(variants[name].to_pylist() for name in _IDENTITY), strict=True)
    ):
        rows[identity].append(row)
    known, first = np.zeros((2, len(variants), -(-samples.count // 8)), np.uint8)
    for url in files:
        columns = pd.Index(_sample_ids(url)).get_indexer(pd.Index(samples.ids or ()))
        for identity, own_known, own_first in _phases(url, samples.count):
            if rows[identity]:
                row = rows[identity].popleft()
                known[row], first[row] = (
                    np.packbits(own_known[columns]),
                    np.packbits(own_first[columns]),
                )
    return known, first


def _sample_ids(url: str) -> list[str]:
    try:
        return VcfSource(url).samples.ids or []
    except InputError as error:
        raise InputError(
            f"--phased needs VCF or BCF genotypes, and {url} is neither. Give the phased VCF "
            "itself (from a .pgen: plink2 --export vcf bgz), or leave the option out."
        ) from error


def _phases(url: str, n_samples: int) -> Iterator[tuple[Identity, Flags, Flags]]:
    no_calls = np.zeros((n_samples, _DIPLOID_COLUMNS), np.int16)
    for record in read_records(url):
        if "PS" in record.FORMAT:
            raise InputError(
                f"{url} has phase sets, so its phase does not run along whole chromosomes. "
                "Leave out --phased, or drop the field: bcftools annotate -x FORMAT/PS"
            )
        calls = record.genotype.array() if "GT" in record.FORMAT else no_calls
        left, right, is_phased = (calls if calls.shape == no_calls.shape else no_calls).T
        whole = (is_phased == 1) & (left >= 0) & (right >= 0)
        for allele, effect in enumerate(alternatives(record.ALT), 1):
            known = whole & ((left == allele) != (right == allele))
            yield (
                (record.CHROM, position_of(record), record.REF, effect),
                known,
                known & (left == allele),
            )
