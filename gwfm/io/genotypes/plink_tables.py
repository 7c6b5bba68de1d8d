"""The sample and variant files of PLINK: .fam, .psam, .bim and .pvar."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError
from gwfm.io.genotypes import records
from gwfm.io.text.streams import Lines, peek, read_lines
from gwfm.store.genotypes.source import Samples

_FAM = ("FID", "IID", "PAT", "MAT", "SEX")
_BIM = ("CHROM", "ID", "CM", "POS", "ALT", "REF")
_BIM_WITHOUT_CM = ("CHROM", "ID", "POS", "ALT", "REF")
_SEXES = {"1": 1, "M": 1, "2": 2, "F": 2}
_PASSING = pa.array(["PASS", "."])


@dataclass(frozen=True)
class PlinkSites:
    """Lines of a variant file. A site gives one row of `variants` for each alternative allele."""

    variants: pa.RecordBatch
    alternatives: Ints
    n_filtered: int


def read_samples(url: str) -> Samples:
    return samples_of(url, _named_lines(url, [_FAM], ["IID"]))


def samples_of(url: str, batches: Iterable[tuple[Lines, Sequence[str]]]) -> Samples:
    """From lines with their columns' names, of which FID, IID and SEX are used."""
    ids: list[str] = []
    family_ids: list[str] = []
    sexes: list[int] = []
    for lines, names in batches:
        ids += pc.utf8_trim(lines.column(names.index("IID")), '"').to_pylist()
        if "FID" in names:
            family_ids += pc.utf8_trim(lines.column(names.index("FID")), '"').to_pylist()
        if "SEX" in names:
            codes = lines.column(names.index("SEX")).to_pylist()
            sexes += [_SEXES.get(code.upper(), 0) for code in codes]
    samples = records.checked_samples(url, ids, family_ids or None)
    return replace(samples, sexes=sexes) if any(sexes) else samples


def read_sites(url: str) -> Iterator[PlinkSites]:
    for lines, names in _named_lines(url, [_BIM, _BIM_WITHOUT_CM], _BIM_WITHOUT_CM):
        ids, chromosomes, effect, other = (
            lines.column(names.index(name)) for name in ("ID", "CHROM", "ALT", "REF")
        )
        positions = records.parse_positions(lines, names.index("POS"))
        alternatives = np.ones(len(lines), np.int32)
        if names is not _BIM and pc.match_substring(effect, ",").true_count:
            alleles = pc.split_pattern(effect, ",")
            alternatives = np.diff(alleles.offsets.to_numpy())
            site = np.repeat(np.arange(len(lines)), alternatives)
            ids, chromosomes, other = (ids.take(site), chromosomes.take(site), other.take(site))
            effect, positions = alleles.flatten(), positions[site]
        n_filtered = 0
        if "FILTER" in names:
            n_filtered = pc.is_in(lines.column(names.index("FILTER")), _PASSING).false_count
        variants = records.variant_table(ids, chromosomes, positions, effect, other)
        yield PlinkSites(variants, alternatives, n_filtered)


def _named_lines(
    url: str, layouts: Sequence[Sequence[str]], needed: Sequence[str]
) -> Iterator[tuple[Lines, Sequence[str]]]:
    """Lines with their column names: from the header, or else the widest layout that fits."""
    batches = read_lines(url, skip="##")
    first = peek(url, batches)
    top = first.row(0)
    if top[0].upper() in ("#FID", "#IID", "#CHROM"):
        names: Sequence[str] = [name.lstrip("#").upper() for name in top]
        first = first[1:]
    else:
        names = next((layout for layout in layouts if len(layout) <= len(top)), layouts[0])
    if absent := [name for name in needed if name not in names]:
        raise InputError(
            f"{url} has no column {', '.join(absent)}. Check that it is the right file."
        )
    for lines in chain([first], batches):
        lines.require_widths(lines.widths >= len(names), f"{' '.join(names[:8])} are expected")
        if len(lines):
            yield lines, names
