"""A trait's independent signals: forward selection, with h fitted again as signals join."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import centred
from gwfm.lmm.model import COLLINEAR, RotatedTrait, TraitModel
from gwfm.lmm.reml import Likelihood
from gwfm.lmm.scan import Scores
from gwfm.panel.ancestry import Ancestry
from gwfm.signals.candidates import Candidate, Examiner
from gwfm.signals.joint import above_background, joint_log_p
from gwfm.signals.screen import (
    MARGINS,
    MARGINS_IF_ABSORBED,
    MARGINS_IF_LEFT_OUT,
    Screen,
    examine_peaks,
    genotype_shares,
)
from gwfm.signals.span import Span, bridged, span, span_of
from gwfm.signals.threshold import FURTHER_SHARE, Threshold

_MAX_SIGNALS = 1000
# Each signal uses a degree of freedom, and the rest must still estimate the residual variance.
_MIN_DF_PER_SIGNAL = 5
# A signal that explains this much changes the model too much for others to join in its round.
_JOINS_ALONE = 0.1
_MOST_R2_IN_A_ROUND = 0.04
_LEAST_SLACK = 0.6
_WORTH_A_VISIT = 0.55
_ROWS_AT_ONCE = 1024


def signal_limit(df: int) -> int:
    return min(_MAX_SIGNALS, max(1, df // _MIN_DF_PER_SIGNAL))


@dataclass
class Signal:
    """Rows are those of its `part`. The span is known from the round after it joins."""

    part: "Part"
    found: Candidate
    screen: Screen
    span: Span | None = None
    needs_loco: bool = False

    @property
    def chromosome(self) -> range:
        return next(rows for rows in self.part.chromosomes if self.found.row in rows)


@dataclass(eq=False)
class Part:
    """A trait on variants that share a kinship matrix: the genome, or a chromosome left out of it.

    `scan_h` is the h of its `scores`, and `h` is fitted with the trait's signals in the model.
    """

    start: int
    scores: Scores
    has_modes: Flags
    chromosomes: Sequence[range]
    is_left_out: bool
    scan_h: float
    h: float = field(init=False)
    information: Floats = field(init=False)
    screen: Screen = field(init=False)
    n_joined: int | None = None
    """How many signals had joined by its last visit."""
    likelihood: Likelihood | None = None
    examined: dict[int, Candidate] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.h, self.information = self.scan_h, self.scores.information


class SignalSearch:
    """Rounds in which each part is visited and puts signals forward, and `conclude` chooses."""

    def __init__(
        self, threshold: Threshold, ancestry: Ancestry, is_absorbed: bool, n_tested: int, df: int
    ) -> None:
        self.is_absorbed = is_absorbed
        self.threshold = threshold
        self.ancestry = ancestry
        self.n_tested = n_tested
        self.signals: list[Signal] = []
        self.joined: list[Signal] = []
        self.proposed: list[Signal] = []
        self.lapsed: list[tuple[float, Signal]] = []
        self._limit = signal_limit(df)

    @property
    def is_full(self) -> bool:
        return len(self.signals) >= self._limit or len(self.joined) >= 2 * self._limit

    def needs_visit(self, part: Part) -> bool:
        """Not if the signals that joined since its last could hardly lift anything in it."""
        if part.n_joined is None or any(signal.part is part for signal in self.signals):
            return True
        left = np.prod([1 - signal.found.explained for signal in self.joined[part.n_joined :]])
        return bool(part.screen.reach.max(initial=0) > _WORTH_A_VISIT * left)

    def passes(self, candidate: Candidate, is_further: bool) -> bool:
        share = FURTHER_SHARE if is_further else 1
        return bool(candidate.log_p < np.log(share * self.threshold.p))

    def conclude(self) -> bool:
        """End a round, and say whether the signals changed, which calls for another."""
        proposed = sorted(self.proposed, key=lambda signal: _order(signal.found))
        lapsed, self.proposed, self.lapsed = self.lapsed, [], []
        if lapsed:
            # An early lead can be a blend of later ones, and add nothing once they are in.
            weakest = max(lapsed, key=lambda pair: round(pair[0], 3))[1]
            self.signals = [signal for signal in self.signals if signal is not weakest]
            return True
        joined = proposed[:1]
        if joined and joined[0].found.explained < _JOINS_ALONE:
            for signal in proposed[1 : self._limit - len(self.signals)]:
                if self.passes(signal.found, True) and _is_unlinked(signal, joined):
                    joined.append(signal)
        self.signals += joined
        self.joined += joined
        return bool(joined)

    def weigh_background(self, trait: RotatedTrait, read: Callable[[Ints], Floats]) -> float:
        """After a search with chromosomes left out, try the whole kinship, and return its h.

        A signal that holds there is mapped there. The others stand for "a QTL on this chromosome",
        which says nothing more beside such a signal. `read` takes rows of the whole genome.
        """
        starts = np.array([signal.part.start + signal.chromosome.start for signal in self.signals])
        found = [signal.found for signal in self.signals]
        holds, h = above_background(trait, found, starts, self.threshold.p)
        model = TraitModel.of(trait, h)
        for signal, is_above in zip(self.signals, holds, strict=True):
            signal.needs_loco = not is_above
            if is_above:
                signal.span = self._narrowed(signal, model, read)
        kept = holds | ~np.isin(starts, starts[holds])
        self.signals = list(compress(self.signals, kept))
        return h

    def _narrowed(self, signal: Signal, model: TraitModel, read: Callable[[Ints], Floats]) -> Span:
        part, wide = signal.part, signal.span
        assert wide is not None
        rows = wide.first + np.flatnonzero(part.scores.information[wide.first : wide.last + 1])
        lead = model.whiten(signal.found.dosage[None])[0][0]
        pieces = np.array_split(part.start + rows, 1 + len(rows) // _ROWS_AT_ONCE)
        blocks = (model.whiten(centred(read(piece), model.basis.samples))[0] for piece in pieces)
        r2 = np.concatenate([np.square(block @ lead) for block in blocks])
        ends = span(r2, int(np.searchsorted(rows, signal.found.row)), model.df, self.n_tested)
        return replace(wide, first=int(rows[ends[0]]), last=int(rows[ends[1]]))

    def bridge(self) -> None:
        """Call it last: it joins the shadows of major signals to their loci."""
        by_chromosome: dict[int, list[Signal]] = {}
        for signal in self.signals:
            by_chromosome.setdefault(signal.part.start + signal.chromosome.start, []).append(signal)
        for own in by_chromosome.values():
            spans = [signal.span for signal in own if signal.span is not None]
            explained = [signal.found.explained for signal in own]
            for signal, wider in zip(own, bridged(spans, explained, self.n_tested), strict=True):
                signal.span = wider


class Visit:
    """One round's work on a part. It needs the products of `probes` with every centred variant."""

    def __init__(self, search: SignalSearch, part: Part, trait: RotatedTrait) -> None:
        self._search, self._part = search, part
        part.n_joined = len(search.joined)
        self._own = [signal for signal in search.signals if signal.part is part]
        self._fresh = [signal for signal in self._own if signal.span is None]
        part.likelihood = likelihood = part.likelihood or Likelihood(trait)
        model = scanned = TraitModel.of(trait, part.scan_h)
        given: Floats = np.empty((0, len(trait.values)))
        explained = 0.0
        self.probes: Floats = np.empty(given.shape, np.float32)
        self._rescaling = 1.0
        if search.joined:
            if search.signals:
                given = trait.basis.rotate(np.array([s.found.code for s in search.signals]))
            part.h = likelihood.fit(given, part.h)
            plain = TraitModel.of(trait, part.h)
            units = plain.whiten_rotated(given)[0]
            model = plain.given(units)
            explained = 1 - (model.sigma / plain.sigma) ** 2 * model.df / plain.df
            self._check_signals(plain, units)
            self._rescaling = _typical_information(plain, part) / _typical_information(
                scanned, part
            )
            rows = [model.residual * model.weights, *self._directions(scanned) * scanned.weights]
            self.probes = trait.basis.unrotate(np.array(rows))
        self._examiner = Examiner(
            model, likelihood, given, part.h, explained, search.ancestry, search.threshold
        )

    def propose(
        self, products: Floats, heterozygous: Floats, read: Callable[[Ints], Floats]
    ) -> None:
        """`products` is (probes, variants), and `heterozygous` the first probe's with 1 - |x - 1|.

        `read` gives the dosages of some rows, for all genotyped samples.
        """
        search, part, examiner = self._search, self._part, self._examiner
        scores = part.scores
        if len(products):
            additive = products[0]
            for signal, product in zip(self._fresh, products[1:], strict=True):
                self._take_out(signal, product)
        else:
            additive, heterozygous = scores.z * np.sqrt(scores.information), scores.heterozygous
        information = part.information * np.float32(self._rescaling)
        # Once the signals explain all of the trait, what is left is rounding noise.
        if search.is_full or examiner.explained > 1 - COLLINEAR:
            information = np.zeros_like(information)
        part.screen = Screen.of(
            scores, part.has_modes, additive, heterozygous, information, examiner
        )

        def examine(rows: Ints) -> list[Candidate]:
            shares = genotype_shares(scores, rows, examiner.model.n_samples)
            return examiner.examine(rows, read(rows), shares, part.has_modes[rows])

        def passes(candidate: Candidate) -> bool:
            return search.passes(candidate, is_further=bool(search.signals))

        slack = max(min(self._rescaling, 1 / self._rescaling) ** 0.5, _LEAST_SLACK)
        margins = MARGINS_IF_ABSORBED if search.is_absorbed else MARGINS
        if part.is_left_out:
            margins, slack = MARGINS_IF_LEFT_OUT, slack**0.5
        residuals = examiner.model.sample_residuals
        found = examine_peaks(
            part.screen,
            scores,
            part.chromosomes,
            residuals,
            examine,
            passes,
            slack,
            margins,
        )
        part.examined |= {candidate.row: candidate for candidate in found}
        passed = sorted(filter(passes, found), key=_order)
        stops = [chromosome.stop for chromosome in part.chromosomes]
        owners = np.searchsorted(stops, [candidate.row for candidate in passed], side="right")
        firsts = np.unique(owners, return_index=True)[1]
        search.proposed += [Signal(part, passed[first], part.screen) for first in firsts]

    def _directions(self, scanned: TraitModel) -> Floats:
        """What each new lead adds to the earlier ones, in the scan's model."""
        if not self._fresh:
            return np.empty((0, len(scanned.residual)))
        units = scanned.whiten(np.array([signal.found.dosage for signal in self._own]))[0]
        return np.asarray(np.linalg.qr(units.T.astype(float))[0].T[-len(self._fresh) :])

    def _take_out(self, signal: Signal, product: Floats) -> None:
        part = self._part
        alive = part.information > 0
        r2 = np.minimum(product**2 / np.where(alive, part.information, np.inf), 1)
        lead, chromosome = signal.found.row, signal.chromosome
        tested = part.scores.information[chromosome.start : chromosome.stop] > 0
        rows, screen = chromosome.start + np.flatnonzero(tested), signal.screen
        df, n_tested = self._examiner.model.df, self._search.n_tested
        signal.span = span_of(lead, rows, r2, screen.z, screen.reach, df, n_tested)
        left = part.information * (1 - r2)
        left[lead] = 0
        part.information = left * (left > 10 * COLLINEAR * part.scores.information)

    def _check_signals(self, plain: TraitModel, units: Floats) -> None:
        """Note this part's signals that are no longer significant given all the others."""
        search = self._search
        if len(search.signals) < 2:
            return
        strengths = joint_log_p(plain, units, [signal.found for signal in search.signals])
        for signal, strength in zip(search.signals, strengths.tolist(), strict=True):
            if signal.part is self._part and strength > np.log(search.threshold.p):
                search.lapsed.append((strength, signal))


def _order(candidate: Candidate) -> tuple[float, int]:
    """Among variants that pass, the best fit leads. Of identical ones, the first does."""
    return float(f"{candidate.plain_log_p:.4g}"), candidate.row


def _is_unlinked(signal: Signal, others: list[Signal]) -> bool:
    codes = np.array([each.found.code for each in (signal, *others)])
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    return bool(np.square(codes[1:] @ codes[0]).max() < _MOST_R2_IN_A_ROUND)


def _typical_information(model: TraitModel, part: Part) -> float:
    """The mean x'V^-1 x, up to a constant, of variants that are in the kinship or are not."""
    variances = model.basis.variances
    if part.is_left_out or not variances.any():
        return float(np.mean(model.weights**2))
    return float(variances @ model.weights**2)
