"""Samples with the same genotypes, such as the animals of one strain or the plants of one line."""

import numpy as np

from gwfm.arrays import Floats, Ints

# As a share of the mean squared distance between samples. It allows for about 1% of wrong calls;
# full sibs are at 0.5, and rarely under 0.25.
_SAME = 0.08
_FEWEST_VARIANTS = 40
_LEAST_CALL_RATE = 0.5
_SAMPLES_AT_ONCE = 1024


def find_lines(deviations: Floats, call_rates: Floats) -> Ints:
    """For each sample, the best genotyped of those that are the same as it.

    `deviations` (m, n) are centred dosages across the genome, with 0 for a missing call. Each
    sample must match its line's own, so a chain of near relatives does not become one line.
    """
    m, n = deviations.shape
    lines = np.arange(n)
    if m < _FEWEST_VARIANTS:
        return lines
    order = np.argsort(-call_rates.round(2), kind="stable")
    order = order[call_rates[order] >= _LEAST_CALL_RATE]
    rates = call_rates[order].astype(np.float32)
    scaled = deviations.T[order] / rates[:, None]
    squares = np.vecdot(scaled, scaled) * rates
    limit = _SAME * 2 * squares.mean() if len(order) else 0
    is_free = np.ones(len(order), bool)
    for start in range(0, len(order), _SAMPLES_AT_ONCE):
        block = slice(start, start + _SAMPLES_AT_ONCE)
        distances = squares[block, None] + squares[start:] - 2 * scaled[block] @ scaled[start:].T
        matches = np.triu(distances < limit, 1)
        for row in np.flatnonzero(matches.any(axis=1)):
            if is_free[start + row]:
                members = start + np.flatnonzero(matches[row] & is_free[start:])
                lines[order[members]], is_free[members] = order[start + row], False
    return lines
