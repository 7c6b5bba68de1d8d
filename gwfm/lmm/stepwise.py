"""Independent signals, each significant given those found before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.model import COLLINEAR, TraitModel
from gwfm.lmm.scan import Scores
from gwfm.lmm.span import correlated_r2, span
from gwfm.lmm.tail import log_tail
from gwfm.lmm.wald import log_p, score_threshold, wald_statistic

_MAX_SIGNALS = 1000
# Each signal uses a degree of freedom, and the rest must still estimate the residual variance.
_MIN_DF_PER_SIGNAL = 5
# A variant elsewhere rivals the lead if it fits within this much chi-square of it: about 1 in 20.
_RIVAL_MARGIN = 6.0
_RIVALS_KEPT = 5
_MAX_TAIL_BATCH = 1024


@dataclass(frozen=True)
class Signal:
    """A lead variant and the range that it spans, as indices into the scores."""

    lead: int
    first: int
    last: int
    log_p: float
    rivals: tuple[int, ...]
    centred_dosage: Floats


@dataclass(frozen=True)
class _Pending:
    lead: int
    chromosome: range
    log_p: float
    centred_dosage: Floats
    z: float
    df: int
    direction: Floats


def signal_limit(df: int) -> int:
    return min(_MAX_SIGNALS, max(1, df // _MIN_DF_PER_SIGNAL))


def robust_log_p(scores: Scores, rows: Ints, z: Floats, model: TraitModel) -> Floats:
    """The larger of the Wald p-value and the one that allows for the residuals' real shape."""
    saddlepoint = log_tail(
        z, scores.carriers[rows], scores.homozygotes[rows], model.sample_residuals
    )
    return np.maximum(saddlepoint, log_p(wald_statistic(z, model.df), model.df - 1))


class SignalSearch:
    """Forward selection for one trait, in rounds that each need one pass over the genotypes.

    `propose` takes at most one lead a chromosome. `absorb` is then given the product of each probe
    with every centred variant, which is all that it takes to condition the scores on those leads.
    """

    def __init__(
        self,
        model: TraitModel,
        scores: Scores,
        chromosomes: Sequence[range],
        threshold: float,
        genome_variants: int,
    ) -> None:
        self.signals: list[Signal] = []
        self._limit = signal_limit(model.df)
        self._model = model
        self._scores = scores
        self._chromosomes = chromosomes
        self._threshold = threshold
        self._genome_variants = genome_variants
        self._z = scores.z
        self._information = scores.information
        self._pending: list[_Pending] = []

    def propose(self, read_centred: Callable[[int], Floats]) -> Floats:
        """Choose this round's leads, and return their probes (leads, n); none ends the search."""
        self._pending = []
        # The scores are those of the round's start, so each lead is tested again as others join.
        for lead, chromosome in self._peaks():
            if len(self.signals) + len(self._pending) >= self._limit:
                break
            dosage = read_centred(lead)
            rows, usable = self._model.whiten(dosage[None])
            z = rows @ self._model.residual
            strength = float(robust_log_p(self._scores, np.array([lead]), z, self._model)[0])
            if usable[0] and (strength < np.log(self._threshold) or not self._pending):
                df = self._model.df
                self._model = self._model.given(rows)
                direction = self._model.covariates[-1]
                self._pending.append(
                    _Pending(lead, chromosome, strength, dosage, float(z[0]), df, direction)
                )
        directions = np.array([pending.direction for pending in self._pending])
        return self._model.in_samples(directions.reshape(-1, len(self._model.residual)))

    def absorb(self, products: Floats) -> None:
        """`products` is (leads, variants), in the order of the probes."""
        for pending, product in zip(self._pending, products, strict=True):
            information = self._information
            alive = information > 0
            r = np.clip(product / np.sqrt(np.where(alive, information, np.inf)), -1, 1)
            self.signals.append(self._describe(pending, r * r))
            left = 1 - r * r
            alive &= information * left > 10 * COLLINEAR * self._scores.information
            unexplained = max(pending.df - pending.z**2, 0) / (pending.df - 1)
            # Once a lead explains all of the trait, what is left is rounding noise.
            alive &= unexplained > COLLINEAR
            spread = np.sqrt(np.where(alive, left * unexplained, np.inf))
            self._z = (self._z - r * pending.z) / spread
            self._information = information * left * alive

    def _peaks(self) -> list[tuple[int, range]]:
        """Each chromosome's strongest significant variant, the strongest first."""
        size = np.abs(self._z)
        candidates = np.flatnonzero(size > score_threshold(self._threshold, self._model.df))
        peaks = []
        for chromosome in self._chromosomes if len(candidates) else ():
            low, high = np.searchsorted(candidates, [chromosome.start, chromosome.stop])
            rows = candidates[low:high]
            # Rounded, so that the first of identical variants leads whatever the last digits say.
            lead = self._first_significant(rows[np.argsort(-size[rows].round(3), kind="stable")])
            if lead is not None:
                peaks.append((lead, chromosome))
        return sorted(peaks, key=lambda peak: -size[peak[0]].round(3))

    def _first_significant(self, rows: Ints) -> int | None:
        batch = 4
        while len(rows):
            tried, rows = rows[:batch], rows[batch:]
            strength = robust_log_p(self._scores, tried, self._z[tried], self._model)
            passed = tried[strength < np.log(self._threshold)]
            if len(passed):
                return int(passed[0])
            batch = min(4 * batch, _MAX_TAIL_BATCH)
        return None

    def _describe(self, pending: _Pending, r2: Floats) -> Signal:
        chromosome = pending.chromosome
        window = slice(chromosome.start, chromosome.stop)
        tested = chromosome.start + np.flatnonzero(self._scores.information[window] > 0)
        lead = int(np.searchsorted(tested, pending.lead))
        first, last = tested[list(span(r2[tested], lead, pending.df, self._genome_variants))]
        linked = np.flatnonzero(r2 > correlated_r2(pending.df))
        outside = linked[(linked < first) | (linked > last)]
        fits = self._z[outside] ** 2
        best = np.argsort(-fits, kind="stable")[:_RIVALS_KEPT]
        rivals = tuple(outside[best][fits[best] > pending.z**2 - _RIVAL_MARGIN].tolist())
        return Signal(
            pending.lead, int(first), int(last), pending.log_p, rivals, pending.centred_dosage
        )
