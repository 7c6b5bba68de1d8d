"""The genotypes in a text matrix, as numbers or letters, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError
from gwfm.io.genotypes import records
from gwfm.io.genotypes.letters import LetterCodes, split_counts
from gwfm.io.text.matrix import MatrixText
from gwfm.io.text.streams import Lines
from gwfm.store.genotypes.source import DOSAGE_SCALE, Block, block_rows, encode_dosages

SHIFTED = "markers coded -1/0/1, read as 0/1/2"
NO_TWOS = "markers of a matrix with no value above 1, where 1 is read as a heterozygote"
POLYPLOID = "markers coded 0 to {}, read as the dosages of a polyploid"
_CODES = (
    "Code genotypes as 0/1/2, as dosages from 0 to 2, as -1/0/1, as 0 to 4 in a tetraploid or as "
    "letters, and missing ones as NA."
)
_PLOIDIES = (4, 6, 8)
_SAMPLED_FIELDS = 10_000


def are_codes(values: Floats) -> Flags:
    return (values >= -1 - records.ROUNDING) & (values <= 2 + records.ROUNDING)


def are_letters(text: MatrixText, fields: pa.StringArray) -> bool:
    values = text.numbers(fields[:_SAMPLED_FIELDS])
    return bool(np.isinf(values).sum() > np.isfinite(values).sum())


class MatrixCalls:
    """The fields from `first_column` on. With a `ploidy`, numbers are taken as they stand."""

    def __init__(
        self,
        text: MatrixText,
        first_column: int,
        ploidy: int | None = None,
        is_hapmap: bool = False,
    ) -> None:
        self._text, self._first_column, self._ploidy = text, first_column, ploidy
        has_letters = is_hapmap or are_letters(text, self._fields(next(text.batches())))
        self.letters = LetterCodes(is_hapmap) if has_letters else None

    def read(self, lines: Lines) -> Ints:
        """The file's own rows, encoded as `Block.calls` or else as the letters' codes."""
        fields = self._fields(lines)
        if self.letters is not None:
            try:
                return self.letters.encode(self._text.plain(fields)).reshape(len(lines), -1)
            except ValueError as error:
                raise self._bad_value(lines, error.args[0], "is not a genotype") from None
        values = self._text.numbers(fields)
        shift, ploidy, _ = self._coding
        dosages = (values + shift) * np.float32(2 / ploidy)
        if (outside := (dosages < -records.ROUNDING) | (dosages > 2 + records.ROUNDING)).any():
            at, cause = int(np.argmax(outside)), "is outside the range of a genotype"
            if np.isinf(values[at]):
                cause = "is not a number"
            elif are_codes(values[at]):
                cause = (
                    "does not fit the coding of other values, as some are negative and some above 1"
                )
            raise self._bad_value(lines, at, cause)
        return encode_dosages(np.clip(dosages, 0, 2, out=dosages).reshape(len(lines), -1))

    def block(
        self,
        variants: pa.RecordBatch,
        calls: Ints,
        counts: dict[str, int],
        listed: Sequence[Sequence[str]] = (),
    ) -> Block:
        """From what `read` gave, as (markers, samples). `listed` has each marker's alleles."""
        if self.letters is not None:
            return letter_block(self.letters, variants, calls, counts, listed)
        note = self._coding[2]
        return Block(variants, calls, counts | ({note: len(calls)} if note else {}))

    def _fields(self, lines: Lines) -> pa.StringArray:
        return pc.list_slice(lines.fields, self._first_column, len(self._text.header)).flatten()

    @cached_property
    def _coding(self) -> tuple[int, int, str | None]:
        """What to add to the values, their ploidy, and what to tell the user.

        The first rows mostly settle it.
        """
        if self._ploidy is not None:
            return 0, self._ploidy, None
        for lines in self._text.batches():
            values = np.unique(self._text.numbers(self._fields(lines)))
            values = values[np.isfinite(values)]
            for ploidy in _PLOIDIES:
                # Every dosage must occur, or a 9 or a 3 for missing could pass for one.
                if set(np.rint(values)) == set(range(ploidy + 1)):
                    return 0, ploidy, POLYPLOID.format(ploidy)
            if (values[are_codes(values)] > 1 + records.ROUNDING).any():
                return 0, 2, None
            if (values[are_codes(values)] < -records.ROUNDING).any():
                return 1, 2, SHIFTED
        return 0, 2, NO_TWOS

    def _bad_value(self, lines: Lines, at: int, cause: str) -> InputError:
        row, column = divmod(at, len(self._text.header) - self._first_column)
        column += self._first_column
        cell = self._text.plain(lines.column(column)[row : row + 1])[0].as_py()[:40]
        return lines.error(row, f"{cell!r} in column {self._text.header[column]} {cause}. {_CODES}")


def letter_block(
    letters: LetterCodes,
    variants: pa.RecordBatch,
    codes: Ints,
    counts: dict[str, int],
    listed: Sequence[Sequence[str]] = (),
) -> Block:
    decoded = letters.decode(codes, listed)
    ids, chromosomes, positions, _, _ = variants.take(decoded.site).columns
    table = records.variant_table(
        ids, chromosomes, positions.to_numpy(), decoded.effect, decoded.other
    )
    return Block(table, decoded.calls, counts | split_counts(decoded))


def by_marker(held: list[Ints], n_samples: int) -> Iterator[tuple[slice, Ints]]:
    """Batches of samples' rows, as blocks of markers. Calls of two types get the dosages' scale."""
    dtype = np.result_type(*{calls.dtype for calls in held})
    size = block_rows(n_samples, 8)
    for start in range(0, held[0].shape[1], size):
        markers = slice(start, start + size)
        scales = (DOSAGE_SCALE if c.dtype == np.int8 and dtype == np.int16 else 1 for c in held)
        parts = [c[:, markers] * dtype.type(s) for c, s in zip(held, scales, strict=True)]
        yield markers, np.ascontiguousarray(np.concatenate(parts).T)
