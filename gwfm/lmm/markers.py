"""The whitening in marker space, for more samples than the kinship has components.

With K = Z'Z and the eigenvectors of ZZ', the k rows U = RZ are K's eigenvectors with a variance.
A row x has the coordinates Ux along them. Its other n - k come from the reflection that takes U to
the first k samples: if subscripts part those samples from the rest, they are

    x2 - U2' (I + U1')^-1 (x1 + Ux).

So there are exactly n coordinates, as in sample space, and nothing of size n x n is ever made.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg

from gwfm.arrays import Floats, Ints
from gwfm.lmm.components import Components
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.lapack import eigendecompose
from gwfm.lmm.whitening import Whitening

# Of the largest eigenvalue. In single precision, the vectors of smaller ones are not orthogonal.
_LEAST_EIGENVALUE = 2e-6
_SQUARES_AT_ONCE = 1024


@dataclass(frozen=True)
class MarkerBasis(Whitening):
    """`mixing` is R, `reflector` is (I + U1)^-1, and `values` are the eigenvalues of U's rows.

    `rest` is the share of the markers' variance that the components leave out. It stands in K as
    that much noise, so that h keeps its meaning. Weights enter as they do in `Basis`.
    """

    components: Components
    samples: Ints
    values: Floats
    mixing: Floats
    reflector: Floats
    diagonal: Floats
    rest: float
    weights: Floats | None = None

    @classmethod
    def of(
        cls,
        components: Components,
        lower: Floats,
        scales: Floats,
        rest: float,
        weights: Floats | None = None,
    ) -> MarkerBasis:
        """From `components.gram`, which is used up. A scale of 0 leaves a component out."""
        scales = scales.astype(np.float32)
        if len(kept := np.flatnonzero(scales)) < len(scales):
            lower = lower.take(kept, axis=0).take(kept, axis=1)
        lower *= scales[kept]
        lower *= scales[kept, None]
        values, vectors = eigendecompose(lower)
        first = int(np.count_nonzero(values <= _LEAST_EIGENVALUE * values[-1]))
        values, k = values[first:], len(values) - first
        mixing = np.zeros((k, len(scales)), np.float32)
        mixing[:, kept] = vectors[first:] * scales[kept] / np.sqrt(values)[:, None]
        corner = replace(components, samples=components.samples[:k]).combined(mixing)
        corner *= roots_of(weights, len(components.samples))[:k]
        corner[np.diag_indices(k)] += 1
        reflector = scipy.linalg.inv(corner.T, overwrite_a=True, check_finite=False).T
        diagonal = components.squares(scales) + rest / (1 if weights is None else weights)
        samples = components.samples
        return cls(components, samples, values, mixing, reflector, diagonal, rest, weights)

    @cached_property
    def variances(self) -> Floats:
        return np.append(self.values, np.zeros(len(self.samples) - self._rank)) + self.rest

    @property
    def _rank(self) -> int:
        return len(self.values)

    @cached_property
    def _roots(self) -> Floats:
        return roots_of(self.weights, len(self.samples))

    def rotate(self, rows: Floats) -> Floats:
        k, rotated = self._rank, self._weighted(np.array(rows, np.float32, ndmin=2))
        leading = self._along(rotated)
        rotated -= self._from((rotated[:, :k] + leading) @ self.reflector)
        rotated[:, :k] = leading
        return rotated.reshape(rows.shape)

    def unrotate(self, rows: Floats) -> Floats:
        k, result = self._rank, np.array(rows, np.float32, ndmin=2)
        leading = result[:, :k].copy()
        result[:, :k] = 0
        reflected = self._along(result) @ self.reflector.T
        result[:, :k] = -reflected
        result += self._from(leading - reflected)
        return self._weighted(result).reshape(rows.shape)

    def whitened_squares(self, precisions: Floats, n_variants: int) -> Callable[[Floats], Floats]:
        """The last coordinates have one precision, so only their sum of squares is needed."""
        last = precisions[:, -1:].astype(float)
        losses = last - precisions[:, : self._rank]

        def squares(rows: Floats) -> Floats:
            rows = self._weighted(rows)
            # The two terms nearly cancel, so the sums are in double precision.
            parts = np.array_split(rows, 1 + rows.shape[1] // _SQUARES_AT_ONCE, axis=1)
            total = np.sum([row_squares(part) for part in parts], axis=0, dtype=float)
            along = np.square(self._along(rows), dtype=float)
            return np.asarray(last * total - losses @ along.T, np.float32)

        return squares

    def _weighted(self, rows: Floats) -> Floats:
        return rows if self.weights is None else np.multiply(rows, self._roots, out=rows)

    def _along(self, rows: Floats) -> Floats:
        """Their products with U."""
        rows = rows if self.weights is None else rows * self._roots
        return np.asarray(self.components.times(rows) @ self.mixing.T)

    def _from(self, coefficients: Floats) -> Floats:
        """Combinations of U's rows."""
        return self._weighted(self.components.combined(coefficients @ self.mixing))


def roots_of(weights: Floats | None, n: int) -> Floats:
    return np.ones(n, np.float32) if weights is None else np.sqrt(weights, dtype=np.float32)
