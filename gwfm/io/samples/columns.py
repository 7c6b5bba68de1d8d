"""One column of a sample table as numbers or categories, with missing-value codes settled."""

import difflib
import logging
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwfm.arrays import Floats
from gwfm.errors import InputError, some
from gwfm.io.samples.table import SampleTable
from gwfm.io.text.layout import name_key
from gwfm.io.text.numbers import MISSING, Numbers, parse_numbers
from gwfm.io.text.table import AMBIGUOUS, Table

log = logging.getLogger(__name__)

SEX_NAMES = ("sex", "gender")
_MALES = frozenset({"m", "male", "1"})
_NO_CODE = "none"
_PLINK_MISSING = -9
_MOST_LEVELS_COMPARED = 100
_USUAL_CODES = (-9, -99, -999, -9999, 999, 9999)
_STATUS = re.compile("status|affect|case|disease|pheno", re.IGNORECASE)
_TRUTH = (("false", "true"), ("no", "yes"), ("control", "case"), ("unaffected", "affected"))


@dataclass(frozen=True)
class MissingCodes:
    """What `--missing` said. Once it names a number, or "none", no other number is suspected."""

    words: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()

    @classmethod
    def parse(cls, missing: str | Sequence[str] | None) -> MissingCodes:
        codes = [missing] if isinstance(missing, str) else list(missing or ())
        codes = [code.strip() for code in codes]
        numbers = []
        for code in codes:
            with suppress(ValueError):
                numbers.append(float(code))
        return cls(tuple(codes), tuple(numbers))

    @property
    def keep_numbers(self) -> bool:
        return _NO_CODE in self.words

    @property
    def settled(self) -> bool:
        return self.keep_numbers or bool(self.numbers)


def numeric_column(source: SampleTable, name: str, codes: MissingCodes) -> Floats | None:
    """The column for every record, NaN where missing; None if it holds text."""
    table, column = source.table, source.columns[name]
    parsed = parse_numbers(table.column(column), table.notation, codes.words)
    if parsed.words.any():
        if _is_text(parsed, table.texts(column)):
            return None
        word = table.row(int(np.argmax(parsed.words)))[column]
        table.require(
            column,
            ~parsed.words,
            f"is not a number, though {np.isfinite(parsed.values).sum():,} other values are. "
            f"Correct it, or give --missing {shlex.quote(word[:60])} if it means no value. "
            f"If this is a covariate of labels, give --categorical {shlex.quote(name)}.",
        )
    table.require(column, ~parsed.ambiguous, AMBIGUOUS)
    aligned = np.full(len(source.owners), np.nan)
    aligned[source.records] = _without_codes(source, name, parsed.values, codes)
    return aligned


def _is_text(parsed: Numbers, cells: list[str]) -> bool:
    """Labels, some of which may look like numbers, as against numbers with stray words."""
    numbers = parsed.values[np.isfinite(parsed.values)]
    words = {cells[row] for row in np.flatnonzero(parsed.words)}
    mostly_words = len(numbers) + parsed.ambiguous.sum() < parsed.words.sum()
    return bool(mostly_words and len(np.unique(numbers)) < 5 * len(words))


def _without_codes(source: SampleTable, name: str, values: Floats, codes: MissingCodes) -> Floats:
    if codes.numbers:
        values = np.where(np.isin(values, codes.numbers), np.nan, values)
    if source.is_plink and not codes.keep_numbers:
        if (values == _PLINK_MISSING).any() and not _looks_like_code(values, _PLINK_MISSING):
            log.warning(
                "%s: -9 is read as missing, as PLINK does, though %s has values near it. "
                "--missing none keeps it",
                source.table.url,
                name,
            )
        values = np.where(values == _PLINK_MISSING, np.nan, values)
        if name_key(name) == "sex" and (values == 2).any():
            values = np.where(values == 0, np.nan, values)
    if not codes.settled and ((values <= -9) | (values >= 999)).any():
        for code in _USUAL_CODES:
            if (values == code).any() and _looks_like_code(values, code):
                raise _code_error(
                    source.table, int(np.argmax(values == code)), source.columns[name], code
                )
    return values


def refuse_negative_codes(table: Table, first: int, values: Floats, codes: MissingCodes) -> None:
    """For traits in rows, from column `first`. Among millions of counts, a stray 999 is real."""
    for code in () if codes.settled else (code for code in _USUAL_CODES if code < 0):
        for row in np.flatnonzero((values == code).any(axis=1)).tolist():
            if _looks_like_code(values[row], code):
                raise _code_error(table, row, first + int(np.argmax(values[row] == code)), code)


def _looks_like_code(values: Floats, code: int) -> bool:
    """Whether a value lies well outside the others, or is far more common than any of them."""
    others = values[np.isfinite(values) & ~np.isin(values, _USUAL_CODES)]
    if not len(others):
        return True
    if code > 0:
        return bool(code > 3 * np.abs(others).max())
    if others.min() >= 0 or others.min() - code > others.std():
        return True
    commonest = np.unique(others, return_counts=True)[1].max()
    return bool((values == code).sum() > 2 * commonest)


def _code_error(table: Table, row: int, column: int, code: int) -> InputError:
    return table.fault(
        row,
        column,
        f"looks like a code for a missing value. If it is, give --missing={code}; "
        "if it is a real value, give --missing none.",
    )


def categorical_column(source: SampleTable, name: str, codes: MissingCodes) -> pd.Categorical:
    """The column as labels, for every record."""
    cells = source.table.texts(source.columns[name])
    absent = MISSING | {word.casefold() for word in codes.words if word != _NO_CODE}
    if source.is_plink and not codes.keep_numbers:
        absent |= {str(_PLINK_MISSING)}
    elif str(_PLINK_MISSING) in cells and not codes.settled:
        row = cells.index(str(_PLINK_MISSING))
        raise _code_error(source.table, row, source.columns[name], _PLINK_MISSING)
    levels = _levels(Counter(cell for cell in cells if cell.casefold() not in absent), name)
    labels = np.full(len(source.owners), None, dtype=object)
    labels[source.records] = [levels.get(cell) for cell in cells]
    return pd.Categorical(labels)


def _levels(counts: Counter[str], name: str) -> dict[str, str]:
    """Each label's level. Male and male are one; Aa and AA, as genotypes are written, are two."""
    spellings: dict[str, str] = {}
    levels = {}
    for label, _ in counts.most_common():
        plain = " ".join(unicodedata.normalize("NFC", label).split())
        usual = spellings.setdefault(plain.casefold(), plain)
        merged = name_key(name) in SEX_NAMES or len(plain) > 2
        levels[label] = usual if merged else plain
        if usual != plain:
            verdict = "one level" if merged else "different levels"
            log.warning("%s: %s and %s are read as %s", name, usual, label, verdict)
    _name_strays(Counter(levels[label] for label in counts.elements()), name)
    return levels


def _name_strays(counts: Counter[str], name: str) -> None:
    """A rare label that is nearly a common one is most likely mistyped."""
    common = [label for label, count in counts.most_common(_MOST_LEVELS_COMPARED) if count > 2]
    for label, count in counts.items():
        rivals = {
            name_key(other): other
            for other in common
            if counts[other] >= 5 * count and re.findall(r"\d+", other) == re.findall(r"\d+", label)
        }
        for close in difflib.get_close_matches(name_key(label), rivals, 1, 0.75):
            log.warning(
                "%s: %r (%d rows) is a level of its own. Correct it if it means %r",
                *(name, label, count, rivals[close]),
            )


def typed_column(
    source: SampleTable, name: str, codes: MissingCodes, categorical: bool = False
) -> Floats | pd.Categorical:
    categorical = categorical or source.kinds.get(name) == "factor"
    values = None if categorical else numeric_column(source, name, codes)
    return categorical_column(source, name, codes) if values is None else values


def trait_from_labels(source: SampleTable, name: str, codes: MissingCodes) -> Floats:
    """A trait written as yes and no, or the like, as 1 and 0."""
    labels = categorical_column(source, name, codes)
    levels = [level.casefold() for level in labels.categories]
    for pair in _TRUTH:
        if set(levels) <= set(pair):
            by_code: Floats = np.array([*map(pair.index, levels), np.nan])
            return by_code.take(labels.codes)
    raise InputError(
        f"{source.table.url}: the trait {name} holds text ({some(labels.categories, 3)}). "
        "Write it as plain numbers, with 0 and 1 for two classes."
    )


def decode_case_control(
    source: SampleTable, name: str, values: Floats, codes: MissingCodes
) -> Floats:
    """In PLINK's files 1 is a control, 2 a case and 0 missing. Other traits pass unchanged."""
    if codes.keep_numbers or ((values > 2) | (values < 0)).any():
        return values
    counts = [int((values == code).sum()) for code in (0, 1, 2)]
    if not (counts[1] and counts[2] and sum(counts) == np.isfinite(values).sum()):
        return values
    if not source.is_plink:
        is_doubtful = "iid" in source.table.keys or _STATUS.search(name)
        if counts[0] and is_doubtful:
            raise InputError(
                f"{source.table.url}: {name} holds only 0, 1 and 2. If 0 means unknown, as in "
                "PLINK's files, give --missing 0. If it is a real value, give --missing none."
            )
        if counts[0]:
            log.warning("%s holds only 0, 1 and 2. If 0 means unknown, give --missing 0", name)
        return values
    if counts[0]:
        log.warning(
            "%s: %s is read in PLINK's case-control coding, so its %d zeros are missing. "
            "--missing none keeps them",
            source.table.url,
            name,
            counts[0],
        )
    return np.where(values == 0, np.nan, values - 1)


def sex_column(source: SampleTable, codes: MissingCodes) -> Floats | None:
    """1 for a male, 0 for a female and NaN if unknown, from a column named sex, if there is one."""
    name = next((name for name in source.columns if name_key(name) in SEX_NAMES), None)
    if name is None:
        return None
    cells = [cell.casefold() for cell in source.table.texts(source.columns[name])]
    # 1 is male beside PLINK's 2, where 0 is unknown, and beside the 0 of R/qtl.
    females = {"f", "female", "2" if "2" in cells else "0"} - set(codes.words)
    male = np.full(len(source.owners), np.nan)
    male[source.records] = [1 if c in _MALES else 0 if c in females else np.nan for c in cells]
    return male
