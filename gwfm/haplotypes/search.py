"""A trait's independent QTLs: forward selection on founders' effects, with h fitted beside them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted
from gwfm.haplotypes.null import NullTail, shape_discount
from gwfm.haplotypes.scan import Profile, fit_log_p, scan_positions
from gwfm.lmm.model import COLLINEAR, RotatedTrait, TraitModel
from gwfm.lmm.reml import Likelihood
from gwfm.signals.search import signal_limit
from gwfm.signals.tail import normality

_MOST_QTLS = 30
_PEAKS_TESTED = 3
# With h fitted beside it a peak can gain much, most of all where it is much of the kinship.
_WORTH_A_TEST = 0.45
_CURVATURE_CHI_SQUARE = 12.0
# In log likelihood: half the 1% point of a chi-square.
_EVIDENT_GAIN = 3.32
# A QTL's span holds all but this of its position's likelihood on each side, at this temperature.
_LEFT_OUT, _SPAN_TEMPERING = 0.001, 0.8
_PADDING_SHARE, _LEAST_PADDING = 0.3, 2.0
# In centimorgans, for a QTL that explains this share of the trait or more.
_SHADOW, _LONGEST_SHADOW_FROM = 8.0, 0.3


@dataclass(eq=False)
class RotatedStretch:
    """Positions from `start` on that share a kinship. `rows` are in the basis of `trait`."""

    start: int
    rows: Floats
    chromosomes: Sequence[range]
    trait: RotatedTrait
    h: float
    likelihood: Likelihood = field(init=False)

    def __post_init__(self) -> None:
        self.likelihood = Likelihood(self.trait)

    def part(self, positions: range) -> Floats:
        return self.rows[positions.start - self.start : positions.stop - self.start]


@dataclass(frozen=True, eq=False)
class Peak:
    """`plain_log_p` is before the discount for the trait's shape. `codes` are in sample space."""

    stretch: RotatedStretch
    chromosome: range
    position: int
    plain_log_p: float
    log_p: float
    explained: float
    rank: int
    codes: Floats = field(default_factory=lambda: np.empty(0))


class QtlSearch:
    """`read` gives a position's centred effects. `last_peaks` are the best that were not taken."""

    def __init__(
        self,
        stretches: Sequence[RotatedStretch],
        read: Callable[[int], Floats],
        tail: NullTail,
        alpha: float,
        seed: int,
    ) -> None:
        self._stretches, self._read, self._tail, self._seed = stretches, read, tail, seed
        self.log_threshold = tail.log_threshold(fitted.ALPHA_SPENT * alpha)
        self.qtls: list[Peak] = []
        self.doubted: list[Peak] = []
        self.last_peaks: list[Peak] = []
        self.scan: list[Profile] = []

    def run(self) -> None:
        first = self._stretches[0]
        most = min(signal_limit(first.trait.df // first.rows.shape[1]), _MOST_QTLS)
        for _ in range(2 * most):
            models = [self._model(stretch, self.qtls) for stretch in self._stretches]
            scans = [(each.rows, m) for each, (m, _) in zip(self._stretches, models, strict=True)]
            profiles = [scan_positions(*scan) for scan in scans]
            self.scan = self.scan or profiles
            left = np.prod([1 - qtl.explained for qtl in self.qtls])
            if len(self.qtls) >= most or left < 10 * COLLINEAR:
                self.last_peaks = []
                return
            self.last_peaks = peaks = self._peaks(models, profiles)
            needed = self.log_threshold + math.log(fitted.FURTHER_SHARE) * bool(self.qtls)
            if not peaks or peaks[0].log_p >= needed:
                return
            if normality(scans[0][1].sample_residuals) < 0.5:
                factor = shape_discount(scans, self._tail, self._seed)
                self.last_peaks = peaks = [replace(p, log_p=factor * p.log_p) for p in peaks]
                if peaks[0].log_p >= needed:
                    return
            self.qtls.append(self._coded(peaks[0], self.qtls))
            self._settle(peaks[0].chromosome)

    def span(self, qtl: Peak, centimorgans: Floats, positions: Ints) -> range:
        """The positions that may hold it, given the other QTLs, with some to spare."""
        own, chromosome = slice(qtl.chromosome.start, qtl.chromosome.stop), qtl.chromosome
        heights = self._profile(qtl).log_likelihood * _SPAN_TEMPERING
        lengths = np.gradient(positions[own].astype(float)) if len(chromosome) > 1 else 1
        mass = np.cumsum(np.exp(heights - heights.max()) * (lengths + 1))
        ends = np.searchsorted(mass, np.array([_LEFT_OUT, 1 - _LEFT_OUT]) * mass[-1])
        low, high = np.sort(centimorgans[own][[*ends, qtl.position - own.start]])[[0, -1]]
        shadow = _SHADOW * min(qtl.explained / _LONGEST_SHADOW_FROM, 1) ** 2
        padding = max(_PADDING_SHARE * (high - low), _LEAST_PADDING, shadow)
        first, stop = np.searchsorted(centimorgans[own], [low - padding, high + padding])
        return chromosome[max(first - 1, 0) : stop + 1]

    def weigh_background(self, trait: RotatedTrait, may_doubt: bool) -> tuple[list[Peak], float]:
        """After a search with chromosomes left out: the QTLs that pass with the whole kinship too.

        Its h beside them follows. If a polygenic background is evident beside all the QTLs, it
        could have made the others, which become `doubted`.
        """
        likelihood, kept = Likelihood(trait), list(self.qtls)
        is_evident = may_doubt and likelihood.gain(_rotated(trait, kept)) > _EVIDENT_GAIN
        while kept:
            strengths = [_against(qtl, kept, trait, likelihood) for qtl in kept]
            if max(strengths) < self.log_threshold:
                break
            del kept[int(np.argmax(strengths))]
        if is_evident:
            self.doubted, self.qtls = [qtl for qtl in self.qtls if qtl not in kept], kept
        return kept, likelihood.fit(_rotated(trait, kept))

    def _model(self, stretch: RotatedStretch, qtls: Sequence[Peak]) -> tuple[TraitModel, Floats]:
        """Given some QTLs, at the h that all of them leave."""
        return _given(stretch.trait, stretch.h, qtls)

    def _peaks(
        self, models: Sequence[tuple[TraitModel, Floats]], profiles: Sequence[Profile]
    ) -> list[Peak]:
        """Each chromosome's best position if it is promising, the strongest first."""
        tops = []
        for stretch, model, profile in zip(self._stretches, models, profiles, strict=True):
            for chromosome in stretch.chromosomes:
                own = profile.part(chromosome, stretch.start)
                best, log_p = own.best()
                if log_p < _WORTH_A_TEST * self.log_threshold:
                    rank = int(own.rank[best])
                    peak = Peak(stretch, chromosome, chromosome[best], log_p, log_p, 0, rank)
                    tops.append((peak, model))
        tops.sort(key=lambda pair: pair[0].log_p)
        tested = [_tested(peak, *model) for peak, model in tops[:_PEAKS_TESTED]]
        return sorted(tested, key=lambda peak: peak.log_p) + [p for p, _ in tops[_PEAKS_TESTED:]]

    def _coded(self, peak: Peak, others: Sequence[Peak]) -> Peak:
        """With its effects as codes, and their square if dominance would otherwise be left over."""
        codes, (model, _) = self._read(peak.position), self._model(peak.stretch, others)
        whitened = model.project(model.basis.rotate(codes))
        value = _fitted_effects(whitened, model.residual) @ codes
        square = np.square(value / max(float(value.std()), 1e-12))[None]
        beside = model.given(model.whiten(codes)[0])
        z = beside.whiten(square - square.mean())[0] @ beside.residual
        if len(codes) > 2 and z[0] ** 2 > _CURVATURE_CHI_SQUARE:
            codes = np.vstack([codes, square - square.mean()], dtype=np.float32)
        # X has no dominance in the sexes and directions of some crosses.
        return replace(peak, codes=codes[codes.any(axis=1)])

    def _profile(self, qtl: Peak) -> Profile:
        others = [other for other in self.qtls if other is not qtl]
        return scan_positions(qtl.stretch.part(qtl.chromosome), self._model(qtl.stretch, others)[0])

    def _settle(self, chromosome: range) -> None:
        """An early peak can be a blend of linked QTLs, and move or lapse once they are in."""
        self._refit()
        linked = [at for at, qtl in enumerate(self.qtls) if qtl.chromosome == chromosome]
        for index in linked * min(len(linked), 3):
            qtl = self.qtls[index]
            if (best := chromosome[self._profile(qtl).best()[0]]) != qtl.position:
                others = self.qtls[:index] + self.qtls[index + 1 :]
                self.qtls[index] = self._coded(replace(qtl, position=best), others)
        for qtl in [self.qtls[index] for index in linked[:-1]]:
            if self._profile(qtl).best()[1] > self.log_threshold:
                self.qtls.remove(qtl)
        self._refit()

    def _refit(self) -> None:
        for stretch in self._stretches:
            stretch.h = stretch.likelihood.fit(_rotated(stretch.trait, self.qtls), stretch.h)


def _given(trait: RotatedTrait, h: float, qtls: Sequence[Peak]) -> tuple[TraitModel, Floats]:
    """The model with the QTLs as covariates, and their rotated codes."""
    model, given = TraitModel.of(trait, h), _rotated(trait, qtls)
    return (model.given(model.whiten_rotated(given)[0]) if qtls else model), given


def _rotated(trait: RotatedTrait, qtls: Sequence[Peak]) -> Floats:
    empty = np.empty((0, len(trait.values)), np.float32)
    return trait.basis.rotate(np.vstack([empty, *(qtl.codes for qtl in qtls)]))


def _fitted_effects(whitened: Floats, residual: Floats) -> Floats:
    gram = (whitened @ whitened.T).astype(float)
    return np.linalg.solve(gram + np.diag(COLLINEAR * np.diag(gram) + 1e-9), whitened @ residual)


def _against(qtl: Peak, qtls: list[Peak], trait: RotatedTrait, likelihood: Likelihood) -> float:
    """Its log p in another model of the background, given the other `qtls`."""
    others = [other for other in qtls if other is not qtl]
    h = likelihood.fit(_rotated(trait, others))
    stretch = RotatedStretch(qtl.position, _rotated(trait, [qtl])[None], [], trait, h)
    model, given = _given(trait, h, others)
    log_p = scan_positions(stretch.rows, model).best()[1]
    return _tested(replace(qtl, stretch=stretch, log_p=log_p), model, given).log_p


def _tested(peak: Peak, model: TraitModel, given: Floats) -> Peak:
    """By its score, or by likelihood ratio with h fitted both with and without it, if stronger.

    The threshold is the score's. Fitted effects take up some background, so the ratio must pay.
    """
    stretch = peak.stretch
    rows = stretch.rows[peak.position - stretch.start]
    value = _fitted_effects(model.project(rows), model.residual) @ rows
    fit = stretch.likelihood.refit(given, value[None] / np.linalg.norm(value), stretch.h).ratio
    price = fitted.PRICE_OF_A_REFIT + fitted.PRICE_OF_AN_EFFECT * peak.rank
    log_p = min(float(fit_log_p(fit, np.array([peak.rank]), model.df)[0]) + price, peak.log_p)
    return replace(peak, plain_log_p=log_p, log_p=log_p, explained=float(fit[0] / model.df))
