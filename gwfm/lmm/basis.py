"""The whitening in sample space: the eigendecomposition of a kinship matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.lapack import add_gram, cholesky, eigendecompose, times_triangle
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
    def of(cls, lower: Floats, samples: Ints, weights: Floats | None = None) -> Basis:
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
    def diagonal(self) -> Floats:  # type: ignore[override]
        """K's. The inverse of U is D U'."""
        sizes = np.einsum("k,ki,ki->i", self.variances.astype(np.float32), *[self.vectors] * 2)
        return np.asarray(sizes * self._noise**2)

    def rotate(self, rows: Floats) -> Floats:
        return _product(rows, self.vectors.T)

    def unrotate(self, rows: Floats) -> Floats:
        return _product(rows, self.vectors)

    def indicators(self, chosen: Flags) -> Floats:
        return self.vectors[:, chosen].T

    def whitened_squares(self, precisions: Floats, n_variants: int) -> Callable[[Floats], Floats]:
        """For one trait and many variants, a triangle L with V^-1 = L L' halves the work."""
        is_sound = precisions.max() <= _MAX_CONDITION * precisions.min()
        if len(precisions) > 1 or n_variants < 2 * len(self.samples) or not is_sound:
            return super().whitened_squares(precisions, n_variants)
        inverse = np.zeros_like(self.vectors)
        add_gram(inverse, self.vectors * np.sqrt(precisions.T))
        triangle = cholesky(inverse)
        return lambda rows: row_squares(times_triangle(rows, triangle))[None]


def _product(rows: Floats, matrix: Floats) -> Floats:
    rows = rows.astype(np.float32, copy=False)
    if rows.ndim == 2 and len(rows) <= _FEW_ROWS:
        return np.asarray(rows[:, None] @ matrix)[:, 0]
    return np.asarray(rows @ matrix)
