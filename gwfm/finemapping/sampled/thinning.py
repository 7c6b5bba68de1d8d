"""Poisson sampling of the children of one level of the tree.

Row i of `roots` holds sqrt(w) for the children of parent i. A child's score is the largest of
three, each with a factor for its row, and its chance is that score or 1:

    factors[WEIGHT, i] w        factors[ROOT, i] sqrt(w)        factors[GUIDE, i] guide_j

A child is drawn if its u is below its score. Each u is a hash of the seed and the configuration,
so a small change in the weights changes only the few children whose u lies at their score.
`roots` and `guide` are of single precision.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.reservoir import spaced_uniform
from gwfm.finemapping.weights import inlined_kernel, outer_kernel

WEIGHT, ROOT, GUIDE = range(3)
_MOST_STEPS = 12
_NEAR_ENOUGH = 1.05
# Scores that are this small beside the largest are never worth drawing.
_MOST_GROWTH = 1e60
_FLAGS_PER_WORD = 8
# A larger factor makes every child certain, and would overflow in single precision.
_LARGEST_FACTOR = 1e36
_single = np.float32


class Drawn(NamedTuple):
    rows: Ints
    columns: Ints
    scores: Floats
    u: Floats


def draw(roots: Floats, guide: Floats, factors: Floats, states: Ints, about: float) -> Drawn:
    """`states` has a hash for each row. `about` as many are expected, or fewer."""
    room = min(roots.size, int(2 * about) + 64)
    words = np.zeros(-(-len(guide) // _FLAGS_PER_WORD), np.int64)
    while True:
        places, values = np.empty((2, room), np.int64), np.empty((2, room))
        count = _draw(roots, guide, factors, states, words.view(bool), words, places, values)
        if count <= room:
            return Drawn(places[0, :count], places[1, :count], values[0, :count], values[1, :count])
        room = count


@inlined_kernel
def _bounded(factor: float) -> np.float32:
    return _single(min(factor, _LARGEST_FACTOR))


@inlined_kernel
def _guided(root: np.float32, guide: np.float32) -> np.float32:
    return guide if root > 0 else _single(0)


@outer_kernel
def scale_to_draw(
    wanted: float, roots: Floats, guide: Floats, kind: int, factors: Floats, scratch: Floats
) -> float:
    """The multiple of the ROOT or GUIDE `factors` that draws nearly `wanted` children, and no more.

    The count is concave in the scale, so Newton's steps approach it from below. After the first,
    only the few rows that hold a certain child are read again. `scratch` has two rows.
    """
    scale = first = 0.0
    row_sums, row_tops = scratch[0], scratch[1]
    for step in range(_MOST_STEPS):
        certain = others = 0.0
        for i in range(len(roots)):
            if step and scale * row_tops[i] < 1:
                others += row_sums[i]
                continue
            row, factor = roots[i], _bounded(scale * factors[i])
            uncertain, n_certain, top_bits = _single(0), _single(0), np.int32(0)
            for j in range(len(guide)):
                value = _guided(row[j], guide[j]) if kind == GUIDE else row[j]
                n_certain += _single(factor * value >= _single(1))
                uncertain += value if factor * value < _single(1) else _single(0)
                top_bits = max(top_bits, _single(value).view(np.int32))
            certain, others = certain + float(n_certain), others + factors[i] * uncertain
            if not step:
                row_sums[i] = factors[i] * uncertain
                row_tops[i] = factors[i] * np.int32(top_bits).view(np.float32)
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
    roots: Floats,
    guide: Floats,
    factors: Floats,
    states: Ints,
    is_drawn: Flags,
    words: Ints,
    places: Ints,
    values: Floats,
) -> int:
    """Returns the number drawn, which is more than were written if the room ran out.

    `words` is the memory of `is_drawn`, so that the few that are drawn are found quickly.
    """
    count = 0
    for i in range(len(roots)):
        row, state, by_weight = roots[i], states[i], _bounded(math.sqrt(factors[WEIGHT, i]))
        by_root, by_guide = _bounded(factors[ROOT, i]), _bounded(factors[GUIDE, i])
        for j in range(len(guide)):
            score = max(by_root * row[j], by_guide * _guided(row[j], guide[j]))
            is_drawn[j] = spaced_uniform(state, j) < max(score, (by_weight * row[j]) ** 2)
        for word in range(len(words)):
            if not words[word]:
                continue
            for j in range(word * _FLAGS_PER_WORD, (word + 1) * _FLAGS_PER_WORD):
                if is_drawn[j] and count < places.shape[1]:
                    places[0, count], places[1, count] = i, j
                    root = np.float64(row[j])
                    score = max(by_root * root, by_guide * np.float64(guide[j]))
                    values[0, count] = max(score, (by_weight * root) ** 2)
                    values[1, count] = spaced_uniform(state, j)
                count += is_drawn[j]
    return count
