"""A causal variant need not act on its nearest gene, and a locus's signals often act on one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted
from gwfm.finemapping.genes.location import Tagging

NEIGHBOURS_WEIGHED = 24


@dataclass(frozen=True)
class Transcripts:
    """Where the transcription of each gene of a chromosome starts and stops.

    Distances count in the chromosome's median spacing of genes, so they carry between species.
    """

    promoters: Ints
    tails: Ints

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.promoters, kind="stable")

    @cached_property
    def _spacing(self) -> float:
        gaps = np.diff(self.promoters[self._order])
        return max(float(np.median(gaps)), 1.0) if len(gaps) else 1.0

    def resolution(self, tagging: Tagging) -> float:
        """Near 1 for markers that tag well and tell neighbouring genes apart, and else near 0.

        Sparse markers already share a variant among its neighbours. There the rules fade, as they
        would only write off the stretches that have few genes.
        """
        blur = tagging.reach / (fitted.RESOLVING_REACH * self._spacing)
        return 1 / (1 + blur**4) / (1 + (tagging.untagged / fitted.RESOLVING_UNTAGGED) ** 4)

    def odds(self, places: Floats) -> csr_array:
        """(places, genes): the odds of acting through either end, against the nearest gene's 1."""
        order, count = self._order, min(NEIGHBOURS_WEIGHED, len(self.promoters))
        firsts = np.searchsorted(self.promoters[order], places) - count // 2
        near = order[np.clip(firsts, 0, len(order) - count)[:, None] + np.arange(count)]
        promoters, tails = self.promoters[near], self.tails[near]
        offsets = places[:, None] - promoters
        offsets = offsets * np.where(offsets * (tails - promoters) < 0, fitted.UPSTREAM_STRETCH, 1)
        odds = fitted.ODDS_AT_A_PROMOTER * self._falloff(offsets)
        odds += fitted.ODDS_AT_A_TAIL * self._falloff(places[:, None] - tails)
        starts = count * np.arange(len(places) + 1)
        return csr_array((odds.ravel(), near.ravel(), starts), (len(places), len(order)))

    def _falloff(self, offsets: Floats) -> Floats:
        distances = np.abs(offsets) / (fitted.PROMOTER_REACH * self._spacing)
        return np.asarray((1 + distances) ** -fitted.PROMOTER_DECAY)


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


def agreed(shares: Floats, signal: Ints, posteriors: Floats, resolution: float) -> Floats:
    """Each variant's `shares`, tilted towards the genes that the locus's other signals point to.

    `posteriors` (signals, variants) place each signal. `signal` is the one that a variant tags,
    or one past the last. Markers of low `resolution` put two causal genes in one stretch, and
    agreement would take them for one, so there it fades.
    """
    votes = np.log1p(fitted.AGREEMENT * resolution * (posteriors @ shares))
    together = votes.sum(axis=0)
    tilted = shares * np.exp(together - np.vstack([votes, np.zeros(shares.shape[1])]))[signal]
    tilted /= tilted.sum(axis=1, keepdims=True)
    # From any distance, a signal can also act on the gene that the signals favour together.
    favoured = np.expm1(together) / np.expm1(together).sum()
    has_others = (signal > 0) | (len(posteriors) > 1)
    lent = fitted.FOLLOWS_ANOTHER_SIGNAL * resolution * has_others[:, None]
    return np.asarray((1 - lent) * tilted + lent * favoured)
