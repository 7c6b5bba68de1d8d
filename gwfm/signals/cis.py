"""Many traits, each tested in its own window of one stretch of variants."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.model import COLLINEAR, RotatedTrait, TraitModel
from gwfm.lmm.reml import Likelihood
from gwfm.lmm.wald import score_log_p
from gwfm.signals.candidates import LEVELS
from gwfm.signals.span import correlated_r2
from gwfm.signals.tail import rough_discount
from gwfm.signals.windows import NULL_DRAWS, WindowNull

# The null is drawn at these values of h, and interpolated between them.
_NODES = (1e-4, 0.2, 0.6, 0.95)
_NEGLIGIBLE_SHARE = 0.02
_ROWS_AT_ONCE = 512
_DISCOUNTED = 12
# A further signal is not covered by the false discovery rate, so it gets less of alpha.
_FURTHER_SHARE = 0.2
_MOST_SIGNALS, _DF_PER_SIGNAL = 10, 10
_MOST_R2_WITH_LEADS = 0.95
_RIVAL_MARGIN = 10.0
_PADDING = 20


@dataclass(frozen=True)
class CisSignal:
    """Rows count from the start of the window. `log_p` is given the earlier signals."""

    lead: int
    first: int
    last: int
    log_p: float
    explained: float


@dataclass(frozen=True)
class WindowScan:
    """`z` and `information` are 0 where a variant is not tested. `h` is fitted with the signals.

    `best` is the lead of the first signal, whether or not it passes, and `p` is the window's.
    """

    z: Floats
    information: Floats
    best: CisSignal | None
    p: float
    threshold: float
    signals: list[CisSignal]
    h: float


class CisScanner:
    """For traits with the same samples and covariates, of which `trait` is any one.

    `rows` are the stretch's centred variants in their basis, and `squares` their squares.
    `shares` (variants, 3) are those of the genotypes. `windows` are all that will be scanned.
    """

    def __init__(
        self,
        trait: RotatedTrait,
        rows: Floats,
        squares: Floats,
        tested: Flags,
        shares: Floats,
        windows: Sequence[range],
        seed: int,
    ) -> None:
        self._trait, self._rows, self._squares = trait, rows, squares
        self._tested, self._shares, self._seed = tested, shares, seed
        self._bounds: Ints = np.unique([(window.start, window.stop) for window in windows])
        self._nulls: dict[float, tuple[TraitModel, Floats, dict[int, Floats]]] = {}
        self._latest: tuple[float, Floats] = (np.nan, np.empty(0))

    def scan(
        self,
        window: range,
        model: TraitModel,
        h: float,
        likelihood: Likelihood | None,
        alpha: float,
    ) -> WindowScan:
        """`model` is the trait's at `h`, which is fitted again if there is a `likelihood`."""
        own = slice(window.start, window.stop)
        rows, information = self._rows[own], self._information_at(h, model, own)
        scales = np.where(information > 0, information, np.inf) ** -0.5

        def products(whitened: Floats) -> Floats:
            return np.asarray(rows @ (whitened * model.weights).astype(np.float32) * scales)

        z = products(model.residual)
        if not (n_tested := np.count_nonzero(information)):
            return WindowScan(z, information, None, np.nan, alpha, [], h)
        null = WindowNull(self._null(window, h, model.df), int(n_tested))
        signals: list[CisSignal] = []
        best, given, current, left = None, model, z, np.ones(len(z))
        while len(signals) < max(min(_MOST_SIGNALS, model.df // _DF_PER_SIGNAL), 1):
            needed = null.threshold(alpha * (_FURTHER_SHARE if signals else 1))
            if signals and score_log_p(np.abs(current).max(), given.df) > np.log(needed):
                break
            lead, log_p = _best(current, self._shares[own], given)
            is_signal = log_p <= np.log(needed)
            first = last = lead
            if is_signal:
                unit = model.whiten_rotated(rows[lead : lead + 1])[0]
                r = products(unit[0])
                first, last = _span(lead, r, current, given.df)
            signal = CisSignal(lead, first, last, log_p, float(current[lead] ** 2 / given.df))
            best = best or signal
            if not is_signal:
                break
            signals.append(signal)
            given = given.given(unit)
            # The first lead is its own direction, but for its sign.
            left -= np.square(r if len(signals) == 1 else products(given.covariates[-1]))
            spare = np.where(left > 1 - _MOST_R2_WITH_LEADS, left, np.inf)
            current = products(given.residual) / np.sqrt(spare)
        assert best is not None
        if signals and likelihood is not None:
            h = likelihood.fit(rows[[signal.lead for signal in signals]], h)
        return WindowScan(
            z, information, best, null.p(best.log_p), null.threshold(alpha), signals, h
        )

    def _information_at(self, h: float, model: TraitModel, own: slice) -> Floats:
        """Without kinship every trait has the same h, and overlapping windows share the work."""
        if self._latest[0] != h:
            self._latest = h, np.full(len(self._rows), np.nan, np.float32)
        known = self._latest[1]
        if len(unknown := own.start + np.flatnonzero(np.isnan(known[own]))):
            rest = slice(unknown[0], unknown[-1] + 1)
            known[rest] = self._information(model, rest)
        return known[own]

    def _information(self, model: TraitModel, own: slice) -> Floats:
        total = self._squares[own] @ np.square(model.weights, dtype=np.float32)
        loadings = self._rows[own] @ (model.covariates * model.weights).astype(np.float32).T
        left = total - np.vecdot(loadings, loadings)
        return np.asarray(left * (self._tested[own] & (left > COLLINEAR * total)))

    def _null(self, window: range, h: float, df: int) -> Floats:
        pieces = range(*np.searchsorted(self._bounds, [window.start, window.stop]))
        shares = np.array([np.interp(h, _NODES, unit) for unit in np.eye(len(_NODES))])
        shares *= shares > _NEGLIGIBLE_SHARE
        best = np.zeros(NULL_DRAWS)
        for node, share in zip(_NODES, shares / shares.sum(), strict=True):
            if share:
                best += share * np.sort(np.max([self._best_drawn(node, p) for p in pieces], axis=0))
        return -score_log_p(best, df)

    def _best_drawn(self, h: float, piece: int) -> Floats:
        """Each null trait's largest score between two neighbouring bounds of windows."""
        if h not in self._nulls:
            model, rng = TraitModel.of(self._trait, h), np.random.default_rng(self._seed)
            draws = rng.standard_normal((NULL_DRAWS, len(model.weights)))
            draws -= (draws @ model.covariates.T) @ model.covariates
            draws *= np.sqrt(model.df / np.vecdot(draws, draws))[:, None]
            self._nulls[h] = model, (draws * model.weights).T.astype(np.float32), {}
        model, probes, known = self._nulls[h]
        if piece not in known:
            start, stop = self._bounds[piece : piece + 2].tolist()
            known[piece] = best = np.zeros(NULL_DRAWS, np.float32)
            for first, end in pairwise([*range(start, stop, _ROWS_AT_ONCE), stop]):
                information = self._information(model, slice(first, end))
                kept = information > 0
                units = self._rows[first:end][kept] / np.sqrt(information[kept, None])
                scores = units @ probes
                np.maximum(best, np.abs(scores, out=scores).max(axis=0, initial=0), out=best)
        return known[piece]


def _best(z: Floats, shares: Floats, model: TraitModel) -> tuple[int, float]:
    """The strongest variant once the trait's skew is allowed for, and its log p."""
    sizes = np.abs(z).round(4)
    tops = np.argpartition(-sizes, min(_DISCOUNTED, len(z)) - 1)[:_DISCOUNTED]
    tops = np.union1d(tops, [sizes.argmax()])
    levels = np.tile(LEVELS[0], (len(tops), 1))
    factors = rough_discount(z[tops], shares[tops], levels, model.sample_residuals)
    scores = np.abs(z[tops]) * np.sqrt(np.minimum(factors, 1))
    best = scores.round(4).argmax()
    return int(tops[best]), float(score_log_p(scores[best], model.df))


def _span(lead: int, r: Floats, z: Floats, df: int) -> tuple[int, int]:
    """From the first to the last variant that is linked to the lead or fits nearly as well."""
    linked = np.flatnonzero((r * r > correlated_r2(df)) | (z * z > z[lead] ** 2 - _RIVAL_MARGIN))
    return max(int(linked[0]) - _PADDING, 0), min(int(linked[-1]) + _PADDING, len(z) - 1)
