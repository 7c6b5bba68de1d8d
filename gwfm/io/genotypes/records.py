"""The rules for samples and variants that hold in every format."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Floats, Ints
from gwfm.errors import InputError, some
from gwfm.io.text.streams import Lines
from gwfm.store.genotypes.source import VARIANT_SCHEMA, Samples, encode_dosages

NO_CHROMOSOME = "0"
NO_ALLELE = "."
MISSING_WORDS = pa.array(["", ".", "NA", "na", "NaN", "nan", "N/A"])
SPLIT = "multi-allelic sites, split into one variant for each ALT allele"
FILTERED = "sites that fail their FILTER and are kept (bcftools view -f PASS,. drops them)"
_UNKNOWN_CHROMOSOMES = pa.array([*MISSING_WORDS.to_pylist(), NO_CHROMOSOME, "-9"])
_MOST_POSITION_DIGITS = 15
ROUNDING = 0.005  # Imputation programs round each genotype probability before they sum them.


def checked_samples(url: str, ids: list[str], family_ids: list[str] | None = None) -> Samples:
    if not ids:
        raise InputError(f"{url} holds no samples. Use a file with a genotype for each sample.")
    names: Sequence[str] = ids
    if family_ids is not None:
        names = [f"{family} {own}" for family, own in zip(family_ids, ids, strict=True)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{url} repeats sample ids: {some(repeated)}. Give each sample an id of its own."
        )
    return Samples(ids, family_ids, len(ids))


def variant_table(
    ids: pa.Array, chromosomes: pa.Array, positions: Ints, effect: pa.Array, other: pa.Array
) -> pa.RecordBatch:
    """Give unplaced variants position 0, and nameless ones the id chrom:position:other:effect."""
    unknown = pc.is_in(chromosomes, _UNKNOWN_CHROMOSOMES)
    positions = np.maximum(positions, 0, dtype=np.int64)
    if unknown.true_count:
        chromosomes = pc.if_else(unknown, NO_CHROMOSOME, chromosomes)
        positions[unknown.to_numpy(zero_copy_only=False)] = 0
    places = pa.array(positions)
    nameless = pc.is_in(ids, MISSING_WORDS)
    if nameless.true_count:
        made = pc.binary_join_element_wise(chromosomes, places.cast("string"), other, effect, ":")
        ids = pc.if_else(nameless, made, ids)
    return pa.record_batch([ids, chromosomes, places, effect, other], schema=VARIANT_SCHEMA)


def parse_positions(lines: Lines, column: int) -> Ints:
    """Whole numbers, also as R and Excel write them (1e+05, 100,000); 0 where missing."""
    texts = lines.column(column)
    if pc.ascii_is_decimal(texts).false_count == 0 and _longest(texts) <= _MOST_POSITION_DIGITS:
        return np.asarray(texts.cast(pa.int64()))
    texts = pc.if_else(pc.is_in(texts, MISSING_WORDS), "0", texts)
    is_grouped = pc.match_substring_regex(texts, r"^[1-9]\d{0,2}(,\d{3})+$")
    texts = pc.if_else(is_grouped, pc.replace_substring(texts, ",", ""), texts)
    what = "a position in base pairs"
    positions = lines.numbers_in(texts, pa.float64(), what).to_numpy()
    whole = (positions == np.rint(positions)) & (np.abs(positions) < 2**53)
    if not whole.all():
        index = int(np.argmin(whole))
        problem = f"{texts[index].as_py()!r} is not {what}. Convert cM or Mb to base pairs."
        raise lines.error(index, problem)
    return np.asarray(positions, np.int64)


def checked_dosages(url: str, dosages: Floats, variants: pa.RecordBatch) -> Ints:
    """Encode dosages (variants, samples) that must lie from 0 to 2, or be NaN."""
    low, high = np.fmin.reduce(dosages, axis=1), np.fmax.reduce(dosages, axis=1)
    outside = (low < -ROUNDING) | (high > 2 + ROUNDING)
    if outside.any():
        row = int(np.argmax(outside))
        value = low[row] if low[row] < -ROUNDING else high[row]
        raise InputError(
            f"{url}: variant {variants['variant'][row].as_py()} has the dosage {value:g}. "
            "Code dosages from 0 to 2, and missing ones as NA (in a VCF, as a dot)."
        )
    needs_clipping = (low < 0).any() or (high > 2).any()
    return encode_dosages(np.clip(dosages, 0, 2) if needs_clipping else dosages)


def _longest(texts: pa.StringArray) -> int:
    return int(pc.binary_length(texts).to_numpy().max(initial=0))


_CONTIG_FIELD = re.compile(r'[<,]\s*(\w+)="?([^",>]*)')


def declared_genome(meta_lines: Iterable[str]) -> tuple[dict[str, int], str | None]:
    """The length of each chromosome, and the name of the assembly or reference file."""
    lengths: dict[str, int] = {}
    assembly = reference = None
    for line in meta_lines:
        key, _, value = line.strip().partition("=")
        if key == "##contig":
            fields = dict(_CONTIG_FIELD.findall(value))
            assembly = assembly or fields.get("assembly")
            if "ID" in fields and fields.get("length", "").isdecimal():
                lengths[fields["ID"]] = int(fields["length"])
        elif key == "##reference":
            reference = value.rsplit("/", 1)[-1]
    return lengths, assembly or reference or None
