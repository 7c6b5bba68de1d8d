"""Which rows of a file are the table: past titles, comments and units, and short of footnotes."""

import logging
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from gwfm.arrays import Flags, Ints
from gwfm.errors import InputError, some
from gwfm.io.text.fields import SEPARATOR_NAMES, Fields
from gwfm.io.text.numbers import is_number, is_word

log = logging.getLogger(__name__)

_SEARCHED_ROWS = 30
_SPREADSHEET_ERROR = r"^#(?:NA$|N/A$|[A-Z/0]+[!?]$)"
_UNIT = re.compile(r"-?|units?|\(.*\)|\[.*\]", re.IGNORECASE)
_SUMMARY = re.compile(r"(?:grand )?total:?|mean:?|average:?", re.IGNORECASE)


def name_key(name: str) -> str:
    """A column's name without letter case or punctuation: "Sample ID" gives "sampleid"."""
    return re.sub(r"[\W_]+", "", name).casefold()


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    rows: Ints
    """The rows of data. Any fields beyond `width` are empty."""
    width: int


def find_layout(fields: Fields, known: Collection[str], url: str, bare_ids: bool) -> Layout:
    """With `bare_ids`, a row may end after its id."""
    comments = _comment_rows(fields)
    rows: Ints = np.flatnonzero(~comments)
    if not len(rows):
        raise InputError(f"{url} has no rows of data.")
    filled_widths = _filled_widths(fields)
    width = _usual(np.diff(fields.starts)[rows])
    first, header = _find_start(fields, comments, width, known)
    rows = rows[rows >= first] if header is None else _without_units(fields, rows[rows > first])
    if not len(rows):
        raise InputError(f"{url} has a header but no rows of data.")
    rows = _without_footer(fields, rows, filled_widths) if width > 1 else rows
    widths, filled = np.diff(fields.starts)[rows], filled_widths[rows]
    # Separators at the end of a line add empty fields, which some rows may have and others not.
    if header is None:
        width = min(_usual(widths), int(filled.max()))
    else:
        if filled.max() == len(header) + 1 and (widths == len(header) + 1).all():
            header = ["", *header]  # R writes no name above its row names.
        named = max(index for index, name in enumerate(header) if name) + 1
        header = header[: max(named, int(filled.max()))]
        width = len(header)
    is_short = widths < width
    if bare_ids and width > 1:
        has_family = header is not None and [*map(name_key, header[:2])] == ["fid", "iid"]
        is_short &= widths != 1 + has_family
    _log_skips(fields, first, rows, width, url)
    if (wrong := is_short | (filled > width)).any():
        raise _ragged(fields, int(rows[np.argmax(wrong)]), width, url)
    return Layout(header, rows, width)


def _log_skips(fields: Fields, first: int, rows: Ints, width: int, url: str) -> None:
    """A skipped row below the header that fills the table could be data, so it is a warning."""
    skipped = np.setdiff1d(np.arange(len(fields.lines)), np.append(rows, first))
    is_full = (skipped > rows[0]) & (_filled_widths(fields)[skipped] == width) & (width > 1)
    for level, own in ((logging.INFO, skipped[~is_full]), (logging.WARNING, skipped[is_full])):
        if len(own):
            named = (f"{fields.lines[row]} ({fields.row(row)[0][:20]})" for row in own)
            log.log(
                level,
                "%s: skipped as a title, comment, units or total: line %s",
                url,
                some(named, 10),
            )


def _ragged(fields: Fields, row: int, width: int, url: str) -> InputError:
    count = len(fields.row(row))
    fix = (
        "Write NA for a missing value, and check that the file was not cut short."
        if count < width
        else "Put quotes around any value that holds the separator."
    )
    return InputError(
        f"{url}, line {fields.lines[row]}: expected {width} fields separated by "
        f"{SEPARATOR_NAMES[fields.separator]}, but found {count}. {fix}"
    )


def _usual(widths: Ints) -> int:
    """The most common width; of two as common, the greater."""
    counts = np.bincount(widths)
    return int(np.flatnonzero(counts == counts.max())[-1])


def _comment_rows(fields: Fields) -> Flags:
    firsts = fields.cells.take(fields.starts[:-1])
    comments = np.array(pc.or_(pc.starts_with(firsts, "#"), pc.starts_with(firsts, "```")), bool)
    errors = pc.match_substring_regex(firsts.filter(comments), _SPREADSHEET_ERROR)
    comments[comments] = ~np.asarray(errors, dtype=bool)
    return comments


def _filled_widths(fields: Fields) -> Ints:
    """Each row's width without the empty cells at its end."""
    widths = np.diff(fields.starts)
    rows = np.arange(len(widths))
    while len(rows):
        last = fields.cells.take(fields.starts[rows] + widths[rows] - 1)
        rows = rows[np.asarray(pc.equal(last, "")) & (widths[rows] > 1)]
        widths[rows] -= 1
    return widths


def _find_start(
    fields: Fields, comments: Flags, width: int, known: Collection[str]
) -> tuple[int, list[str] | None]:
    """The table's first row, and the names in it if it is seen to be a header."""
    top = int(np.argmin(comments))
    searched = range(max(top - 1, 0), min(len(comments), top + _SEARCHED_ROWS))
    rows = {index: fields.row(index) for index in searched}
    fullest = min(width, max(sum(map(bool, rows[i])) for i in searched if not comments[i]))
    leading: dict[int, list[str]] = {}
    for index, row in rows.items():
        row = _uncommented(row, width) if comments[index] else row
        if _spans_table(row, width, fullest) and not (comments[index] and len(row) != width):
            leading[index] = row
            if not comments[index] and any(map(is_number, row)):
                break
    if (best := _best_header(leading, rows.values(), known)) is not None:
        return best, leading[best]
    for index, row in leading.items():
        if not comments[index] and len(row) == width:
            return index, None
        if not comments[index] and all(map(is_word, row)) and len(row) == width - 1:
            return index, row
        if not comments[index] and 2 * sum(map(is_number, row)) >= len(row):
            return index, None  # A first row of data with the wrong width is an error, no title.
    return top, None


def _spans_table(row: list[str], width: int, fullest: int) -> bool:
    """Whether a row is as wide and as full as a header or data, and not a padded title."""
    filled = sum(map(bool, row))
    if filled == 1 and fullest > 1 and row[0]:
        return False
    numeric = 2 * sum(map(is_number, row)) > filled
    return numeric or (len(row) >= width - 1 and 2 * filled >= fullest)


def _uncommented(row: list[str], width: int) -> list[str]:
    first = row[0].removeprefix("#").strip()
    return row[1:] if not first and len(row) > width else [first, *row[1:]]


def _best_header(
    leading: dict[int, list[str]], context: Collection[list[str]], known: Collection[str]
) -> int | None:
    """The row with the most known names. A title such as "Sample list" loses to a row below it."""
    if not known:
        return None
    # A word that fills a column, such as "mouse", is a value, whatever else it could name.
    repeats = Counter(cell for row in context for cell in row[:_SEARCHED_ROWS] if cell.isalpha())
    hits = {
        index: sum(repeats[cell] < 3 and name_key(cell) in known for cell in row)
        for index, row in leading.items()
    }
    # Below another row, one with numbers is data.
    hits = {i: n for i, n in hits.items() if i == min(hits) or not any(map(is_number, leading[i]))}
    best = max(hits, key=lambda index: (hits[index], index), default=None)
    return best if best is not None and hits[best] else None


def _without_units(fields: Fields, rows: Ints) -> Ints:
    """Drop a row of units, such as "-, mg/dl, g", from below the header."""
    if len(rows) < 2:
        return rows
    first, second = fields.row(rows[0]), fields.row(rows[1])
    is_units = _UNIT.fullmatch(first[0]) and not any(map(is_number, first))
    return rows[1:] if is_units and any(map(is_number, second)) else rows


def _without_footer(fields: Fields, rows: Ints, filled_widths: Ints) -> Ints:
    """Drop totals and sentences from below the table. A row that was cut short is neither."""
    stop = len(rows)
    while stop > 1:
        first = fields.row(rows[stop - 1])[0]
        if not (_SUMMARY.fullmatch(first) or (filled_widths[rows[stop - 1]] == 1 and " " in first)):
            break
        stop -= 1
    return rows[:stop]
