"""The tables of a cross: named rows and columns of short texts, which are mostly codes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.io.text.matrix import MatrixText, read_matrix_text
from gwfm.io.text.table import Sheet

UNLISTED = -1


@dataclass(frozen=True)
class Cells:
    """`codes` (rows, columns) index `words`, so a large table takes a byte or so a cell."""

    url: str
    rows: list[str]
    columns: list[str]
    codes: Ints
    words: list[str]

    @classmethod
    def of(cls, text: MatrixText) -> Cells:
        rows: list[str] = []
        known: dict[str, int] = {}
        pieces, width = [], len(text.header)
        for lines in text.batches():
            rows += text.plain(lines.column(0)).to_pylist()
            coded = pc.list_slice(lines.fields, 1, width).flatten().dictionary_encode()
            words = text.plain(coded.dictionary).to_pylist()
            numbers = [known.setdefault(word, len(known)) for word in words]
            table = np.array(numbers, np.min_scalar_type(len(known)))
            pieces.append(table[coded.indices.to_numpy()].reshape(len(lines), -1))
        return cls(text.url, rows, text.header[1:].to_pylist(), np.concatenate(pieces), list(known))

    def transposed(self) -> Cells:
        return Cells(self.url, self.columns, self.rows, self.codes.T, self.words)

    def decoded(self, meanings: Mapping[str, int]) -> Ints:
        """Each cell's meaning, or UNLISTED. Letter case counts only if the codes differ by it."""
        folded = {word.casefold(): meaning for word, meaning in meanings.items()}
        folded = folded if len(folded) == len(meanings) else {}
        table = [meanings.get(word, folded.get(word.casefold(), UNLISTED)) for word in self.words]
        return np.asarray(np.array(table, np.int8)[self.codes])

    def frame(self) -> pd.DataFrame:
        texts = np.array(self.words, object)[self.codes]
        return pd.DataFrame(texts, self.rows, self.columns, dtype=object)


def read_cells(url: str, comment: str) -> Cells:
    if (text := read_matrix_text(url, comment)) is None:
        raise InputError(f"{url} is not a table with a header and rows. Check that it is whole.")
    return Cells.of(text)


def require_distinct(names: list[str], what: str, url: str) -> None:
    if (index := pd.Index(names)).has_duplicates:
        raise InputError(
            f"{url} repeats the {what} {some(index[index.duplicated()].unique())}. Give each a "
            "name of its own."
        )


def as_sheet(frame: pd.DataFrame, url: str, missing: list[str]) -> Sheet:
    """For the reader of phenotypes. The index has the samples' ids."""
    texts = frame.to_numpy(object)
    texts = np.where(pd.isna(texts) | frame.isin(missing).to_numpy(), "NA", texts)

    def lines() -> Iterator[str]:
        for name, row in zip(["IID", *frame.index], [list(frame), *texts], strict=True):
            cells = pa.array([name, *row], pa.string())
            if pc.match_substring_regex(cells, '["\t]').true_count:
                quoted = pc.replace_substring(cells, '"', '""')
                cells = pc.binary_join_element_wise('"', quoted, '"', "")
            yield "\t".join(cells.to_pylist())

    return Sheet(url, list(lines()))
