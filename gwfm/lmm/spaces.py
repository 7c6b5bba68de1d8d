"""Which whitening suits a set of samples, what it costs, and which traits should share one.

Sample space decomposes an n x n matrix. Marker space decomposes one of `rank` x `rank`, and all
else that it does is a sum over samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Ints

MOST_IN_SAMPLE_SPACE = 32_000
"""LAPACK counts its workspace, 2 n^2, in 32 bits."""
MOST_EXACT_RANK, USUAL_RANK = 8192, 4096
# Up to here sample space takes seconds.
_ALWAYS_IN_SAMPLE_SPACE = 2500
# A summary of the markers has to save most of the time to be worth what it leaves out.
_SAMPLES_FOR_A_COMPONENT = 3
LARGE_STUDY = _SAMPLES_FOR_A_COMPONENT * USUAL_RANK
# Each later use of marker space costs more, which the costs here do not count.
_LEAST_SAVING = 2
MOST_MODEL_CELLS = 2**25
"""Of the covariates in a task, which has one for each sample that a borrowing trait lacks."""


@dataclass(frozen=True)
class Costs:
    """In single-precision operations, with allowance for those that run slowly."""

    kinship: float
    decomposition: float
    scan: float

    @property
    def total(self) -> float:
        return self.kinship + self.decomposition + self.scan


@dataclass(frozen=True)
class Spaces:
    """Marker space has `rank` components, at most. With none, all samples are in sample space."""

    n_variants: int
    rank: int | None = None

    @classmethod
    def of(cls, n_variants: int, asked_rank: int | None) -> Spaces:
        usual = n_variants if n_variants <= MOST_EXACT_RANK else USUAL_RANK
        return cls(n_variants, min(asked_rank or usual, n_variants))

    def in_marker_space(self, n: int) -> bool:
        if self.rank is None or n > MOST_IN_SAMPLE_SPACE:
            return self.rank is not None
        if self.rank < self.n_variants:
            return n > _SAMPLES_FOR_A_COMPONENT * self.rank
        saving = self._sample_costs(n).total / self._marker_costs(n).total
        return n > _ALWAYS_IN_SAMPLE_SPACE and saving > _LEAST_SAVING

    def summarises(self, n: int) -> bool:
        """Whether the kinship of so many samples has fewer components than there are variants."""
        return self.in_marker_space(n) and self.rank != self.n_variants

    def costs(self, n: int) -> Costs:
        return self._marker_costs(n) if self.in_marker_space(n) else self._sample_costs(n)

    def _sample_costs(self, n: int) -> Costs:
        return Costs(1.0 * n * n * self.n_variants, 10.0 * n**3, 2.0 * n * n * self.n_variants)

    def _marker_costs(self, n: int) -> Costs:
        rank = self.rank or 0
        return Costs(1.0 * n * rank**2, 14.0 * rank**3, 2.0 * (n + rank) * rank * self.n_variants)

    def share(self, sample_sets: Sequence[Ints], decompositions: int) -> list[Ints]:
        """For each trait's samples, the samples of the basis on which it is cheapest to analyse.

        A trait can borrow the basis of all the traits' samples, with one more covariate for each
        sample that it lacks. That gives exactly the model of its own samples, and saves a
        decomposition and a rotation of the genome when it lacks few.
        """
        if not sample_sets:
            return []
        groups: dict[bytes, list[int]] = {}
        for index, samples in enumerate(sample_sets):
            groups.setdefault(samples.tobytes(), []).append(index)
        distinct = [sample_sets[members[0]] for members in groups.values()]
        everyone = np.unique(np.concatenate(distinct))
        n = len(everyone)
        is_wide = self.in_marker_space(n)

        def own_cost(size: int) -> float:
            costs, reading = self.costs(size), 400 * n * self.n_variants
            return decompositions * costs.decomposition + costs.scan + reading

        def borrowing_cost(size: int) -> float:
            absent, rotations = n - size, 12 * (self.rank or 0) if is_wide else 3 * n
            if is_wide and absent * n > MOST_MODEL_CELLS:
                return np.inf
            return 2.0 * n * absent * (self.n_variants + decompositions * (40 * absent + rotations))

        savings = [
            own_cost(len(samples)) - len(members) * borrowing_cost(len(samples))
            for samples, members in zip(distinct, groups.values(), strict=True)
        ]
        worth_sharing = sum(max(saving, 0) for saving in savings) > own_cost(n)
        chosen = list(sample_sets)
        for saving, members in zip(savings, groups.values(), strict=True):
            if worth_sharing and saving > 0:
                for index in members:
                    chosen[index] = everyone
        return chosen
