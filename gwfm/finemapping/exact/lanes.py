"""The fits of exact enumeration: every configuration, in constant time each.

A configuration is its two classes of lowest index, j <= i, and a prefix of higher ones. The pairs
are laid end to end, row by row, and cut into tiles. For each tile the prefixes are walked depth
first, and each pair's lane carries its residual z (e), variances (d) and covariance (c) given the
prefix. A prefix that ends in class a needs the rows up to a, which are the first lanes of the tile,
so every loop is one long run of vector instructions. In a lane,

    det = d_i d_j - c^2        q = q_prefix + e_i^2/d_i + (e_j d_i - c e_i)^2 / (d_i det)

Nearly all configurations have the largest size, and nearly all of those weigh next to nothing. So
the lanes of the longest prefixes are first weighed in single precision, twice as many to a vector.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.fit import occurrences
from gwfm.finemapping.model import Model
from gwfm.finemapping.weights import (
    aligned,
    inlined_kernel,
    inner_kernel,
    log_likelihood,
    rough_exp,
    rough_log1p,
)

# Not a power of two, or all the arrays of a lane would compete for one set of the cache.
TILE = 528
# A depth's arrays lie at fixed offsets in one buffer, so the compiler knows that they are apart.
# The first five are given all but the last member, and U is the loading on that one. So the longest
# prefixes, which are nearly all of them, write only U.
_C, _DI, _DJ, _EI, _EJ, _UI, _UJ, _DEPTH = range(0, 8 * TILE, TILE)
Q, WEIGHT, _ODDS = range(3)
_FUSED = 3
_VECTOR = 16
# In units of `log_light`, rough weights are 0 below this range, and heavy enough at its top.
_ROUGH_RANGE = np.float32(-60), np.float32(20)
_IMPOSSIBLE = -1e30
_LEAST_LEFT = np.float32(1e-3)
_single = np.float32
_Real = float | np.float32


class Walk(NamedTuple):
    """The locus, and one thread's scratch space.

    `cholesky` factors the prefix's R + I/W, and `steps` solves it for z. `columns[a]` is row a of
    R at each lane's i and j, once `has_column[a]`. The rough arrays are copies in single precision,
    which serve for a prefix whose lanes together have a log weight below `log_light`.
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
    log_light: float
    rough_lanes: Floats
    rough_columns: Floats
    rough_leaves: Floats


def new_walk(model: Model, ld: Floats, cap: int, log_light: float) -> Walk:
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
        log_light=log_light,
        rough_lanes=aligned(max(cap, _FUSED + 1) * _DEPTH, dtype=np.float32),
        rough_columns=aligned(size if cap > 2 else 0, 2, TILE, dtype=np.float32),
        rough_leaves=aligned(3, TILE, dtype=np.float32),
    )


@inner_kernel
def padded(n_lanes: int) -> int:
    """Whole vectors, since a few lanes left over would cost as much as a hundred others."""
    return (n_lanes + _VECTOR - 1) & -_VECTOR


@inner_kernel
def _next_odds(odds: float, size: float, copies: float) -> float:
    """What one more variant of a class multiplies the prior by, if `copies` are in already."""
    return odds * max(size - copies, 0.0) / (copies + 1)


@inner_kernel
def start_tile(walk: Walk, tile: int) -> int:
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
        pair_odds = walk.leaves[_ODDS, lane]
        walk.rough_leaves[_ODDS, lane] = math.log(pair_odds) if pair_odds > 0 else _IMPOSSIBLE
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
def descend(walk: Walk, depth: int, tile: int, n_pairs: int) -> int:
    """Add `members[depth]` to the prefix. Returns how many lanes the longer prefix has."""
    added = walk.members[depth]
    copies = float(occurrences(walk.members[:depth], added))
    _extend_prefix(walk, depth, _next_odds(walk.odds[added], walk.sizes[added], copies))
    n_rows = added + (copies + 1 < walk.sizes[added])
    n_lanes = min(n_rows * (n_rows + 1) // 2 - tile * TILE, n_pairs)
    if not walk.has_column[added]:
        walk.has_column[added] = True
        for side in range(2):
            for lane in range(n_pairs):
                walk.columns[added, side, lane] = walk.ld[added, walk.pairs[side, lane]]
                walk.rough_columns[added, side, lane] = walk.columns[added, side, lane]
    return int(n_lanes)


@inlined_kernel
def load(walk: Walk, columns: Floats, all_lanes: Floats, position: int, n_lanes: int) -> None:
    """Write U for the prefix's member at this position, in the precision of the arrays."""
    row, number = walk.cholesky[position], all_lanes.dtype.type
    pivot = number(1 / row[position])
    # The first members, which are all that the default cap has, are taken out in a single pass.
    first, second, third = number(row[0]), number(row[1]), number(row[2])
    for side in range(2):
        source = columns[walk.members[position], side]
        lanes = all_lanes[_DEPTH + _UI + side * TILE :]
        loadings = lanes[position * _DEPTH :]
        if position < _FUSED:
            for lane in range(padded(n_lanes)):
                loadings[lane] = source[lane] * pivot
        else:
            for lane in range(padded(n_lanes)):
                known = first * lanes[lane] + second * lanes[_DEPTH + lane]
                loadings[lane] = (source[lane] - known - third * lanes[2 * _DEPTH + lane]) * pivot
        for other in range(0 if position < _FUSED else _FUSED, position):
            earlier, overlap = lanes[other * _DEPTH :], number(row[other]) * pivot
            for lane in range(padded(n_lanes)):
                loadings[lane] -= overlap * earlier[lane]


@inlined_kernel
def condition(walk: Walk, depth: int, n_lanes: int) -> None:
    """Write out the lanes given the whole prefix, for the longer prefixes to share."""
    lanes, step = walk.lanes[depth * _DEPTH :], walk.steps[depth]
    for lane in range(padded(n_lanes)):
        ui, uj = lanes[_UI + lane], lanes[_UJ + lane]
        lanes[_DEPTH + _C + lane] = lanes[_C + lane] - ui * uj
        lanes[_DEPTH + _DI + lane] = lanes[_DI + lane] - ui * ui
        lanes[_DEPTH + _DJ + lane] = lanes[_DJ + lane] - uj * uj
        lanes[_DEPTH + _EI + lane] = lanes[_EI + lane] - ui * step
        lanes[_DEPTH + _EJ + lane] = lanes[_EJ + lane] - uj * step


@inlined_kernel
def round_lanes(walk: Walk, depth: int, n_lanes: int) -> None:
    """Copy to single precision what the prefixes that extend this one will read."""
    for start in range(_DEPTH + _UI, (depth + 1) * _DEPTH + _UI, TILE):
        if start % _DEPTH >= _UI or start > (depth + 1) * _DEPTH - TILE:
            source, target = walk.lanes[start:], walk.rough_lanes[start:]
            for lane in range(padded(n_lanes)):
                target[lane] = source[lane]


@inlined_kernel
def _fit_lane(lanes: Floats, lane: int, step: _Real, floor: _Real) -> tuple[_Real, _Real]:
    """What the lane's pair adds to q, and 1/det, in the precision of the arguments."""
    ui, uj = lanes[_UI + lane], lanes[_UJ + lane]
    c, di = lanes[_C + lane] - ui * uj, max(lanes[_DI + lane] - ui * ui, floor)
    ei, ej = lanes[_EI + lane] - ui * step, lanes[_EJ + lane] - uj * step
    det = max(di * (lanes[_DJ + lane] - uj * uj) - c * c, di * floor)
    inverse, residual = _single(1) / (di * det), ej * di - c * ei
    return (ei * ei * det + residual * residual) * inverse, inverse * di


@inlined_kernel
def fit_lanes(walk: Walk, depth: int, n_lanes: int, tile: int) -> None:
    """Write each lane's q, and its weight but for exp(f(q)) and the prefix's factor."""
    lanes, floor = walk.lanes[depth * _DEPTH :], walk.floor
    prefix_q, step = walk.q[depth], walk.steps[depth]
    q, weights, odds = walk.leaves[Q], walk.leaves[WEIGHT], walk.leaves[_ODDS]
    for lane in range(padded(n_lanes)):
        gain, inverse = _fit_lane(lanes, lane, step, floor)
        prior = odds[lane] * (lane < n_lanes)
        q[lane] = prefix_q + gain if prior > 0 else 0.0
        weights[lane] = prior * math.sqrt(inverse)
    if depth:
        _count_repeats(walk, depth, n_lanes, tile, q, weights)


@inlined_kernel
def weigh_lanes_roughly(walk: Walk, depth: int, n_lanes: int, tile: int) -> float:
    """Write each lane's weight over exp(`log_light`). The sum returned holds only below 1."""
    load(walk, walk.rough_columns, walk.rough_lanes, depth - 1, n_lanes)
    lanes, leaves = walk.rough_lanes[depth * _DEPTH :], walk.rough_leaves
    gains, weights, log_odds = leaves[Q], leaves[WEIGHT], leaves[_ODDS]
    step, floor, df = _single(walk.steps[depth]), _single(walk.floor), walk.df
    for lane in range(padded(n_lanes)):
        gains[lane], inverse = _fit_lane(lanes, lane, step, floor)
        weights[lane] = np.sqrt(inverse)
    if df > 0:
        unit, slope = _single(1 / max(df - walk.q[depth], walk.floor)), _single(-df)
        for lane in range(padded(n_lanes)):
            # A pair that leaves next to nothing is given to double precision.
            share = gains[lane] * unit
            exact = slope * rough_log1p(-min(share, _single(1) - _LEAST_LEFT))
            gains[lane] = exact if share < _single(1) - _LEAST_LEFT else _single(-_IMPOSSIBLE)
    shift = _single(log_likelihood(walk.q[depth], df) + walk.log_factor[depth] - walk.log_light)
    for lane in range(n_lanes, padded(n_lanes)):
        weights[lane] = 0
    total, (least, most) = _single(0), _ROUGH_RANGE
    for lane in range(padded(n_lanes)):
        exponent = _single(0.5) * gains[lane] + (log_odds[lane] + shift)
        factor = rough_exp(min(max(exponent, least), most))
        weights[lane] *= factor if exponent > least else _single(0)
        total += weights[lane]
    if total >= 1 or not _count_repeats(walk, depth, n_lanes, tile, gains, weights):
        return float(total)
    total = _single(0)
    for lane in range(padded(n_lanes)):
        total += weights[lane]
    return float(total)


@inlined_kernel
def _count_repeats(
    walk: Walk, depth: int, n_lanes: int, tile: int, q: Floats, weights: Floats
) -> bool:
    """The row of the prefix's last class repeats that class, and has fewer ways to choose it.

    Returns whether any lane is in that row.
    """
    last = walk.members[depth - 1]
    first = max(last * (last + 1) // 2 - tile * TILE, 0)
    if first >= n_lanes:
        return False
    size, copies = walk.sizes[last], float(occurrences(walk.members[:depth], last))
    for lane in range(first, n_lanes):
        weights[lane] *= _next_odds(1 / size, size, copies)
        if walk.pairs[1, lane] == last:
            weights[lane] *= _next_odds(2 / (size - 1), size, copies + 1)
            q[lane] *= weights[lane] > 0
    return True
