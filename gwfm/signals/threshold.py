"""The p-value at which a trait with no locus gets one with a stated probability.

Linked variants, and the modes of one variant, tend to pass a threshold together. If N tests pass,

    P(N > 0) = sum over tests j of P(j passes) E[1 / N | j passes],

so Bonferroni's sum is too large by the mean of 1 / N, the `independence` of the tests. It is
estimated by drawing the scores of a stretch of variants, given that one of them passes.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from gwfm.arrays import Flags, Floats
from gwfm.finemapping import fitted
from gwfm.lmm.genotypes import row_squares
from gwfm.signals.modes import CODINGS

_ANCHORS = 32
_DRAWS = 6


@dataclass(frozen=True)
class Threshold:
    """A mode's test passes below `p` times its weight.

    Where the kinship is little but the locus itself, no variant can beat it by likelihood ratio.
    There the test is `by_wald`, against the variance that is clearly left beside the variant.
    """

    p: float
    weights: Floats
    by_wald: bool = False

    @classmethod
    def of(
        cls, alpha: float, independence: float, weights: Floats, n_tested: int, n_with_modes: int
    ) -> Threshold:
        tests = independence * (n_tested + float(weights[1:].sum()) * n_with_modes)
        return cls(-math.expm1(fitted.ALPHA_SPENT * math.log1p(-alpha) / max(tests, 1)), weights)


def independent_tests(
    additive: Floats,
    heterozygous: Floats,
    has_modes: Flags,
    central: slice,
    threshold: Threshold,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The weighted number of tests among a stretch's `central` variants, and their independence.

    `additive` and `heterozygous` are the stretch's whitened codes, (variants, samples).
    """
    variants, modes = np.nonzero(has_modes[:, None] | (np.arange(len(CODINGS)) == 0))
    a, d = CODINGS[modes].T.astype(np.float32)
    squares = a * a * row_squares(additive)[variants] + d * d * row_squares(heterozygous)[variants]
    lengths = np.sqrt(squares + 2 * a * d * np.vecdot(additive, heterozygous)[variants]) + 1e-9

    def scores(rows: Floats) -> Floats:
        mixed = (rows @ additive.T)[:, variants] * a + (rows @ heterozygous.T)[:, variants] * d
        return np.asarray(mixed / lengths)

    weights = threshold.weights[modes]
    chances = weights * (variants >= central.start) * (variants < central.stop)
    if not chances.any():
        return 0.0, 1.0
    anchors = rng.choice(len(chances), _ANCHORS, p=chances / chances.sum())
    rows = variants[anchors]
    units = a[anchors, None] * additive[rows] + d[anchors, None] * heterozygous[rows]
    r = scores(units / lengths[anchors, None])
    noise = scores(rng.standard_normal((_DRAWS, additive.shape[1]), np.float32))
    tails = threshold.p * weights / 2
    passing = -ndtri(tails[anchors] * rng.uniform(1e-9, 1, (_DRAWS, _ANCHORS)))
    z = noise[:, None] + (passing - noise[:, anchors]).astype(np.float32)[:, :, None] * r
    counts = np.count_nonzero(np.abs(z) > -ndtri(tails).astype(np.float32), axis=2)
    return float(chances.sum()), float(np.mean(1 / np.maximum(counts, 1)))
