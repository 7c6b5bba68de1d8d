"""Poisson sampling of the children of one level of the tree.

Row i of `weights` holds the children of parent i. A child's score is the largest of three, each
with a factor for its row, and its chance is that score or 1:

    factors[WEIGHT, i] w        factors[ROOT, i] sqrt(w)        factors[GUIDE, i] guide_j

A child is drawn if its u is below its score. Each u is a hash of the seed and the configuration,
so a small change in the weights changes only the few children whose u lies at their score.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.reservoir import spaced_uniform
from gwfm.finemapping.weights import inlined_kernel, outer_kernel
from gwfm.random_bits import uniform

WEIGHT, ROOT, GUIDE = range(3)
_MOST_STEPS = 12
_NEAR_ENOUGH = 1.05
# Scores that are this small beside the largest are never worth drawing.
_MOST_GROWTH = 1e60


class Drawn(NamedTuple):
    rows: Ints
    columns: Ints
    scores: Floats
    u: Floats


def draw(weights: Floats, guide: Floats, factors: Floats, states: Ints, about: float) -> Drawn:
    """`states` has a hash for each row. `about` as many are expected, or fewer."""
    room = min(weights.size, int(2 * about) + 64)
    while True:
        places, values = np.empty((2, room), np.int64), np.empty((2, room))
        count = _draw(weights, guide, factors, states, np.empty(len(guide)), places, values)
        if count <= room:
            return Drawn(places[0, :count], places[1, :count], values[0, :count], values[1, :count])
        room = count


@inlined_kernel
def _score(weight: float, guide: float, by_weight: float, by_root: float, by_guide: float) -> float:
    return max(by_weight * weight, by_root * math.sqrt(weight), by_guide * guide * (weight > 0))


@outer_kernel
def scale_to_draw(
    wanted: float, weights: Floats, guide: Floats, factors: Floats, row_sums: Floats
) -> float:
    """The multiple of `factors` that draws nearly `wanted` children on average, and no more.

    The count is concave in the scale, so Newton's steps approach it from below. After the first,
    only the few rows that may hold a certain child are read again. `row_sums` is scratch space.
    """
    scale = first = 0.0
    for step in range(_MOST_STEPS):
        certain = others = 0.0
        for i in range(len(weights)):
            if step and scale * row_sums[i] < 1:
                others += row_sums[i]
                continue
            row, uncertain = weights[i], 0.0
            by_weight, by_root, by_guide = factors[WEIGHT, i], factors[ROOT, i], factors[GUIDE, i]
            for j in range(len(row)):
                score = _score(row[j], guide[j], by_weight, by_root, by_guide)
                certain += scale * score >= 1
                uncertain += score * (scale * score < 1)
            others += uncertain
            if not step:
                row_sums[i] = uncertain
        if others == 0 or certain >= wanted:
            break
        last, scale = scale, (wanted - certain) / others
        first = first or scale
        scale = min(scale, first * _MOST_GROWTH)
        if scale < _NEAR_ENOUGH * last:
            break
    return scale


@outer_kernel
def _draw(
    weights: Floats,
    guide: Floats,
    factors: Floats,
    states: Ints,
    scores: Floats,
    places: Ints,
    values: Floats,
) -> int:
    """Returns the number drawn, which is more than were written if the room ran out."""
    count = 0
    for i in range(len(weights)):
        row, start, left = weights[i], uniform(states[i]), 0
        by_weight, by_root, by_guide = factors[WEIGHT, i], factors[ROOT, i], factors[GUIDE, i]
        for j in range(len(row)):
            score = _score(row[j], guide[j], by_weight, by_root, by_guide)
            is_drawn = spaced_uniform(start, j) < score
            scores[j] = score * is_drawn
            left += is_drawn
        j = 0
        while left:
            if scores[j] > 0:
                if count < places.shape[1]:
                    places[0, count], places[1, count] = i, j
                    values[0, count], values[1, count] = scores[j], spaced_uniform(start, j)
                count, left = count + 1, left - 1
            j += 1
    return count
