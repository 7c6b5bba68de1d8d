"""z-scores from whichever of z, beta and se, t, or a sign and a p-value a row has."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.text.table import Table

Z = ("z", "zscore", "zscores", "zstat", "zvalue")
T = ("tstat", "torzstat", "t", "stat")
BETA = ("beta", "b", "bc", "effect", "effectsize", "logor", "estimate")
RATIO = ("oddsratio", "or", "hazardratio")
ERROR = ("se", "bcse", "standarderror", "stderr", "sebeta", "logorse", "stderror")
P = ("p", "pc", "pvalue", "pval")
LOG_P = ("neglog10pvalue", "log10p", "neglog10p", "mlogp")
_INFINITE = [sign + word for sign in ("", "-") for word in ("inf", "Inf", "INF", "Infinity")]
_BEYOND = (
    "leaves no z-score, as happens at the strongest variants, and without them others would "
    "take their signal. Write the statistics with more digits, or add a column of z."
)


def z_scores(table: Table, could_be_wald: bool) -> tuple[Floats, bool]:
    """Each row's z from the best source that it has, and whether most are Wald statistics."""
    z, counts = np.full(len(table), np.nan), []
    for values, is_wald in _sources(table):
        gaps = np.isnan(z) & np.isfinite(values)
        z[gaps] = values[gaps]
        counts.append((np.count_nonzero(gaps), is_wald and could_be_wald))
        if not np.isnan(z).any():
            return z, max(counts)[1]
    if not counts:
        raise _no_signed_statistic(table)
    _require_no_underflow(table, z)
    return z, max(counts)[1]


def _sources(table: Table) -> Iterator[tuple[Floats, bool]]:
    if (column := table.find(Z)) is not None:
        yield table.numbers(column), False
    elif table.width == 2 and table.keys[1].startswith("z"):
        yield table.numbers(1), False
    effects = _effects(table)
    chi_square = table.find(["chisq"])
    if effects is not None and chi_square is not None and "genpos" in table.keys:
        # After regenie's Firth or SPA correction only CHISQ is sure to match the p-value.
        yield np.sign(effects) * np.sqrt(_not_negative(table, chi_square)), False
    if effects is not None and (column := table.find(ERROR)) is not None:
        errors = _not_negative(table, column)
        yield effects / np.where(errors > 0, errors, np.nan), True
    if (column := table.find(T)) is not None:
        yield table.numbers(column), True
    if effects is not None and (log_p := _log_p(table)) is not None:
        with np.errstate(invalid="ignore"):
            yield np.sign(effects) * -ndtri_exp(log_p - np.log(2)), False


def _not_negative(table: Table, column: int) -> Floats:
    values = table.numbers(column, missing=_INFINITE)
    table.require(column, ~(values < 0), "cannot be negative. Check the order of the columns.")
    return values


def _effects(table: Table) -> Floats | None:
    # regenie's odds ratio comes from allele counts, and can differ in sign from its test.
    options = [_from_info(table, "REGENIE_BETA")] if "lcieffect" in table.keys else []
    if (column := table.find(BETA)) is not None:
        options.append(table.numbers(column, missing=_INFINITE))
    for name in RATIO:
        if (column := table.find([name])) is not None:
            ratios = _not_negative(table, column)
            options.append(np.log(np.where(ratios > 0, ratios, np.nan)))
    return _first_known(options)


def _log_p(table: Table) -> Floats | None:
    """The logarithm of a two-sided p-value, so that 1e-400 is no trouble."""
    options = [-np.log(10) * _from_info(table, "LOG10P")] if "lcieffect" in table.keys else []
    if (column := table.find(LOG_P)) is not None:
        options.append(-np.log(10) * _not_negative(table, column))
    if (column := table.find(P)) is not None:
        p = table.numbers(column)
        table.require(column, ~((p < 0) | (p > 1)), "is no p-value. Check the columns' order.")
        tiny = p < np.finfo(float).tiny
        cells = pd.Series(table.take(tiny).texts(column), dtype=str).str.replace(",", ".")
        parts = cells.str.extract(r"^([\d.]+)[eE](-\d+)$").apply(pd.to_numeric, errors="coerce")
        with np.errstate(divide="ignore"):
            log_p = np.log(p)
            log_p[tiny] = np.log(parts[0].to_numpy(float)) + np.log(10) * parts[1].to_numpy(float)
        options.append(log_p)
    return _first_known(options)


def _from_info(table: Table, key: str) -> Floats:
    column = table.find(["info"])
    cells = pd.Series([""] * len(table) if column is None else table.texts(column), dtype=str)
    values = cells.str.extract(f"(?:^|;){key}=([^;]*)", expand=False)
    return np.asarray(pd.to_numeric(values, errors="coerce"), np.float64)


def _first_known(options: list[Floats]) -> Floats | None:
    if not options:
        return None
    return reduce(lambda known, other: np.where(np.isnan(known), other, known), options)


def _require_no_underflow(table: Table, z: Floats) -> None:
    """A test that failed has no effect either, or has no p-value of 0."""
    effects = _effects(table)
    if (column := table.find(P)) is not None:
        table.require(column, ~(np.isnan(z) & (table.numbers(column) == 0)), _BEYOND)
    if effects is not None and (column := table.find(ERROR)) is not None:
        is_lost = np.isnan(z) & (np.abs(effects) > 0) & (_not_negative(table, column) == 0)
        table.require(column, ~is_lost, _BEYOND)


def _no_signed_statistic(table: Table) -> InputError:
    fix = "Give a column named z, or columns named beta and se."
    if "plrt" in table.keys:
        fix = "GEMMA writes beta and se with -lmm 1 or -lmm 4."
    elif "betay1" in table.keys:
        fix = "Run regenie without --no-split, to get one file for each trait."
    names = filter(None, table.header or ())
    return InputError(f"{table.url} has no signed statistic among {some(names, 14)}. {fix}")
