"""Stages 2 to 4 as the paper scores them: one best graph over haplotype rows and tertiles."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Ints, Words
from gwfm.graphical.averaged.averaging import Edges, first_identical
from gwfm.graphical.decomposable.annealing import NO_EDGES, Schedule, anneal
from gwfm.graphical.decomposable.pruning import prune
from gwfm.graphical.decomposable.table import BitTable, make_table
from gwfm.graphical.people import People
from gwfm.graphical.survivors import Survivors, of_people

_BY_CHROMOSOME = Schedule(per_pair=5, at_least=100_000)
_GENOME_WIDE = Schedule(per_pair=5, at_least=1_000_000, rounds=2)


@dataclass(frozen=True)
class PaperScoring:
    """Every table of a score must count the same rows, so only complete cases take part."""

    people: People
    penalty: float

    @property
    def n_hubs(self) -> int:
        return len(self.people.variables)

    @property
    def rows(self) -> Ints:
        return self.people.rows_with(self.people.outcomes)

    def table(self, haplotypes: Words) -> BitTable:
        rows, people = self.rows, self.people
        hubs = [np.repeat(codes, 2) for codes in people.hubs(people.variables, rows)]
        return make_table(hubs, of_people(haplotypes, rows, len(people.axes)), 2 * len(rows))

    def screen(
        self, haplotypes: Words, phasing_edges: Ints, reach: int, rng: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Stage 2: the loci within three edges of an outcome or covariate, and their graph."""
        start = np.where(phasing_edges > 0, phasing_edges + self.n_hubs - 1, 0)
        edges = self._fit(haplotypes, start, _BY_CHROMOSOME, rng, reach)
        return prune(edges, self.n_hubs, len(haplotypes), 3)

    def refine(self, haplotypes: Words, start: Ints, rng: np.random.Generator) -> Ints:
        """Stage 3: the loci within two edges, when any pair may be joined."""
        edges = self._fit(haplotypes, start, _BY_CHROMOSOME, rng)
        return prune(edges, self.n_hubs, len(haplotypes), 2)[0]

    def conclude(self, loci: Survivors, rng: np.random.Generator) -> tuple[list[Edges], Ints]:
        """Stage 4: each outcome's neighbours, and the whole graph."""
        edges = self._fit(loci.haplotypes, NO_EDGES, _GENOME_WIDE, rng)
        twin = first_identical(loci.dosage)
        first_outcome = self.n_hubs - len(self.people.outcomes)
        found = []
        for hub in range(first_outcome, self.n_hubs):
            neighbours = edges[(edges[:, 0] == hub) & (edges[:, 1] >= self.n_hubs), 1] - self.n_hubs
            members = np.flatnonzero(np.isin(twin, twin[neighbours]))
            adjacent = np.isin(members, neighbours)
            leaders = {twin[members[index]]: index for index in np.flatnonzero(adjacent)[::-1]}
            leader = np.array([leaders[twin[member]] for member in members], int)
            found.append(Edges(members, adjacent.astype(float), leader, np.ones(len(members))))
        return found, edges

    def _fit(
        self,
        haplotypes: Words,
        start: Ints,
        schedule: Schedule,
        rng: np.random.Generator,
        reach: int | None = None,
    ) -> Ints:
        table = self.table(haplotypes)
        return anneal(
            table, self.n_hubs, start, rng, penalty=self.penalty, schedule=schedule, reach=reach
        )
