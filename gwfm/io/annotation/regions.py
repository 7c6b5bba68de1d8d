"""Regions to fine-map: one as text, or many in a BED file."""

import re
from dataclasses import dataclass
from decimal import Decimal

from gwfm.errors import InputError
from gwfm.io.annotation.intervals import interval_columns, read_interval_table, spans
from gwfm.store.genotypes.source import PER_CENTIMORGAN

_POSITION = r"(\d{1,3}(?:[,_ ]\d{3})+|\d{1,15}(?:\.\d+)?(?:e\+?\d{1,2})?)\s*(mb?|kb?|bp|cm)?"
_REGION = re.compile(
    rf"(\S+?)\s*:\s*{_POSITION}\s*(?:-|\.\.|:|\N{{EN DASH}})\s*{_POSITION}", re.IGNORECASE
)
_UNITS = {"m": 10**6, "c": PER_CENTIMORGAN, "k": 10**3, "b": 1}


@dataclass(frozen=True)
class Region:
    """Bases `start` to `end` of a chromosome, counted from 1 and including both.

    One with a `trait` is for that trait alone.
    """

    chrom: str
    start: int
    end: int
    trait: str = ""


def parse_region(text: str) -> Region:
    """Read 1:120000000-196000000, chr1:120,000,000-196,000,000, 1:120-196Mb or 1:20-40cM."""
    match = _REGION.fullmatch(text.strip())
    if match is None:
        raise InputError(
            f"The region {text!r} is not CHR:START-END, such as 1:120000000-196000000."
        )
    chrom, first, first_unit, last, last_unit = match.groups()
    start, end = _bases(first, first_unit), _bases(last, last_unit)
    if first_unit is None and _bases(first, last_unit) <= end:
        start = _bases(first, last_unit)
    if start % 1 or end % 1:
        raise InputError(f"The region {text!r} is not in whole bases. Add the unit: 1:1.5-2.5Mb.")
    if end < start or end < 1:
        raise InputError(f"The region {text!r} ends before it starts. Give the lower end first.")
    return Region(chrom, max(int(start), 1), int(end))


def _bases(number: str, unit: str | None) -> Decimal:
    return Decimal(re.sub("[,_ ]", "", number)) * _UNITS[(unit or "b")[0].lower()]


def read_regions(url: str) -> list[Region]:
    """The rows of a BED file, in its order."""
    table = read_interval_table(url)
    if table.width == 1 and ":" in table.row(0)[0]:
        return [parse_region(text) for text in table.texts(0)]
    frame = spans(table, *interval_columns(table))
    column = table.find(["trait", "phenotype", "pheno", "traitname"])
    frame["trait"] = "" if column is None else table.texts(column)
    return list(map(Region, *(frame[name].tolist() for name in frame), strict=True))
