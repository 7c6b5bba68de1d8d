"""Summary statistics of any length, read a block at a time into a compact table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Floats
from gwfm.errors import InputError
from gwfm.io.statistics.summary import (
    CHROM,
    EFFECT_ALLELE,
    FREQUENCY,
    HEADINGS,
    POSITION,
    known_texts,
    plainly_named,
    sample_sizes,
    variant_ids,
)
from gwfm.io.statistics.z_scores import z_scores
from gwfm.io.text.files import text_blocks
from gwfm.io.text.numbers import parse_numbers
from gwfm.io.text.table import Table, parse_table

BLOCK_CHARACTERS = 1 << 24
_OTHER_ALLELE = ("otherallele", "noneffectallele", "nea", "oa", "a2", "a0", "allele0", "omitted")
# If no column is named as the effect allele, any pair serves: only consistent signs matter.
_PAIRS = (("alt", "ref"), ("allele1", "allele2"))
_LAST_POSITION = 2**40


def statistics_blocks(url: str, size: int = BLOCK_CHARACTERS) -> Iterator[pa.Table]:
    """Columns variant, chrom, position, effect_allele, other_allele, z, is_wald, n, frequency.

    What the file lacks is null, NaN or a position of 0. Alleles are in capitals.
    """
    top: list[str] | None = None
    n_before = 0
    for lines in _line_blocks(url, size):
        above = top or []
        try:
            table = parse_table([*above, *lines], url, HEADINGS)
        except InputError:
            # With the earlier lines as blanks, the message names the right one.
            parse_table([*above, *[""] * (n_before - len(above)), *lines], url, HEADINGS)
            raise
        if top is None:
            has_bare_header = table.header is None and table.first_row_is_header()
            top = lines[: table.lines[int(has_bare_header)] - 1]
        yield _columns(replace(table, lines=table.lines + n_before - len(above)))
        n_before += len(lines)
    if top is None:
        raise InputError(f"{url} is empty.")


def _line_blocks(url: str, size: int) -> Iterator[list[str]]:
    """A short last block joins the one before, as a few lines may not show the file's layout."""
    held = ""
    for block in text_blocks(url, size):
        if held.strip() and len(block) >= size:
            yield held.removesuffix("\n").split("\n")
            held = ""
        held += block
    if held.strip():
        yield held.removesuffix("\n").split("\n")


def _columns(table: Table) -> pa.Table:
    table, could_be_wald = plainly_named(table)
    z, is_wald = z_scores(table, could_be_wald)
    chrom, position = table.find(CHROM), table.find(POSITION)
    chroms = pa.nulls(len(table), pa.string())
    positions: Floats = np.zeros(len(table))
    if chrom is not None and position is not None:
        chroms, positions = known_texts(table, chrom), table.numbers(position, whole=True)
        positions = np.maximum(np.nan_to_num(positions), 0)
        is_whole = (positions % 1 == 0) & (positions < _LAST_POSITION)
        table.require(position, is_whole, "is no position. Give positions in bases.")
    frequency: Floats = np.full(len(table), np.nan)
    if (column := table.find((*FREQUENCY, "afalt", "altfreq"))) is not None:
        frequency = parse_numbers(table.column(column), table.notation).values
        frequency = np.where((frequency >= 0) & (frequency <= 1), frequency, np.nan)
    effect, other = _alleles(table)
    # As in `gwfm locus`, a plain column of z is taken for Wald statistics.
    is_wald = is_wald or (could_be_wald and "chisq" not in table.keys)
    return pa.table(
        {
            "variant": variant_ids(table),
            "chrom": chroms,
            "position": positions.astype(np.int64),
            "effect_allele": effect,
            "other_allele": other,
            "z": np.where(np.isfinite(z), z, np.nan),
            "is_wald": np.full(len(table), is_wald),
            "n": sample_sizes(table).astype(np.float32),
            "frequency": frequency.astype(np.float32),
        }
    )


def _alleles(table: Table) -> tuple[pa.Array, pa.Array]:
    def read(*names: str) -> pa.Array:
        column = table.find(names)
        if column is None:
            return pa.nulls(len(table), pa.string())
        return pc.ascii_upper(known_texts(table, column))

    if table.find(EFFECT_ALLELE) is None:
        first, second = next((pair for pair in _PAIRS if set(pair) <= set(table.keys)), _PAIRS[0])
        return read(first), read(second)
    effect = read(*EFFECT_ALLELE)
    if table.find(_OTHER_ALLELE) is None and "ref" in table.keys:
        return effect, pc.if_else(pc.equal(effect, read("ref")), read("alt"), read("ref"))
    # METAL and SAIGE number both alleles, and the dialect has renamed the counted one.
    return effect, read(*_OTHER_ALLELE, "allele2", "allele1")
