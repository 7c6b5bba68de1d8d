"""How much less a score means when the trait is skewed, heavy-tailed or 0/1.

A variant's score is a sum of genotypes times residuals. With few carriers and a few extreme
residuals that sum is far from normal, and a normal tail calls chance coincidences significant. So
the residuals are held as they are, the genotypes are drawn, and the tail is found by a saddlepoint.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from gwfm.arrays import Floats
from gwfm.finemapping import fitted

_EXTREMES_KEPT = 64
_MIDDLE_BINS = 64
_NEWTON_STEPS = 40
# Nearer to the mean, a tail says nothing of the far one.
_LEAST_SCORE = 2.0
# Normal residuals need no discount, and would get one of about this size by chance.
_NOISE_IN_A_DISCOUNT = 0.07
_CHANCE_JARQUE_BERA = 12.0


def rough_discount(z: Floats, shares: Floats, levels: Floats, residuals: Floats) -> Floats:
    """The factor on z^2 if every sample has a variant's genotype `shares` (variants, 3).

    `levels` (variants, 3) are the genotypes' codes. It needs no genotypes, so it can screen.
    """
    if normality(residuals) > 0.5:
        return np.ones(len(z))
    levels = levels - np.vecdot(shares, levels)[:, None]
    levels /= np.sqrt(np.vecdot(shares, levels**2))[:, None]
    values, repeats = _summarise(residuals)
    return _lightness(z, shares.T[:, :, None], levels.T[:, :, None] * values, repeats)


def discount(codes: Floats, shares: Floats, levels: Floats, residuals: Floats) -> Floats:
    """The factor on z^2 for variants whose samples have the `codes` (variants, n).

    `shares` (3, variants, n) are the chances of each sample's genotypes, given its ancestry. They
    matter where the samples with large residuals are also those among which a variant is common.
    """
    means = np.einsum("gvs,vg->vs", shares, levels)
    deviations = levels.T[:, :, None] - means
    variances = (shares * deviations**2).sum(axis=0)
    spread = np.sqrt(variances @ residuals**2)
    z = (codes - means) @ residuals / spread
    terms = deviations * residuals / spread[:, None]
    inflation = spread**2 / (variances.mean(axis=1) * (residuals @ residuals))
    factor = _lightness(z, shares, terms, np.ones(len(residuals))) / inflation
    closeness = normality(residuals)
    factor += _NOISE_IN_A_DISCOUNT * closeness - fitted.MARGIN_IF_NOT_NORMAL * (1 - closeness)
    factor = np.clip(factor, 0, 1)
    return np.asarray(factor * np.maximum(np.sqrt(factor), fitted.MOST_CAUTION))


def overlap(contrasts: Floats, residuals: Floats) -> Floats:
    """How many times its nominal variance a score has, if each sample keeps its own residual's.

    `contrasts` (variants, n) multiply the trait in the scores. It is large where a contrast and
    the `residuals`, (n,) or (variants, n), sit in the same few samples.
    """
    left, right = np.square(contrasts, dtype=float), np.square(residuals, dtype=float)
    scale = left.mean(axis=-1) * right.mean(axis=-1)
    return np.asarray((left * right).mean(axis=-1) / np.maximum(scale, 1e-300))


def normality(residuals: Floats) -> float:
    """Near 1 if the skew and kurtosis could be a normal sample's, and near 0 if not."""
    scaled = residuals / max(float(residuals.std()), 1e-30)
    squares = scaled * scaled
    statistic = len(scaled) * (
        np.mean(squares * scaled) ** 2 / 6 + (np.mean(squares**2) - 3) ** 2 / 24
    )
    return float(np.exp(-((statistic / _CHANCE_JARQUE_BERA) ** 2)))


def _summarise(residuals: Floats) -> tuple[Floats, Floats]:
    """Values and their counts, of total square 1: the extremes as they are, the rest in bins."""
    values = np.sort(residuals.astype(np.float64))
    n = len(values)
    starts = np.arange(n)
    if n > 2 * _EXTREMES_KEPT + _MIDDLE_BINS:
        middle = np.linspace(_EXTREMES_KEPT, n - _EXTREMES_KEPT, _MIDDLE_BINS, endpoint=False)
        starts = np.r_[starts[:_EXTREMES_KEPT], middle.astype(int), starts[-_EXTREMES_KEPT:]]
    repeats = np.diff(starts, append=n).astype(np.float64)
    means = np.add.reduceat(values, starts) / repeats
    return means / np.sqrt(repeats @ means**2), repeats


def _lightness(z: Floats, shares: Floats, terms: Floats, repeats: Floats) -> Floats:
    """(The normal score with the two-sided tail that z has) squared, over z squared.

    The sum has variance 1, and `repeats` of each term, which is `terms[g]` with chance `shares[g]`.
    """
    size = np.maximum(np.abs(z).astype(np.float64), _LEAST_SCORE)
    with np.errstate(divide="ignore"):
        log_shares = np.log(np.concatenate([shares, shares], axis=1))
    both = np.concatenate([terms, -terms], axis=1)
    tails = _log_upper_tail(np.tile(size, 2), log_shares, both, repeats).reshape(2, -1)
    halved = np.minimum(np.logaddexp(*tails), 0) - np.log(2)
    return np.asarray(np.minimum(ndtri_exp(np.maximum(halved, -1e6)) ** 2 / size**2, 2))


def _log_upper_tail(target: Floats, log_shares: Floats, terms: Floats, repeats: Floats) -> Floats:
    """Barndorff-Nielsen's formula, at the t where the cumulant function K has K'(t) = target."""
    largest = np.where(np.isfinite(log_shares), terms, -np.inf).max(axis=0) @ repeats
    reachable = target < largest * (1 + 1e-4)
    target = np.where(reachable, np.minimum(target, largest * (1 - 1e-3)), largest / 2)
    t, low, high = target.copy(), np.zeros_like(target), np.full_like(target, np.inf)
    for _ in range(_NEWTON_STEPS):
        exponents = log_shares + t[:, None] * terms
        shift = exponents.max(axis=0)
        tilted = np.exp(exponents - shift)
        total = tilted.sum(axis=0)
        means = (tilted * terms).sum(axis=0) / total
        curvature = ((tilted * (terms - means) ** 2).sum(axis=0) / total) @ repeats + 1e-30
        excess = means @ repeats - target
        if np.abs(excess).max() < 1e-3:
            break
        low, high = np.where(excess < 0, t, low), np.where(excess < 0, high, t)
        newton = t - excess / curvature
        inside = (newton >= low) & (newton <= np.minimum(high, 2 * t))
        t = np.where(inside, newton, np.minimum((low + high) / 2, 2 * t))
    cumulant = (np.log(total) + shift) @ repeats
    w = np.sqrt(2 * np.maximum(t * target - cumulant, 1e-12))
    corrected = w + np.log(t * np.sqrt(curvature) / w) / w
    # Near the largest possible score the correction diverges; the Chernoff bound always holds.
    return np.where(reachable, np.minimum(log_ndtr(-corrected), -w * w / 2), -np.inf)
