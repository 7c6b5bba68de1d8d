"""A causal variant need not act on its nearest gene, and a locus's signals often act on one."""

import numpy as np
from scipy.sparse import csr_array

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted

NEIGHBOURS_WEIGHED = 24


def neighbour_odds(places: Floats, promoters: Ints, reach: float) -> csr_array:
    """(places, genes): the odds of acting through each promoter, against the nearest gene's 1.

    Distances count in the chromosome's median spacing of genes, so they carry between species.
    Markers whose `reach` spans many genes already share a variant among its neighbours. There the
    odds fade, as they would only write off the stretches that have few genes.
    """
    order = np.argsort(promoters, kind="stable")
    ordered, count = promoters[order], min(NEIGHBOURS_WEIGHED, len(promoters))
    spacing = max(float(np.median(np.diff(ordered))), 1.0) if count > 1 else 1.0
    firsts = np.clip(np.searchsorted(ordered, places) - count // 2, 0, len(ordered) - count)
    near = firsts[:, None] + np.arange(count)
    distances = np.abs(ordered[near] - places[:, None]) / (fitted.PROMOTER_REACH * spacing)
    odds = fitted.ODDS_AT_A_PROMOTER * (1 + distances) ** -fitted.PROMOTER_DECAY
    odds /= 1 + (reach / spacing) ** 2
    starts = count * np.arange(len(places) + 1)
    return csr_array((odds.ravel(), order[near].ravel(), starts), (len(places), len(promoters)))


def enriched(shares: Floats, enrichment: Floats, signal: Ints, posteriors: Floats) -> Floats:
    """The genes' shares of each signal, as if its variants' priors were times `enrichment`.

    A variant near promoters has more ways to matter. The variants' own probabilities are left to
    the data, so one that would lose weight hands that part of its shares to those that would gain.
    """
    shares = shares.copy()
    for number, posterior in enumerate(posteriors):
        ratios, own = enrichment / (posterior @ enrichment), signal == number
        gains = posterior * np.maximum(ratios - 1, 0)
        if gains.sum() > 0:
            kept = np.minimum(ratios[own], 1)[:, None]
            shares[own] = kept * shares[own] + (1 - kept) * (gains @ shares / gains.sum())
    return shares


def agreed(shares: Floats, signal: Ints, posteriors: Floats) -> Floats:
    """Each variant's `shares`, tilted towards the genes that the locus's other signals point to.

    `posteriors` (signals, variants) place each signal. `signal` is the one that a variant tags,
    or one past the last.
    """
    by_signal = posteriors @ shares
    votes = 1 + fitted.AGREEMENT * by_signal
    others = votes.prod(axis=0) / np.vstack([votes, np.ones(shares.shape[1])])
    tilted = shares * others[signal]
    tilted /= tilted.sum(axis=1, keepdims=True)
    # From any distance, a signal can also act on another signal's gene.
    is_other = signal[:, None] != np.arange(len(posteriors))
    lent = fitted.FOLLOWS_ANOTHER_SIGNAL * is_other / np.maximum(is_other.sum(axis=1), 1)[:, None]
    return np.asarray((1 - lent.sum(axis=1))[:, None] * tilted + lent @ by_signal)
