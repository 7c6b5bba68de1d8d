"""The eigendecomposition of a kinship matrix, and which traits should share one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.lapack import add_gram, cholesky, eigendecompose
from gwfm.lmm.whitening import Whitening

# Up to this size double precision costs nothing that a user would notice.
_DOUBLE_PRECISION_SAMPLES = 600
# BLAS copies a whole matrix to multiply it by several rows. So few are quicker one at a time.
_FEW_ROWS = 4
# The largest condition number of V for which a single-precision Cholesky factor is accurate.
_MAX_CONDITION = 2e3


@dataclass(frozen=True)
class Basis(Whitening):
    """Rows U with U K U' = diag(values) and U D U' = I, among the ascending genotyped `samples`.

    D is diagonal, with the inverses of the samples' `weights`, so that h K + (1 - h) D is diagonal
    in the basis for every h. With equal weights, the `vectors` U are K's eigenvectors.
    """

    samples: Ints
    values: Floats
    vectors: Floats
    weights: Floats | None = None

    @classmethod
    def of(cls, lower: Floats, samples: Ints, weights: Floats | None = None) -> "Basis":
        """Decompose a kinship matrix, of which only the lower triangle is read and used up."""
        precision = np.float64 if len(samples) <= _DOUBLE_PRECISION_SAMPLES else np.float32
        lower = np.ascontiguousarray(lower, precision)
        if weights is not None:
            lower *= np.sqrt(weights)
            lower *= np.sqrt(weights)[:, None]
        values, vectors = eigendecompose(lower)
        if weights is not None:
            vectors *= np.sqrt(weights)
        single = vectors.astype(np.float32, copy=False)
        return cls(samples, values.astype(np.float64), single, weights)

    @cached_property
    def variances(self) -> Floats:
        """The eigenvalues, less the slightly negative ones that rounding or missing calls leave."""
        return np.maximum(self.values, 0)

    @cached_property
    def diagonal(self) -> Floats:
        """K's. The inverse of U is D U'."""
        sizes = np.einsum("k,ki,ki->i", self.variances.astype(np.float32), *[self.vectors] * 2)
        return np.asarray(sizes * self._noise**2)

    @property
    def _noise(self) -> Floats | float:
        return 1.0 if self.weights is None else 1 / self.weights

    def variance_among(self, present: Flags) -> float:
        return self._variance_among_all if present.all() else self._variance_among(present)

    @cached_property
    def _variance_among_all(self) -> float:
        return self._variance_among(np.ones(len(self.samples), bool))

    def _variance_among(self, present: Flags) -> float:
        mean = self.rotate(self._noise * present / np.count_nonzero(present))
        return float(self.diagonal[present].mean() - self.variances @ mean**2)

    def rotate(self, rows: Floats) -> Floats:
        return _product(rows, self.vectors.T)

    def unrotate(self, rows: Floats) -> Floats:
        return _product(rows, self.vectors)

    def indicators(self, chosen: Flags) -> Floats:
        return self.vectors[:, chosen].T

    def triangle(self, precisions: Floats, n_variants: int) -> Floats | None:
        is_sound = precisions.max() <= _MAX_CONDITION * precisions.min()
        if n_variants < 2 * len(self.samples) or not is_sound:
            return None
        inverse = np.zeros_like(self.vectors)
        add_gram(inverse, self.vectors * np.sqrt(precisions)[:, None])
        return cholesky(inverse)


def _product(rows: Floats, matrix: Floats) -> Floats:
    rows = rows.astype(np.float32, copy=False)
    if rows.ndim == 2 and len(rows) <= _FEW_ROWS:
        return np.asarray(rows[:, None] @ matrix)[:, 0]
    return np.asarray(rows @ matrix)


def share_bases(sample_sets: Sequence[Ints], n_variants: int, decompositions: int) -> list[Ints]:
    """For each trait's samples, the samples of the basis on which it is cheapest to analyse.

    A trait can borrow the basis of all the traits' samples, with one more covariate for each sample
    that it lacks. That gives exactly the model of its own samples, and saves a decomposition and a
    rotation of the genome when it lacks few.
    """
    groups: dict[bytes, list[int]] = {}
    for index, samples in enumerate(sample_sets):
        groups.setdefault(samples.tobytes(), []).append(index)
    distinct = [sample_sets[members[0]] for members in groups.values()]
    everyone = np.unique(np.concatenate(distinct))
    n = len(everyone)

    def own_cost(size: int) -> float:
        # In single-precision operations. The last term is reading and preparing the genotypes.
        return decompositions * 10.0 * size**3 + n_variants * (2.0 * size**2 + 400 * n)

    def borrowing_cost(size: int) -> float:
        absent = n - size
        return 2.0 * n * absent * (n_variants + decompositions * (40 * absent + 3 * n))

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
