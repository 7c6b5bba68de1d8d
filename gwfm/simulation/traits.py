"""Traits with a polygenic background and planted causal variants."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gwfm.arrays import Floats, Ints
from gwfm.config.simulate import SimulateSettings
from gwfm.errors import InputError

MOST_WINDOWS = 200
MOST_DRAWS_IN_A_WINDOW = 30


@dataclass(frozen=True)
class CausalPool:
    """The variants that may be causal, in genome order.

    `marker` counts the genotyped variants before each, and `chromosome` and `gene` are codes.
    `read(i)` gives candidate i's centred dosages.
    """

    chromosome: Ints
    marker: Ints
    gene: Ints
    read: Callable[[int], Floats]


@dataclass(frozen=True)
class PlantedEffect:
    """`beta` is per allele, in standard deviations of the background; `ncp` has its sign."""

    candidate: int
    ncp: float
    beta: float


@dataclass(frozen=True)
class PlantedTrait:
    values: Floats
    effects: list[PlantedEffect]


class Background:
    """Variation that is not planted: N(0, V) with V = h^2 K + (1 - h^2) I = L L'."""

    def __init__(self, kinship: Floats, heritability: float) -> None:
        covariance = heritability * kinship.astype(float)
        covariance[np.diag_indices_from(covariance)] += 1 - heritability
        self._factor = cholesky(covariance, lower=True, overwrite_a=True)
        intercept = self._solve(np.ones(len(kinship)))
        self._intercept = intercept / np.linalg.norm(intercept)

    def draw(self, rng: np.random.Generator) -> Floats:
        return self._factor @ rng.standard_normal(len(self._factor))

    def whiten(self, dosage: Floats) -> Floats:
        """L^-1 x, less the intercept. An effect beta has non-centrality beta times its length."""
        whitened = self._solve(dosage)
        return np.asarray(whitened - self._intercept * (self._intercept @ whitened))

    def _solve(self, values: Floats) -> Floats:
        return solve_triangular(self._factor, values, lower=True, check_finite=False)


def draw_trait(
    causal: int,
    candidates: CausalPool,
    background: Background,
    settings: SimulateSettings,
    rng: np.random.Generator,
) -> PlantedTrait:
    """One trait with `causal` variants, in different genes of one window."""
    values = background.draw(rng)
    effects = []
    for candidate, length in _choose(causal, candidates, background, settings, rng).items():
        ncp = rng.uniform(settings.min_ncp, settings.max_ncp) * rng.choice([-1, 1])
        if settings.share:
            share = rng.uniform(min(settings.share), max(settings.share))
            spread = np.sqrt(share / (1 - causal * share))
            ncp = np.copysign(length * spread / candidates.read(candidate).std(), ncp)
        effects.append(PlantedEffect(candidate, ncp, ncp / length))
        values = values + ncp / length * candidates.read(candidate)
    return PlantedTrait(
        _observe(values, settings), sorted(effects, key=lambda effect: effect.candidate)
    )


def _choose(
    causal: int,
    candidates: CausalPool,
    background: Background,
    settings: SimulateSettings,
    rng: np.random.Generator,
) -> dict[int, float]:
    """The chosen candidates, each with the length of its whitened dosages."""
    if causal == 0:
        return {}
    for _ in range(MOST_WINDOWS):
        lengths: dict[int, float] = {}
        directions: list[Floats] = []
        for candidate in _draw_window(candidates, settings.window, causal, rng):
            if candidates.gene[candidate] in candidates.gene[list(lengths)]:
                continue
            whitened = background.whiten(candidates.read(candidate))
            length = float(np.linalg.norm(whitened))
            if all(abs(whitened @ other) <= settings.max_ld * length for other in directions):
                lengths[int(candidate)] = length
                directions.append(whitened / length)
            if len(lengths) == causal:
                return lengths
    raise InputError(
        f"Found no {causal} variants in different genes, within {settings.window} markers and "
        f"with |r| <= {settings.max_ld:g}, in {MOST_WINDOWS} tries. "
        "Raise --window or --max-ld, or lower --causal or --min-maf."
    )


def _draw_window(
    candidates: CausalPool, window: int, causal: int, rng: np.random.Generator
) -> Ints:
    """A random candidate, then others from a window that lies at random around it."""
    anchor = rng.integers(len(candidates.marker))
    start = candidates.marker[anchor] - rng.integers(window)
    near = np.arange(*np.searchsorted(candidates.marker, [start, start + window]))
    near = near[candidates.chromosome[near] == candidates.chromosome[anchor]]
    return np.append(anchor, rng.permutation(near)[: MOST_DRAWS_IN_A_WINDOW * causal])


def _observe(values: Floats, settings: SimulateSettings) -> Floats:
    if settings.distribution == "lognormal":
        return np.asarray(np.exp((values - values.mean()) / values.std()))
    if settings.distribution == "binary":
        return (values > np.quantile(values, 1 - settings.case_share)).astype(float)
    return values
