"""Tables that have each marker's place beside its genotypes: HapMap, GWASpoly and rrBLUP."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gwfm.io.genotypes import records
from gwfm.io.genotypes.marker_map import CHROMOSOME_NAMES, POSITION_NAMES
from gwfm.io.genotypes.matrix_calls import MatrixCalls
from gwfm.io.text.layout import name_key
from gwfm.io.text.matrix import MatrixText
from gwfm.io.text.streams import Lines
from gwfm.store.genotypes.source import Block, GenotypeSource

_HAPMAP = "strand assembly center protlsid assaylsid panellsid panel qccode".split()  # noqa: SIM905
_DESCRIBING = {*CHROMOSOME_NAMES, *POSITION_NAMES, *_HAPMAP, "alleles", "ref", "alt", "cm"}


def open_marker_table(text: MatrixText) -> GenotypeSource | None:
    """None unless the columns after the markers' names have their chromosomes and positions."""
    keys = [name_key(name) for name in text.header[:16].to_pylist()]
    # R's row numbers may come first.
    name = int(not keys[0] and keys[1] not in _DESCRIBING)
    first = next((at for at in range(name + 1, len(keys)) if keys[at] not in _DESCRIBING), 0)
    columns = {key: at for at, key in enumerate(keys[:first]) if at > name}
    chromosome = next((columns[key] for key in CHROMOSOME_NAMES if key in columns), None)
    position = next((columns[key] for key in POSITION_NAMES if key in columns), None)
    if chromosome is None or position is None:
        return None
    return _MarkerTable(text, (name, chromosome, position), columns, first)


class _MarkerTable(GenotypeSource):
    """With letters, the counted allele is the second that the file lists, or else the rarer."""

    def __init__(
        self, text: MatrixText, places: tuple[int, int, int], columns: dict[str, int], first: int
    ) -> None:
        self.files = [text.url]
        self.samples = records.checked_samples(text.url, text.names_from(first).to_pylist())
        self._text, self._places, self._columns = text, places, columns
        self._calls = MatrixCalls(
            text, first, is_hapmap="strand" in columns and "alleles" in columns
        )

    def blocks(self) -> Iterator[Block]:
        for lines in self._text.batches():
            ids, chromosomes, texts = (self._text.plain(lines.column(at)) for at in self._places)
            alone = pa.ListArray.from_arrays(np.arange(len(texts) + 1, dtype=np.int32), texts)
            positions = records.parse_positions(replace(lines, fields=alone), 0)
            unknown = pa.repeat(records.NO_ALLELE, len(ids))
            variants = records.variant_table(ids, chromosomes, positions, unknown, unknown)
            yield self._calls.block(variants, self._calls.read(lines), {}, self._alleles(lines))

    def _alleles(self, lines: Lines) -> list[list[str]]:
        keys = ["alleles"] if "alleles" in self._columns else ["ref", "alt"]
        if not self._columns.keys() >= set(keys):
            return []
        columns = (self._text.plain(lines.column(self._columns[key])).to_pylist() for key in keys)
        listed = (
            re.findall(r"[A-Z+-]+", "/".join(row).upper()) for row in zip(*columns, strict=True)
        )
        return [[allele for allele in own if allele not in ("N", "NA")] for own in listed]
