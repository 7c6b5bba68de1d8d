"""The seam between a study's data and fine-mapping: whatever can give a locus's z and LD."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa
from numpy.typing import NDArray

from gwfm.arrays import Floats, Ints
from gwfm.config.run import RunSettings
from gwfm.finemapping.colocalization import signal_weights
from gwfm.finemapping.genes.assignment import GeneShares
from gwfm.finemapping.locus import MAX_LOCUS_VARIANTS as MAX_LOCUS_VARIANTS, LocusPosterior
from gwfm.pipeline.core.annotations import Annotations
from gwfm.pipeline.run.loci import Locus
from gwfm.store.runs.results import Row


@dataclass(frozen=True)
class Listing:
    """A locus's rows of variants.tsv, with `log_p` for their p, and which of them is the `lead`.

    `facts` join its row of loci.tsv, and `extras` are further tables.
    """

    columns: dict[str, NDArray[Any]]
    lead: int
    facts: Row = field(default_factory=dict)
    extras: Row = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class WhitenedLocus(ABC):
    """The enumerator's columns: their places, their scores, and unit `rows` that give their LD.

    `significant_z` is the least score that would have made it a locus, if it has a signal.
    `settings` replace the run's where the locus needs another prior, and `notes` join its own.
    """

    variants: pa.Table
    z: Floats
    rows: Floats
    df: int
    priors: Floats | None
    shares: GeneShares
    gene_ids: list[str]
    rho: float
    lead: int
    significant_z: float | None
    settings: RunSettings | None = None
    notes: tuple[str, ...] = ()

    @abstractmethod
    def listing(self, posterior: LocusPosterior) -> Listing: ...

    def signal_genes(self, probability: Floats, signal: Ints, shares: Floats) -> Row:
        """Each signal's expected causal variants in each gene, which colocalisation weighs again.

        The arguments have the rows of the listing.
        """
        expected = signal_weights(probability, signal, self.rho) @ shares
        return {"signal_genes": {"gene_id": self.gene_ids, "expected": expected.tolist()}}


class LocusSource(Protocol):
    """It goes into tasks, so it holds only paths until it is used. Loci come trait by trait."""

    def whiten(
        self, locus: Locus, annotations: Annotations, settings: RunSettings
    ) -> WhitenedLocus | None:
        """None if the locus has nothing to test."""
