"""Kinship matrices made elsewhere, joined to the genotyped samples."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError, some
from gwfm.io.remote import file_size, is_file, open_file
from gwfm.io.samples.ids import match_ids
from gwfm.io.samples.kinship_text import Entries, read_kinship_text
from gwfm.io.text.streams import read_lines
from gwfm.store.genotypes.source import Samples

log = logging.getLogger(__name__)

_GRM = ".grm.bin"
_GRM_ENDINGS = (_GRM, ".grm.N.bin", ".grm.id", ".grm")
_PACKING = re.compile(r"\.(gz|bgz|zst|bz2|bin)$")
_ASYMMETRY = 1e-4  # Of the largest diagonal value: room for rounding in a text file.
_STRIP_ROWS = 256


@dataclass(frozen=True)
class KinshipFile:
    """The file's row i is the genotypes' sample `columns[i]`, or none of them if that is -1."""

    url: str
    columns: Ints
    is_joined_by_id: bool
    is_symmetric: bool
    entries: Callable[[], Iterator[Entries]]
    is_list: bool = False

    def coverage(self, n_samples: int) -> Flags:
        """Which genotyped samples it covers."""
        return np.isin(np.arange(n_samples), self.columns)

    def read(self, n_samples: int) -> NDArray[np.float32]:
        """The (n, n) matrix in the genotypes' order, with NaN for the samples that it lacks."""
        kinship = np.full((n_samples, n_samples), np.nan, np.float32)
        covered = np.flatnonzero(self.coverage(n_samples))
        if self.is_list:
            # A sparse list leaves out the pairs that are unrelated.
            kinship[np.ix_(covered, covered)] = 0
        is_whole = self.is_symmetric
        for rows, columns, values in self.entries():
            is_whole = is_whole or bool(values[columns > rows].any())
            first, second = self.columns[rows], self.columns[columns]
            wanted = (first >= 0) & (second >= 0)
            if (faulty := wanted & ~np.isfinite(values)).any():
                raise InputError(
                    f"{self.url}: row {rows[faulty.argmax()] + 1} holds a value that is missing or "
                    "infinite. Remove samples without genotypes, and compute the matrix again."
                )
            kinship[first[wanted], second[wanted]] = values[wanted]
            if self.is_symmetric:
                kinship[second[wanted], first[wanted]] = values[wanted]
        if not is_whole:
            # PLINK's square0 writes zeros above the diagonal.
            kinship += kinship.T
            np.fill_diagonal(kinship, np.diagonal(kinship) / 2)
        if self.is_list and not np.diagonal(kinship)[covered].all():
            raise InputError(f"{self.url} lacks some samples' kinship with themselves. Add it.")
        _check_covariance(self.url, kinship)
        return kinship


def kinship_files(url: str) -> list[str]:
    """The matrix, and then its ids if it has any. A GRM may be named by its prefix."""
    prefix = next((url.removesuffix(end) for end in _GRM_ENDINGS if url.endswith(end)), url)
    if url.endswith(_GRM) or ((prefix != url or not is_file(url)) and is_file(prefix + _GRM)):
        return [prefix + _GRM, f"{prefix}.grm.id"]
    beside = (f"{stem}.id" for stem in (url, _PACKING.sub("", url)))
    return [url, *list(filter(is_file, beside))[:1]]


def open_kinship(url: str, samples: Samples) -> KinshipFile:
    """Checks its ids and its shape, in little memory."""
    matrix, *id_files = kinship_files(url)
    n_bytes = file_size(matrix)
    ids = [
        r for f in id_files for lines in read_lines(f, skip="#") for r in lines.fields.to_pylist()
    ]
    if matrix.endswith(".bin") and ids:
        columns = _join(ids, samples, id_files[0])
        return _binary(matrix, n_bytes, columns, id_files[0], samples.ids is not None)
    text = read_kinship_text(matrix, len(ids) or samples.count)
    labels = text.labels
    is_numbered = labels is not None and set(labels) == {str(n + 1) for n in range(text.size)}
    if labels and not (is_numbered and (ids or not set(labels) <= set(samples.ids or ()))):
        columns = _join([[label] for label in labels], samples, matrix)
    elif text.size != (len(ids) or samples.count):
        whose = f"{id_files[0]} lists" if ids else "the genotypes have"
        raise InputError(
            f"{matrix} is a matrix of {text.size:,} samples, but {whose} "
            f"{len(ids) or samples.count:,}. Without names on its rows, it must cover them all, in "
            "order, with or without a phenotype."
        )
    else:
        columns = _join(ids, samples, id_files[0]) if ids else np.arange(samples.count)
        columns = columns[[int(label) - 1 for label in labels]] if labels else columns
        labels = None
    is_joined = samples.ids is not None and bool(ids or labels)
    return KinshipFile(matrix, columns, is_joined, text.is_symmetric, text.entries, text.is_list)


def _binary(url: str, n_bytes: int, columns: Ints, id_file: str, is_joined: bool) -> KinshipFile:
    """GCTA's triangle in single precision, or PLINK's square in either."""
    size = len(columns)
    triangle = 4 * size * (size + 1) // 2
    layouts = {triangle: ("<f4", True)}
    if not url.endswith(_GRM):
        layouts |= {2 * triangle: ("<f8", True)}
        layouts |= {4 * size**2: ("<f4", False), 8 * size**2: ("<f8", False)}
    if n_bytes not in layouts:
        cause = "It is truncated, or the ids are another matrix's: make both again."
        if n_bytes >= 2 * triangle:
            cause = "It may hold float64 or a whole square: make it with gcta --make-grm."
        raise InputError(
            f"{url} has {n_bytes:,} bytes, but GCTA's matrix for the {size:,} samples of "
            f"{id_file} has {triangle:,}. {cause}"
        )
    rows = partial(_binary_rows, url, size, *layouts[n_bytes])
    return KinshipFile(url, columns, is_joined, layouts[n_bytes][1], rows)


def _binary_rows(url: str, size: int, dtype: str, is_triangle: bool) -> Iterator[Entries]:
    with open_file(url) as handle:
        for row in range(size):
            length = row + 1 if is_triangle else size
            values = np.frombuffer(handle.read(np.dtype(dtype).itemsize * length), dtype)
            yield np.full(length, row), np.arange(length), values


def _join(rows: list[list[str]], samples: Samples, url: str) -> Ints:
    """Each row has an id, or a family and an id."""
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
