"""Forward selection among the significant variants of a study, with a panel's LD."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints

# Unlinked variants reach this chi-square in a panel about once in twenty million tries.
_CHANCE_CHI_SQUARE = 30.0
# What is left of a variant that the leads nearly determine is mostly the panel's error.
_LEAST_VARIANCE = 0.05
_MOST_SIGNALS = 2000
_LEAST_UNEXPLAINED = 0.01


@dataclass(frozen=True)
class Pick:
    """`z` is given the earlier picks. One that may be their echo has the likeliest as `beside`."""

    index: int
    z: float
    beside: int | None


def select_signals(
    z: Floats, rows: Floats, places: Ints, reach: int, needed: float, error: float, df: int | None
) -> Iterator[Pick]:
    """`rows` have length 1. Variants within `reach` of each other's `places` may be linked.

    Further apart, only LD beyond chance counts, since the panel's noise times a large z would pass
    for a signal. With `df` the panel is the study itself: all LD counts, and each signal leaves
    less variance. `error` is the variance that a unit of chi-square adds to its neighbours' z.
    """
    chance = 0.0 if df else _CHANCE_CHI_SQUARE / (rows.shape[1] + _CHANCE_CHI_SQUARE)
    loadings = np.zeros((min(len(z), _MOST_SIGNALS), len(z)), np.float32)
    left, variances, spreads = z.astype(np.float64), np.ones(len(z)), np.ones(len(z))
    source, pull, explained = np.full(len(z), -1), np.zeros(len(z)), 0.0
    for count in range(len(loadings)):
        scale = (df - count) / max(df - explained, _LEAST_UNEXPLAINED * df) if df else 1.0
        scores = np.where(variances > _LEAST_VARIANCE, left, 0) * np.sqrt(
            scale / np.maximum(variances, _LEAST_VARIANCE)
        )
        best = int(np.abs(scores).round(4).argmax())
        if abs(scores[best]) < needed:
            return
        is_clear = scores[best] ** 2 >= needed**2 * spreads[best]
        yield Pick(best, float(scores[best]), None if is_clear else int(source[best]))
        r = rows @ rows[best]
        is_linked = (np.abs(places - places[best]) <= reach) | (r * r >= chance)
        earlier = np.flatnonzero(loadings[:count, best])
        root = np.sqrt(variances[best])
        column = (r - loadings[earlier, best] @ loadings[earlier]) * is_linked / root
        loadings[count], effect = column, left[best] / root
        left -= column * effect
        variances -= column**2
        explained += effect**2
        spreads += error * effect**2 * is_linked
        is_source = is_linked & (effect**2 > pull)
        source[is_source], pull[is_source] = best, effect**2
