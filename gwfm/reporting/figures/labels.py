"""Placing labels and genes so that none covers another."""

import numpy as np

from gwfm.arrays import Floats, Ints


def how_many_fit(widths: Floats, room: float) -> int:
    return int(np.searchsorted(np.cumsum(widths), room, side="right"))


def spread(wanted: Floats, widths: Floats, left: float, right: float) -> Floats:
    """The centres nearest to `wanted`, in least squares, at which labels in a row do not overlap.

    Less the widths before it, each centre must be at least the one before: an isotonic regression,
    here in its max-min form, which suits a few dozen labels. The widths must fit.
    """
    if not len(wanted):
        return wanted
    order = np.argsort(wanted, kind="stable")
    offsets = np.cumsum(widths[order]) - widths[order] / 2
    sums = np.append(0, np.cumsum(wanted[order] - offsets))
    first, last = np.indices((len(order), len(order)))
    means = (sums[last + 1] - sums[first]) / np.maximum(last + 1 - first, 1)
    fitted = np.array([means[: i + 1, i:].min(axis=1).max() for i in range(len(order))])
    centres = np.empty(len(order))
    centres[order] = offsets + np.clip(fitted, left, right - widths.sum())
    return centres


def lanes(starts: Floats, ends: Floats, n_lanes: int, gap: float) -> Ints:
    """Each interval's lane: the first that is free, or failing that the one that frees soonest."""
    free_from = [-np.inf] * n_lanes
    chosen = np.zeros(len(starts), np.intp)
    order = np.argsort(starts, kind="stable")
    for index, start, end in np.column_stack([order, starts[order], ends[order]]).tolist():
        waits = [taken if taken > start else start for taken in free_from]
        chosen[int(index)] = lane = waits.index(min(waits))
        free_from[lane] = max(free_from[lane], end + gap)
    return chosen
