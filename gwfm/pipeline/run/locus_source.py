"""The seam between a study's data and fine-mapping: whatever can give a locus's z and LD."""

from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from gwfm.arrays import Floats, Ints
from gwfm.pipeline.run.loci import Locus

MAX_LOCUS_VARIANTS = 100_000


@dataclass(frozen=True)
class WhitenedLocus:
    """The tested variants, whose LD is `rows` rows'. `scan_z` is given no other locus."""

    variants: pa.Table
    store_rows: Ints
    frequency: Floats
    scan_z: Floats
    z: Floats
    rows: Floats
    df: int


class LocusSource(Protocol):
    """It goes into tasks, so it holds only paths until it is used. Loci come trait by trait."""

    def whiten(self, locus: Locus) -> WhitenedLocus: ...
