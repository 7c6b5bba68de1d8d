"""GEMMA's BIMBAM mean genotypes: on each line an id, two alleles and a dosage for each sample."""

import re
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pyarrow.compute as pc

from gwfm.errors import InputError, some
from gwfm.io.genotypes import records
from gwfm.io.genotypes.marker_map import NOT_IN_POSITIONS, open_map
from gwfm.io.text.matrix import as_numbers
from gwfm.io.text.streams import Lines, peek, read_lines
from gwfm.store.genotypes.source import Block, GenotypeSource, Samples

_LABELS = 3
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|NA|na|NaN|nan|N/A|\."
_LINE = re.compile(rf"(?:[^\s,]+[ \t,]+){{{_LABELS}}}(?:{_NUMBER})(?:[\s,]|$)")


def looks_like_bimbam(start: bytes) -> bool:
    text = start.decode("utf-8-sig", "replace").lstrip()
    if not _LINE.match(text):
        return False
    # A marker matrix's header starts in the same way if its samples or markers are numbered.
    values = text.splitlines()[0].replace(",", " ").split()[_LABELS:]
    dosages = [value for value in values if _is_dosage(value)]
    repeats = len(values) - len(set(values))
    return 2 * len(dosages) >= len(values) or 2 * repeats > len(values)


def _is_dosage(text: str) -> bool:
    if not re.fullmatch(_NUMBER, text):
        return False
    return text in records.MISSING_WORDS.to_pylist() or abs(float(text)) <= 2 + records.ROUNDING


class BimbamSource(GenotypeSource):
    """The counted allele is the first of the two. The samples have no ids."""

    def __init__(self, url: str, positions: str | None) -> None:
        if positions is None:
            raise InputError(
                f"{url} looks like BIMBAM genotypes, which hold no positions. "
                "Give --positions FILE, with the columns id, position and chromosome."
            )
        self.files = [url, positions]
        self._map = open_map(positions, by_order=True)
        with closing(read_lines(url, commas=True)) as batches:
            first = peek(url, batches)
        self.samples = Samples(None, None, int(first.widths[0]) - _LABELS)
        self._examples = some(self._block(first).variants["variant"][:4].to_pylist(), 3)

    def blocks(self) -> Iterator[Block]:
        any_found = False
        for block in map(self._block, read_lines(self.files[0], commas=True)):
            any_found |= block.counts[NOT_IN_POSITIONS] < len(block)
            yield block
        if not any_found:
            raise InputError(
                f"No variant of {self.files[0]} ({self._examples}) is in {self._map.url} "
                f"({some(self._map.ids, 3)}). Use the same ids in both."
            )

    def _block(self, lines: Lines) -> Block:
        width = self.samples.count + _LABELS
        lines.require_widths(lines.widths == width, f"the first line has {width:,}")
        ids, effect, other = map(lines.column, range(_LABELS))
        found = self._map.find(ids)
        variants = self._map.markers(ids, found, (effect, other))
        texts = pc.list_slice(lines.fields, _LABELS).flatten()
        if np.isinf(dosages := as_numbers(texts)).any():
            index = int(np.argmax(np.isinf(dosages)))
            problem = f"{texts[index].as_py()[:40]!r} is not a dosage or NA. Correct or remove it."
            raise lines.error(index // self.samples.count, problem)
        calls = records.checked_dosages(lines.url, dosages.reshape(len(lines), -1), variants)
        return Block(variants, calls, {NOT_IN_POSITIONS: int(np.count_nonzero(found < 0))})
