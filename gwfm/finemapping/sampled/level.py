"""One level of the sampled tree: weighing the children of its parents, and adding them up.

The error comes from replicates. In each, a parent that was drawn with chance p, after ancestors
that were drawn with chance a, changes the weight of its whole subtree by a share +-sqrt(a (1 - p)).
The mean square of the change in a total is then the Horvitz-Thompson estimate of its variance.
Siblings are drawn at even spacing, which cancels what they share, so pairs of them get opposite
signs.
"""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.fit import ODDS, Fit, occurrences
from gwfm.finemapping.sampled.children import weigh_parent
from gwfm.finemapping.sampled.thinning import Drawn
from gwfm.finemapping.weights import aligned, inlined_kernel, largest, outer_kernel
from gwfm.random_bits import mix

REPLICATES = 8
# The bits of a hash that give the replicates' signs start here. `spaced_uniform` takes lower ones.
_FIRST_SIGN_BIT = 52
# Parents that are added up in one pass over the sums.
_TOGETHER = 4
_TOTAL, _FACTOR, _IN_VERSION = range(3)
_LARGEST_TIE_BREAK = 0.25


class Parents(NamedTuple):
    """The kept configurations of one size, a row each.

    Their children count `multipliers` times. `chances` are those of their whole lines of descent,
    `guides` the products of their members' guides, and `changes` the replicates' relative changes.
    `states` are their hashes: one row for drawing parents, and one for drawing the sample.
    """

    members: Ints
    multipliers: Floats
    chances: Floats
    guides: Floats
    changes: Floats
    states: Ints


class Children(NamedTuple):
    """Parent i's children count `factors[i]` times the squares of `roots[i]`, on a common scale.

    `totals` has the estimate of the whole level, and then each replicate's change.
    """

    roots: Floats
    factors: Floats
    totals: Floats


class _Scratch(NamedTuple):
    """`weights` and `waiting` are of the parents not yet in `sums`, which are totals by class."""

    weights: Floats
    sums: Floats
    waiting: Floats


def tie_breaks(n_classes: int) -> Floats:
    """Added to t^2, so that rounding never decides which of two like members is the weaker."""
    return _LARGEST_TIE_BREAK * (np.arange(n_classes) * math.sqrt(2) % 1)


def certain_parents(members: Ints, seed: int = 0) -> Parents:
    """Parents that were not drawn, such as the empty configuration at the root."""
    ones = np.ones(len(members))
    digest = hashlib.blake2b(seed.to_bytes(8), digest_size=16).digest()
    states = np.frombuffer(digest, "<i8")[:, None].repeat(len(members), axis=1)
    return Parents(members, ones, ones, ones, np.zeros((len(members), REPLICATES)), states)


def descend(parents: Parents, drawn: Drawn, guide: Floats) -> Parents:
    """The drawn children, as the next level's parents."""
    count = len(drawn.rows)
    kept = Parents(
        members=np.empty((count, parents.members.shape[1] + 1), np.int64),
        multipliers=np.empty(count),
        chances=np.empty(count),
        guides=np.empty(count),
        changes=np.empty((count, REPLICATES)),
        states=np.empty((2, count), np.int64),
    )
    _inherit(parents, drawn, guide, kept)
    return kept


def weigh_level(
    fit: Fit, parents: Parents, bias: Floats, sums: Floats, spare: Floats | None = None
) -> tuple[Children, float, float]:
    """The children, their log scale, and a bound on the log weight of the heaviest.

    `sums` gets the estimate and then each replicate's change: by class, and in all. The children
    overwrite the rows of `spare` if it has enough, since fresh memory is slow.
    """
    count, width = len(parents.members), fit.classes.shape[1]
    if spare is None or len(spare) < count:
        spare = aligned(count, width, dtype=np.float32, zeroed=False)
    children = Children(spare[:count], np.empty(count), np.zeros(1 + REPLICATES))
    wide = aligned(1 + _TOGETHER + 1 + REPLICATES, width)
    wide[0, : len(bias)] = bias
    scratch = _Scratch(wide[1 : 1 + _TOGETHER], wide[1 + _TOGETHER :], np.zeros((3, _TOGETHER)))
    log_scale, log_best = _extend(fit, parents, wide[0], children, scratch)
    sums[:, :-1], sums[:, -1] = scratch.sums[:, : len(bias)], children.totals
    return children, log_scale, log_best


@outer_kernel
def _inherit(parents: Parents, drawn: Drawn, guide: Floats, kept: Parents) -> None:
    signs, unpaired_origin = 0, -1
    for index in range(len(drawn.rows)):
        origin, added, members = drawn.rows[index], drawn.columns[index], kept.members[index]
        for position in range(len(members) - 1):
            members[position] = parents.members[origin, position]
        members[-1] = added
        chance = min(drawn.scores[index], 1.0)
        # The fit counts the copies of a class in each of their orders.
        copies = occurrences(members, added)
        kept.multipliers[index] = parents.multipliers[origin] / (chance * copies)
        kept.chances[index] = parents.chances[origin] * chance
        kept.guides[index] = parents.guides[origin] * guide[added]
        for use in range(2):
            kept.states[use, index] = mix(parents.states[use, origin], added)
        if chance < 1 and origin == unpaired_origin:
            signs, unpaired_origin = ~signs, -1
        elif chance < 1:
            signs, unpaired_origin = kept.states[0, index] >> _FIRST_SIGN_BIT, origin
        change = math.sqrt(parents.chances[origin] * (1 - chance))
        for replicate in range(REPLICATES):
            sign = 2 * (signs >> replicate & 1) - 1
            kept.changes[index, replicate] = parents.changes[origin, replicate] + sign * change


@outer_kernel
def _extend(
    fit: Fit, parents: Parents, bias: Floats, children: Children, scratch: _Scratch
) -> tuple[float, float]:
    fit.n_members[0] = 0
    count, top_odds = len(parents.members), largest(fit.classes[ODDS])
    top = log_best = -np.inf
    for index in range(count):
        roots, place, total = children.roots[index], index % _TOGETHER, 0.0
        log_scale = weigh_parent(fit, parents.members[index], bias, top_odds, roots)
        weights = scratch.weights[place]
        for j in range(len(roots)):
            weights[j] = np.float64(roots[j]) ** 2
            total += weights[j]
        children.factors[index] = log_scale
        if total != 0:
            log_best = max(log_best, log_scale + math.log(total))
            if log_scale > top:
                _shrink(children, scratch, math.exp(top - log_scale))
                top = log_scale
        scratch.waiting[_TOTAL, place] = total
        scratch.waiting[_FACTOR, place] = _factor(log_scale, top, parents.multipliers[index])
        if place + 1 == _TOGETHER or index + 1 == count:
            _add_up(parents, children, scratch, index - place, place + 1)
    for index in range(count):
        children.factors[index] = _factor(children.factors[index], top, parents.multipliers[index])
    return top, log_best


@inlined_kernel
def _factor(log_scale: float, top: float, multiplier: float) -> float:
    return math.exp(min(log_scale - top, 0.0)) * multiplier


@inlined_kernel
def _shrink(children: Children, scratch: _Scratch, factor: float) -> None:
    for place in range(_TOGETHER):
        scratch.waiting[_FACTOR, place] *= factor
    for version in range(1 + REPLICATES):
        children.totals[version] *= factor
        for j in range(scratch.sums.shape[1]):
            scratch.sums[version, j] *= factor


@inlined_kernel
def _add_up(
    parents: Parents, children: Children, scratch: _Scratch, first: int, count: int
) -> None:
    """A child counts for its own class, for each member of its parent, and for the total."""
    weights, factors, is_certain = scratch.weights, scratch.waiting[_IN_VERSION], True
    for place in range(_TOGETHER):
        is_certain &= place >= count or parents.chances[first + place] >= 1
        factors[place] = 0
    for version in range(1 if is_certain else 1 + REPLICATES):
        sums = scratch.sums[version]
        for place in range(count):
            change = parents.changes[first + place, version - 1] if version else 1.0
            factors[place] = scratch.waiting[_FACTOR, place] * change
            total = factors[place] * scratch.waiting[_TOTAL, place]
            for position in range(parents.members.shape[1]):
                sums[parents.members[first + place, position]] += total
            children.totals[version] += total
        a, b, c, d = factors[0], factors[1], factors[2], factors[3]
        for j in range(len(sums)):
            sums[j] += a * weights[0, j] + b * weights[1, j] + c * weights[2, j] + d * weights[3, j]
