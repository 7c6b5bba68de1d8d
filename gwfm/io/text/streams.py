"""Large text files, as batches of lines and fields."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Ints
from gwfm.errors import InputError
from gwfm.io.text.files import text_blocks

_BATCH_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class Lines:
    """Lines of a text file that are not blank, each split into fields."""

    url: str
    fields: pa.ListArray
    numbers: Ints

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, rows: slice) -> Lines:
        return Lines(self.url, self.fields[rows], self.numbers[rows])

    def where(self, keep: Flags) -> Lines:
        return Lines(self.url, self.fields.filter(keep), self.numbers[keep])

    @cached_property
    def widths(self) -> Ints:
        return np.asarray(self.fields.value_lengths())

    def row(self, index: int) -> list[str]:
        return list(self.fields[index].as_py())

    def column(self, index: int) -> pa.StringArray:
        return self.fields.values.take(self.fields.offsets.to_numpy()[:-1] + index)

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.url}, line {self.numbers[index]}: {problem}")

    def require_widths(self, fit: Flags, expected: str) -> None:
        if not fit.all():
            index = int(np.argmin(fit))
            raise self.error(
                index,
                f"{self.widths[index]} fields, where {expected}. "
                "Check that the file is whole and is the right one.",
            )

    def numbers_in(self, texts: pa.StringArray, kind: pa.DataType, what: str) -> pa.Array:
        """Convert fields, equally many from each line, or name the first that is no number."""
        try:
            return texts.cast(kind)
        except pa.ArrowInvalid:
            index = _first_failure(texts, kind)
            problem = f"{texts[index].as_py()[:40]!r} is not {what}. Correct or remove it."
            raise self.error(index * len(self) // len(texts), problem) from None


def read_lines(url: str, *, commas: bool = False, skip: str | None = None) -> Generator[Lines]:
    """Batches of lines split at white space, and at commas if asked; less any that start `skip`."""
    for lines, numbers in whole_lines(url, commas=commas):
        lines = pc.ascii_trim_whitespace(lines)
        keep = pc.binary_length(lines).to_numpy() > 0
        if skip:
            keep &= ~pc.starts_with(lines, skip).to_numpy(zero_copy_only=False)
        if not keep.all():
            lines, numbers = lines.filter(keep), numbers[keep]
        if len(lines):
            yield Lines(url, pc.ascii_split_whitespace(lines), numbers)


def whole_lines(url: str, *, commas: bool = False) -> Generator[tuple[pa.StringArray, Ints]]:
    """Batches of all lines and their numbers, with commas turned into spaces if asked."""
    n_read = 0
    for text in text_blocks(url, _BATCH_CHARACTERS):
        text = text.replace(",", " ") if commas else text
        lines = pc.split_pattern(pa.array([text.removesuffix("\n")], pa.string()), "\n").values
        yield lines, np.arange(n_read + 1, n_read + len(lines) + 1)
        n_read += len(lines)


def leading_lines(url: str, prefix: str) -> list[str]:
    """The lines at the top of a file that start with `prefix`, without splitting the rest."""
    top = re.compile(rf"(?:\s*{re.escape(prefix)}.*)*+\s*")
    found: list[str] = []
    for text in text_blocks(url, _BATCH_CHARACTERS):
        match = top.match(text)
        assert match is not None
        found += filter(None, map(str.strip, match[0].split("\n")))
        if match.end() < len(text):
            break
    return found


def peek(url: str, batches: Iterator[Lines]) -> Lines:
    """The next batch of a file that must have one."""
    lines = next(batches, None)
    if lines is None:
        raise InputError(f"{url} is empty. Check the step that wrote it.")
    return lines


def _first_failure(texts: pa.StringArray, kind: pa.DataType) -> int:
    low, high = 0, len(texts)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            texts[low:middle].cast(kind)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
