"""Gibbs sampling of the set of variants that an outcome depends on.

With G = X'X and b = X'y after the covariates are projected out, and effects of prior precision
lambda, a set C has

    q = b_C' (G_CC + lambda I)^-1 b_C        log BF = q / 2 - log det(I + G_CC / lambda) / 2

Integrating out a continuous outcome's variance turns q / 2 into -(df / 2) log(1 - q / y'y).
A gene with j > 0 members of C multiplies the prior by first * further^(j - 1).

The state is a row of slots, each empty or holding a variant. One update redraws a slot from all
variants and "empty" at once, so a variant gives way to its proxy in a single step.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints, Words
from gwfm.jit import bare_inner_kernel, bare_kernel
from gwfm.random_bits import next_uniform

EMPTY = -1


class Candidates(NamedTuple):
    """`total` is y'y, or 0 if the variance is known. `gene` indexes the two log prior odds."""

    gram: Floats
    score: Floats
    total: float
    df: int
    precision: float
    gene: Ints
    log_first: Floats
    log_further: Floats


class _State(NamedTuple):
    """`factor[:size]` holds the active rows of the Cholesky factor of [G + lambda I, b].

    `score` and `variance` are conditional on the active variants, and the last `variance` is y'y.
    """

    factor: Floats
    active: Ints
    score: Floats
    variance: Floats
    in_gene: Ints
    weight: Floats


def sample_models(
    candidates: Candidates, slots: Ints, sweeps: int, stream: Words | None
) -> tuple[Floats, Ints]:
    """Each variant's probability, and the slots (sweeps, slots) after each sweep.

    With no `stream`, each update takes the best choice: stepwise selection with exchanges.
    """
    count = len(candidates.score)
    state = _State(
        factor=np.zeros((len(slots), count + 1)),
        active=np.zeros(len(slots), np.int64),
        score=candidates.score.copy(),
        variance=np.append(np.diag(candidates.gram) + candidates.precision, candidates.total),
        in_gene=np.zeros(len(candidates.log_first), np.int64),
        weight=np.zeros(count),
    )
    probability, visited = np.zeros(count), np.tile(slots.astype(np.int64), (sweeps, 1))
    draws = np.zeros(0, np.uint64) if stream is None else stream
    _sweep(candidates, state, draws, visited, probability)
    return np.minimum(probability / sweeps, 1), visited


@bare_inner_kernel
def _shift(state: _State, row: int, sign: float) -> None:
    factor, count = state.factor, len(state.score)
    along = sign * factor[row, count]
    for other in range(count):
        state.score[other] += along * factor[row, other]
    for other in range(count + 1):
        state.variance[other] += sign * factor[row, other] * factor[row, other]


@bare_inner_kernel
def _add(candidates: Candidates, state: _State, size: int, variant: int) -> None:
    factor, count = state.factor, len(state.score)
    for other in range(count):
        factor[size, other] = candidates.gram[variant, other]
    factor[size, variant] += candidates.precision
    factor[size, count] = candidates.score[variant]
    for row in range(size):
        along = factor[row, variant]
        for other in range(count + 1):
            factor[size, other] -= along * factor[row, other]
    scale = 1 / math.sqrt(factor[size, variant])
    for other in range(count + 1):
        factor[size, other] *= scale
    _shift(state, size, -1.0)
    state.active[size] = variant
    state.in_gene[candidates.gene[variant]] += 1


@bare_inner_kernel
def _remove(candidates: Candidates, state: _State, size: int, variant: int) -> None:
    """Givens rotations move the variant's row to the end, where it can be dropped."""
    factor, passed = state.factor, False
    for row in range(size - 1):
        passed |= state.active[row] == variant
        if passed:
            column = state.active[row] = state.active[row + 1]
            upper, lower = factor[row, column], factor[row + 1, column]
            length = math.sqrt(upper * upper + lower * lower)
            cosine, sine = upper / length, lower / length
            for other in range(factor.shape[1]):
                upper, lower = factor[row, other], factor[row + 1, other]
                factor[row, other] = cosine * upper + sine * lower
                factor[row + 1, other] = cosine * lower - sine * upper
    _shift(state, size - 1, 1.0)
    state.in_gene[candidates.gene[variant]] -= 1


@bare_inner_kernel
def _weigh(candidates: Candidates, state: _State, size: int) -> tuple[float, float, int]:
    """Set each variant's posterior odds of joining; return their sum, their unit and the best."""
    weight, count = state.weight, len(state.score)
    for variant in range(count):
        explained = state.score[variant] * state.score[variant] / state.variance[variant]
        if candidates.total > 0:
            explained = -candidates.df * math.log(1 - explained / state.variance[count])
        gene = candidates.gene[variant]
        prior = candidates.log_further[gene] if state.in_gene[gene] else candidates.log_first[gene]
        weight[variant] = (
            prior + (explained - math.log(state.variance[variant] / candidates.precision)) / 2
        )
    for row in range(size):
        weight[state.active[row]] = -math.inf
    best, largest, total = EMPTY, 0.0, 0.0
    for variant in range(count):
        if weight[variant] > largest + 1e-9:
            best, largest = variant, weight[variant]
    for variant in range(count):
        weight[variant] = math.exp(weight[variant] - largest)
        total += weight[variant]
    return total, math.exp(-largest), best


@bare_kernel
def _sweep(
    candidates: Candidates, state: _State, stream: Words, visited: Ints, probability: Floats
) -> None:
    size, n_slots = 0, visited.shape[1]
    for slot in range(n_slots):
        if visited[0, slot] != EMPTY:
            _add(candidates, state, size, visited[0, slot])
            size += 1
    total, unit, best, stale = 0.0, 0.0, EMPTY, True
    for sweep in range(len(visited)):
        for slot in range(n_slots):
            variant = visited[sweep - (sweep > 0), slot]
            if variant != EMPTY:
                _remove(candidates, state, size, variant)
                size, stale = size - 1, True
            if stale:
                (total, unit, best), stale = _weigh(candidates, state, size), False
            # A set with one more member has this many times more arrangements in the slots.
            scale = 1 / (total + unit * (n_slots - size))
            for other in range(len(probability)):
                probability[other] += scale * state.weight[other]
            variant = best
            if len(stream):
                variant, left = EMPTY, next_uniform(stream) / scale
                for other in range(len(probability) if left < total else 0):
                    left -= state.weight[other]
                    if left < 0:
                        variant = other
                        break
            if variant != EMPTY:
                _add(candidates, state, size, variant)
                size, stale = size + 1, True
            visited[sweep, slot] = variant
