"""The founder stage: a task for each chromosome infers its founders' dosages, and stores them."""

import logging
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwfm.arrays import Flags, Ints
from gwfm.haplotypes.chains import CALL_A, CALL_B, CALL_H
from gwfm.haplotypes.checks import MarkerAgreement, check_cross
from gwfm.haplotypes.compile import compile_kernels
from gwfm.haplotypes.cross_types import Breeding
from gwfm.haplotypes.grid import Grid, choose_grid, on_grid
from gwfm.haplotypes.hmm import Markers, founder_dosages
from gwfm.io.crosses.cross import Cross, as_calls
from gwfm.pipeline.core.batches import reads
from gwfm.pipeline.core.stages import Stages
from gwfm.pipeline.core.work import Item, run_missing
from gwfm.pipeline.crosses.positions import array_folder, chunk_positions
from gwfm.store.folder import Folder
from gwfm.store.genotypes.calls import CallAppender
from gwfm.store.genotypes.reader import GenotypeStore
from gwfm.store.genotypes.source import DOSAGE_SCALE

log = logging.getLogger(__name__)

MOST_POSITIONS = 16_000
"""More markers than this are thinned to about as many positions. All of them inform those."""
_DONE = "agreement.npz"


@dataclass(frozen=True)
class MappedChromosome:
    """Its markers in the genetic map's order, as `rows` of the store."""

    name: str
    is_x: bool
    rows: Ints
    table: pd.DataFrame
    alleles: Ints

    def markers(self, store: GenotypeStore, breeding: Breeding) -> Markers:
        pieces = reads(range(len(self.rows)), store.n_samples)
        calls = np.concatenate([as_calls(store.dosages_at(self.rows[own])) for own in pieces])
        if breeding.kind.has_parents_codes:
            # Samples that can have only two genotypes are often written as A and H.
            single = breeding.kind.is_inbred | (breeding.male & self.is_x)
            if not (calls[:, single] == CALL_B).any():
                calls[(calls == CALL_H) & single] = CALL_B
        return Markers(self.table["cM"].to_numpy(), calls, self.alleles, self.is_x)


def chromosomes_of(cross: Cross, store: GenotypeStore) -> list[MappedChromosome]:
    """In the store's order."""
    found, by_label = [], cross.markers.groupby("chrom").indices
    for name, rows in store.chromosomes.items():
        if (own := by_label.get(name)) is not None:
            table, ids = cross.markers.iloc[own], store.variants(rows.start, rows.stop)["variant"]
            at = pc.index_in(pa.array(table["name"].tolist()), ids).to_numpy()
            is_x = name in cross.x_chromosomes
            found.append(MappedChromosome(name, is_x, rows.start + at, table, cross.alleles[own]))
    return found


def infer_directions(
    chromosomes: list[MappedChromosome], store: GenotypeStore, male: Flags
) -> Ints:
    """An F2 female can be homozygous on X only for her father's mother."""
    rows = [own.rows for own in chromosomes if own.is_x]
    calls = as_calls(store.dosages_at(np.concatenate([np.empty(0, int), *rows])))
    lead = (np.sum(calls == CALL_B, axis=0) - np.sum(calls == CALL_A, axis=0)) * ~male
    return np.asarray(np.where(lead == 0, np.sign(lead).sum() > 0, lead > 0), np.int64)[:, None]


def infer_founders(
    shelf: Folder,
    stages: Stages,
    store: GenotypeStore,
    cross: Cross,
    breeding: Breeding,
    error: float,
) -> Item:
    """The layout of the stored dosages. Stops if the calls do not fit what the cross says."""
    chromosomes = chromosomes_of(cross, store)
    length = sum(np.ptp(own.table["cM"]) for own in chromosomes)
    step = length / MOST_POSITIONS if len(cross.markers) > MOST_POSITIONS else 0
    grids = [
        choose_grid(own.table["cM"].to_numpy(), own.table["position"].to_numpy(), step)
        for own in chromosomes
    ]
    facts = (store.digest, breeding.kind.name, breeding.info, breeding.male, error, cross.founders)
    by_marker = (cross.alleles, cross.markers["cM"].to_numpy(), *(own.rows for own in chromosomes))
    layout = Item.named(shelf, "positions", *facts, cross.x_chromosomes, *by_marker)
    stages.items_in_use.append(layout.name)
    done = [Item(array_folder(layout, index), _DONE) for index in range(len(chromosomes))]
    tasks = [
        (item, partial(_infer, store, breeding, own, grid, error, item))
        for own, grid, item in zip(chromosomes, grids, done, strict=True)
    ]
    stages.compile(compile_kernels)
    run_missing(stages, "Founders", sorted(tasks, key=lambda task: -len(task[1].args[2].rows)))
    agreements = {
        own.name: MarkerAgreement(**item.read())  # type: ignore[arg-type]
        for own, item in zip(chromosomes, done, strict=True)
        if not own.is_x
    }
    check_cross(breeding.kind, agreements, cross.url)
    if not layout.exists():
        layout.write(
            chromosomes=[own.name for own in chromosomes],
            bounds=np.cumsum([0, *(len(grid.marker) for grid in grids)]),
            variant=[
                name
                for own, grid in zip(chromosomes, grids, strict=True)
                for name in _names(own, grid)
            ],
            **{
                name: np.concatenate([getattr(grid, name) for grid in grids])
                for name in ("position", "centimorgans", "weight")
            },
            founders=cross.founders,
            width=breeding.width,
            n_samples=store.n_samples,
        )
    return layout


def _names(chromosome: MappedChromosome, grid: Grid) -> list[str]:
    markers = chromosome.table["name"].tolist()
    pairs = zip(grid.marker.tolist(), grid.centimorgans.tolist(), strict=True)
    return [markers[at] if at >= 0 else f"{chromosome.name}@{place:.2f}cM" for at, place in pairs]


def _infer(
    store: GenotypeStore,
    breeding: Breeding,
    chromosome: MappedChromosome,
    grid: Grid,
    error: float,
    done: Item,
) -> None:
    markers = chromosome.markers(store, breeding)
    dosages, log_likelihood = founder_dosages(breeding, *on_grid(markers, grid), error)
    dosages *= DOSAGE_SCALE
    rows = breeding.width * chunk_positions(breeding.width, store.n_samples)
    done.folder.remove()
    with closing(CallAppender(done.folder, rows, store.n_samples, "int16")) as array:
        array.append(np.rint(dosages, out=dosages).astype(np.int16).reshape(-1, store.n_samples))
        array.finish()
    done.write(**vars(MarkerAgreement.of(markers, log_likelihood)))
