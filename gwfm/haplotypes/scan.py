"""The fit of the founders' effects at every position, in a trait's mixed model."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln

from gwfm.arrays import Floats, Ints
from gwfm.jit import kernel
from gwfm.lmm.model import COLLINEAR, TraitModel

# A founder that hardly anyone has here is left out. In dosages squared, summed over samples.
_LEAST_INFORMATION = 1e-3
_SMALLEST_P = 1e-290
_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Profile:
    """By position: the squared score `fit`, out of the model's `df`, with `rank` effects."""

    fit: Floats
    rank: Ints
    df: int

    @property
    def log_p(self) -> Floats:
        return fit_log_p(self.fit, self.rank, self.df)

    @property
    def log_likelihood(self) -> Floats:
        return np.asarray(-self.df / 2 * np.log1p(-np.minimum(self.fit / self.df, 1 - 1e-9)))

    def part(self, positions: range, start: int) -> Profile:
        """`start` is the position of its first entry."""
        own = slice(positions.start - start, positions.stop - start)
        return Profile(self.fit[own], self.rank[own], self.df)

    def best(self) -> tuple[int, float]:
        """The entry with the smallest p, and its log. Of identical ones, the first."""
        rounded, ranks = self.fit.round(3), range(self.rank.min(), self.rank.max() + 1)
        tops = np.array([np.argmax(rounded * (self.rank == rank)) for rank in ranks])
        log_p = fit_log_p(self.fit[tops], self.rank[tops], self.df)
        return int(tops[log_p.argmin()]), float(log_p.min())

    def lod(self, n_samples: int) -> Floats:
        """As R/qtl2's scan1 defines it."""
        return self.log_likelihood * (n_samples / self.df / math.log(10))


def fit_log_p(fit: Floats, rank: Ints, df: int) -> Floats:
    """The F test's, finite however good the fit is."""
    share = np.clip(np.asarray(fit, float) / df, 1e-300, 1 - 1e-9)
    a = np.maximum(rank, 1) / 2
    b = np.maximum(df / 2 - a, 0.5)
    p = betainc(b, a, 1 - share)
    leading = b * np.log1p(-share) + (a - 1) * np.log(share) - np.log(b) - betaln(a, b)
    return np.asarray(np.where(p > _SMALLEST_P, np.log(np.maximum(p, _SMALLEST_P)), leading))


def scan_positions(rows: Floats, model: TraitModel) -> Profile:
    """`rows` (positions, effects, samples) are centred, and rotated into the model's basis."""
    whiteners, rank, products = _factorise(rows, model)
    return Profile(np.square(np.einsum("pab,pb->pa", whiteners, products)).sum(1), rank, model.df)


def best_of_each(rows: Floats, model: TraitModel, traits: Floats) -> Floats:
    """The smallest log p along `rows` for each of other `traits`, given as whitened rows."""
    covariates = model.covariates.astype(np.float32)
    traits = traits - (traits @ covariates.T) @ covariates
    traits *= np.sqrt(model.df / np.vecdot(traits, traits))[:, None]
    probes = np.ascontiguousarray((traits * model.weights).T, np.float32)
    whiteners, rank, _ = _factorise(rows, model)
    width = rows.shape[1]
    best = np.zeros((width + 1, len(traits)), np.float32)
    step = max(_VALUES_AT_ONCE // (width * len(traits)) // 8, 1)
    for start in range(0, len(rows), step):
        own = slice(start, start + step)
        products = (rows[own].reshape(-1, len(probes)) @ probes).reshape(-1, width, len(traits))
        _keep_best(whiteners[own], rank[own], products, best)
    return np.asarray(fit_log_p(best[1:], np.arange(1, width + 1)[:, None], model.df).min(axis=0))


def _factorise(rows: Floats, model: TraitModel) -> tuple[Floats, Ints, Floats]:
    """For each position, what makes its effects orthonormal, its rank, and its products with y."""
    n_positions, width, n = rows.shape
    probes = (np.vstack([model.residual, model.covariates]) * model.weights).astype(np.float32)
    products = (rows.reshape(-1, n) @ probes.T).reshape(n_positions, width, len(probes))
    whiteners, rank = np.zeros((n_positions, width, width)), np.zeros(n_positions, np.int64)
    _invert_factors(rows, np.square(model.weights, dtype=np.float32), products, whiteners, rank)
    return whiteners, rank, products[:, :, 0]


@kernel(fastmath=True)
def _invert_factors(
    rows: Floats, precisions: Floats, products: Floats, whiteners: Floats, rank: Ints
) -> None:
    """Gram-Schmidt on each position's Gram matrix. A collinear effect gets a row of zeros."""
    width = rows.shape[1]
    weighted, gram = np.empty(len(precisions), np.float32), np.empty(width)
    for position in range(len(rows)):
        own, loadings, whitener = rows[position], products[position], whiteners[position]
        for a in range(width):
            for s in range(len(weighted)):
                weighted[s] = own[a, s] * precisions[s]
            whole = 0.0
            for b in range(a + 1):
                total, shared = np.float32(0), np.float32(0)
                for s in range(len(weighted)):
                    total += weighted[s] * own[b, s]
                for c in range(1, loadings.shape[1]):
                    shared += loadings[a, c] * loadings[b, c]
                whole, gram[b] = float(total), total - shared
            left = gram[a]
            for b in range(a):
                along = 0.0
                for c in range(b + 1):
                    along += whitener[b, c] * gram[c]
                left -= along * along
                for c in range(b + 1):
                    whitener[a, c] -= along * whitener[b, c]
            whitener[a, a] = 1.0
            is_usable = left > COLLINEAR * whole + _LEAST_INFORMATION
            rank[position] += is_usable
            for c in range(a + 1):
                whitener[a, c] *= 1 / math.sqrt(left) if is_usable else 0.0


@kernel(fastmath=True)
def _keep_best(whiteners: Floats, rank: Ints, products: Floats, best: Floats) -> None:
    """`best` has the largest fit of each trait, by rank."""
    count = products.shape[2]
    score, fit = np.empty(count, np.float32), np.empty(count, np.float32)
    for position in range(len(products)):
        fit[:] = 0
        for a in range(products.shape[1]):
            score[:] = 0
            for b in range(a + 1):
                factor, own = np.float32(whiteners[position, a, b]), products[position, b]
                for t in range(count):
                    score[t] += factor * own[t]
            for t in range(count):
                fit[t] += score[t] * score[t]
        kept = best[rank[position]]
        for t in range(count):
            kept[t] = max(kept[t], fit[t])
