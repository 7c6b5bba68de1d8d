"""A trait's independent signals: forward selection, with h fitted again as signals join."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gwfm.arrays import Flags, Floats
from gwfm.finemapping import fitted
from gwfm.lmm.reml import Likelihood
from gwfm.lmm.scan import Scores
from gwfm.panel.ancestry import Ancestry
from gwfm.signals.candidates import Candidate
from gwfm.signals.screen import Screen
from gwfm.signals.span import Span, bridged
from gwfm.signals.threshold import Threshold

_MAX_SIGNALS = 1000
# Each signal uses a degree of freedom, and the rest must still estimate the residual variance.
_MIN_DF_PER_SIGNAL = 5
# A signal that explains this much changes the model too much for others to join in its round.
_JOINS_ALONE = 0.1
_MOST_R2_IN_A_ROUND = 0.04
_WORTH_A_VISIT = 0.55


def signal_limit(df: int) -> int:
    return min(_MAX_SIGNALS, max(1, df // _MIN_DF_PER_SIGNAL))


@dataclass
class Signal:
    """Rows are those of its `part`. The span is known from the round after it joins."""

    part: Part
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
    allowance: Floats | None = None
    """For each variant, the chi-square that does not count as evidence."""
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
        share = fitted.FURTHER_SHARE if is_further else 1
        return bool(candidate.log_p < np.log(share * self.threshold.p))

    def conclude(self) -> bool:
        """End a round, and say whether the signals changed, which calls for another."""
        proposed = sorted(self.proposed, key=lambda signal: by_fit(signal.found))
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


def by_fit(candidate: Candidate) -> tuple[float, int]:
    """Among variants that pass, the best fit leads. Of identical ones, the first does."""
    return float(f"{candidate.plain_log_p:.4g}"), candidate.row


def _is_unlinked(signal: Signal, others: list[Signal]) -> bool:
    codes = np.array([each.found.code for each in (signal, *others)])
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    return bool(np.square(codes[1:] @ codes[0]).max() < _MOST_R2_IN_A_ROUND)
