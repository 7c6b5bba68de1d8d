"""Summary statistics by column name: variants, their z-scores, and the alleles counted."""

import logging
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from gwfm.arrays import Flags, Floats
from gwfm.errors import InputError, some
from gwfm.io.annotation.variant_lists import VARIANT_NAMES
from gwfm.io.statistics.dialects import in_plain_names
from gwfm.io.statistics.z_scores import BETA, ERROR, LOG_P, RATIO, P, T, Z, z_scores
from gwfm.io.text.numbers import MISSING, parse_numbers
from gwfm.io.text.table import Table, read_table

log = logging.getLogger(__name__)

_SIZE = ("n", "obsct", "nmiss", "samplesize")
_CHROM = ("chromosome", "chrom", "chr")
_POSITION = ("position", "basepairlocation", "pos", "bp", "genpos", "ps")
_EFFECT_ALLELE = ("effectallele", "a1", "ea")
_FREQUENCY = (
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
    table = read_table(url, {*VARIANT_NAMES, *Z, *BETA[:1], *RATIO[:1], *ERROR, *_CHROM})
    if table.header is None and table.first_row_is_header():
        table = table.with_header()
        # Two words of which neither names a variant or a statistic are a title.
        if table.width == 2 and table.find((*BETA, *RATIO, *P, *LOG_P, *T)) is None:
            log.warning("%s: read as variants and z-scores below a title", url)
            table = replace(table, header=None)
    if table.header is None:
        return _read_caviar(table)
    table, could_be_wald = in_plain_names(_additive_tests(table))
    z, is_wald = z_scores(table, could_be_wald)
    statistics = Statistics(_variant_names(table), _checked(z, url), is_wald, _sample_size(table))
    return _with_alleles(statistics, table)


def _read_caviar(table: Table) -> Statistics:
    if table.width != 2:
        hint = " It looks like an LD matrix." if table.width == len(table) else ""
        raise InputError(
            f"{table.url} has {table.width} columns and no header.{hint} Give a variant and its "
            "z-score on each line, or a table whose header names z, or beta and se."
        )
    names = _variant_names(replace(table, header=["variant", "z"]))
    return Statistics(names, _checked(table.numbers(1), table.url), False, None)


def _checked(z: Floats, url: str) -> Floats:
    if not np.isfinite(z).any():
        raise InputError(f"{url} has no usable statistic: every row is missing one.")
    return np.where(np.isfinite(z), z, np.nan)


def _additive_tests(table: Table) -> Table:
    """PLINK adds a row for each covariate, and regenie for each further test."""
    column = table.find(["test"])
    if column is None:
        return table
    tests = np.char.upper(table.texts(column))
    additive = np.isin(tests, _ADDITIVE)
    if not additive.any():
        raise InputError(
            f"{table.url} has no rows with TEST = ADD, only {some(dict.fromkeys(tests))}. "
            "Fine-mapping needs the additive test."
        )
    return table.take(additive)


def _variant_names(table: Table) -> list[str]:
    """For each row the first id that it has, or else chrom:position."""
    options = [table.texts(table.keys.index(key)) for key in VARIANT_NAMES if key in table.keys]
    chrom, position = table.find(_CHROM), table.find(_POSITION)
    if chrom is not None and position is not None:
        places = zip(table.texts(chrom), table.texts(position), strict=True)
        options.append([":".join(place) for place in places])
    if not options and table.keys[0] not in (*Z, *BETA, *T):
        options.append(table.texts(0))
    options.append([f"variant_{row + 1}" for row in range(len(table))])
    names = [
        next(name for name in row if name.casefold() not in MISSING)
        for row in zip(*options, strict=True)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        log.warning("%s lists these variants more than once: %s", table.url, some(repeated))
    return names


def _sample_size(table: Table) -> int | None:
    column = table.find(_SIZE)
    if column is None:
        return None
    # COJO and METAL estimate the size, and give it with decimals.
    sizes = table.numbers(column, whole=not {"bc", "bj", "direction"} & set(table.keys))
    return round(float(np.median(sizes[sizes > 0]))) if (sizes > 0).any() else None


def _with_alleles(statistics: Statistics, table: Table) -> Statistics:
    column, reference, frequency = map(table.find, (_EFFECT_ALLELE, ["ref"], _FREQUENCY))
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
