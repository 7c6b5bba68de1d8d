"""Kinship matrices made elsewhere: GEMMA's text matrices and GCTA's binary GRM."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError, some
from gwfm.io.remote import file_size, is_file, open_file
from gwfm.io.samples.ids import match_ids
from gwfm.io.text.streams import Lines, read_lines
from gwfm.store.genotypes.source import Samples

log = logging.getLogger(__name__)

_GRM = ".grm.bin"
_GRM_ENDINGS = (_GRM, ".grm.N.bin", ".grm.id", ".grm")
_ASYMMETRY = 1e-4  # Of the largest diagonal value: room for rounding in a text file.
_STRIP_ROWS = 256


@dataclass(frozen=True)
class _Layout:
    """The file's row i is the genotypes' sample `columns[i]`, or none of them if that is -1."""

    url: str
    columns: Ints


def kinship_files(url: str) -> list[str]:
    """The matrix, and then its ids if it has any. A GRM may be named by its prefix."""
    prefix = next((url.removesuffix(end) for end in _GRM_ENDINGS if url.endswith(end)), url)
    if url.endswith(_GRM) or ((prefix != url or not is_file(url)) and is_file(prefix + _GRM)):
        return [prefix + _GRM, f"{prefix}.grm.id"]
    return [url, f"{url}.id"] if is_file(f"{url}.id") else [url]


def kinship_coverage(url: str, samples: Samples) -> Flags:
    """Which genotyped samples the matrix covers. Checks its ids and size, in little memory."""
    layout = _layout(url, samples)
    if not layout.url.endswith(_GRM):
        for _ in _text_lines(layout):
            pass
    covered = np.zeros(samples.count, bool)
    covered[layout.columns[layout.columns >= 0]] = True
    if not covered.all():
        log.warning("%s lacks %d genotyped samples", layout.url, np.count_nonzero(~covered))
    return covered


def read_kinship(url: str, samples: Samples) -> NDArray[np.float32]:
    """The (n, n) matrix in the genotypes' sample order, with NaN for the samples that it lacks."""
    layout = _layout(url, samples)
    is_triangle = layout.url.endswith(_GRM)
    kinship = np.full((samples.count, samples.count), np.nan, np.float32)
    wanted = np.flatnonzero(layout.columns >= 0)
    targets = layout.columns[wanted]
    for row, values in enumerate(_grm_rows(layout) if is_triangle else _text_rows(layout)):
        if (sample := layout.columns[row]) < 0:
            continue
        known = np.searchsorted(wanted, len(values))
        values = values[wanted[:known]]
        if not np.isfinite(values).all():
            raise InputError(
                f"{layout.url}: row {row + 1} holds a value that is missing or infinite. "
                "Remove samples without genotypes, and compute the matrix again."
            )
        kinship[sample, targets[:known]] = values
        if is_triangle:
            kinship[targets[:known], sample] = values
    _check_covariance(layout.url, kinship)
    return kinship


def _layout(url: str, samples: Samples) -> _Layout:
    matrix, *id_files = kinship_files(url)
    size = file_size(matrix)
    if not id_files:
        return _Layout(matrix, np.arange(samples.count))
    columns = _match_ids(id_files[0], samples)
    expected = 4 * len(columns) * (len(columns) + 1) // 2
    if matrix.endswith(_GRM) and size != expected:
        cause = "It is truncated, or the ids are another matrix's: make both again."
        if size >= 2 * expected:
            cause = "It may hold float64 or a whole square: make it with gcta --make-grm."
        raise InputError(
            f"{matrix} has {size:,} bytes, but GCTA's matrix for the {len(columns):,} samples of "
            f"{id_files[0]} has {expected:,}. {cause}"
        )
    return _Layout(matrix, columns)


def _match_ids(url: str, samples: Samples) -> Ints:
    rows = [row for lines in read_lines(url, skip="#") for row in lines.fields.to_pylist()]
    if samples.ids is None:
        if len(rows) != samples.count:
            raise InputError(
                f"{url} lists {len(rows):,} samples, but {samples.count:,} are genotyped. As the "
                "genotypes have no ids, the matrix must cover them all, in the same order."
            )
        log.warning("%s: taken in the genotypes' order, as they have no ids", url)
        return np.arange(samples.count)
    own, families = [row[:2][-1] for row in rows], [row[0] for row in rows]
    found = match_ids(own, families, samples, url, "IID")
    counts = Counter(found.tolist())
    if repeated := {
        name for name, at in zip(own, found, strict=True) if at >= 0 and counts[at] > 1
    }:
        raise InputError(
            f"{url} cannot be joined to the genotypes: several samples are named "
            f"{some(sorted(repeated))}. Give each sample an id of its own."
        )
    return found


def _grm_rows(layout: _Layout) -> Iterator[Floats]:
    with open_file(layout.url) as handle:
        for length in range(1, len(layout.columns) + 1):
            yield np.frombuffer(handle.read(4 * length), "<f4")


def _text_rows(layout: _Layout) -> Iterator[Floats]:
    for lines in _text_lines(layout):
        values = lines.numbers_in(lines.fields.flatten(), pa.float32(), "a number")
        yield from values.to_numpy().reshape(len(lines), -1)


def _text_lines(layout: _Layout) -> Iterator[Lines]:
    size, n_rows = len(layout.columns), 0
    needed = (
        f"a square matrix for {size:,} samples needs that many (GEMMA's has no labels, and "
        "covers every genotyped sample in order, with or without a phenotype)"
    )
    for lines in read_lines(layout.url, commas=True):
        lines.require_widths(lines.widths == size, needed)
        n_rows += len(lines)
        if n_rows <= size:
            yield lines
    if n_rows != size:
        raise InputError(
            f"{layout.url} has {n_rows:,} rows, where {needed}. Check that the file is whole."
        )


def _check_covariance(url: str, kinship: Floats) -> None:
    diagonal = np.diagonal(kinship)
    if np.nanmin(diagonal) < 0 or np.nanmax(diagonal) == 0:
        raise InputError(
            f"{url} is not a kinship matrix: its diagonal is negative or zero, as for distances. "
            "Make one with gemma -gk or gcta --make-grm, or leave --kinship out."
        )
    for start in range(0, len(kinship), _STRIP_ROWS):
        strip = slice(start, start + _STRIP_ROWS)
        gaps = np.nan_to_num(np.abs(kinship[strip, start:] - kinship[start:, strip].T))
        if gaps.max() > _ASYMMETRY * np.nanmax(diagonal):
            row, column = np.add(np.unravel_index(np.argmax(gaps), gaps.shape), start)
            raise InputError(
                f"{url} is not symmetric: samples {row + 1} and {column + 1} have both "
                f"{kinship[row, column]:g} and {kinship[column, row]:g}. Give the whole matrix."
            )
