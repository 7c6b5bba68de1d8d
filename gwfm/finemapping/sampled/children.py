"""The weights of one parent's children: those to which the added class is the weakest member.

Siblings differ in their last member alone. So the fit holds the other members, and the last is
taken out of e, d and g as they are read, which spares the passes that would write them.

A weight is kept as its root in single precision. That halves the memory, and keeps a range of
e^150, while the choice of the weakest member is made in double precision.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.fit import (
    CHILD_Q,
    CHILD_WEIGHT,
    DF,
    FLOOR,
    FREE,
    LOG_FACTOR,
    ODDS,
    D,
    E,
    Fit,
    Q,
    move_to,
    occurrences,
    write_covariances,
)
from gwfm.finemapping.weights import inlined_kernel, weigh_roughly

# As a share of the largest odds. Single precision holds little less.
_LEAST_ODDS = 1e-36


class _Last(NamedTuple):
    """The parent's last member: its covariances, the inverse of its variance, and its effect."""

    column: Floats
    inverse: float
    beta: float


@inlined_kernel
def weigh_parent(fit: Fit, members: Ints, bias: Floats, top_odds: float, roots: Floats) -> float:
    """Write the roots of the children's weights, and return the log scale of the weights."""
    is_sibling = fit.n_members[0] == len(members) - 1 > 0
    for position in range(fit.n_members[0] * is_sibling):
        is_sibling &= fit.members[position] == members[position]
    if not is_sibling:
        move_to(fit, members[:-1])
    classes, floor = fit.classes, fit.scalars[FLOOR]
    ways, free, odds, child_q = (
        classes[CHILD_WEIGHT],
        classes[FREE],
        classes[ODDS],
        classes[CHILD_Q],
    )
    q, log_factor = fit.scalars[Q], fit.scalars[LOG_FACTOR] + math.log(top_odds)
    for j in range(len(ways)):
        ways[j] = free[j] * max(odds[j] / top_odds, _LEAST_ODDS)
    last, priors, inverses = _Last(classes[E], 0.0, 0.0), fit.rough[0], fit.rough[1]
    if len(members):
        added = members[-1]
        pivot = max(classes[D, added], floor)
        write_covariances(fit, added)
        last = _Last(fit.g[len(members) - 1], 1 / pivot, classes[E, added] / pivot)
        q += last.beta * last.beta * pivot
        log_factor += math.log(odds[added] * free[added] / math.sqrt(pivot))
        ways[added] *= (free[added] - 1) / free[added]
        _keep_weakest(fit, members, last, bias)
    for j in range(len(ways)):
        e, d = _given_last(fit.classes, last, floor, j)
        inverse = 1 / d
        child_q[j] = (q + e * e * inverse) * (ways[j] > 0)
        priors[j], inverses[j] = ways[j], inverse
    log_scale = weigh_roughly(child_q, fit.scalars[DF], roots)
    for j in range(len(ways)):
        roots[j] *= np.sqrt(priors[j] * np.sqrt(inverses[j]))
    return float(log_scale + log_factor)


@inlined_kernel
def _given_last(classes: Floats, last: _Last, floor: float, j: int) -> tuple[float, float]:
    covariance = last.column[j]
    d = classes[D, j] - covariance * covariance * last.inverse
    return classes[E, j] - covariance * last.beta, max(d, floor)


@inlined_kernel
def _keep_weakest(fit: Fit, members: Ints, last: _Last, bias: Floats) -> None:
    """Set CHILD_WEIGHT to 0 for each class that would not be the weakest member.

    After adding j, t_j^2 = e^2/d and t_i^2 = (beta_i - g_i e/d)^2 / (H_ii + g_i^2/d).
    """
    ways, k, floor = fit.classes[CHILD_WEIGHT], fit.n_members[0], fit.scalars[FLOOR]
    for i in range(k + 1):
        if i < k:
            member, slope = fit.members[i], fit.g[i, members[-1]]
            beta, h = fit.beta[i] - slope * last.beta, fit.h[i, i] + slope * slope * last.inverse
            copies, shift = occurrences(fit.members[: i + 1], member), slope * last.inverse
        else:
            # Row k of g holds the covariances, so this shift leaves them over the variance.
            member, beta, h, shift = members[-1], last.beta, last.inverse, 1 - last.inverse
            copies = occurrences(members, member)
        own, member_bias, row = ways[member], bias[member], fit.g[i]
        for j in range(len(ways)):
            e, d = _given_last(fit.classes, last, floor, j)
            g = row[j] - shift * last.column[j]
            effect = beta * d - g * e
            needed = (e * e + (bias[j] - member_bias) * d) * (h * d + g * g)
            # A product, since a branch would keep the loop from being vectorised.
            ways[j] *= effect * effect >= needed
        # A class is not compared with itself, and its t + 1 copies count once in all their orders.
        ways[member] = own * copies / (copies + 1)
