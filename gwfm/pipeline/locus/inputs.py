"""The z-scores and LD of one locus, from files or arrays, checked for form."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwfm.arrays import Flags, Floats, Ints
from gwfm.config.base import resolve_location
from gwfm.errors import InputError, Problems, some
from gwfm.finemapping.consistency import best_orientation, strength_of_unlisted
from gwfm.finemapping.ld import by_row, is_correlation_matrix
from gwfm.io.statistics.alleles import counts_another, other_orientations
from gwfm.io.statistics.ld import LdMatrix, read_ld
from gwfm.io.statistics.summary import Statistics, read_statistics

FileOrArray = str | os.PathLike[str] | ArrayLike

LARGEST_Z = 1000.0
# Two decimals, rounded apart.
_ROUNDING = 0.011
_DIAGONAL_SLACK = 0.05
_TILE = 120
# A variant is missed if it is a signal, and would fit the trait clearly better than the best left.
_SIGNAL_Z, _MISSED_Z2 = 4.0, 6.0


@dataclass(frozen=True)
class LocusData:
    """`rows` gives each variant's place in the input, and `dropped` names those left out."""

    variants: list[str]
    rows: Ints
    z: Floats
    ld: Floats
    is_wald: bool
    file_samples: int | None
    z_source: str
    ld_source: str
    dropped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    resolution: float = 0.0

    def without(self, unwanted: Flags, reason: str) -> LocusData:
        if not unwanted.any():
            return self
        if unwanted.all():
            raise InputError(f"No variant is left: all have {reason}. Check both inputs.")
        kept = np.flatnonzero(~unwanted)
        names = [self.variants[index] for index in np.flatnonzero(unwanted)]
        return replace(
            self,
            variants=[self.variants[index] for index in kept],
            rows=self.rows[kept],
            z=self.z[kept],
            ld=self.ld[np.ix_(kept, kept)],
            dropped=(*self.dropped, *names),
            notes=(*self.notes, f"dropped {len(names)} with {reason}: {some(names, 10)}"),
        )


def load_locus(z: FileOrArray, ld: FileOrArray, variants: Sequence[str] | None) -> LocusData:
    """Finite z and a symmetric LD matrix of the same size, with ones on its diagonal."""
    z_source, ld_source = source_name(z, "z"), source_name(ld, "ld")
    problems = Problems()
    names = None
    with problems.collect():
        statistics = read_statistics(z_source) if _is_file(z) else _statistics_of(z, variants)
        names = statistics.variants
    with problems.collect():
        given = read_ld(ld_source, names) if _is_file(ld) else LdMatrix(_matrix_of(ld, names))
    problems.raise_if_any()
    matrix = given.values
    if len(statistics.z) != len(matrix):
        raise InputError(
            f"{z_source} has {len(statistics.z):,} variants, but {ld_source} is "
            f"{len(matrix):,} x {len(matrix):,}. Give the same variants in the same order."
        )
    data = LocusData(
        variants=statistics.variants,
        rows=np.arange(len(matrix)),
        z=statistics.z,
        ld=matrix,
        is_wald=statistics.is_wald,
        file_samples=statistics.n_samples,
        z_source=z_source,
        ld_source=ld_source,
    )
    # Most matrices need no mending, and are then read once and never copied.
    is_sound = is_correlation_matrix(matrix)
    data = replace(data, ld=by_row(matrix)) if is_sound else _without_missing_ld(data)
    data = data.without(~np.isfinite(data.z), "no statistic")
    if abs(data.z[lead := np.abs(data.z).argmax()]) > LARGEST_Z:
        raise InputError(
            f"{z_source}: {data.variants[lead]} has z = {data.z[lead]:g}, and the limit is "
            f"{LARGEST_Z:g}. Check that the column holds z-scores."
        )
    data = data if is_sound else replace(data, ld=_as_correlations(data))
    if given.counted:
        options = {"the alleles in its labels": counts_another(statistics, given.counted)}
    else:
        options = other_orientations(statistics, ld_source if _is_file(ld) else None)
    data = _oriented(data, options)
    _require_strongest(data, statistics, matrix)
    return data


def _oriented(data: LocusData, options: dict[str, Flags]) -> LocusData:
    """Turn the LD to the statistics' alleles, if it fits better as counting others."""
    options = {name: turned[data.rows] for name, turned in options.items()}
    if not options or (counted := best_orientation(data.z, data.ld, options)) is None:
        return data
    signs = np.where(options[counted], -1.0, 1.0)
    note = (
        f"the LD counts {counted}, so its signs were changed for the "
        f"{np.count_nonzero(signs < 0)} variants whose z counts the other allele"
    )
    return replace(data, ld=data.ld * signs * signs[:, None], notes=(*data.notes, note))


def _require_strongest(data: LocusData, statistics: Statistics, matrix: Floats) -> None:
    """Without the strongest variant, several of its neighbours would be taken for signals."""
    dropped = np.setdiff1d(np.arange(len(matrix)), data.rows)
    if not len(dropped):
        return
    known = statistics.z[dropped]
    links = np.clip(np.nan_to_num(matrix[np.ix_(dropped, data.rows)]), -1, 1)
    own_ld = matrix[np.ix_(data.rows, data.rows)]
    sizes = np.where(np.isfinite(known), np.abs(known), strength_of_unlisted(data.z, own_ld, links))
    worst, best_left = int(sizes.argmax()), np.abs(data.z).max()
    if sizes[worst] > _SIGNAL_Z and sizes[worst] ** 2 > best_left**2 + _MISSED_Z2:
        name = statistics.variants[dropped[worst]]
        lack = f"no LD in {data.ld_source}, but"
        if not np.isfinite(known[worst]):
            lack = f"no statistic in {data.z_source}, but its neighbours give it about"
        raise InputError(
            f"{name} has {lack} |z| = {sizes[worst]:.1f}, where the best variant left has "
            f"{best_left:.1f}. Others would take its signal. Supply what it lacks, or remove it "
            "from both inputs to go on without it."
        )


def _is_file(value: FileOrArray) -> bool:
    return isinstance(value, str | os.PathLike)


def source_name(value: object, name: str) -> str:
    return resolve_location(value) if isinstance(value, str | os.PathLike) else name


def as_numbers(value: object, name: str) -> Floats:
    try:
        return np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a path or an array of numbers: {error}") from None


def _statistics_of(z: FileOrArray, variants: Sequence[str] | None) -> Statistics:
    values = as_numbers(z, "z")
    if values.ndim != 1 or not len(values):
        raise InputError(f"z has shape {values.shape}. Give one number for each variant.")
    if variants is not None:
        names = [str(name) for name in variants]
    elif isinstance(z, pd.Series) and not isinstance(z.index, pd.RangeIndex):
        names = [str(name) for name in z.index]
    else:
        names = [f"variant_{row + 1}" for row in range(len(values))]
    if len(names) != len(values):
        raise InputError(f"variants has {len(names):,} names for {len(values):,} z-scores.")
    return Statistics(names, values, False, None)


def _matrix_of(ld: FileOrArray, variants: list[str] | None) -> Floats:
    matrix = as_numbers(ld, "ld")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"ld has shape {matrix.shape}. Give a square matrix of signed r.")
    if isinstance(ld, pd.DataFrame) and variants is not None:
        labels = ld.columns.astype(str)
        if labels.is_unique and set(labels) == set(variants):
            columns = rows = labels.get_indexer(pd.Index(variants))
            if set(ld.index.astype(str)) == set(variants):
                rows = ld.index.astype(str).get_indexer(pd.Index(variants))
            return matrix[np.ix_(rows, columns)]
    return matrix


def _without_missing_ld(data: LocusData) -> LocusData:
    monomorphic = "no LD, as for a monomorphic site"
    diagonal = np.diag(data.ld)
    empty = ~np.isfinite(diagonal) | (diagonal == 0)
    # A matrix of distances, or of pairs only, is not a list of monomorphic sites.
    data = data.without(empty & ~np.all(diagonal == 0), monomorphic)
    if len(data.z) > 1:
        data = data.without(np.isfinite(data.ld).sum(axis=1) <= 1, monomorphic)
    return data


def _as_correlations(data: LocusData) -> Floats:
    matrix, names, source = data.ld, data.variants, data.ld_source
    diagonal = np.diag(matrix)
    worst = int(np.abs(diagonal - 1).argmax())
    if abs(diagonal[worst] - 1) > _DIAGONAL_SLACK:
        raise InputError(
            f"{source} has {diagonal[worst]:g} on its diagonal, at {names[worst]}, where a "
            "correlation matrix has 1. Give signed r, not covariances or distances."
        )
    scale = 1 / np.sqrt(diagonal)
    result = np.empty_like(matrix)
    asymmetry, pair = 0.0, (0, 0)
    # A tile and its mirror image stay in the cache, and no whole copy of the matrix is made.
    tiles = [slice(start, start + _TILE) for start in range(0, len(matrix), _TILE)]
    for rows, columns in combinations_with_replacement(tiles, 2):
        factors = scale[rows, None] * scale[columns]
        upper, lower = matrix[rows, columns], np.ascontiguousarray(matrix[columns, rows].T)
        _require_correlations(data, upper * factors, rows.start, columns.start)
        _require_correlations(data, (lower * factors).T, columns.start, rows.start)
        gaps = np.abs(upper - lower)
        if gaps.max() > asymmetry:
            row, column = divmod(int(gaps.argmax()), gaps.shape[1])
            asymmetry, pair = float(gaps.max()), (rows.start + row, columns.start + column)
        mean = np.clip((upper + lower) * (factors / 2), -1, 1)
        result[rows, columns], result[columns, rows] = mean, mean.T
    if asymmetry > _ROUNDING:
        first, second = pair
        raise InputError(
            f"{source} is not symmetric: r of {names[first]} with {names[second]} is "
            f"{matrix[first, second]:g}, but the other way round {matrix[second, first]:g}. "
            "Give the whole matrix, with rows and columns in the same order."
        )
    return result


def _require_correlations(data: LocusData, tile: Floats, top: int, left: int) -> None:
    valid = np.abs(tile) <= 1 + _ROUNDING
    if valid.all():
        return
    row, column = np.argwhere(~valid)[0] + [top, left]
    value = data.ld[row, column]
    fix = "Give signed r, between -1 and 1."
    if np.isnan(value):
        fix = "Give the whole matrix, or remove one of the two variants from both inputs."
    raise InputError(
        f"{data.ld_source} gives {value:g} for {data.variants[row]} with "
        f"{data.variants[column]}. {fix}"
    )
