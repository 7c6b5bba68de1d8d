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
from gwfm.finemapping.fit import (
    CHILD_Q,
    CHILD_WEIGHT,
    FLOOR,
    FREE,
    D,
    E,
    Fit,
    move_to,
    occurrences,
    weigh_children,
)
from gwfm.finemapping.sampled.thinning import Drawn
from gwfm.finemapping.weights import inner_kernel, outer_kernel
from gwfm.random_bits import mix

REPLICATES = 8
# The bits of a hash that give the replicates' signs start here. `uniform` takes those below.
_FIRST_SIGN_BIT = 52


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
    """Row i of `weights` times `factors[i]` is what parent i's children count, on a common scale.

    `sums` has the estimate and then each replicate's change: by class, and in all.
    """

    weights: Floats
    totals: Floats
    factors: Floats
    sums: Floats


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
    fit: Fit, parents: Parents, bias: Floats, sums: Floats
) -> tuple[Children, float, float]:
    """The children, their log scale, and a bound on the log weight of the heaviest."""
    count = len(parents.members)
    children = Children(np.empty((count, len(bias))), np.empty(count), np.empty(count), sums)
    return children, *_extend(fit, parents, bias, children)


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
def _extend(fit: Fit, parents: Parents, bias: Floats, children: Children) -> tuple[float, float]:
    fit.n_members[0] = 0
    weights, top, log_best = fit.classes[CHILD_WEIGHT], -np.inf, -np.inf
    for index in range(len(parents.members)):
        move_to(fit, parents.members[index])
        _mark_children(fit, bias)
        log_scale, total = weigh_children(fit)
        row = children.weights[index]
        for j in range(len(row)):
            row[j] = weights[j]
        children.totals[index], children.factors[index] = total, log_scale
        if total != 0:
            top, log_best = max(top, log_scale), max(log_best, log_scale + math.log(total))
    for index in range(len(parents.members)):
        relative = math.exp(min(children.factors[index] - top, 0.0))
        children.factors[index] = relative * parents.multipliers[index]
        _add_up(parents, children, index)
    return top, log_best


@inner_kernel
def _add_up(parents: Parents, children: Children, index: int) -> None:
    """A child counts for its own class, for each member of its parent, and for the total."""
    row, members, total = children.weights[index], parents.members[index], children.totals[index]
    for version in range(1 + REPLICATES if parents.chances[index] < 1 else 1):
        sums = children.sums[version]
        factor = children.factors[index] * (parents.changes[index, version - 1] if version else 1)
        for j in range(len(row)):
            sums[j] += factor * row[j]
        for position in range(len(members)):
            sums[members[position]] += factor * total
        sums[-1] += factor * total


@inner_kernel
def _mark_children(fit: Fit, bias: Floats) -> None:
    """Set CHILD_WEIGHT to the ways to add each class, or 0 if it would not be the weakest.

    After adding j, t_j^2 = e^2/d and t_i^2 = (beta_i - g_i e/d)^2 / (H_ii + g_i^2/d).
    """
    classes, members, floor = fit.classes, fit.members[: fit.n_members[0]], fit.scalars[FLOOR]
    e, d, ways, bar = classes[E], classes[D], classes[CHILD_WEIGHT], classes[CHILD_Q]
    for j in range(len(ways)):
        ways[j] = classes[FREE, j]
        bar[j] = e[j] * e[j] + bias[j] * max(d[j], floor)
    for i in range(len(members)):
        member, g, beta, h = members[i], fit.g[i], fit.beta[i], fit.h[i, i]
        own, member_bias = ways[member], bias[member]
        for j in range(len(ways)):
            variance = max(d[j], floor)
            effect = beta * variance - g[j] * e[j]
            needed = (bar[j] - member_bias * variance) * (h * variance + g[j] * g[j])
            # A product, since a branch would keep the loop from being vectorised.
            ways[j] *= effect * effect >= needed
        # A class is not compared with itself, and its t + 1 copies count once in all their orders.
        copies = occurrences(members[: i + 1], member)
        ways[member] = own * copies / (copies + 1)
