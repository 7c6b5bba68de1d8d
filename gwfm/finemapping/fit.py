"""The joint fit of one configuration, updated a member at a time by the sweep operator.

With P the members and H = (R_PP + I/W)^-1, it holds beta = H z_P and, for every class j,

    g_j = H R_Pj        e_j = z_j - R_jP beta        d_j = 1 + 1/W - R_jP g_j

so that adding j raises q by e_j^2/d_j and multiplies the determinant by W d_j. Adding or removing
a member takes time in proportion to members x classes.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.ld import RowCache
from gwfm.finemapping.model import Model
from gwfm.finemapping.weights import inner_kernel, weigh

# Rows of `Fit.classes`. FREE is the number of a class's variants that are not members.
Z, SIZE, ODDS, FREE, E, D, CHILD_Q, CHILD_WEIGHT = range(8)
# Entries of `Fit.scalars`. FLOOR bounds d, and LOG_FACTOR is the log weight less f(q).
VARIANCE, FLOOR, DF, Q, LOG_FACTOR = range(5)


class Fit(NamedTuple):
    rows: Floats
    slots: Ints
    classes: Floats
    g: Floats
    h: Floats
    beta: Floats
    members: Ints
    n_members: Ints
    scalars: Floats


def new_fit(model: Model, cache: RowCache, cap: int) -> Fit:
    """The empty fit. It sees only the rows that the cache holds now."""
    ridge = 1 / model.prior_variance
    classes = np.empty((8, model.n_classes))
    classes[Z], classes[SIZE], classes[ODDS] = model.z, model.sizes, model.odds * math.sqrt(ridge)
    return Fit(
        rows=cache.rows,
        slots=cache.slots,
        classes=classes,
        g=np.empty((cap, model.n_classes)),
        h=np.empty((cap, cap)),
        beta=np.empty(cap),
        members=np.empty(cap, np.int64),
        n_members=np.zeros(1, np.int64),
        scalars=np.array([1 + ridge, model.least_variance, model.df, 0, 0]),
    )


@inner_kernel
def occurrences(values: Ints, value: int) -> int:
    found = 0
    for position in range(len(values)):
        found += values[position] == value
    return found


@inner_kernel
def _subtract(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] -= factor * source[j]


@inner_kernel
def _clear(fit: Fit) -> None:
    classes, variance = fit.classes, fit.scalars[VARIANCE]
    for j in range(classes.shape[1]):
        classes[E, j], classes[D, j], classes[FREE, j] = classes[Z, j], variance, classes[SIZE, j]
    fit.n_members[0] = fit.scalars[Q] = fit.scalars[LOG_FACTOR] = 0


@inner_kernel
def _add(fit: Fit, added: int) -> None:
    k, g, h, e, d = fit.n_members[0], fit.g, fit.h, fit.classes[E], fit.classes[D]
    pivot = max(d[added], fit.scalars[FLOOR])
    beta, row, column = e[added] / pivot, fit.rows[fit.slots[added]], g[k]
    for j in range(len(column)):
        column[j] = row[j]
    for i in range(k):
        _subtract(column, np.float64(row[fit.members[i]]), g[i])
    for j in range(len(column)):
        covariance = column[j]
        column[j] = covariance / pivot
        d[j] -= covariance * column[j]
        e[j] -= covariance * beta
    for i in range(k):
        h[i, k] = h[k, i] = -g[i, added] / pivot
        for other in range(k):
            h[i, other] += g[i, added] * g[other, added] / pivot
    for i in range(k):
        fit.beta[i] -= g[i, added] * beta
        _subtract(g[i], g[i, added], column)
    h[k, k], fit.beta[k], fit.members[k] = 1 / pivot, beta, added
    fit.n_members[0] += 1
    odds = fit.classes[ODDS, added] * fit.classes[FREE, added]
    fit.classes[FREE, added] -= 1
    fit.scalars[Q] += beta * beta * pivot
    fit.scalars[LOG_FACTOR] += math.log(odds / math.sqrt(pivot))


@inner_kernel
def _remove(fit: Fit, position: int) -> None:
    g, h, e, d = fit.g, fit.h, fit.classes[E], fit.classes[D]
    last, removed, column = fit.n_members[0] - 1, fit.members[position], g[position]
    pivot, beta = 1 / h[position, position], fit.beta[position]
    for j in range(len(column)):
        d[j] += column[j] * column[j] * pivot
        e[j] += column[j] * beta * pivot
    for i in range(last + 1):
        if i != position:
            slope = h[i, position] * pivot
            fit.beta[i] -= slope * beta
            _subtract(g[i], slope, column)
            _subtract(h[i, : last + 1], slope, h[position])
    for j in range(len(column)):
        column[j] = g[last, j]
    for i in range(last + 1):
        h[position, i] = h[last, i]
    for i in range(last):
        h[i, position] = h[i, last]
    fit.beta[position], fit.members[position] = fit.beta[last], fit.members[last]
    fit.n_members[0] = last
    fit.classes[FREE, removed] += 1
    odds = fit.classes[ODDS, removed] * fit.classes[FREE, removed]
    fit.scalars[Q] -= beta * beta * pivot
    fit.scalars[LOG_FACTOR] -= math.log(odds / math.sqrt(pivot))


@inner_kernel
def move_to(fit: Fit, wanted: Ints) -> None:
    """Make the members those of `wanted`, in which -1 stands for none. Their rows must be held."""
    shared = 0
    for position in range(fit.n_members[0]):
        shared += occurrences(wanted, fit.members[position]) > 0
    if 2 * shared <= fit.n_members[0]:
        _clear(fit)
    for position in range(fit.n_members[0] - 1, -1, -1):
        member = fit.members[position]
        if occurrences(fit.members[: fit.n_members[0]], member) > occurrences(wanted, member):
            _remove(fit, position)
    for position in range(len(wanted)):
        member = wanted[position]
        held = occurrences(fit.members[: fit.n_members[0]], member)
        if member >= 0 and held < occurrences(wanted, member):
            _add(fit, member)


@inner_kernel
def weigh_children(fit: Fit) -> tuple[float, float]:
    """Weigh the fit plus one more variant of each class that CHILD_WEIGHT gives a multiplier.

    Returns the log scale of the weights, which replace the multipliers, and their sum.
    """
    classes, floor, q = fit.classes, fit.scalars[FLOOR], fit.scalars[Q]
    child_q, weights = classes[CHILD_Q], classes[CHILD_WEIGHT]
    for j in range(len(weights)):
        root = 1 / math.sqrt(max(classes[D, j], floor))
        weights[j] *= classes[ODDS, j] * root
        child_q[j] = (q + (classes[E, j] * root) ** 2) * (weights[j] > 0)
    log_scale, total = weigh(child_q, weights, fit.scalars[DF])
    return log_scale + fit.scalars[LOG_FACTOR], total
