"""Sample tables in other shapes than a row for each sample under one header."""

import csv
import io
import logging
from collections.abc import Collection

from gwfm.io.text.files import read_lines
from gwfm.io.text.layout import name_key
from gwfm.io.text.numbers import is_number
from gwfm.io.text.table import Sheet, Table, parse_table

log = logging.getLogger(__name__)

_TASSEL_KINDS = {"taxa", "data", "factor", "covariate"}
_FEWEST_IDS_IN_A_HEADER = 3
_FEWEST_ROTATED = 10


def read_by_sample(
    source: str | Sheet, known: Collection[str], ids: set[str]
) -> tuple[Table, list[str]]:
    """The table with samples in rows, and the kind of each column if TASSEL's header gives them."""
    sheet = source if isinstance(source, Sheet) else Sheet(source, read_lines(source))
    url, lines, kinds = sheet.url, _with_ids_on_top(sheet.lines), []
    top = [number for number, line in enumerate(lines[:50]) if name_key(line)][:2]
    if len(top) == 2 and name_key(lines[top[0]]) == "phenotype":
        words = lines[top[1]].replace(",", " ").replace(";", " ").split()
        if _TASSEL_KINDS.issuperset(map(name_key, words)):
            kinds, lines[top[0]], lines[top[1]] = list(map(name_key, words)), "", ""
    table = parse_table(_with_a_corner(lines, ids), url, known, bare_ids=True)
    if _has_samples_in_columns(table, {name.casefold() for name in ids}):
        log.info("%s has a column for each sample", url)
        table = parse_table(_transposed(table), f"{url}, with its columns as lines", known)
    return table, kinds


def _with_ids_on_top(lines: list[str]) -> list[str]:
    """R/qtl's rotated phenotypes have a row for each trait, and the ids in any of them."""
    first = lines[0].split(",")
    if len(first) < max(len(lines), _FEWEST_ROTATED) or not is_number(first[1]):
        return list(lines)
    return sorted(lines, key=lambda line: name_key(line[:40].partition(",")[0]) != "id")


def _with_a_corner(lines: list[str], ids: set[str]) -> list[str]:
    """R names no column of row names, and above those a header of numbered ids looks like data."""
    separator = "\t" if "\t" in lines[0] else " "
    header, *below = (line.replace('"', "").rstrip().split(separator) for line in lines[:2])
    is_ids = len(ids.intersection(header)) >= max(_FEWEST_ROTATED, len(header) / 2)
    if is_ids and below and len(below[0]) == len(header) + 1 and header[0].isdigit():
        return [f"ID{separator}{lines[0]}", *lines[1:]]
    return lines


def _has_samples_in_columns(table: Table, ids: set[str]) -> bool:
    def count(cells: list[str]) -> int:
        return len(
            ids & {name for c in map(str.casefold, cells) for name in (c, c.removeprefix("x"))}
        )

    across = count(table.header or table.row(0))
    if across < max(_FEWEST_IDS_IN_A_HEADER, min(table.width, len(ids)) / 2):
        return False
    return across > 2 * max(count(table.texts(column)) for column in range(min(table.width, 2)))


def _transposed(table: Table) -> list[str]:
    rows = [*([table.header] if table.header else []), *map(table.row, range(len(table)))]
    if name_key(rows[0][0]) not in ("fid", "iid"):
        rows[0] = ["ID", *rows[0][1:]]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(zip(*rows, strict=True))
    return text.getvalue().split("\n")
