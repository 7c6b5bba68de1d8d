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
from gwfm.finemapping.weights import aligned, inner_kernel, weigh_roughly

# Rows of `Fit.classes`. FREE is the number of a class's variants that are not members.
Z, SIZE, ODDS, FREE, E, D, CHILD_Q, CHILD_WEIGHT = range(8)
# Entries of `Fit.scalars`. FLOOR bounds d, and LOG_FACTOR is the log weight less f(q).
VARIANCE, FLOOR, DF, Q, LOG_FACTOR = range(5)
# Classes of no variants fill each row up to whole vectors, even of single precision.
_VECTOR = 16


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
    rough: Floats  # scratch rows of single precision


def new_fit(model: Model, cache: RowCache, cap: int) -> Fit:
    """The empty fit. It sees only the rows that the cache holds now."""
    ridge, size = 1 / model.prior_variance, model.n_classes
    classes = aligned(8, -(-size // _VECTOR) * _VECTOR)
    classes[[Z, SIZE, ODDS], :size] = model.z, model.sizes, model.odds * math.sqrt(ridge)
    return Fit(
        rows=cache.rows,
        slots=cache.slots,
        classes=classes,
        g=aligned(cap, classes.shape[1]),
        h=np.empty((cap, cap)),
        beta=np.empty(cap),
        members=np.empty(cap, np.int64),
        n_members=np.zeros(1, np.int64),
        scalars=np.array([1 + ridge, model.least_variance, model.df, 0, 0]),
        rough=aligned(2, classes.shape[1], dtype=np.float32),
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
def write_covariances(fit: Fit, added: int) -> None:
    """Each class's covariance with `added` given the members, in the first spare row of g."""
    k, g, row = fit.n_members[0], fit.g, fit.rows[fit.slots[added]]
    column = g[k]
    if k % 2:
        slope, source = np.float64(row[fit.members[0]]), g[0]
        for j in range(len(row)):
            column[j] = row[j] - slope * source[j]
    else:
        for j in range(len(row)):
            column[j] = row[j]
    for i in range(k % 2, k, 2):
        first, second = np.float64(row[fit.members[i]]), np.float64(row[fit.members[i + 1]])
        for j in range(len(column)):
            column[j] -= first * g[i, j] + second * g[i + 1, j]


@inner_kernel
def _add(fit: Fit, added: int) -> None:
    k, g, h, e, d = fit.n_members[0], fit.g, fit.h, fit.classes[E], fit.classes[D]
    pivot = max(d[added], fit.scalars[FLOOR])
    beta, column = e[added] / pivot, g[k]
    write_covariances(fit, added)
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
    """Write to CHILD_WEIGHT the weight of the fit plus one more variant of each class.

    Returns the log scale of the weights, and their sum.
    """
    classes, floor, q = fit.classes, fit.scalars[FLOOR], fit.scalars[Q]
    child_q, weights = classes[CHILD_Q], classes[CHILD_WEIGHT]
    roots, inverses = fit.rough[0], fit.rough[1]
    for j in range(len(weights)):
        inverse = 1 / max(classes[D, j], floor)
        child_q[j] = (q + classes[E, j] ** 2 * inverse) * (classes[FREE, j] > 0)
        inverses[j] = inverse
    log_scale, total = weigh_roughly(child_q, fit.scalars[DF], roots), 0.0
    for j in range(len(weights)):
        inverses[j] = np.sqrt(inverses[j])
    for j in range(len(weights)):
        weights[j] = classes[FREE, j] * classes[ODDS, j] * inverses[j] * np.float64(roots[j]) ** 2
        total += weights[j]
    return log_scale + fit.scalars[LOG_FACTOR], total
