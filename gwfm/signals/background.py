"""Signals that were found with their chromosome left out, tried against the whole kinship."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import centred
from gwfm.lmm.model import RotatedTrait, TraitModel
from gwfm.lmm.reml import Likelihood
from gwfm.signals.candidates import Candidate, joint_log_p
from gwfm.signals.search import Signal, SignalSearch
from gwfm.signals.span import Span, span

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 1024, 2**26


def weigh_background(
    search: SignalSearch, trait: RotatedTrait, read: Callable[[Ints], Floats]
) -> float:
    """After a search with chromosomes left out, try the whole kinship, and return its h.

    A signal that holds there is mapped there. The others stand for "a QTL on this chromosome",
    which says nothing more beside such a signal. `read` takes rows of the whole genome.
    """
    starts = np.array([signal.part.start + signal.chromosome.start for signal in search.signals])
    found = [signal.found for signal in search.signals]
    holds, h = _above_background(trait, found, starts, search.threshold.p)
    model = TraitModel.of(trait, h)
    for signal, is_above in zip(search.signals, holds, strict=True):
        signal.needs_loco = not is_above
        if is_above:
            signal.span = _narrowed(signal, model, read, search.n_tested)
    kept = holds | ~np.isin(starts, starts[holds])
    search.signals = list(compress(search.signals, kept))
    return h


def _narrowed(
    signal: Signal, model: TraitModel, read: Callable[[Ints], Floats], n_tested: int
) -> Span:
    part, wide = signal.part, signal.span
    assert wide is not None
    rows = wide.first + np.flatnonzero(part.scores.information[wide.first : wide.last + 1])
    lead = model.whiten(signal.found.dosage[None])[0][0]
    size = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(lead))
    pieces = np.array_split(part.start + rows, 1 + len(rows) // size)
    blocks = (model.whiten(centred(read(piece), model.basis.samples))[0] for piece in pieces)
    r2 = np.concatenate([np.square(block @ lead) for block in blocks])
    ends = span(r2, int(np.searchsorted(rows, signal.found.row)), model.df, n_tested)
    return replace(wide, first=int(rows[ends[0]]), last=int(rows[ends[1]]))


def _above_background(
    trait: RotatedTrait, signals: Sequence[Candidate], chromosomes: Ints, threshold: float
) -> tuple[Flags, float]:
    """Which signals stay significant with their own chromosome in the kinship, and the h with them.

    A chromosome that is left out has no polygenic background, so its many small effects pass for
    further signals and blur the place of a large one. These loci can afford that background.
    """
    likelihood, h = Likelihood(trait), None
    codes = np.array([signal.code for signal in signals]).reshape(-1, len(trait.values))
    rotated, kept = trait.basis.rotate(codes), np.ones(len(signals), bool)
    while True:
        h = likelihood.fit(rotated[kept], h)
        if not kept.any():
            return kept, h
        model, indices = TraitModel.of(trait, h), np.flatnonzero(kept)
        units = model.whiten_rotated(rotated[kept])[0]
        strengths = joint_log_p(model, units, [signals[index] for index in indices.tolist()])
        failing = indices[np.argsort(-strengths)][: np.sum(strengths > np.log(threshold))]
        if not len(failing):
            return kept, h
        # Linked signals hide each other, so only the weakest of a chromosome goes at once.
        kept[failing[np.unique(chromosomes[failing], return_index=True)[1]]] = False
