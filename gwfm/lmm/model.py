"""One trait's mixed model: y = W a + u + e, with Var(u + e) proportional to V = h K + (1 - h) I."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.lapack import inverse_triangle
from gwfm.lmm.whitening import Whitening

# A variant that keeps less than this share of its whitened variance, once the covariates are
# removed, is rounding noise in single precision.
COLLINEAR = 1e-4


def orthonormal_span(covariates: Floats) -> Floats:
    """Columns that span the covariates. The latest are kept, as many traits have the same."""
    return _span(np.asarray(covariates, np.float64).tobytes(), len(covariates))


@lru_cache(maxsize=4)
def _span(content: bytes, n_rows: int) -> Floats:
    return np.asarray(np.linalg.qr(np.frombuffer(content).reshape(n_rows, -1))[0])


@dataclass(frozen=True)
class RotatedTrait:
    """A trait (n,) and its covariates (c, n) in a basis, which may hold samples that it lacks.

    Each of those has an indicator among the covariates, which removes it from the likelihood.
    A large study has the `excess` and the `margin` of `lmm.excess`.
    """

    basis: Whitening
    present: Flags
    values: Floats
    covariates: Floats
    scale: float
    excess: float = 0.0
    margin: float = 0.0

    @classmethod
    def of(
        cls, basis: Whitening, samples: Ints, values: Floats, covariates: Floats, unit: float = 1.0
    ) -> RotatedTrait:
        """`covariates` is (len(samples), c), of full rank, and spans the intercept.

        The trait is `values` times `unit`.
        """
        present = np.isin(basis.samples, samples, assume_unique=True)
        # Reduced to orthonormal rows in double precision, they lose nothing to single precision.
        orthonormal = orthonormal_span(covariates).T
        residual = values - (orthonormal @ values) @ orthonormal
        scale = float(np.linalg.norm(residual))
        rows = np.zeros((1 + len(orthonormal), len(present)))
        rows[:, present] = np.vstack([residual / scale, orthonormal])
        return cls.from_rotated(basis, present, basis.rotate(rows), scale * unit)

    @classmethod
    def from_rotated(
        cls, basis: Whitening, present: Flags, rows: Floats, scale: float
    ) -> RotatedTrait:
        """`rows` are the trait and then its own covariates, as `own_rows` gives them."""
        indicators = [] if present.all() else [basis.indicators(~present)]
        covariates = np.vstack([rows[1:], *indicators], dtype=np.float64)
        return cls(basis, present, rows[0].astype(np.float64), covariates, scale)

    def with_values(self, values: Floats, covariates: Floats, unit: float) -> RotatedTrait:
        """Another trait of the same samples and covariates, which are not rotated again."""
        span, row = orthonormal_span(covariates), np.zeros(len(self.present))
        row[self.present] = values - span @ (values @ span)
        scale = float(np.linalg.norm(row))
        rotated = self.basis.rotate(row / scale).astype(np.float64)
        return replace(self, values=rotated, scale=scale * unit)

    @property
    def own_rows(self) -> Floats:
        n_own = len(self.covariates) - np.count_nonzero(~self.present)
        return np.vstack([self.values, self.covariates[:n_own]], dtype=np.float32)

    @property
    def df(self) -> int:
        return len(self.values) - len(self.covariates)

    def weights(self, h: float) -> Floats:
        """The diagonal of V^(-1/2) in the basis."""
        return np.asarray((h * self.basis.variances + 1 - h) ** -0.5)


@dataclass(frozen=True)
class TraitModel:
    """The whitened trait, with the covariates projected out, in the coordinates of its basis.

    `covariates` has orthonormal rows. `residual` has squared length `df`, so its product with a
    whitened variant of length 1 is that variant's score z. `sigma` restores the trait's units.

    A trait's excess variance acts as further noise, which no variant can explain. Then `residual`
    is shorter, and the `unseen` sum of squares makes up its `df`.
    """

    basis: Whitening
    present: Flags
    weights: Floats
    covariates: Floats
    residual: Floats
    df: int
    sigma: float
    unseen: float = 0.0

    @classmethod
    def of(cls, trait: RotatedTrait, h: float) -> TraitModel:
        weights = trait.weights(h)
        covariates = _orthonormal(trait.covariates * weights)
        residual, shrinkage = _rescaled(trait.values * weights, covariates, trait.df)
        sigma = trait.scale * shrinkage
        model = cls(trait.basis, trait.present, weights, covariates, residual, trait.df, sigma)
        return model._widened(trait.excess, trait.margin, h) if trait.margin else model

    def _widened(self, excess: float, margin: float, h: float) -> TraitModel:
        """No direction keeps less variance than those that the components leave, with it added."""
        variances = np.maximum(self.weights**-2, self.weights[-1] ** -2 + excess / self.sigma**2)
        weights = (variances + margin * (variances - (1 - h))) ** -0.5
        shrinkage = weights / self.weights
        covariates, values = _orthonormal(self.covariates * shrinkage), self.residual * shrinkage
        residual = values - (covariates @ values) @ covariates
        unseen = max(self.df - float(residual @ residual), 0.0)
        return replace(
            self, weights=weights, covariates=covariates, residual=residual, unseen=unseen
        )

    def whiten(self, centred: Floats) -> tuple[Floats, Flags]:
        """Variants (m, n) as whitened rows of length 1, and which are not collinear.

        These rows are the matrix A of both z = A residual and the LD R = A A'.
        """
        return self.whiten_rotated(self.basis.rotate(centred))

    def whiten_rotated(self, rotated: Floats) -> tuple[Floats, Flags]:
        before = np.square(rotated) @ np.square(self.weights, dtype=np.float32)
        rows = self.project(rotated)
        after = row_squares(rows)
        usable = after > COLLINEAR * before
        rows /= np.sqrt(np.where(usable, after, np.inf))[:, None]
        return rows, usable

    def project(self, rotated: Floats) -> Floats:
        """Rotated rows, whitened and with the covariates projected out, in a new array."""
        rows = np.multiply(rotated, self.weights, dtype=np.float32)
        covariates = self.covariates.astype(np.float32)
        rows -= (rows @ covariates.T) @ covariates
        return rows

    def given(self, unit_rows: Floats) -> TraitModel:
        """The model with rows of `whiten` as further covariates, and h held as it is."""
        if not len(unit_rows):
            return self
        rows = unit_rows - (unit_rows @ self.covariates.T) @ self.covariates
        _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
        directions = directions[sizes**2 > COLLINEAR / 2]
        # The decomposition is free to choose signs; a single row keeps its own.
        directions *= np.copysign(1, directions @ rows[0])[:, None]
        df = self.df - len(directions)
        residual, shrinkage = _rescaled(self.residual, directions, df, self.unseen)
        return replace(
            self,
            covariates=np.vstack([self.covariates, directions]),
            residual=residual,
            df=df,
            sigma=self.sigma * shrinkage,
            unseen=self.unseen / shrinkage**2,
        )

    @property
    def n_samples(self) -> int:
        return int(np.count_nonzero(self.present))

    @cached_property
    def residual_in_samples(self) -> Floats:
        """What multiplies each sample's genotype in a score."""
        return self.in_samples(self.residual)

    @cached_property
    def sample_residuals(self) -> Floats:
        return self.residual_in_samples[self.present]

    def in_samples(self, whitened_rows: Floats) -> Floats:
        """Rows whose product with a centred variant is theirs with that variant whitened."""
        return self.basis.unrotate(whitened_rows * self.weights)


def _orthonormal(rows: Floats) -> Floats:
    return np.asarray(inverse_triangle(np.linalg.cholesky(rows @ rows.T)) @ rows)


def _rescaled(
    values: Floats, orthonormal: Floats, df: int, unseen: float = 0.0
) -> tuple[Floats, float]:
    residual = values - (orthonormal @ values) @ orthonormal
    variance = (residual @ residual + unseen) / df
    deviation = max(float(np.sqrt(variance)), float(np.finfo(np.float32).tiny))
    return residual / deviation, deviation
