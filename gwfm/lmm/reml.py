"""The share of variance that kinship explains, by restricted maximum likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from gwfm.lmm.model import RotatedTrait

# The search runs over log(h / (1 - h)): h from 0.0001 to 0.9999, so V is never singular.
_GRID = np.array([-9.2, -5.0, -3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.5, 6.0, 9.2])
# How far a first interpolation can miss the peak, as a share of the range that it covers.
_ROUGH_ERROR = 0.02


@dataclass(frozen=True)
class VarianceFit:
    """`h` is the weight of K in V; `heritability` is the share of variance that it implies."""

    h: float
    heritability: float
    at_boundary: bool


def restricted_log_likelihood(trait: RotatedTrait, h: float) -> float:
    """-(log det V + log det W'V^-1 W + df log y'Py) / 2, up to a constant."""
    weights = trait.weights(h)
    whitened = np.vstack([trait.covariates, trait.values]) * weights
    # The last pivot of this Cholesky factor is the square root of y'Py.
    pivots = np.log(np.diagonal(np.linalg.cholesky(whitened @ whitened.T)))
    return float(np.log(weights).sum() - pivots[:-1].sum() - trait.df * pivots[-1])


def fit_variance(trait: RotatedTrait) -> VarianceFit:
    def loss(log_odds: float) -> float:
        return -restricted_log_likelihood(trait, _logistic(log_odds))

    # The likelihood can have two peaks, so a grid chooses which to climb.
    losses = [loss(point) for point in _GRID]
    best = int(np.argmin(losses))
    low, high = _GRID[max(best - 1, 0)], _GRID[min(best + 1, len(_GRID) - 1)]
    rough, reach = _lowest_point(loss, low, high, degree=6), (high - low) * _ROUGH_ERROR
    log_odds = _lowest_point(loss, max(rough - reach, low), min(rough + reach, high), degree=3)
    at_boundary = abs(log_odds) > _GRID[-1] - 0.1
    h = _logistic(log_odds)
    genetic = h * trait.basis.variance_among(trait.present)
    return VarianceFit(h, genetic / (genetic + 1 - h), bool(at_boundary))


def _lowest_point(loss: Callable[[float], float], low: float, high: float, degree: int) -> float:
    """The minimum of the polynomial through the loss at Chebyshev points, as the loss is smooth.

    It takes as few evaluations as scipy.optimize does, which is slower to load than a small scan.
    """
    middle, half = (low + high) / 2, (high - low) / 2
    series = chebyshev.chebinterpolate(
        np.vectorize(lambda x: loss(middle + half * x), [float]), degree
    )
    turns = chebyshev.chebroots(chebyshev.chebder(series)).real
    candidates = np.append([-1, 1], turns.clip(-1, 1))
    return float(middle + half * candidates[chebyshev.chebval(candidates, series).argmin()])


def _logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
