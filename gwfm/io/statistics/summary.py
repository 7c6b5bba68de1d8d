"""Summary statistics by column name: variants, their z-scores, and the alleles counted."""

import logging
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Floats
from gwfm.errors import InputError, some
from gwfm.io.annotation.variant_lists import VARIANT_NAMES
from gwfm.io.statistics.dialects import in_plain_names
from gwfm.io.statistics.z_scores import BETA, ERROR, LOG_P, RATIO, P, T, Z, z_scores
from gwfm.io.text.numbers import MISSING, parse_numbers
from gwfm.io.text.table import Table, read_table

log = logging.getLogger(__name__)

SIZE = ("n", "obsct", "nmiss", "samplesize", "totalsamplesize", "ntotal", "neff")
CHROM = ("chromosome", "chrom", "chr")
POSITION = ("position", "basepairlocation", "pos", "bp", "genpos", "ps")
EFFECT_ALLELE = ("effectallele", "a1", "ea")
FREQUENCY = (
    "effectallelefrequency",
    "eaf",
    "a1freq",
    "af1",
    "afallele2",
    "freq1",
    "freq",
    "af",
    "aaf",
)
HEADINGS = {*VARIANT_NAMES, *Z, *BETA[:1], *RATIO[:1], *ERROR, *CHROM}
_ADDITIVE = ("ADD", "ADD-CONDTL")


@dataclass(frozen=True)
class Statistics:
    """One entry for each variant, in the file's order, which must be the LD matrix's."""

    variants: list[str]
    z: Floats
    """NaN where the test failed, so that the other variants keep their places."""
    is_wald: bool
    """Whether z is beta / se with the residual variance fitted anew for each variant."""
    n_samples: int | None
    """The median, where the file gives a sample size."""
    effect_alleles: list[str] | None = None
    """None where the file does not say which allele the sign refers to."""
    counts_reference: Flags | None = None
    frequencies: Floats | None = None
    """Of the effect alleles."""


def read_statistics(url: str) -> Statistics:
    table, could_be_wald = plainly_named(read_table(url, HEADINGS))
    z, is_wald = z_scores(table, could_be_wald)
    names = variant_ids(table).to_pylist()
    names = [name or f"variant_{row + 1}" for row, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        log.warning("%s lists these variants more than once: %s", url, some(repeated))
    sizes = sample_sizes(table)
    size = round(float(np.nanmedian(sizes))) if np.isfinite(sizes).any() else None
    return _with_alleles(Statistics(names, _checked(z, url), is_wald, size), table)


def plainly_named(table: Table) -> tuple[Table, bool]:
    """Its additive tests under the usual names, and whether beta / se is a Wald statistic."""
    if table.header is None and table.first_row_is_header():
        table = table.with_header()
        # Two words of which neither names a variant or a statistic are a title.
        if table.width == 2 and table.find((*BETA, *RATIO, *P, *LOG_P, *T)) is None:
            log.warning("%s: read as variants and z-scores below a title", table.url)
            table = replace(table, header=None)
    if table.header is not None:
        return in_plain_names(_additive_tests(table))
    if table.width != 2:
        hint = " It looks like an LD matrix." if table.width == len(table) else ""
        raise InputError(
            f"{table.url} has {table.width} columns and no header.{hint} Give a variant and its "
            "z-score on each line, or a table whose header names z, or beta and se."
        )
    return replace(table, header=["variant", "z"]), True


def _checked(z: Floats, url: str) -> Floats:
    if not np.isfinite(z).any():
        raise InputError(f"{url} has no usable statistic: every row is missing one.")
    return np.where(np.isfinite(z), z, np.nan)


def _additive_tests(table: Table) -> Table:
    """PLINK adds a row for each covariate, and regenie for each further test."""
    column = table.find(["test"])
    if column is None:
        return table
    tests = pc.ascii_upper(table.column(column))
    additive = np.asarray(pc.is_in(tests, pa.array(_ADDITIVE, tests.type)), bool)
    if not additive.any():
        raise InputError(
            f"{table.url} has no rows with TEST = ADD, only {some(tests.unique())}. "
            "Fine-mapping needs the additive test."
        )
    return table.take(additive)


def known_texts(table: Table, column: int) -> pa.Array:
    """A column's cells, with null for those that are missing."""
    cells = table.column(column)
    is_missing = pc.is_in(pc.ascii_lower(cells), pa.array(sorted(MISSING), cells.type))
    return pc.if_else(is_missing, pa.scalar(None, cells.type), cells).cast(pa.string())


def variant_ids(table: Table) -> pa.Array:
    """For each row the first id that it has, or else chrom:position, or else null."""
    columns = [table.keys.index(key) for key in VARIANT_NAMES if key in table.keys]
    options = [known_texts(table, column) for column in columns]
    chrom, position = table.find(CHROM), table.find(POSITION)
    if chrom is not None and position is not None:
        place = (table.column(column).cast(pa.string()) for column in (chrom, position))
        options.append(pc.binary_join_element_wise(*place, ":"))
    if not options and table.keys[0] not in (*Z, *BETA, *T):
        options.append(known_texts(table, 0))
    return pc.coalesce(*options, pa.nulls(len(table), pa.string()))


def sample_sizes(table: Table) -> Floats:
    """NaN where the file gives none."""
    column = table.find(SIZE)
    if column is None:
        return np.full(len(table), np.nan)
    # COJO and METAL estimate the size, and give it with decimals.
    is_estimated = {"bc", "bj", "direction"} & set(table.keys) or table.keys[column] == "neff"
    sizes = table.numbers(column, whole=not is_estimated)
    return np.where(sizes > 0, sizes, np.nan)


def _with_alleles(statistics: Statistics, table: Table) -> Statistics:
    column, reference, frequency = map(table.find, (EFFECT_ALLELE, ["ref"], FREQUENCY))
    if column is None:
        return statistics
    statistics = replace(statistics, effect_alleles=table.texts(column))
    if reference is not None:
        is_same = np.char.upper(table.texts(column)) == np.char.upper(table.texts(reference))
        statistics = replace(statistics, counts_reference=is_same)
    if frequency is not None:
        frequencies = parse_numbers(table.column(frequency), table.notation).values
        statistics = replace(statistics, frequencies=frequencies)
    return statistics
