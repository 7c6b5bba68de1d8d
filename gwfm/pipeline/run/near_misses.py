"""A trait's rows of near_misses.tsv: the peaks that are no signal, each with the reason."""

from collections.abc import Iterable

import numpy as np

from gwfm.arrays import Floats
from gwfm.lmm.filters import Verdict
from gwfm.lmm.scan import Scores
from gwfm.lmm.wald import p_value, score_log_p, score_threshold
from gwfm.pipeline.run.workspace import Sites, Trait, Workspace
from gwfm.signals.search import Part, SignalSearch
from gwfm.signals.span import marker_gap
from gwfm.store.runs.results import Row

CLOSE_FACTOR = 10
_MOST_PEAKS = 1000
_PEAKS_IN_A_GAP = 4
CLOSE = "just short of the threshold"
_WALD_ONLY = "it passes a Wald test, but falls just short in the exact one"
FURTHER = "short of the stricter threshold for a further signal"
_FEW_CARRIERS = "too few samples carry its rarer allele"
_UNPLACED = "it has no position"
_EXPLAINED = "explained by the trait's other signals"
SHAPE = "it rests on a few samples, or on the trait's skew"
_KINSHIP = "explained by the samples' likeness across the region"
BACKGROUND = "significant without kinship, but many small effects could explain it"
OUTSIDE = "significant, but outside the regions given"


def near_miss_rows(
    space: Workspace, trait: Trait, scores: Scores, search: SignalSearch, parts: Iterable[Part]
) -> list[Row]:
    """The signals are among them, for a run on regions. A table leaves out what lies in a locus."""
    store, threshold, parts = space.store, search.threshold.p, list(parts)
    close = min(CLOSE_FACTOR * threshold, 0.01)
    rows = np.flatnonzero(np.abs(scores.z) > score_threshold(close, trait.df))
    strengths = np.zeros(len(scores.z))
    strengths[rows] = score_log_p(scores.z[rows], trait.df)
    # An untested variant is worth a word only if another program would report it.
    strengths[(scores.verdict != Verdict.TESTED) & (strengths > np.log(threshold))] = 0
    for part in parts:
        for row, found in part.examined.items():
            if (best := min(found.wald_log_p, found.plain_log_p)) < np.log(close):
                strengths[part.start + row] = min(strengths[part.start + row], best)
    peaks = []
    for signal in search.signals:
        assert signal.span is not None
        start = signal.part.start
        strengths[start + signal.span.first : start + signal.span.last + 1] = 0
        peaks.append((start + signal.found.row, signal.found.log_p, OUTSIDE))
    reach = marker_gap(search.n_tested) // _PEAKS_IN_A_GAP
    for row in _peaks(strengths, [*store.chromosomes.values()], reach):
        peaks.append((row, strengths[row], _reason(row, strengths[row], scores, search, parts)))
    return [peak_row(store, *peak) for peak in sorted(peaks)]


def peak_row(sites: Sites, row: int, log_p: float, reason: str) -> Row:
    variant = sites.variants(row, row + 1).to_pylist()[0]
    place = {name: variant[name] for name in ("chrom", "position", "variant")}
    return {**place, "p": float(p_value(np.asarray(log_p))), "reason": reason}


def _peaks(strengths: Floats, chromosomes: list[range], reach: int) -> list[int]:
    """The strongest rows, each standing for the others within `reach` on its chromosome."""
    rows = np.flatnonzero(strengths)
    bounds = np.array([0, *(chromosome.stop for chromosome in chromosomes)])
    is_free = np.ones(len(strengths), bool)
    peaks: list[int] = []
    for row in rows[np.argsort(strengths[rows].round(2), kind="stable")].tolist():
        if is_free[row] and len(peaks) < _MOST_PEAKS:
            peaks.append(row)
            if (index := np.searchsorted(bounds, row, side="right")) < len(bounds):
                start, stop = bounds[index - 1 : index + 1]
                is_free[max(row - reach, start) : min(row + reach + 1, stop)] = False
    return peaks


def _reason(
    row: int, strength: float, scores: Scores, search: SignalSearch, parts: list[Part]
) -> str:
    limit = np.log(search.threshold.p)
    part = next((p for p in parts if 0 <= row - p.start < len(p.has_modes)), None)
    if scores.verdict[row] != Verdict.TESTED:
        return _FEW_CARRIERS
    if part is None:
        return _UNPLACED
    found, reach = part.examined.get(row - part.start), part.screen.reach[row - part.start]
    if search.signals and reach < 0.5:
        return _EXPLAINED
    if strength > limit:
        return CLOSE
    if search.threshold.by_wald and (found is None or found.plain_log_p > limit):
        return _KINSHIP
    if found is None:
        return _EXPLAINED if search.signals and reach < 1 else SHAPE
    if found.log_p < limit:
        return FURTHER if reach > 0.9 else _EXPLAINED
    return SHAPE if found.plain_log_p < limit and found.discount < 0.9 else _WALD_ONLY
