"""The kernel of exact enumeration: every configuration, in constant time each.

A configuration is its two classes of lowest index, j <= i, and a prefix of higher ones. The pairs
are laid end to end, row by row, and cut into tiles. For each tile the prefixes are walked depth
first, and each pair's lane carries its residual z (e), variances (d) and covariance (c) given the
prefix. A prefix that ends in class a needs the rows up to a, which are the first lanes of the tile,
so every loop is one long run of vector instructions. In a lane,

    det = d_i d_j - c^2        q = q_prefix + e_i^2/d_i + (e_j d_i - c e_i)^2 / (d_i det)
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.fit import occurrences
from gwfm.finemapping.model import Model
from gwfm.finemapping.reservoir import Reservoir, admit, batch_key, item_key, spaced_uniform
from gwfm.finemapping.weights import aligned, inlined_kernel, inner_kernel, outer_kernel, weigh
from gwfm.random_bits import mix

# Not a power of two, or all the arrays of a lane would compete for one set of the cache.
TILE = 520
# A depth's arrays lie at fixed offsets in one buffer, so the compiler knows that they are apart.
# The first five are given all but the last member, and U is the loading on that one. So the longest
# prefixes, which are nearly all of them, write only U.
_C, _DI, _DJ, _EI, _EJ, _UI, _UJ, _DEPTH = range(0, 8 * TILE, TILE)
_Q, _WEIGHT, _ODDS = range(3)
_FUSED = 3
_VECTOR = 8
_RESCALE_MARGIN = 100.0
_STRIPED_DEPTH = 2


class Walk(NamedTuple):
    """The locus, and one thread's scratch space.

    `cholesky` factors the prefix's R + I/W, and `steps` solves it for z. `columns[a]` is row a of
    R at each lane's i and j, once `has_column[a]`.
    """

    ld: Floats
    z: Floats
    sizes: Floats
    odds: Floats
    variance: float
    floor: float
    df: float
    members: Ints
    cholesky: Floats
    steps: Floats
    q: Floats
    log_factor: Floats
    pairs: Ints
    lanes: Floats
    columns: Floats
    has_column: Flags
    leaves: Floats


class Totals(NamedTuple):
    """Sums of weights, divided by exp(log_scale[0]). `by_lane` waits to go into `expected`."""

    log_scale: Floats
    expected: Floats
    counts: Floats
    by_lane: Floats


def new_walk(model: Model, ld: Floats, cap: int) -> Walk:
    ridge, size = 1 / model.prior_variance, model.n_classes
    return Walk(
        ld=ld,
        z=model.z,
        sizes=model.sizes,
        odds=model.odds * math.sqrt(ridge),
        variance=1 + ridge,
        floor=model.least_variance,
        df=model.df,
        members=np.zeros(cap, np.int64),
        cholesky=np.zeros((cap, max(cap, _FUSED))),
        steps=np.zeros(cap + 1),
        q=np.zeros(cap),
        log_factor=np.zeros(cap),
        pairs=np.zeros((2, TILE), np.int64),
        lanes=aligned(max(cap, _FUSED + 1) * _DEPTH),
        columns=aligned(size if cap > 2 else 0, 2, TILE),
        has_column=np.zeros(size, bool),
        leaves=aligned(3, TILE * (1 + size // TILE)),
    )


@outer_kernel
def walk_tiles(walk: Walk, totals: Totals, sample: Reservoir, task: Ints, seed: int) -> None:
    """Add up the tiles from task[0] to task[1], for stripe task[2] of task[3] of the prefixes."""
    first_tile, end_tile, stripe, n_stripes = task[0], task[1], task[2], task[3]
    cap, size, members = len(walk.members), len(walk.z), walk.members
    if first_tile == 0 and stripe == 0:
        _add_singles(walk, totals, sample, seed)
    for tile in range(first_tile, end_tile):
        n_pairs = n_lanes = _start_tile(walk, tile)
        # A plain 0 would make numba compile each callee twice, once for that literal.
        depth, subtree = int(np.int64(0)), 0
        while depth >= 0:
            if n_lanes > 0 and (depth >= _STRIPED_DEPTH or stripe == 0):
                _add_lanes(walk, totals, sample, depth, n_lanes, tile, seed)
            if depth < cap - 2:
                _condition(walk, depth, n_lanes)
            members[depth] = walk.pairs[0, 0] - 1
            while depth >= 0:
                members[depth] += 1
                if depth == cap - 2 or members[depth] > (members[depth - 1] if depth else size - 1):
                    depth -= 1
                elif occurrences(members[:depth], members[depth]) < walk.sizes[members[depth]]:
                    subtree += depth + 1 == _STRIPED_DEPTH
                    if depth + 1 != _STRIPED_DEPTH or subtree % n_stripes == stripe:
                        n_lanes = _descend(walk, depth, tile, n_pairs)
                        depth += 1
                        break
        for lane in range(n_pairs):
            totals.expected[walk.pairs[0, lane]] += totals.by_lane[lane]
            totals.expected[walk.pairs[1, lane]] += totals.by_lane[lane]
            totals.by_lane[lane] = 0


@inner_kernel
def _padded(n_lanes: int) -> int:
    """Whole vectors, since a few lanes left over would cost as much as a hundred others."""
    return (n_lanes + _VECTOR - 1) & -_VECTOR


@inner_kernel
def _next_odds(odds: float, size: float, copies: float) -> float:
    """What one more variant of a class multiplies the prior by, if `copies` are in already."""
    return odds * max(size - copies, 0.0) / (copies + 1)


@inner_kernel
def _start_tile(walk: Walk, tile: int) -> int:
    """Fill the lanes for the empty prefix. Returns their number."""
    size, lanes, odds, sizes = len(walk.z), walk.lanes, walk.odds, walk.sizes
    i = int((math.sqrt(8.0 * tile * TILE + 1) - 1) / 2)
    j = tile * TILE - i * (i + 1) // 2
    n_pairs = min(TILE, size * (size + 1) // 2 - tile * TILE)
    for lane in range(n_pairs):
        walk.pairs[0, lane], walk.pairs[1, lane] = i, j
        lanes[_C + lane] = walk.ld[i, j]
        lanes[_DI + lane] = lanes[_DJ + lane] = walk.variance
        lanes[_EI + lane], lanes[_EJ + lane] = walk.z[i], walk.z[j]
        walk.leaves[_ODDS, lane] = (
            odds[i] * sizes[i] * _next_odds(odds[j], sizes[j], 1.0 * (i == j))
        )
        i, j = (i + 1, 0) if j == i else (i, j + 1)
    for variant in range(len(walk.columns)):
        walk.has_column[variant] = False
    return n_pairs


@inlined_kernel
def _extend_prefix(walk: Walk, depth: int, odds: float) -> None:
    added, row = walk.members[depth], walk.cholesky[depth]
    variance, residual = walk.variance, walk.z[added]
    for position in range(depth):
        covariance = walk.ld[added, walk.members[position]]
        for earlier in range(position):
            covariance -= row[earlier] * walk.cholesky[position, earlier]
        row[position] = covariance / walk.cholesky[position, position]
        variance -= row[position] * row[position]
        residual -= row[position] * walk.steps[position + 1]
    row[depth] = math.sqrt(max(variance, walk.floor))
    walk.steps[depth + 1] = residual / row[depth]
    walk.q[depth + 1] = walk.q[depth] + walk.steps[depth + 1] ** 2
    walk.log_factor[depth + 1] = walk.log_factor[depth] + math.log(odds / row[depth])


@inlined_kernel
def _descend(walk: Walk, depth: int, tile: int, n_pairs: int) -> int:
    """Add `members[depth]` to the prefix. Returns how many lanes the longer prefix has."""
    added, row = walk.members[depth], walk.cholesky[depth]
    copies = float(occurrences(walk.members[:depth], added))
    _extend_prefix(walk, depth, _next_odds(walk.odds[added], walk.sizes[added], copies))
    n_rows = added + (copies + 1 < walk.sizes[added])
    n_lanes = min(n_rows * (n_rows + 1) // 2 - tile * TILE, n_pairs)
    if not walk.has_column[added]:
        walk.has_column[added] = True
        for side in range(2):
            for lane in range(n_pairs):
                walk.columns[added, side, lane] = walk.ld[added, walk.pairs[side, lane]]
    # The first members, which are all that the default cap has, are taken out in a single pass.
    pivot = 1 / row[depth]
    first, second, third = row[0], row[1], row[2]
    for side in range(2):
        source, lanes = walk.columns[added, side], walk.lanes[_DEPTH + _UI + side * TILE :]
        loadings = lanes[depth * _DEPTH :]
        if depth < _FUSED:
            for lane in range(_padded(n_lanes)):
                loadings[lane] = source[lane] * pivot
        else:
            for lane in range(_padded(n_lanes)):
                known = first * lanes[lane] + second * lanes[_DEPTH + lane]
                loadings[lane] = (source[lane] - known - third * lanes[2 * _DEPTH + lane]) * pivot
        for position in range(0 if depth < _FUSED else _FUSED, depth):
            earlier, overlap = lanes[position * _DEPTH :], row[position] * pivot
            for lane in range(_padded(n_lanes)):
                loadings[lane] -= overlap * earlier[lane]
    return int(n_lanes)


@inlined_kernel
def _condition(walk: Walk, depth: int, n_lanes: int) -> None:
    """Write out the lanes given the whole prefix, for the longer prefixes to share."""
    lanes, step = walk.lanes[depth * _DEPTH :], walk.steps[depth]
    for lane in range(_padded(n_lanes)):
        ui, uj = lanes[_UI + lane], lanes[_UJ + lane]
        lanes[_DEPTH + _C + lane] = lanes[_C + lane] - ui * uj
        lanes[_DEPTH + _DI + lane] = lanes[_DI + lane] - ui * ui
        lanes[_DEPTH + _DJ + lane] = lanes[_DJ + lane] - uj * uj
        lanes[_DEPTH + _EI + lane] = lanes[_EI + lane] - ui * step
        lanes[_DEPTH + _EJ + lane] = lanes[_EJ + lane] - uj * step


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
def _fit_lanes(walk: Walk, depth: int, n_lanes: int, tile: int) -> None:
    """Write each lane's q, and its weight but for exp(f(q)) and the prefix's factor."""
    lanes, floor = walk.lanes[depth * _DEPTH :], walk.floor
    prefix_q, step = walk.q[depth], walk.steps[depth]
    q, weights, odds = walk.leaves[_Q], walk.leaves[_WEIGHT], walk.leaves[_ODDS]
    for lane in range(_padded(n_lanes)):
        ui, uj = lanes[_UI + lane], lanes[_UJ + lane]
        c, di = lanes[_C + lane] - ui * uj, max(lanes[_DI + lane] - ui * ui, floor)
        ei, ej = lanes[_EI + lane] - ui * step, lanes[_EJ + lane] - uj * step
        det = max(di * (lanes[_DJ + lane] - uj * uj) - c * c, di * floor)
        inverse, residual = 1 / (di * det), ej * di - c * ei
        fit = prefix_q + (ei * ei * det + residual * residual) * inverse
        prior = odds[lane] * (lane < n_lanes)
        q[lane] = fit if prior > 0 else 0.0
        weights[lane] = prior * math.sqrt(inverse * di)
    if depth:
        # The row of the prefix's last class repeats that class, and has fewer ways to choose it.
        last = walk.members[depth - 1]
        size, copies = walk.sizes[last], float(occurrences(walk.members[:depth], last))
        for lane in range(max(last * (last + 1) // 2 - tile * TILE, 0), n_lanes):
            weights[lane] *= _next_odds(1 / size, size, copies)
            if walk.pairs[1, lane] == last:
                weights[lane] *= _next_odds(2 / (size - 1), size, copies + 1)
                q[lane] *= weights[lane] > 0


@inlined_kernel
def _add_lanes(
    walk: Walk, totals: Totals, sample: Reservoir, depth: int, n_lanes: int, tile: int, seed: int
) -> None:
    """Add the prefix of this depth with each pair to the totals, and offer them to the sample."""
    _fit_lanes(walk, depth, n_lanes, tile)
    q, weights = walk.leaves[_Q, : _padded(n_lanes)], walk.leaves[_WEIGHT, : _padded(n_lanes)]
    log_scale, total = weigh(q, weights, walk.df)
    if total == 0:
        return
    log_scale += walk.log_factor[depth]
    _accumulate(totals, walk.members[:depth], weights, log_scale, total)
    state = mix(seed, tile)
    for position in range(depth):
        state = mix(state, walk.members[position])
    limit = batch_key(log_scale, total, state)
    if limit <= sample.keys[0]:
        return
    cut = min(math.exp(sample.keys[0] - log_scale), total)
    for lane in range(n_lanes):
        u = float(spaced_uniform(state, lane))
        if weights[lane] > u * cut:
            key = item_key(weights[lane], u, total, log_scale, limit)
            if key > sample.keys[0]:
                walk.members[depth] = walk.pairs[0, lane]
                log_weight = log_scale + math.log(weights[lane])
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
