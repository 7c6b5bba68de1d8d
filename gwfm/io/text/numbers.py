"""Numbers as people and spreadsheets write them: 1234.5, 1234,5, 1,234.5 or 1 234,5."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gwfm.arrays import Flags

MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "-nan", "#na", "#n/a", "<na>", "null", "."})
# These can be levels of a category, such as a strand or a treatment, but never numbers.
_MISSING_NUMBER = MISSING | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "?"}

_SIGN = "[-+\N{MINUS SIGN}]?"
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def _pattern(decimal: str, grouping: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{grouping}{_GROUPING}][0-9]{{3}})+"
    fraction = r"\.[0-9]*" if decimal == "." else ",[0-9]+"
    digits = f"(?:(?:[0-9]+|{grouped})(?:{fraction})?|[{decimal}][0-9]+)"
    return f"^{_SIGN}{digits}(?:[eE][-+]?[0-9]+)?$"


_WITH_POINT = _pattern(".", ",")
_WITH_COMMA = _pattern(",", ".")
_NUMBER = re.compile(f"{_WITH_POINT}|{_WITH_COMMA}")


def is_number(cell: str) -> bool:
    return _NUMBER.match(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a missing value."""
    return cell.casefold() not in _MISSING_NUMBER and not is_number(cell)


def _matches(cells: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(cells, pattern), dtype=bool)


def _decimal_mark(with_point: Flags, with_comma: Flags) -> str | None:
    """The decimal mark, if the cells that can be read in only one way agree on it."""
    points, commas = (with_point & ~with_comma).any(), (with_comma & ~with_point).any()
    return None if points == commas else "." if points else ","


@dataclass(frozen=True)
class Notation:
    """What a whole file shows about its decimal mark, for columns that leave it open."""

    cells: pa.Array

    @cached_property
    def has_commas(self) -> bool:
        characters = self.cells.buffers()[2]
        if characters is None or not (np.frombuffer(characters, np.uint8) == ord(",")).any():
            return False
        return bool(_matches(self.cells.filter(_matches(self.cells, ",")), _WITH_COMMA).any())

    @cached_property
    def decimal_mark(self) -> str | None:
        return _decimal_mark(_matches(self.cells, _WITH_POINT), _matches(self.cells, _WITH_COMMA))


@dataclass(frozen=True)
class Numbers:
    """A parsed column. `values` is NaN where a cell is missing, a word or ambiguous."""

    values: NDArray[np.float64]
    words: Flags
    ambiguous: Flags


@cache
def _missing_spellings(extra: frozenset[str]) -> pa.Array:
    cases = (str.lower, str.upper, str.title)
    spellings = {case(word) for word in _MISSING_NUMBER for case in cases} | extra | {"NaN"}
    return pa.array(sorted(spellings), pa.large_string())


_NULL = pa.scalar(None, pa.large_string())


def parse_numbers(cells: pa.Array, notation: Notation, missing: Collection[str] = ()) -> Numbers:
    """Read a column of text. `missing` adds to the usual spellings of a missing value."""
    absent = pc.is_in(cells, _missing_spellings(frozenset(missing)))
    if not notation.has_commas:
        with suppress(pa.ArrowInvalid):
            values = _cast(pc.if_else(absent, _NULL, cells))
            if not np.isinf(values).any() and not _may_be_grouped(values):
                return Numbers(values, np.zeros(len(cells), bool), np.zeros(len(cells), bool))
    return _parse_any_notation(cells, np.asarray(absent, dtype=bool), notation)


def _may_be_grouped(values: NDArray[np.float64]) -> bool:
    """Whether these could be 1.234 beside 987, from a program that puts points in thousands."""
    sizes = np.abs(values[np.isfinite(values)])
    if not len(sizes) or not 100 <= sizes.max() < 1000 or sizes.max() % 1:
        return False
    return bool((sizes % 1).any() and np.allclose(sizes, sizes.round(3), rtol=1e-12, atol=0))


def parse_whole_numbers(cells: pa.Array, notation: Notation) -> Numbers:
    """Here 1,234 and 1.234.567 can only group thousands, but 1.234 might count megabases."""
    if pc.all(pc.ascii_is_decimal(cells)).as_py():
        return Numbers(_cast(cells), np.zeros(len(cells), bool), np.zeros(len(cells), bool))
    grouped = _matches(cells, r"^[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+|(?:\.[0-9]{3}){2,})$")
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, "[.,]", ""), cells)
    ambiguous = _matches(cells, r"^[1-9][0-9]{0,2}\.[0-9]{3}$")
    return replace(parse_numbers(cells, notation), ambiguous=ambiguous)


def _cast(cells: pa.Array) -> NDArray[np.float64]:
    return np.asarray(cells.cast(pa.float64()), dtype=np.float64)


def _parse_any_notation(cells: pa.Array, absent: Flags, notation: Notation) -> Numbers:
    with_point = _matches(cells, _WITH_POINT) & ~absent
    with_comma = _matches(cells, _WITH_COMMA) & ~absent
    either = with_point & with_comma & _matches(cells, "[.,]")
    mark = _settle(cells, with_point, with_comma, either, notation) if either.any() else "."
    ambiguous = either if mark is None else np.zeros_like(either)
    as_comma = with_comma & (~with_point | (either & (mark == ",")))
    values = np.full(len(cells), np.nan)
    for chosen, decimal, grouping in ((with_point & ~as_comma, ".", ","), (as_comma, ",", ".")):
        if chosen.any():
            values[chosen] = _cast(_standard_form(cells.filter(chosen), decimal, grouping))
    values[ambiguous | np.isinf(values)] = np.nan
    return Numbers(values, np.isnan(values) & ~absent & ~ambiguous, ambiguous)


def _settle(
    cells: pa.Array, with_point: Flags, with_comma: Flags, either: Flags, notation: Notation
) -> str | None:
    """The decimal mark in cells such as 1,234 and 1.234: from the column, or else the file."""
    if mark := _decimal_mark(with_point, with_comma):
        return mark
    if (with_point ^ with_comma).any():
        return None
    if _matches(cells.filter(either), ",").any() or notation.decimal_mark == ".":
        return notation.decimal_mark
    beside_hundreds = _matches(cells, r"^-?[0-9]{3}$").any()
    return None if notation.has_commas or beside_hundreds else "."


def _standard_form(cells: pa.Array, decimal: str, grouping: str) -> pa.Array:
    cells = pc.replace_substring(cells, grouping, "")
    if _matches(cells, "[^-+0-9.,eE]").any():
        cells = pc.replace_substring_regex(cells, f"[{_GROUPING}]", "")
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    return pc.replace_substring(cells, decimal, ".")
