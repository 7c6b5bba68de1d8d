"""Lines to fields: finding the separator and splitting on it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError
from gwfm.io.text.numbers import is_number

WHITESPACE = " "
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}

_SNIFFED_LINES = 100
_SNIFFED_CHARACTERS = 1 << 20
_FOOTNOTE_LINES = 3
_BATCH_FIELDS = 1 << 18
_BLANK = re.compile(r'[\s,;|"]*')
_QUOTED = re.compile(r'"[^"]*"')
_LOOSE_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
_ROWS = pa.large_list(pa.large_string())


@dataclass(frozen=True)
class Fields:
    """Rows of any length. Row i is `cells[starts[i]:starts[i + 1]]`, from line `lines[i]`."""

    cells: pa.Array
    starts: Ints
    lines: Ints
    separator: str

    def row(self, index: int) -> list[str]:
        return list(self.cells[self.starts[index] : self.starts[index + 1]].to_pylist())


def split_fields(lines: Sequence[str], url: str, is_ragged: bool = False) -> Fields:
    """Split every line that is not blank. Cells come without quotes or outer spaces."""
    separator = _find_separator([max(lines, key=len)] if is_ragged else lines)
    if any('"' in line for line in lines):
        rows, numbers = _split_quoted(lines, separator, url)
    else:
        rows, numbers = _split_plain(lines, separator)
    cells = pc.utf8_trim_whitespace(rows.flatten())
    return Fields(cells, rows.offsets.to_numpy(), numbers, separator)


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that gives the most lines the same number of fields, above one."""
    sample = list(_sample(lines))

    def agreement(separator: str) -> float:
        if separator != WHITESPACE:
            widths = [line.count(separator) + 1 for line in sample]
        else:
            widths = [len(line.split()) for line in sample]
        counts = Counter(width for width in widths if width > 1)
        agreeing = max(counts.values(), default=0)
        return agreeing if 2 * agreeing >= len(sample) else 0

    scores = {separator: agreement(separator) for separator in SEPARATOR_NAMES}
    last = sample[-1] if sample else ""
    # Spaces after a separator, or words in a title, must not outvote the separator itself.
    if scores[";"] or (scores[","] and ", " in last) or (scores["\t"] and _is_tabbed(sample)):
        scores[WHITESPACE] = 0
    # Commas that only ever stand between digits are decimal marks if anything else separates.
    rival = max(scores["\t"], scores[";"], scores[WHITESPACE])
    if rival >= scores[","] and not any(map(_LOOSE_COMMA.search, sample[len(sample) // 2 :])):
        scores[","] = 0
    return max(scores, key=lambda separator: scores[separator])


def _is_tabbed(sample: Sequence[str]) -> bool:
    """Whether a header and all rows below it have equally many tabs, whatever text is around."""
    tabbed = [index for index, line in enumerate(sample) if "\t" in line]
    counts = {line.count("\t") for line in sample[tabbed[0] : tabbed[-1] + 1]}
    header = sample[tabbed[0]]
    # FID and IID with a space between them are two columns.
    names_only = not any(map(is_number, header.split())) and "FID " not in header.upper()
    return len(counts) == 1 and names_only and tabbed[-1] >= len(sample) - _FOOTNOTE_LINES - 1


def _sample(lines: Sequence[str]) -> Iterator[str]:
    """The first lines with content, with whatever is in quotes blotted out."""
    count = characters = 0
    for line in lines:
        if _BLANK.fullmatch(line) or line.startswith(("#", "```")):
            continue
        yield _QUOTED.sub("_", line)
        count, characters = count + 1, characters + len(line)
        if count >= _SNIFFED_LINES or (count >= 12 and characters > _SNIFFED_CHARACTERS):
            return


def _split_plain(lines: Sequence[str], separator: str) -> tuple[pa.Array, Ints]:
    text = pa.array(lines, pa.large_string())
    filled = pc.match_substring_regex(text, r"[^\s,;|\x{a0}]")
    text = text.filter(filled)
    if separator == WHITESPACE:
        rows = pc.ascii_split_whitespace(pc.utf8_trim_whitespace(text))
    else:
        rows = pc.split_pattern(text, separator)
    return rows, np.flatnonzero(filled.to_numpy(zero_copy_only=False)) + 1


def _split_quoted(lines: Sequence[str], separator: str, url: str) -> tuple[pa.Array, Ints]:
    batches, batch, numbers, held = [], [], [], 0
    for number, row in _quoted_rows(lines, separator, url):
        batch.append(row)
        numbers.append(number)
        held += len(row)
        if held > _BATCH_FIELDS:
            batches.append(pa.array(batch, _ROWS))
            batch, held = [], 0
    return pa.concat_arrays([*batches, pa.array(batch, _ROWS)]), np.array(numbers, np.int64)


def _quoted_rows(lines: Sequence[str], separator: str, url: str) -> Iterator[tuple[int, list[str]]]:
    padded = re.compile(rf'(?<!")" +(?={re.escape(separator)}|$)')

    def tidy(line: str) -> str:
        if separator == WHITESPACE:
            return line.replace("\t", " ").strip() + "\n"
        return (padded.sub('"', line) if '" ' in line else line) + "\n"

    # Strict, because a quote left open would otherwise swallow the rows below it.
    reader = csv.reader(map(tidy, lines), delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            if not all(map(_BLANK.fullmatch, row)):
                yield number, row
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{url}, line {number}: a field opens with a quote mark but does not end with one. "
            "Close or remove the quote."
        ) from None
