"""Approximate scores of a whole segment, which choose the few variants that are tested exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.scan import Scores
from gwfm.lmm.wald import score_threshold
from gwfm.signals.candidates import LEVELS, Candidate, Examiner
from gwfm.signals.modes import CODINGS
from gwfm.signals.tail import rough_discount

# Variants are tested from this share of the threshold's chi-square, since fitting h again raises a
# score. The second number is for the strongest variant.
MARGINS = (0.8, 0.7)
MARGINS_IF_LEFT_OUT = (0.9, 0.9)
# A rough discount can be this much too severe.
_ROUGHNESS = 0.9
_FIRST_BATCH, _LARGEST_BATCH = 4, 1024
_TESTED_AT_ONCE = 3
_MOST_TESTED_ON_A_CHROMOSOME = 18


@dataclass(frozen=True)
class Screen:
    """Each variant's score `z` in its best mode, and `reach`: z^2 over what that mode needs."""

    z: Floats
    mode: Ints
    reach: Floats

    @classmethod
    def of(
        cls,
        scores: Scores,
        has_modes: Flags,
        additive: Floats,
        heterozygous: Floats,
        information: Floats,
        examiner: Examiner,
    ) -> Screen:
        """From the products of the residual with x and with 1 - |x - 1|, and x's `information`.

        The part of the second that x does not predict is taken to be unrelated among samples.
        """
        model, threshold = examiner.model, examiner.threshold
        needed = np.array([score_threshold(threshold.p * w, model.df) for w in threshold.weights])
        z = additive / np.sqrt(np.where(information > 0, information, np.inf))
        reach, mode = np.square(z / np.float32(needed[0])), np.zeros(len(z), np.int8)
        if len(rows := np.flatnonzero(has_modes & (information > 0))):
            _, middle, upper = genotype_shares(scores, rows, model.n_samples).T
            mean = middle + 2 * upper
            slope = middle * (1 - mean) / (middle + 4 * upper - mean**2)
            own = middle * (1 - middle - slope * (1 - mean)) * row_squares(model.sample_residuals)
            a, d = CODINGS[1:].T[:, :, None]
            variances = (a + d * slope) ** 2 * information[rows] + d * d * own
            others = (a * additive[rows] + d * heterozygous[rows]) / np.sqrt(variances)
            reaches = np.square(others / needed[1:, None])
            best = reaches.argmax(axis=0)
            columns = np.flatnonzero(reaches.max(axis=0) > reach[rows])
            rows, best = rows[columns], best[columns]
            z[rows], reach[rows] = others[best, columns], reaches[best, columns]
            mode[rows] = best + 1
        return cls(z, mode, reach)


def genotype_shares(scores: Scores, rows: Ints, n_samples: int) -> Floats:
    """(rows, 3). Dosages can all round to one genotype; half a count of each keeps them random."""
    carriers, homozygotes = scores.carriers[rows].astype(float), scores.homozygotes[rows]
    counts = np.column_stack([n_samples - carriers, carriers - homozygotes, homozygotes])
    counts += 0.5 * (counts.max(axis=1, keepdims=True) == n_samples)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def examine_peaks(
    screen: Screen,
    scores: Scores,
    chromosomes: Sequence[range],
    residuals: Floats,
    examine: Callable[[Ints], list[Candidate]],
    passes: Callable[[Candidate], bool],
    slack: float,
    margins: tuple[float, float],
) -> list[Candidate]:
    """Test each chromosome's variants, the most promising first, until one passes.

    `slack`, at most 1, lowers the margins for a screen that is less exact than the first.
    """
    lowest = float(np.clip(screen.reach.max(initial=0), margins[1] * slack, margins[0] * slack))
    rows = np.flatnonzero(screen.reach >= lowest)
    # Rounded, so that the first of identical variants leads whatever the last digits say.
    rows = rows[np.argsort(-np.sqrt(screen.reach[rows]).round(4), kind="stable")]
    owners = np.searchsorted([chromosome.stop for chromosome in chromosomes], rows, side="right")
    queues = {int(owner): rows[owners == owner] for owner in np.unique(owners)}
    allowance = dict.fromkeys(queues, _MOST_TESTED_ON_A_CHROMOSOME)
    found: list[Candidate] = []
    size = _FIRST_BATCH
    while queues:
        heads = np.concatenate([queue[:size] for queue in queues.values()])
        shares = genotype_shares(scores, heads, len(residuals))
        rough = rough_discount(screen.z[heads], shares, LEVELS[screen.mode[heads]], residuals)
        is_hopeful = screen.reach[heads] * np.minimum(rough / _ROUGHNESS, 1) >= lowest * 0.999
        hopeful, chosen = heads[is_hopeful], {}
        for owner, queue in queues.items():
            own = queue[:size][np.isin(queue[:size], hopeful)]
            # An approximate screen can misplace the top of a peak.
            is_rough = slack < 1 or size > _FIRST_BATCH or screen.mode[own[:1]].any()
            count = _TESTED_AT_ONCE if is_rough and (screen.reach[own] >= slack).any() else 1
            chosen[owner], rest = own[:count], np.append(own[count:], queue[size:])
            allowance[owner] -= len(chosen[owner])
            queues[owner] = rest[screen.reach[rest] >= slack] if len(own) else rest
        tested = examine(np.concatenate(list(chosen.values()))) if len(hopeful) else []
        found += tested
        passed = [candidate.row for candidate in tested if passes(candidate)]
        queues = {
            owner: queue
            for owner, queue in queues.items()
            if len(queue) and allowance[owner] > 0 and not np.isin(chosen[owner], passed).any()
        }
        size = min(4 * size, _LARGEST_BATCH)
    return found
