"""The prior on edges between variants and an outcome, and single-variant Bayes factors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfc

from gwfm.arrays import Floats, Ints

MOST_CAUSAL = 100.0
_MOST_ODDS = 0.02
_FURTHER_VARIANTS = 2.0
# Higher odds would select a small gene's other variants with next to no evidence.
_MOST_FURTHER_ODDS = 1 / 3
# The logistic distribution has about three times the variance of the normal.
_LOGISTIC_SCALE = 3.0


@dataclass(frozen=True)
class EdgePrior:
    """A variant's prior odds are `causal` / `n_variants`, times its gene's `weight`.

    `n_variants` counts the whole genome before any pruning, and `weight` has mean 1 over those
    variants. With `same_gene`, a gene that has one causal variant is expected to have about two
    more among its `size`.
    An allele's effect is normal with `effect_sd`, in residual standard deviations.
    """

    causal: float
    n_variants: int
    size: Ints
    weight: Floats
    same_gene: bool
    effect_sd: float

    def precision(self, binary: bool) -> float:
        return 1 / (self.effect_sd**2 * (_LOGISTIC_SCALE if binary else 1))

    def odds(self, genes: Ints) -> Floats:
        return self.causal / self.n_variants * self.weight[genes]

    def further_odds(self, genes: Ints) -> Floats:
        if not self.same_gene:
            return self.odds(genes)
        return np.maximum(
            np.minimum(_FURTHER_VARIANTS / self.size[genes], _MOST_FURTHER_ODDS), self.odds(genes)
        )

    def first_odds(self, genes: Ints) -> Floats:
        """Lowered, so that a variant's odds summed over its gene's other variants stay `odds`."""
        odds = self.odds(genes)
        return odds * ((1 + odds) / (1 + self.further_odds(genes))) ** (self.size[genes] - 1)


def most_causal(n_variants: int) -> float:
    return min(MOST_CAUSAL, _MOST_ODDS * n_variants)


def shrinkage(information: Floats, precision: float) -> Floats:
    """kappa = w^2 V / (1 + w^2 V), for prior variance w^2 and information V."""
    return information / (information + precision)


def log_bayes_factor(statistic: Floats, kappa: Floats) -> Floats:
    """Wakefield (2009): log BF = (log(1 - kappa) + kappa T) / 2, for a chi-squared T."""
    return (np.log1p(-kappa) + kappa * statistic) / 2


def causal_for(false_edges: float, kappa: Floats, weight: Floats, n_variants: int) -> float:
    """The prior number of causal variants at which chance alone gives `false_edges`.

    `kappa` is (outcomes, variants). A variant with no effect passes one half when its T, which is
    chi-squared, exceeds -(2 log(prior odds) + log(1 - kappa)) / kappa.
    """
    kappa = np.maximum(kappa, 1e-9)
    offset = -2 * np.log(weight / n_variants) - np.log1p(-kappa)
    low, high = np.log(1e-3), np.log(most_causal(n_variants))
    for _ in range(16):
        middle = (low + high) / 2
        threshold = np.maximum(offset - 2 * middle, 0) / kappa
        if erfc(np.sqrt(threshold / 2)).sum() > false_edges:
            high = middle
        else:
            low = middle
    return float(np.exp(high))
