"""Tables of places in the genome: BED, or any table that names its columns."""

import numpy as np
import pandas as pd

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.io.text.files import read_lines
from gwfm.io.text.numbers import is_number
from gwfm.io.text.table import Table, parse_table

_CHROM = (
    "chrom",
    "chr",
    "chromosome",
    "chromosomename",
    "chromosomescaffoldname",
    "seqname",
    "seqnames",
    "seqid",
    "contig",
)
_ZERO_BASED_START = ("chromstart", "txstart")
_START = (*_ZERO_BASED_START, "start", "genestartbp", "genestart", "startposition", "startbp")
_END = ("chromend", "txend", "end", "geneendbp", "geneend", "endposition", "endbp", "stop")
_LONGEST_CHROMOSOME = 10**12


def read_interval_table(url: str) -> Table:
    """The table without the track and browser lines that BED allows."""
    lines = [
        "" if line.startswith(("track ", "track\t", "browser ")) else line
        for line in read_lines(url)
    ]
    table = parse_table(lines, url, {*_START, *_END})
    unnamed = table.header is None and not any(map(is_number, table.row(0)))
    return table.with_header() if unnamed and table.first_row_is_header() else table


def coordinates(table: Table, column: int) -> Ints:
    values = table.numbers(column, whole=True)
    valid = (values >= 0) & (values < _LONGEST_CHROMOSOME) & (values == np.floor(values))
    table.require(column, valid, "is not a position. Give a whole number of bases.")
    return values.astype(np.int64)


def spans(table: Table, columns: tuple[int, int, int], zero_based: bool) -> pd.DataFrame:
    """The chrom, start and end in these columns, as 1-based and inclusive."""
    chrom, start, end = columns
    labels = table.column(chrom).to_pandas()
    table.require(chrom, (labels != "").to_numpy(), "is empty. Give the chromosome.")
    starts, ends = coordinates(table, start), coordinates(table, end)
    table.require(end, ends >= starts, "lies before the start. Give the lower position first.")
    starts = np.maximum(starts + zero_based, 1)
    return pd.DataFrame({"chrom": labels, "start": starts, "end": np.maximum(ends, starts)})


def interval_columns(table: Table) -> tuple[tuple[int, int, int], bool]:
    """The chrom, start and end columns, and whether starts count from 0.

    They do in BED, which a header of chrom and start also marks, and in UCSC's tables.
    """
    chrom, start, end = (table.find(names) for names in (_CHROM, _START, _END))
    if chrom is not None and start is not None and end is not None:
        columns = (chrom, start, end)
        is_bed = table.keys[start] == "start" and (
            table.keys[chrom] == "chrom" or ".bed" in table.url.lower()[-7:]
        )
        is_bed &= "leadvariant" not in table.keys  # gwfm's own loci.tsv counts from 1.
        return columns, is_bed or table.keys[start] in _ZERO_BASED_START
    if table.width < 3:
        raise InputError(
            f"{table.url} does not have a chromosome, a start and an end in each row, as BED "
            f"does. Its first row is {some(table.row(0))}."
        )
    if table.header:
        raise InputError(
            f"{table.url} has no columns named chrom, start and end, only "
            f"{some(table.header, 6)}. Rename them, or check which file went to which option."
        )
    return (0, 1, 2), True
