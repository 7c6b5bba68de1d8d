"""Samples with the same genotypes, such as the animals of one strain or the plants of one line."""

from collections.abc import Iterator

import numpy as np

from gwfm.arrays import Floats, Ints

# As a share of the mean squared distance between samples. It allows for about 1% of wrong calls;
# full sibs are at 0.5, and rarely under 0.25.
_SAME = 0.08
_FEWEST_VARIANTS = 40
_LEAST_CALL_RATE = 0.5
_SAMPLES_AT_ONCE = 1024
_ALL_PAIRS_UP_TO = 8192
_LEAST_IN_A_GROUP, _TRIES = 64, 16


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
    scaled = np.ascontiguousarray(deviations.T)[order]
    scaled /= rates[:, None]
    squares = np.vecdot(scaled, scaled) * rates
    limit = _SAME * 2 * squares.mean() if len(order) else 0
    heads = np.arange(len(order))
    for group in _groups(scaled, heads):
        _join(scaled[group], squares[group], limit, group, heads)
    while (heads[heads] != heads).any():
        heads = heads[heads]
    lines[order] = order[heads]
    return lines


def _groups(points: Floats, heads: Ints) -> Iterator[Ints]:
    """Ascending sets within which to compare every pair, among those that still head a line.

    A large panel is halved again and again along random directions, which seldom parts two samples
    that are the same. It is done several times, so that such a pair is all but sure to meet.
    """
    if len(points) <= _ALL_PAIRS_UP_TO:
        yield np.arange(len(points))
        return
    rng, depth = np.random.default_rng(0), int(np.log2(len(points) / _LEAST_IN_A_GROUP))
    for _ in range(_TRIES):
        places = rng.standard_normal((depth, points.shape[1]), np.float32) @ points.T
        groups = [np.flatnonzero(heads == np.arange(len(heads)))]
        for place in places:
            ordered = (group[np.argsort(place[group])] for group in groups)
            groups = [half for group in ordered for half in np.array_split(group, 2)]
        yield from map(np.sort, groups)


def _join(points: Floats, squares: Floats, limit: float, group: Ints, heads: Ints) -> None:
    is_free = np.ones(len(group), bool)
    for start in range(0, len(group), _SAMPLES_AT_ONCE):
        block = slice(start, start + _SAMPLES_AT_ONCE)
        distances = squares[block, None] + squares[start:] - 2 * (points[block] @ points[start:].T)
        matches = np.triu(distances < limit, 1)
        for row in np.flatnonzero(matches.any(axis=1)):
            if is_free[start + row]:
                members = start + np.flatnonzero(matches[row] & is_free[start:])
                heads[group[members]], is_free[members] = group[start + row], False
