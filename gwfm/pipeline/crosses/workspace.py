"""The workspace of a run on a cross, whose sites are positions with a dosage for each founder."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.kinship import KinshipSum
from gwfm.lmm.whitening import Whitening
from gwfm.pipeline.core.batches import reads
from gwfm.pipeline.core.work import Item
from gwfm.pipeline.crosses.positions import Positions, open_positions
from gwfm.pipeline.run.workspace import Workspace


@dataclass(frozen=True)
class CrossWorkspace(Workspace):
    layout: Item
    # Traits that share a basis share the simulations behind their threshold.
    least_present: ClassVar[float] = 0.8

    @property
    def sites(self) -> Positions:
        return open_positions(self.layout)

    def pieces(self, rows: range) -> list[range]:
        return reads(rows, self.store.n_samples, self.sites.width)

    def centred(self, rows: range, samples: Ints) -> Floats:
        dosages = self.sites.dosages(rows, samples)
        dosages -= dosages.mean(axis=2, keepdims=True)
        return dosages

    def effects(self, rows: range, samples: Ints) -> Floats:
        """Without the first founder's dosage, which the others' imply."""
        return self.centred(rows, samples)[:, 1:]

    def rotated_effects(self, rows: range, basis: Whitening) -> Floats:
        n = len(basis.samples)
        rotated = np.empty((len(rows), self.sites.width - 1, n), np.float32)
        for piece in self.pieces(rows):
            own = rotated[piece.start - rows.start : piece.stop - rows.start]
            own[:] = basis.rotate(self.effects(piece, basis.samples).reshape(-1, n)).reshape(
                own.shape
            )
        return rotated

    def kinship_sum(self, samples: Ints, rows: range) -> KinshipSum:
        """As R/qtl2's: the chance of sharing a founder, averaged over the markers."""
        sites, everyone = self.sites, np.arange(self.store.n_samples)
        total = KinshipSum(samples, 0, 0)
        for piece in self.pieces(rows):
            dosages = self.centred(piece, everyone)[:, : len(sites.founders)]
            dosages = (
                dosages * np.sqrt(sites.arrays["weight"][piece], dtype=np.float32)[:, None, None]
            )
            dosages = dosages.reshape(-1, len(everyone))
            total.add_rows(dosages, float(row_squares(dosages).sum()) / len(everyone))
        return total
