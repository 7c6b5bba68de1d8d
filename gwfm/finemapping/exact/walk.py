"""The kernel of exact enumeration: it walks the prefixes, and adds up and samples their lanes."""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.exact.lanes import (
    WEIGHT,
    Q,
    Walk,
    condition,
    descend,
    fit_lanes,
    load,
    padded,
    round_lanes,
    start_tile,
    weigh_lanes_roughly,
)
from gwfm.finemapping.fit import occurrences
from gwfm.finemapping.reservoir import Reservoir, admit, batch_key, item_key, spaced_uniform
from gwfm.finemapping.weights import inlined_kernel, inner_kernel, outer_kernel, weigh
from gwfm.random_bits import mix

_RESCALE_MARGIN = 100.0
_STRIPED_DEPTH = 2


class Totals(NamedTuple):
    """Sums of weights, divided by exp(log_scale[0]). `by_lane` waits to go into `expected`."""

    log_scale: Floats
    expected: Floats
    counts: Floats
    by_lane: Floats


@outer_kernel
def walk_tiles(walk: Walk, totals: Totals, sample: Reservoir, task: Ints, seed: int) -> None:
    """Add up the tiles from task[0] to task[1], for stripe task[2] of task[3] of the prefixes."""
    first_tile, end_tile, stripe, n_stripes = task[0], task[1], task[2], task[3]
    cap, size, members = len(walk.members), len(walk.z), walk.members
    if first_tile == 0 and stripe == 0:
        _add_singles(walk, totals, sample, seed)
    for tile in range(first_tile, end_tile):
        n_pairs = n_lanes = start_tile(walk, tile)
        # A plain 0 would make numba compile each callee twice, once for that literal.
        depth, subtree = int(np.int64(0)), 0
        while depth >= 0:
            if n_lanes > 0:
                _visit(walk, totals, sample, depth, n_lanes, tile, stripe, seed)
            members[depth] = walk.pairs[0, 0] - 1
            while depth >= 0:
                members[depth] += 1
                if depth == cap - 2 or members[depth] > (members[depth - 1] if depth else size - 1):
                    depth -= 1
                elif occurrences(members[:depth], members[depth]) < walk.sizes[members[depth]]:
                    subtree += depth + 1 == _STRIPED_DEPTH
                    if depth + 1 != _STRIPED_DEPTH or subtree % n_stripes == stripe:
                        n_lanes = descend(walk, depth, tile, n_pairs)
                        depth += 1
                        break
        for lane in range(n_pairs):
            totals.expected[walk.pairs[0, lane]] += totals.by_lane[lane]
            totals.expected[walk.pairs[1, lane]] += totals.by_lane[lane]
            totals.by_lane[lane] = 0


@inner_kernel
def _add_singles(walk: Walk, totals: Totals, sample: Reservoir, seed: int) -> None:
    size, variance = len(walk.z), walk.variance
    q, weights = walk.leaves[0, :size], walk.leaves[1, :size]
    for j in range(size):
        q[j] = walk.z[j] ** 2 / variance
        weights[j] = walk.odds[j] * walk.sizes[j] / math.sqrt(variance)
    log_scale, total = weigh(q, weights, walk.df)
    totals.log_scale[0], totals.counts[0] = log_scale, total
    state = mix(seed, size)
    for j in range(size):
        totals.expected[j] = weights[j]
        log_weight = log_scale + math.log(weights[j])
        key = log_weight - math.log(float(spaced_uniform(state, j)))
        if key > sample.keys[0]:
            admit(sample, key, log_weight, walk.members[:0], j)


@inlined_kernel
def _visit(
    walk: Walk,
    totals: Totals,
    sample: Reservoir,
    depth: int,
    n_lanes: int,
    tile: int,
    stripe: int,
    seed: int,
) -> None:
    """Add the prefix of this depth with each pair, and prepare the lanes for longer prefixes."""
    longest, may_round = len(walk.members) - 2, walk.log_light > -np.inf
    if may_round and depth == longest:
        total = weigh_lanes_roughly(walk, depth, n_lanes, tile)
        if total < 1:
            rough = walk.rough_leaves[WEIGHT, : padded(n_lanes)]
            _add_lanes(walk, totals, sample, depth, rough, walk.log_light, total, tile, seed)
            return
    if depth:
        load(walk, walk.columns, walk.lanes, depth - 1, n_lanes)
    if depth >= _STRIPED_DEPTH or stripe == 0:
        fit_lanes(walk, depth, n_lanes, tile)
        q, weights = walk.leaves[Q, : padded(n_lanes)], walk.leaves[WEIGHT, : padded(n_lanes)]
        log_scale, total = weigh(q, weights, walk.df)
        log_scale += walk.log_factor[depth]
        _add_lanes(walk, totals, sample, depth, weights, log_scale, total, tile, seed)
    if depth < longest:
        condition(walk, depth, n_lanes)
    if may_round and depth + 1 == longest:
        round_lanes(walk, depth, n_lanes)


@inlined_kernel
def _add_lanes(
    walk: Walk,
    totals: Totals,
    sample: Reservoir,
    depth: int,
    weights: Floats,
    log_scale: float,
    total: float,
    tile: int,
    seed: int,
) -> None:
    """Add the weighed lanes to the totals, and offer them to the sample."""
    if total == 0:
        return
    _accumulate(totals, walk.members[:depth], weights, log_scale, total)
    state = mix(seed, tile)
    for position in range(depth):
        state = mix(state, walk.members[position])
    limit = batch_key(log_scale, total, state)
    if limit <= sample.keys[0]:
        return
    cut = min(math.exp(sample.keys[0] - log_scale), total)
    for lane in range(len(weights)):
        u = float(spaced_uniform(state, lane))
        if weights[lane] > u * cut:
            key = item_key(weights[lane], u, total, log_scale, limit)
            if key > sample.keys[0]:
                walk.members[depth] = walk.pairs[0, lane]
                log_weight = log_scale + math.log(float(weights[lane]))
                admit(sample, key, log_weight, walk.members[: depth + 1], walk.pairs[1, lane])


@inlined_kernel
def _accumulate(
    totals: Totals, prefix: Ints, weights: Floats, log_scale: float, total: float
) -> None:
    if log_scale > totals.log_scale[0] + _RESCALE_MARGIN:
        shrink = math.exp(totals.log_scale[0] - log_scale)
        totals.log_scale[0] = log_scale
        for sums in (totals.expected, totals.counts, totals.by_lane):
            for j in range(len(sums)):
                sums[j] *= shrink
    factor = math.exp(log_scale - totals.log_scale[0])
    for lane in range(len(weights)):
        totals.by_lane[lane] += factor * weights[lane]
    totals.counts[len(prefix) + 1] += factor * total
    for position in range(len(prefix)):
        totals.expected[prefix[position]] += factor * total
