"""Exact enumeration, shared among threads."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from queue import SimpleQueue

import numpy as np

from gwfm.arrays import Ints
from gwfm.finemapping.enumeration import Enumeration, pool_totals
from gwfm.finemapping.exact.lanes import TILE, Walk, new_walk
from gwfm.finemapping.exact.walk import Totals, walk_tiles
from gwfm.finemapping.ld import LD
from gwfm.finemapping.model import Model
from gwfm.finemapping.reservoir import Reservoir, merge_samples, new_reservoir

# A task is short enough for Ctrl-C to be felt, unless there would be too many.
_CONFIGURATIONS_PER_TASK = 2e7
_MOST_TASKS = 2048
# A prefix with less than this share of the posterior is weighed in single precision.
_LIGHT = 1e-9
_FEWEST_ROUNDED = 300_000
# Rounding moves q by about 1e-7 of q over the least variance, which must stay far below 1.
_MOST_Q_OVER_VARIANCE = 1e6
_Q_OF_PRIORS = 100.0


def count_configurations(n_classes: int, cap: int) -> int:
    """The multisets of up to `cap` classes, which bounds the work."""
    return math.comb(n_classes + cap, cap)


def enumerate_exactly(
    model: Model, ld: LD, cap: int, *, keep: int, seed: int, threads: int
) -> Enumeration:
    """Visit every configuration of up to `cap` variants, and keep a sample of `keep` of them."""
    size = model.n_classes
    tasks = _tasks(size, cap)
    totals = Totals(
        log_scale=np.full((len(tasks), 1), -np.inf),
        expected=np.zeros((len(tasks), size)),
        counts=np.zeros((len(tasks), cap)),
        by_lane=np.zeros((len(tasks), TILE)),
    )
    matrix = np.array(ld.block(model.variants) if cap > 1 else [[1]], np.float64, order="C")
    np.fill_diagonal(matrix, 1)
    capacity = min(keep, count_configurations(size, cap))
    samples = [new_reservoir(capacity, cap) for _ in range(min(threads, len(tasks)))]
    log_light = _log_light(model, ld, cap, threads)
    idle: SimpleQueue[tuple[Walk, Reservoir]] = SimpleQueue()
    for sample in samples:
        idle.put((new_walk(model, matrix, cap, log_light), sample))

    def run(index: int) -> None:
        walk, sample = idle.get()
        try:
            walk_tiles(walk, Totals(*(part[index] for part in totals)), sample, tasks[index], seed)
        finally:
            idle.put((walk, sample))

    if len(samples) == 1:
        for index in range(len(tasks)):
            run(index)
    else:
        with ThreadPoolExecutor(len(samples)) as pool:
            list(pool.map(run, range(len(tasks))))
    log_total, expected, counts = pool_totals(
        totals.log_scale[:, 0], totals.expected, totals.counts
    )
    members, weights = merge_samples(samples, keep, log_total)
    order = np.lexsort(members.T) if len(tasks) > 1 else slice(None)
    return Enumeration(log_total, expected, counts, members[order], weights[order], "exact")


def _log_light(model: Model, ld: LD, cap: int, threads: int) -> float:
    """The log weight below which single precision will do, or minus infinity if it never will.

    The smaller configurations, which are a tiny part of the work, bound the total from below.
    """
    if cap < 4 or count_configurations(model.n_classes, cap) < _FEWEST_ROUNDED:
        return -math.inf
    smaller = enumerate_exactly(model, ld, cap - 2, keep=1, seed=0, threads=threads)
    q = 2 * max(smaller.log_signal_odds, 0) + _Q_OF_PRIORS
    if q > _MOST_Q_OVER_VARIANCE * model.least_variance:
        return -math.inf
    return smaller.log_signal_odds + math.log(_LIGHT)


def _tasks(size: int, cap: int) -> Ints:
    """Rows of first tile, end tile, stripe and number of stripes, of about equal work.

    They depend on the locus alone, so every sum is the same for any number of threads.
    """
    if cap == 1:
        return np.array([[0, 0, 0, 1]])
    starts = np.arange(0, size * (size + 1) // 2, TILE)
    later_classes = size - np.sqrt(2 * starts)
    work = np.full(len(starts), float(min(TILE, size * size)))
    for length in range(1, cap - 1):
        work *= (later_classes + length) / length
    shares = work / max(_CONFIGURATIONS_PER_TASK, work.sum() / _MOST_TASKS)
    # The work of a tile falls with its number: the first are striped, and the rest grouped.
    stripes = np.ceil(shares[shares > 1]).astype(int) if cap > 3 else np.empty(0, int)
    tasks = [(tile, tile + 1, stripe, n) for tile, n in enumerate(stripes) for stripe in range(n)]
    groups = np.floor(np.cumsum(shares[len(stripes) :]))
    edges = len(stripes) + np.flatnonzero(np.diff(groups, prepend=-1, append=np.inf))
    return np.array(tasks + [(first, end, 0, 1) for first, end in pairwise(edges)])
