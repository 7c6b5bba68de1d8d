"""The share of variance that kinship explains, by restricted maximum likelihood.

The likelihood is evaluated on a lattice in log(h / (1 - h)) and interpolated. What a node needs of
the covariates is kept, so that fitting again with signals in the model costs little.
"""

import copy
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyvander

from gwfm.arrays import Floats
from gwfm.lmm.lapack import inverse_triangle
from gwfm.lmm.model import COLLINEAR, RotatedTrait

# h runs from 0.0001 to 0.9999, so V is never singular.
_STEP = 0.46
_LAST_NODE = 20
_COARSE_NODES = range(-_LAST_NODE, _LAST_NODE + 1, 4)
_REACH = 3
_POINTS_IN_A_STEP = 1024
# From an estimate this high, the likelihood is too flat to climb with confidence.
_HIGHEST_START = 0.95
# The trait is taken to hold at least this share of pure noise, or signals that explain all of it
# would leave h to be fitted to rounding errors.
_NOISE = 1e-6
# In log likelihood: the 5% point of the test of a variance against 0.
_SIGNIFICANT_GAIN = 1.35


@dataclass(frozen=True)
class VarianceFit:
    """`h` is the weight of K in V; `heritability` is the share of variance that it implies."""

    h: float
    heritability: float
    at_boundary: bool

    @classmethod
    def at(cls, h: float, trait: RotatedTrait) -> VarianceFit:
        genetic = h * trait.basis.variance_among(trait.present)
        at_boundary = abs(_log_odds(h)) > _LAST_NODE * _STEP - 0.1
        return cls(h, genetic / (genetic + 1 - h), at_boundary)


@dataclass(frozen=True)
class Refits:
    """The squared scores of variants, each in a model whose h is fitted with that variant in it.

    `wald` is at that h. `ratio` is the score that gives the likelihood ratio against the model
    without the variant, and so pays for the change in h.
    """

    ratio: Floats
    wald: Floats


class Likelihood:
    """-(log det V + log det W'V^-1 W + df log y'Py) / 2, with further rows `given` among W.

    If kinship `must_prove_itself`, h is taken as its least unless it is significantly larger.
    """

    def __init__(self, trait: RotatedTrait, must_prove_itself: bool = False) -> None:
        self._must_prove_itself = must_prove_itself
        self._variances = trait.basis.variances
        self._values = trait.values
        self._covariates = trait.covariates
        self._df = trait.df
        self._nodes: dict[int, tuple[Floats, Floats, float]] = {}

    def with_values(self, values: Floats) -> Likelihood:
        """That of another trait with the same covariates, which shares what the nodes keep."""
        other = copy.copy(self)
        other._values = values
        return other

    def fit(self, given: Floats, near: float | None = None) -> float:
        """h, given rotated rows (k, n). `near` is an earlier estimate, which saves a search."""
        log_odds, _, _ = self._peaks(given, given[:0], near)
        return _logistic(float(log_odds[0]))

    def gain(self, given: Floats) -> float:
        """The log likelihood that kinship adds, beside rotated rows."""
        best = self._peaks(given, given[:0], None)[1][0]
        return float(best - self._heights(-_LAST_NODE, given, given[:0])[0])

    def refit(self, given: Floats, variants: Floats, near: float) -> Refits:
        """`variants` are rotated rows. One that `given` spans has scores of 0."""
        _, heights, gains = self._peaks(given, variants, near)
        df = self._df - len(given)
        scores = -df * np.expm1(-2 * np.maximum([heights[1:] - heights[0], gains[1:]], 0) / df)
        return Refits(*scores)

    def _peaks(
        self, given: Floats, variants: Floats, near: float | None
    ) -> tuple[Floats, Floats, Floats]:
        """Without a variant and then with each: the peak's place and height, and the gain there."""
        if not self._variances.any():
            heights = self._heights(-_LAST_NODE, given, variants)
            return np.full(len(heights), -_LAST_NODE * _STEP), heights, heights - heights[0]
        # The likelihood can have two peaks, so a coarse lattice chooses which to climb.
        is_lost = near is None or near > _HIGHEST_START
        wanted = set(_COARSE_NODES if is_lost else _around(round(_log_odds(near or 0.5) / _STEP)))
        curves: dict[int, Floats] = {}
        while wanted:
            curves |= {node: self._heights(node, given, variants) for node in wanted}
            nodes = sorted(curves)
            best = [nodes[index] for index in np.argmax([curves[node] for node in nodes], axis=0)]
            wanted = {node for centre in set(best) for node in _around(centre)} - curves.keys()
        places, heights, gains = np.empty((3, len(best)))
        for column, centre in enumerate(best):
            window = _around(centre)
            points, interpolation = _interpolation(centre - window.start)
            values = np.array([curves[node] for node in window])
            curve = interpolation @ values[:, column]
            top = curve.argmax()
            places[column], heights[column] = (window.start + points[top]) * _STEP, curve[top]
            gains[column] = curve[top] - interpolation[top] @ values[:, 0]
        if self._must_prove_itself:
            without = self._heights(-_LAST_NODE, given, variants)
            unproven = heights < without + _SIGNIFICANT_GAIN
            places[unproven], heights[unproven] = -_LAST_NODE * _STEP, without[unproven]
            gains[unproven] = without[unproven] - without[0]
        return places, heights, gains

    def _heights(self, node: int, given: Floats, variants: Floats) -> Floats:
        precisions, whitener, height = self._node(node)
        rows = np.vstack([given, self._values, variants])
        weighted = rows * precisions
        loadings = whitener @ (self._covariates @ weighted.T)
        gram = weighted @ rows.T
        k, totals = len(given), np.diagonal(gram).copy()
        gram -= loadings.T @ loadings
        if k:
            factor = np.linalg.cholesky(gram[:k, :k] + np.diag(1e-9 * totals[:k]))
            loadings = np.linalg.solve(factor, gram[:k, k:])
            gram = gram[k:, k:] - loadings.T @ loadings
            height -= np.log(np.diagonal(factor)).sum()
        information = np.diagonal(gram)[1:]
        information = np.where(information > 10 * COLLINEAR * totals[k + 1 :], information, np.inf)
        left = gram[0, 0] - np.append(0, gram[0, 1:] ** 2 / information)
        left = np.maximum(left, _NOISE * precisions.mean())
        return np.asarray(height - (self._df - k) / 2 * np.log(left))

    def _node(self, node: int) -> tuple[Floats, Floats, float]:
        """The diagonal of V^-1, the inverse of the covariates' factor, and their log height."""
        if node not in self._nodes:
            h = _logistic(node * _STEP)
            precisions = 1 / (h * self._variances + 1 - h)
            whitened = self._covariates * np.sqrt(precisions)
            factor = np.linalg.cholesky(whitened @ whitened.T)
            height = np.log(precisions).sum() / 2 - np.log(np.diagonal(factor)).sum()
            self._nodes[node] = precisions, inverse_triangle(factor), float(height)
        return self._nodes[node]


def fit_variance(trait: RotatedTrait) -> VarianceFit:
    return VarianceFit.at(Likelihood(trait).fit(np.empty((0, len(trait.values)))), trait)


def without_kinship(trait: RotatedTrait) -> VarianceFit:
    return VarianceFit.at(_logistic(-_LAST_NODE * _STEP), trait)


def _around(node: int) -> range:
    first = min(max(node - _REACH, -_LAST_NODE), _LAST_NODE - 2 * _REACH)
    return range(first, first + 2 * _REACH + 1)


@cache
def _interpolation(centre: int) -> tuple[Floats, Floats]:
    """Points within a step of a window's node `centre`, and the weights of its nodes at each."""
    degree = 2 * _REACH
    low, high = max(centre - 1, 0), min(centre + 1, degree)
    points = np.linspace(low, high, (high - low) * _POINTS_IN_A_STEP + 1)
    at_nodes = polyvander(np.arange(degree + 1.0) - _REACH, degree)
    return points, polyvander(points - _REACH, degree) @ np.linalg.inv(at_nodes)


def _logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _log_odds(h: float) -> float:
    return math.log(h / (1 - h))
