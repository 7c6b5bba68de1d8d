"""A genome's scores, thinned to what a Manhattan or QQ plot can show."""

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.lmm.wald import score_log_p

_COLUMNS = 800
_LEVELS = 120
_QUANTILES = 200


def neg_log10_p(score: Floats, df: int) -> Floats:
    return np.asarray(-score_log_p(score, df) / np.log(10))


def visible_variants(z: Floats) -> Ints:
    """The strongest index in the genome, and one in each occupied cell of a plot's grid."""
    if not len(z):
        return np.empty(0, np.intp)
    height = z * z
    levels = (height * ((_LEVELS - 1) / max(float(height.max()), 30.0))).astype(np.intp)
    indices = np.arange(len(z))
    cells = np.full(_COLUMNS * _LEVELS, -1, np.int32)
    cells[indices * _COLUMNS // len(z) * _LEVELS + levels] = indices
    shown = np.zeros(len(z), bool)
    shown[cells[cells >= 0]] = shown[height.argmax()] = True
    return np.flatnonzero(shown)


def quantiles(z: Floats, df: int) -> tuple[Floats, Floats, float]:
    """Expected and observed -log10 p at ranks spread evenly in logarithm, and the inflation.

    The inflation is the median chi-square over its expectation, 0.455.
    """
    if not len(z):
        return np.empty(0), np.empty(0), float("nan")
    descending = np.sort(np.abs(z))[::-1]
    ranks = np.unique(np.geomspace(1, len(z), _QUANTILES).round().astype(np.intp))
    expected = -np.log10((ranks - 0.5) / len(z))
    inflation = float(descending[len(z) // 2] ** 2 / 0.454936)
    return expected, neg_log10_p(descending[ranks - 1], df), inflation
