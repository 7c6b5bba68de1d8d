"""Whether two fine-mapped signals have one causal variant, and what that says of the genes.

With posteriors a and b over the same variants, each summing to 1, and o = sum of a b, the five
hypotheses of Giambartolomei et al. (2014) have the weights

    1,  S1,  S2,  S1 S2 (1 - o),  S1 S2 o p12 / (p1 p2)

where S is the odds that a signal exists. The last is that of one shared variant.
"""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping import fitted
from gwfm.finemapping.sets import rank_groups

_TINY = 1e-300
_ROUNDING = 1e-9
_PAIRS_IN_THE_PRIOR, _PRIOR_STEPS = 20, 100


def signal_weights(probability: Floats, labels: Ints, rho: float) -> Floats:
    """(signals + 1, variants): the probabilities of each signal, and last those of no signal.

    A label marks the variants that hold a share rho of a signal. Its other ones are unlabelled.
    """
    own = probability * (labels == np.arange(1, labels.max(initial=0) + 1)[:, None])
    rest = probability * (labels == 0)
    wanted = own.sum(axis=1) * (1 - rho) / rho
    taken = wanted / max(rest.sum(), wanted.sum(), _TINY)
    return np.vstack([own + np.outer(taken, rest), max(1 - taken.sum(), 0) * rest])


def shared_probability(overlap: Floats, both_exist: Floats, prior_ratio: float) -> Floats:
    """coloc's PP.H4. `both_exist` is the product of S / (1 + S), and the ratio p12 / (p1 p2)."""
    shared = both_exist * overlap * prior_ratio
    return np.asarray(shared / (1 - both_exist * overlap + shared))


def prior_ratio(n_variants: int) -> float:
    """p12 / (p1 p2) for a window, such that its prior odds of sharing do not depend on density."""
    return fitted.ODDS_OF_SHARING * max(n_variants - 1, 1)


def given_other_pairs(probability: Floats) -> Floats:
    """Pairs' probabilities under the prior that they themselves suggest, where that is lower.

    Among many unrelated traits few pairs share a variant, and most that seem to do so by chance.
    """
    usual = fitted.ODDS_OF_SHARING
    adjusted = probability
    for _ in range(_PRIOR_STEPS):
        shared = float(adjusted.sum()) + _PAIRS_IN_THE_PRIOR * usual / (1 + usual)
        lowering = min(shared / (len(adjusted) + _PAIRS_IN_THE_PRIOR - shared) / usual, 1)
        adjusted = lowering * probability / (lowering * probability + 1 - probability)
    return adjusted


def gene_support(probability: Floats) -> Floats:
    """How much likelier a gene's colocalisation is if it is the causal gene than if it is not.

    It is bounded both ways: a causal gene need not show in this tissue, and one variant can
    regulate a bystander too.
    """
    shared, apart = probability / fitted.ODDS_OF_SHARING, 1 - probability
    causal, bystander = fitted.SHARED_IF_CAUSAL, fitted.SHARED_IF_BYSTANDER
    return np.asarray(
        (causal * shared + (1 - causal) * apart) / (bystander * shared + (1 - bystander) * apart)
    )


@dataclass(frozen=True)
class Ranking:
    """By gene, given that the locus has a signal; `curve` is by rank."""

    probability: Floats
    order: Ints
    set_size: int
    curve: Floats
    outside_probability: float


def rank_again(
    counts: Floats, shares: Floats, support: Floats, candidates: Flags | None, rho: float
) -> Ranking:
    """Signals, taken as independent, with their expected `counts` of causal variants.

    `shares` (signals, genes) say by position which gene each acts on, and may sum to less than 1.
    """
    outside = np.maximum(1 - shares.sum(axis=1, keepdims=True), 0)
    shares = shares * support
    shares /= np.maximum(shares.sum(axis=1, keepdims=True) + outside, _TINY)

    def none_in(parts: Floats) -> Floats:
        """A signal has one variant at most with certainty, and any more by Poisson's law."""
        first, further = np.minimum(counts, 1)[:, None], np.maximum(counts - 1, 0)[:, None]
        parts = parts.clip(0, 1)
        return np.asarray(((1 - first * parts) * np.exp(-further * parts)).prod(axis=0))

    probability = 1 - none_in(shares)
    allowed = np.ones(len(probability), bool) if candidates is None else candidates
    order = np.lexsort((-probability, ~allowed))
    held = np.cumsum((shares * allowed)[:, order], axis=1)
    curve = none_in(1 - held)
    inside = float(curve[-1])
    is_conditional = candidates is not None or inside <= rho
    within = none_in(1 - held / np.maximum(held[:, -1:], _TINY) - (held[:, -1:] == 0))
    groups = rank_groups(probability, allowed)[order]
    last = groups[np.argmax((within if is_conditional else curve) >= rho - _ROUNDING)]
    size = int(np.count_nonzero((groups >= 0) & (groups <= last)))
    return Ranking(probability, order, size, curve if candidates is None else within, 1 - inside)
