"""Summary statistics by column name: CAVIAR, FINEMAP, GEMMA, PLINK, regenie, GCTA, GWAS-SSF."""

import logging
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri_exp

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.annotation.variant_lists import VARIANT_NAMES
from gwfm.io.text.numbers import MISSING
from gwfm.io.text.table import Table, read_table

log = logging.getLogger(__name__)

_Z = ("z", "zscore", "zscores", "zstat", "zvalue")
_T = ("tstat", "torzstat", "t", "stat")
_BETA = ("beta", "b", "effect", "effectsize", "logor", "estimate")
_RATIO = ("oddsratio", "or", "hazardratio")
_ERROR = ("se", "standarderror", "stderr", "sebeta", "logorse", "stderror")
_P = ("p", "pvalue", "pval")
_LOG_P = ("neglog10pvalue", "log10p", "neglog10p", "mlogp")
_SIZE = ("n", "obsct", "nmiss", "samplesize")
_CHROM = ("chromosome", "chrom", "chr")
_POSITION = ("position", "basepairlocation", "pos", "genpos", "bp", "ps")
_EFFECT_ALLELE = ("effectallele", "a1", "allele1", "ea")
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
    effect_alleles: list[str] | None
    """None where the file does not say which allele the sign refers to."""


def read_statistics(url: str) -> Statistics:
    table = read_table(url, {*VARIANT_NAMES, *_Z, *_BETA[:1], *_RATIO[:1], *_ERROR, *_CHROM})
    if table.header is None and table.first_row_is_header():
        table = table.with_header()
        # Two words of which neither names a variant or a statistic are a title.
        if table.width == 2 and table.find((*_BETA, *_RATIO, *_P, *_LOG_P, *_T)) is None:
            log.warning("%s: read as variants and z-scores below a title", url)
            table = replace(table, header=None)
    if table.header is None:
        return _read_caviar(table)
    table = _additive_tests(table)
    z, is_wald = _z_scores(table)
    return Statistics(
        _variant_names(table), _checked(z, url), is_wald, _sample_size(table), _alleles(table)
    )


def _read_caviar(table: Table) -> Statistics:
    if table.width != 2:
        hint = " It looks like an LD matrix." if table.width == len(table) else ""
        raise InputError(
            f"{table.url} has {table.width} columns and no header.{hint} Give a variant and its "
            "z-score on each line, or a table whose header names z, or beta and se."
        )
    names = _variant_names(replace(table, header=["variant", "z"]))
    return Statistics(names, _checked(table.numbers(1), table.url), False, None, None)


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


def _z_scores(table: Table) -> tuple[Floats, bool]:
    if (column := table.find(_Z)) is not None:
        return table.numbers(column), False
    effects = _effects(table)
    chi_square = table.find(["chisq"])
    if effects is not None and chi_square is not None and "genpos" in table.keys:
        # After regenie's Firth or SPA correction only CHISQ is sure to match the p-value.
        return np.sign(effects) * np.sqrt(_not_negative(table, chi_square)), False
    if effects is not None and (column := table.find(_ERROR)) is not None:
        errors = _not_negative(table, column)
        # GCTA holds the variances at their null estimates, which makes b / se a score statistic.
        return effects / np.where(errors > 0, errors, np.nan), "b" not in table.keys
    if (column := table.find(_T)) is not None:
        return table.numbers(column), True
    if effects is not None and (sizes := _sizes_from_p(table)) is not None:
        return np.sign(effects) * sizes, False
    if table.width == 2 and table.keys[1].startswith("z"):
        return table.numbers(1), False
    raise _no_signed_statistic(table)


def _not_negative(table: Table, column: int) -> Floats:
    values = table.numbers(column)
    table.require(column, ~(values < 0), "cannot be negative. Check the order of the columns.")
    return values


def _effects(table: Table) -> Floats | None:
    if (column := table.find(_BETA)) is not None:
        return table.numbers(column)
    if (column := table.find(_RATIO)) is not None:
        ratios = _not_negative(table, column)
        return np.log(np.where(ratios > 0, ratios, np.nan))
    return None


def _sizes_from_p(table: Table) -> Floats | None:
    """|z| for a two-sided p-value, from its logarithm so that 1e-400 is no trouble."""
    if (column := table.find(_LOG_P)) is not None:
        log_p = -np.log(10) * _not_negative(table, column)
    elif (column := table.find(_P)) is not None:
        p = table.numbers(column)
        table.require(column, ~((p <= 0) | (p > 1)), "gives no z-score. Add a column of z or se.")
        log_p = np.log(p)
    else:
        return None
    return np.asarray(-ndtri_exp(log_p - np.log(2)))


def _no_signed_statistic(table: Table) -> InputError:
    fix = "Give a column named z, or columns named beta and se."
    if "plrt" in table.keys:
        fix = "GEMMA writes beta and se with -lmm 1 or -lmm 4."
    elif "betay1" in table.keys:
        fix = "Run regenie without --no-split, to get one file for each trait."
    return InputError(
        f"{table.url} has no signed statistic among {some(table.header or (), 14)}. {fix}"
    )


def _variant_names(table: Table) -> list[str]:
    """For each row the first id that it has, or else chrom:position."""
    options = [table.texts(table.keys.index(key)) for key in VARIANT_NAMES if key in table.keys]
    chrom, position = table.find(_CHROM), table.find(_POSITION)
    if chrom is not None and position is not None:
        places = zip(table.texts(chrom), table.texts(position), strict=True)
        options.append([":".join(place) for place in places])
    if not options and table.keys[0] not in (*_Z, *_BETA, *_T):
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
    # PLINK 1's NMISS counts the samples used, but GEMMA's n_miss counts those that were not.
    column = table.find([key for key in _SIZE if key != "nmiss" or "ps" not in table.keys])
    if column is None:
        return None
    sizes = table.numbers(column, whole=True)
    return round(float(np.median(sizes[sizes > 0]))) if (sizes > 0).any() else None


def _alleles(table: Table) -> list[str] | None:
    column = table.find(_EFFECT_ALLELE)
    # FINEMAP's allele1 is the effect allele of some programs and the other allele of others.
    if column is None or (table.keys[column] == "allele1" and "allele0" not in table.keys):
        return None
    alleles = table.texts(column)
    if (reference := table.find(["ref"])) is not None:
        pairs = zip(alleles, table.texts(reference), strict=True)
        if count := sum(allele == other for allele, other in pairs):
            log.warning(
                "%s: signs refer to %s, which is REF for %d variants. The LD must count it too",
                table.url,
                table.name(column),
                count,
            )
    return alleles
