"""An expression BED, as QTLtools and tensorQTL take it: a row for each trait, with its place."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.samples.columns import MissingCodes
from gwfm.io.text.files import text_blocks
from gwfm.io.text.layout import name_key
from gwfm.io.text.numbers import MISSING
from gwfm.io.text.streams import Lines, whole_lines

_PLACE_NAMES = (
    ("chr", "chrom", "chromosome"),
    ("start", "chromstart", "left"),
    ("end", "chromend", "stop", "right"),
)
_BEFORE_SAMPLES, _BEFORE_SAMPLES_WITH_STRAND = 4, 6
_HEADER_CHARACTERS = 1 << 12


@dataclass(frozen=True)
class ExpressionBed:
    """`places` has chrom, start, end (from 1, inclusive) and group, by the name of each trait."""

    url: str
    samples: list[str]
    places: pd.DataFrame
    values: Floats
    """Shape (traits, samples)."""


def is_expression_bed(url: str) -> bool:
    words = next(text_blocks(url, _HEADER_CHARACTERS), "").split(maxsplit=3)[:3]
    pairs = zip(words, _PLACE_NAMES, strict=False)
    return len(words) == len(_PLACE_NAMES) and all(name_key(w) in names for w, names in pairs)


def read_expression(url: str, traits: Sequence[str], codes: MissingCodes) -> ExpressionBed:
    """`traits` chooses rows by their ids, with or without a version. None chosen means all."""
    header: list[str] = []
    places, values, first = [], [], 0
    with closing(whole_lines(url)) as batches:
        for texts, numbers in batches:
            lines = Lines(url, pc.split_pattern(pc.utf8_rtrim(texts, " "), "\t"), numbers)
            lines = lines.where(np.asarray(pc.binary_length(pc.utf8_trim_whitespace(texts))) > 0)
            if not header:
                header, lines = lines.row(0), lines[1:]
            if not len(lines):
                continue
            first = first or _first_sample(url, header, lines)
            lines.require_widths(lines.widths == len(header), f"the header has {len(header)}")
            places.append(_places(lines, first))
            values.append(_values(lines, first, codes))
    if not places:
        raise InputError(f"{url} has a header but no traits. Check the step that wrote it.")
    table = pd.concat(places)
    for kind, names in (("trait", table.index.tolist()), ("sample", header[first:])):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{url} has the {kind} {some(repeated)} twice. Give each one name.")
    rows = _chosen(url, table.index.tolist(), traits) if traits else slice(None)
    return ExpressionBed(url, header[first:], table.iloc[rows], np.vstack(values)[rows])


def unversioned(name: str) -> str:
    """ENSG00000184983.5 without its version. In AC006.1 or Y74C9A.2 the number is no version."""
    stem, dot, version = name.upper().partition(".")
    return stem if dot and stem.startswith("ENS") and version[:1].isdigit() else name.upper()


def _first_sample(url: str, header: list[str], lines: Lines) -> int:
    """QTLtools has a group and a strand after the id, and tensorQTL has neither."""
    row, strand = lines.row(0), _BEFORE_SAMPLES_WITH_STRAND - 1
    has_strand = min(len(row), len(header)) > strand and (
        row[strand] in ("+", "-") or name_key(header[strand]) == "strand"
    )
    first = _BEFORE_SAMPLES_WITH_STRAND if has_strand else _BEFORE_SAMPLES
    if len(header) <= first:
        raise InputError(
            f"{url} lists places in the genome, but no samples. An expression BED has chromosome, "
            "start, end and id, and then a column for each sample, with tabs between."
        )
    return first


def _places(lines: Lines, first: int) -> pd.DataFrame:
    start, end = (
        np.asarray(lines.numbers_in(lines.column(index), pa.int64(), "a position"))
        for index in (1, 2)
    )
    if (wrong := (start < 0) | (end < start)).any():
        raise lines.error(int(wrong.argmax()), "the start is negative or past the end. Correct it.")
    names = lines.column(3).to_pylist()
    if "" in names:
        raise lines.error(names.index(""), "the trait has no id. Give it one.")
    columns = {
        "chrom": lines.column(0).to_pylist(),
        "start": np.maximum(np.minimum(start + 1, end), 1),
        "end": np.maximum(end, 1),
        "group": names if first == _BEFORE_SAMPLES else lines.column(4).to_pylist(),
    }
    return pd.DataFrame(columns, index=names)


def _values(lines: Lines, first: int, codes: MissingCodes) -> Floats:
    cells = pc.list_slice(lines.fields, first).flatten()
    words = pa.array([*MISSING, *(word.lower() for word in codes.words)])
    cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), words), None, cells)
    numbers = lines.numbers_in(cells, pa.float64(), "a number, or a code given with --missing")
    values = numbers.to_numpy(zero_copy_only=False).reshape(len(lines), -1)
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise lines.error(int(infinite.argmax()), "a value is infinite. Correct it, or write NA.")
    return np.where(np.isin(values, codes.numbers), np.nan, values)


def _chosen(url: str, names: list[str], wanted: Sequence[str]) -> list[int]:
    rows = {unversioned(name): row for row, name in enumerate(names)}
    rows |= {name: row for row, name in enumerate(names)}
    found = {name: rows.get(name, rows.get(unversioned(name))) for name in wanted}
    if absent := [name for name, row in found.items() if row is None]:
        raise InputError(f"There is no trait named {some(absent)} in {url}. It has {some(names)}.")
    return list(dict.fromkeys(row for row in found.values() if row is not None))
