"""GEMMA's BIMBAM mean genotypes: on each line an id, two alleles and a dosage for each sample."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError, some
from gwfm.io.genotypes import records
from gwfm.io.genotypes.streams import Lines, peek, read_lines
from gwfm.io.remote import fingerprint
from gwfm.store.genotype_source import Block, GenotypeSource, Samples

NOT_IN_POSITIONS = "variants left unplaced because --positions lacks them"
_LABELS = 3
_BIM_WIDTH = 6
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


class Positions:
    """Where each id lies, from a `table` with the columns variant, chrom and position."""

    def __init__(self, url: str, table: pd.DataFrame) -> None:
        self.url = url
        self.ids = pd.Index(table["variant"])
        if self.ids.has_duplicates:
            raise InputError(
                f"{url} gives several positions for {some(self.ids[self.ids.duplicated()])}. "
                "Give each variant an id of its own, and one line."
            )
        # The extra last row is what an id that is not found, at index -1, takes.
        self.positions = np.append(table["position"].to_numpy(), 0)
        self.labels = pa.array([*table["chrom"], records.NO_CHROMOSOME], pa.string())

    def variants(
        self, found: Ints, ids: pa.Array, effect: pa.Array, other: pa.Array
    ) -> pa.RecordBatch:
        """The variants at the rows `found`; unplaced where that is -1."""
        labels = self.labels.take(found % len(self.labels))
        return records.variant_table(ids, labels, self.positions[found], effect, other)


def read_annotation(url: str) -> pd.DataFrame:
    """GEMMA's annotation file (id, position, chromosome), or a .bim."""
    table = pd.concat(map(_position_frame, _position_lines(url))).drop_duplicates()
    placed = table[table["position"] > 0]
    if placed["chrom"].nunique() > 2 * placed["position"].nunique():
        raise InputError(
            f"{url} has more chromosomes than positions. "
            "Order its columns as GEMMA does: id, position, chromosome."
        )
    return table


@lru_cache(1)
def _shared_positions(url: str, version: str) -> Positions:
    """One copy serves the files of all chromosomes, until the file's `version` changes."""
    return Positions(url, read_annotation(url))


class BimbamSource(GenotypeSource):
    """The counted allele is the first of the two. The samples have no ids."""

    def __init__(self, url: str, positions: str | None) -> None:
        if positions is None:
            raise InputError(
                f"{url} looks like BIMBAM genotypes, which hold no positions. "
                "Give --positions FILE, with the columns id, position and chromosome."
            )
        self.files = [url, positions]
        self._positions = _shared_positions(positions, repr(fingerprint(positions)))
        with closing(read_lines(url, commas=True)) as batches:
            first = peek(url, batches)
        self.samples = Samples(None, None, int(first.widths[0]) - _LABELS)
        self._block(first)

    def blocks(self) -> Iterator[Block]:
        url, positions_url = self.files
        examples: list[str] = []
        any_found = False
        for lines in read_lines(url, commas=True):
            block = self._block(lines)
            examples = examples or block.variants["variant"][:3].to_pylist()
            any_found |= block.counts[NOT_IN_POSITIONS] < len(block)
            yield block
        if not any_found:
            raise InputError(
                f"No variant of {url} ({some(examples)}) is in {positions_url} "
                f"({some(self._positions.ids, 3)}). Use the same ids in both."
            )

    def _block(self, lines: Lines) -> Block:
        width = self.samples.count + _LABELS
        lines.require_widths(lines.widths == width, f"the first line has {width:,}")
        ids, effect, other = map(lines.column, range(_LABELS))
        found = self._positions.ids.get_indexer(pd.Index(ids.to_pylist()))
        variants = self._positions.variants(found, ids, effect, other)
        calls = records.checked_dosages(lines.url, _dosages(lines), variants)
        return Block(variants, calls, {NOT_IN_POSITIONS: int(np.count_nonzero(found < 0))})


def _dosages(lines: Lines) -> Floats:
    texts = pc.list_slice(lines.fields, _LABELS).flatten()
    # A file has few different dosages, so each is converted once.
    coded = texts.dictionary_encode()
    distinct = _without_missing_words(coded.dictionary)
    try:
        values = distinct.cast(pa.float32()).take(coded.indices)
    except pa.ArrowInvalid:
        values = lines.numbers_in(_without_missing_words(texts), pa.float32(), "a dosage or NA")
    return np.reshape(values.to_numpy(), (len(lines), -1))


def _without_missing_words(texts: pa.StringArray) -> pa.StringArray:
    return pc.if_else(pc.is_in(texts, records.MISSING_WORDS), "nan", texts)


def _position_lines(url: str) -> Iterator[Lines]:
    batches = read_lines(url, commas=True, skip="#")
    first = peek(url, batches)
    has_header = len(first) > 1 and not any(re.fullmatch(_NUMBER, x) for x in first.row(0)[1:])
    yield first[int(has_header) :]
    yield from batches


def _position_frame(lines: Lines) -> pd.DataFrame:
    is_bim = lines.url.lower().endswith(".bim")
    columns, width = ((1, 3, 0), _BIM_WIDTH) if is_bim else ((0, 1, 2), 3)
    lines.require_widths(lines.widths >= width, "an id, a position and a chromosome are expected")
    ids, labels = lines.column(columns[0]), lines.column(columns[2])
    table = records.variant_table(ids, labels, records.parse_positions(lines, columns[1]), ids, ids)
    return pd.DataFrame(table.select(["variant", "chrom", "position"]).to_pandas())
