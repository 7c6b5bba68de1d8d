"""PLINK's text formats with a row for each sample, .ped and .raw. All their calls are held."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Ints
from gwfm.errors import InputError, some
from gwfm.io.genotypes import records
from gwfm.io.genotypes.letters import LetterCodes
from gwfm.io.genotypes.locate import map_beside
from gwfm.io.genotypes.marker_map import NOT_IN_POSITIONS, open_map
from gwfm.io.genotypes.matrix_calls import MatrixCalls, by_marker, letter_block
from gwfm.io.genotypes.plink_tables import samples_of
from gwfm.io.text.matrix import MatrixText
from gwfm.io.text.streams import Lines, peek, read_lines
from gwfm.store.genotypes.source import VARIANT_SCHEMA, Block, GenotypeSource

PEDIGREE = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_COUNTED = re.compile(r"(.*)_([^_]*?)(?:\(/(.*)\))?")


class RawSource(GenotypeSource):
    """From `--recode A` or `AD`. Each column's name ends with the allele that it counts."""

    def __init__(self, text: MatrixText, positions: str | None) -> None:
        self._map = open_map(positions or map_beside(text.url))
        self._text, self.files = text, [text.url, self._map.url]
        leading = text.leading_fields(len(PEDIGREE))
        self.samples = samples_of(text.url, ((lines, PEDIGREE) for lines in leading))
        names = text.names_from(len(PEDIGREE)).to_pylist()
        self._columns = np.flatnonzero([not name.endswith("_HET") for name in names])
        parts = (
            _COUNTED.fullmatch(names[at]) or _COUNTED.fullmatch(f"{names[at]}_.")
            for at in self._columns
        )
        columns = zip(*(part.groups(records.NO_ALLELE) for part in parts if part), strict=True)
        self._ids, self._effect, self._other = (pa.array(each, pa.string()) for each in columns)
        self._found = self._map.find(self._ids)
        self.n_variants = len(self._found)
        if 2 * np.count_nonzero(self._found < 0) > self.n_variants:
            raise InputError(
                f"Most markers of {text.url} ({some(self._ids.filter(self._found < 0), 3)}) are "
                f"not in {self._map.url} ({some(self._map.ids, 3)}). Give its own .map or .bim."
            )

    def blocks(self) -> Iterator[Block]:
        matrix = MatrixCalls(self._text, len(PEDIGREE), ploidy=2)
        held = [matrix.read(lines)[:, self._columns] for lines in self._text.batches()]
        for rows, calls in by_marker(held, self.samples.count):
            found, alleles = self._found[rows], (self._effect[rows], self._other[rows])
            variants = self._map.markers(self._ids[rows], found, alleles)
            yield Block(variants, calls, {NOT_IN_POSITIONS: int(np.count_nonzero(found < 0))})


class PedSource(GenotypeSource):
    """The counted allele is the rarer one, as in PLINK. The map lists the markers in order."""

    def __init__(self, url: str, positions: str | None) -> None:
        self.files = [url, positions or map_beside(url)]
        batches = read_lines(self.files[1], skip="#")
        self._variants = pa.concat_batches(
            [*map(_map_rows, [peek(self.files[1], batches), *batches])]
        )
        self.samples = samples_of(url, ((lines, PEDIGREE) for lines in self._rows()))

    def blocks(self) -> Iterator[Block]:
        letters = LetterCodes()
        held = [_codes(lines, letters, len(self._variants)) for lines in self._rows()]
        for rows, codes in by_marker(held, self.samples.count):
            yield letter_block(letters, self._variants[rows], codes, {})

    def _rows(self) -> Iterator[Lines]:
        url, map_url = self.files
        count = len(self._variants)
        for lines in read_lines(url, skip="#"):
            # Some writers join the two alleles of a genotype.
            width = len(PEDIGREE) + count * (1 if lines.widths[0] == len(PEDIGREE) + count else 2)
            expected = f"the {count:,} markers of {map_url} call for {width:,}"
            lines.require_widths(lines.widths == width, expected)
            yield lines


def _map_rows(lines: Lines) -> pa.RecordBatch:
    width = min(int(lines.widths[0]), 4)
    lines.require_widths(
        lines.widths >= max(width, 3), "a chromosome, an id and a position are expected"
    )
    positions, unknown = records.parse_positions(lines, width - 1), pa.repeat("", len(lines))
    return pa.record_batch(
        [lines.column(1), lines.column(0), pa.array(positions), unknown, unknown],
        schema=VARIANT_SCHEMA,
    )


def _codes(lines: Lines, letters: LetterCodes, n_markers: int) -> Ints:
    fields = pc.list_slice(lines.fields, len(PEDIGREE)).flatten()
    if len(fields) > len(lines) * n_markers:
        fields = pc.binary_join_element_wise(fields[::2], fields[1::2], "/")
    try:
        return letters.encode(fields).reshape(len(lines), -1)
    except ValueError as error:
        problem = f"{fields[error.args[0]].as_py()[:40]!r} is not a genotype. Write 0 0 for none."
        raise lines.error(error.args[0] // n_markers, problem) from None
