"""The log density of some z-scores, summed over a few causal variants and their effects.

Along an eigenvector of R with eigenvalue l, z has the variance scale x l + noise without them.
Causal variants are added one by one: each is summed over, and the best one is kept.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.weights import inner_kernel, outer_kernel, weigh

_MOST_SIGNALS = 8


class _Search(NamedTuple):
    """Column j of the information matrix is `columns[j]` once `has_column[j]`.

    The z-scores differ in a few signs, so they mostly choose the same variants.
    """

    vectors: Floats
    gains: Floats
    information: Floats
    prior: float
    columns: Floats
    has_column: Ints
    taken: Floats
    scratch: Floats


def log_evidence(
    z: Floats, spectrum: tuple[Floats, Floats], scales: Floats, noise: float, prior: float
) -> Floats:
    """For each row of z, less a constant, and summed over the scales."""
    (values, vectors), size = spectrum, z.shape[1]
    rotated, variances = z @ vectors, scales[:, None] * values + noise
    totals = -((1 / variances) @ np.square(rotated).T + np.log(variances).sum(axis=1)[:, None]) / 2
    gains, slopes = values**2 / variances, values / variances
    information = gains @ np.square(vectors).T
    scores = ((slopes[:, None] * rotated).reshape(-1, size) @ vectors.T).reshape(-1, *z.shape)
    columns, taken = np.empty((size, size)), np.empty((min(_MOST_SIGNALS, size), size))
    vectors, scratch = np.ascontiguousarray(vectors), np.empty((3, size))
    for at in range(len(scales)):
        known = np.zeros(size, np.int64)
        search = _Search(vectors, gains[at], information[at], prior, columns, known, taken, scratch)
        _add_signals(search, scores[at], totals[at])
    return np.asarray(np.logaddexp.reduce(totals, axis=0))


@outer_kernel
def _add_signals(search: _Search, all_scores: Floats, totals: Floats) -> None:
    taken, size, ridge = search.taken, len(search.gains), 1 / search.prior
    information, q, weights = search.scratch[0], search.scratch[1], search.scratch[2]
    for row in range(len(totals)):
        scores, log_term = all_scores[row], totals[row]
        for j in range(size):
            information[j] = search.information[j]
        for count in range(len(taken)):
            for j in range(size):
                inverse = 1 / (max(information[j], 0.0) + ridge)
                q[j], weights[j] = scores[j] ** 2 * inverse, math.sqrt(inverse * ridge)
            log_scale, total = weigh(q, weights, 0.0)
            log_term += log_scale + math.log(total / (size * (count + 1)))
            larger, smaller = max(totals[row], log_term), min(totals[row], log_term)
            totals[row] = larger + math.log1p(math.exp(smaller - larger))
            best = 0
            for j in range(size):
                best = j if weights[j] > weights[best] else best
            _write_column(search, best, q)
            pivot = 1 / math.sqrt(max(information[best], 0.0) + ridge)
            column, source, step = taken[count], search.columns[best], scores[best] * pivot
            for j in range(size):
                column[j] = source[j] * pivot
            for earlier in range(count):
                overlap, other = taken[earlier, best] * pivot, taken[earlier]
                for j in range(size):
                    column[j] -= overlap * other[j]
            for j in range(size):
                scores[j] -= column[j] * step
                information[j] -= column[j] ** 2


@inner_kernel
def _write_column(search: _Search, variant: int, scaled: Floats) -> None:
    if search.has_column[variant]:
        return
    search.has_column[variant] = 1
    for k in range(len(scaled)):
        scaled[k] = search.vectors[variant, k] * search.gains[k]
    for j in range(len(scaled)):
        vector, total = search.vectors[j], 0.0
        for k in range(len(scaled)):
            total += vector[k] * scaled[k]
        search.columns[variant, j] = total
