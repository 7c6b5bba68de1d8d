"""What a genotype file hands to the store: its samples, and its variants block by block."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwfm.arrays import Floats, Ints

MISSING_CALL = 3  # With 0, 1 and 2 it fills two bits, which is all that compression then keeps.
DOSAGE_SCALE = 10_000
MISSING_DOSAGE = MISSING_CALL * DOSAGE_SCALE
CENTIMORGANS, PER_CENTIMORGAN = "cM", 1_000_000
"""The build of genotypes that have only a genetic map, and their positions' unit."""
_BLOCK_BYTES = 1 << 22  # Small enough to stay in the processor's cache.
_MOST_BLOCK_ROWS = 1 << 14

VARIANT_SCHEMA = pa.schema(
    {
        "variant": pa.string(),
        "chrom": pa.string(),
        "position": pa.int64(),
        "effect_allele": pa.string(),
        "other_allele": pa.string(),
    }
)


@dataclass(frozen=True)
class Samples:
    """The samples in column order. `ids` is None for a format that has none.

    `sexes` has PLINK's codes, 1 for male, 2 for female and 0 for unknown, if the file gives any.
    """

    ids: list[str] | None
    family_ids: list[str] | None
    count: int
    sexes: list[int] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Block:
    """Consecutive variants of a file.

    `variants` follows VARIANT_SCHEMA, with position 0 for an unplaced variant. `calls` is
    (variants, samples): int8 copies of the effect allele, or int16 dosages times DOSAGE_SCALE.
    `counts` tallies what the user should hear about, by its description.
    """

    variants: pa.RecordBatch
    calls: Ints
    counts: Mapping[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.calls)

    def slice(self, start: int, stop: int) -> Block:
        return Block(self.variants.slice(start, stop - start), self.calls[start:stop])

    def take(self, rows: Ints) -> Block:
        return Block(self.variants.take(rows), self.calls[rows])


class GenotypeSource(ABC):
    """A genotype file whose header has been read and checked, but not yet its calls."""

    samples: Samples
    files: list[str]
    n_variants: int | None = None
    chromosomes: list[str] | None = None
    chromosome_lengths: Mapping[str, int] = {}
    build: str | None = None

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """All variants in file order, from the start each time."""


def in_unit(position: Any, unit: str) -> Any:
    """Positions as users see them: bases as they are, and centimorgans to four decimals."""
    return np.round(position / PER_CENTIMORGAN, 4) if unit == CENTIMORGANS else position


def block_rows(n_samples: int, genotype_bytes: int = 4) -> int:
    """How many variants to handle at a time: more as int8 calls than as float32 dosages."""
    return min(max(_BLOCK_BYTES // (genotype_bytes * n_samples), 1), _MOST_BLOCK_ROWS)


def encode_dosages(dosages: Floats) -> Ints:
    """Dosages from 0 to 2, NaN for missing, as `Block.calls`: hard calls if all are whole."""
    scaled = np.fmin(dosages, np.float32(MISSING_CALL))
    calls = scaled.astype(np.int8)
    if np.array_equal(calls[:1], scaled[:1]) and np.array_equal(calls, scaled):
        return calls
    scaled *= np.float32(DOSAGE_SCALE)
    return np.rint(scaled, out=scaled).astype(np.int16)


def decode_dosages(calls: Ints) -> NDArray[np.float32]:
    """The inverse of `encode_dosages`."""
    dosages, missing = calls.astype(np.float32), MISSING_CALL
    if calls.dtype != np.int8:
        missing = MISSING_DOSAGE
        dosages /= np.float32(DOSAGE_SCALE)
    if calls.max(initial=0) == missing:
        np.copyto(dosages, np.float32(np.nan), where=calls == missing)
    return dosages
