"""One round of a search on one part of the genome: refit, screen, test and propose."""

from collections.abc import Callable

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.model import COLLINEAR, RotatedTrait, TraitModel
from gwfm.lmm.reml import Likelihood
from gwfm.signals.candidates import Candidate, Examiner, joint_log_p
from gwfm.signals.screen import MARGINS, MARGINS_IF_LEFT_OUT, Screen, examine_peaks, genotype_shares
from gwfm.signals.search import Part, Signal, SignalSearch, by_fit
from gwfm.signals.span import span_of

_LEAST_SLACK = 0.6
_EXAMINED_CELLS = 2**24
# Where one locus is much of the kinship, its score can triple once h is fitted beside it.
_SLACK_IF_ABSORBED = 0.25


class Visit:
    """One round's work on a part. It needs the products of `probes` with every centred variant."""

    def __init__(self, search: SignalSearch, part: Part, trait: RotatedTrait) -> None:
        self._search, self._part = search, part
        part.n_joined = len(search.joined)
        self._own = [signal for signal in search.signals if signal.part is part]
        self._fresh = [signal for signal in self._own if signal.span is None]
        likelihood = part.likelihood or Likelihood(trait, search.threshold.by_wald)
        part.likelihood = likelihood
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
            now, before = (_typical_information(each, part) for each in (plain, scanned))
            self._rescaling = now / before
            directions = scanned.in_samples(self._directions(scanned))
            self.probes = np.vstack([model.residual_in_samples, directions])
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
            if len(rows) > 1 and len(rows) * len(examiner.model.residual) > _EXAMINED_CELLS:
                return [found for half in np.array_split(rows, 2) for found in examine(half)]
            shares = genotype_shares(scores, rows, examiner.model.n_samples)
            allowance = 0 if part.allowance is None else part.allowance[rows]
            return examiner.examine(rows, read(rows), shares, part.has_modes[rows], allowance)

        def passes(candidate: Candidate) -> bool:
            return search.passes(candidate, is_further=bool(search.signals))

        slack = max(min(self._rescaling, 1 / self._rescaling) ** 0.5, _LEAST_SLACK)
        margins = MARGINS
        if search.is_absorbed:
            slack *= _SLACK_IF_ABSORBED
        elif part.is_left_out:
            margins, slack = MARGINS_IF_LEFT_OUT, slack**0.5
        residuals = examiner.model.sample_residuals
        found = examine_peaks(
            part.screen, scores, part.chromosomes, residuals, examine, passes, slack, margins
        )
        part.examined |= {candidate.row: candidate for candidate in found}
        passed = sorted(filter(passes, found), key=by_fit)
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


def _typical_information(model: TraitModel, part: Part) -> float:
    """The mean x'V^-1 x, up to a constant, of variants that are in the kinship or are not."""
    variances = model.basis.variances
    if part.is_left_out or not variances.any():
        return float(np.mean(model.weights**2))
    return float(variances @ model.weights**2)
