"""Gibbs sampling of configurations, for loci with too many strong signals for the tree.

A chain has one slot for each causal variant allowed, empty (-1) or holding a class, and never all
empty. A step redraws one slot given the others. It adds the whole conditional distribution to the
totals rather than the draw, so a signal that is independent of the others has no sampling error.
Now and then two slots are redrawn together, which carries a chain between one variant and a pair
that it tags.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.fit import (
    CHILD_WEIGHT,
    DF,
    FLOOR,
    FREE,
    LOG_FACTOR,
    D,
    E,
    Fit,
    Q,
    move_to,
    new_fit,
    weigh_children,
)
from gwfm.finemapping.ld import RowCache
from gwfm.finemapping.model import Model
from gwfm.finemapping.weights import inner_kernel, log_likelihood, outer_kernel
from gwfm.random_bits import mix, uniform

_SLOTS_PER_PAIR_MOVE = 3
_PROPOSE_EMPTY = 0.25
_DONE = -1
_RUN = 64


class Chains(NamedTuple):
    """One row a chain. The sums cover the sweeps since they were last zeroed."""

    slots: Ints
    steps: Ints
    expected: Floats
    counts: Floats
    log_best: Floats  # for each size, the largest log weight visited


def new_chains(starts: Ints, n_classes: int) -> Chains:
    n_chains, cap = starts.shape
    return Chains(
        slots=starts.copy(),
        steps=np.zeros(n_chains, np.int64),
        expected=np.zeros((n_chains, n_classes)),
        counts=np.zeros((n_chains, cap + 1)),
        log_best=np.full((n_chains, cap), -np.inf),
    )


def run_chains(chains: Chains, model: Model, cache: RowCache, sweeps: int, seed: int) -> Ints:
    """Advance every chain. Returns the state after each sweep: (chains, sweeps, slots)."""
    n_chains, cap = chains.slots.shape
    states = np.empty((n_chains, sweeps, cap), np.int64)
    needed = np.empty(n_chains, np.int64)
    steps_per_sweep = cap + cap // _SLOTS_PER_PAIR_MOVE
    first_step = int(chains.steps[0])
    fit = new_fit(model, cache, cap)
    while True:
        _advance(
            fit._replace(rows=cache.rows), chains, states, needed, first_step, steps_per_sweep, seed
        )
        if (needed == _DONE).all():
            return states
        cache.fetch(needed[needed != _DONE])


@outer_kernel
def _advance(
    fit: Fit,
    chains: Chains,
    states: Ints,
    needed: Ints,
    first_step: int,
    steps_per_sweep: int,
    seed: int,
) -> None:
    """Run each chain to the end, or until it needs the LD row that it then puts in `needed`."""
    n_chains, sweeps, cap = states.shape
    for chain in range(n_chains):
        slots = chains.slots[chain]
        fit.n_members[0], needed[chain] = 0, _DONE
        while chains.steps[chain] < first_step + sweeps * steps_per_sweep:
            for slot in range(cap):
                if slots[slot] >= 0 and fit.slots[slots[slot]] < 0:
                    needed[chain] = slots[slot]
            if needed[chain] != _DONE:
                break
            state = mix(mix(seed, chain), chains.steps[chain])
            sweep, step = divmod(chains.steps[chain] - first_step, steps_per_sweep)
            if step < cap:
                _redraw_slot(fit, chains, chain, step, state)
            else:
                needed[chain] = _redraw_pair(fit, slots, state)
                if needed[chain] != _DONE:
                    break
            chains.steps[chain] += 1
            for slot in range(cap):
                states[chain, sweep, slot] = slots[slot]


@inner_kernel
def _open_slot(fit: Fit, slots: Ints) -> tuple[float, float, float]:
    """The distribution of an emptied slot given the others: its chance to stay empty, the factor
    from CHILD_WEIGHT to each class's chance, and the log of the target summed over the slot.

    The target is weight x (empty slots)!, as k variants fit into L slots in L!/(L - k)! ways.
    """
    move_to(fit, slots)
    k = fit.n_members[0]
    log_scale, total = weigh_children(fit)
    log_empty = fit.scalars[LOG_FACTOR] + log_likelihood(fit.scalars[Q], fit.scalars[DF])
    log_empty = log_empty + math.log(len(slots) - k) if k else -np.inf
    top = max(log_empty, log_scale) if total > 0 else log_empty
    empty, factor = math.exp(log_empty - top), math.exp(min(log_scale - top, 0.0))
    mass = empty + factor * total
    return empty / mass, factor / mass, top + math.log(mass) + math.lgamma(len(slots) - k)


@inner_kernel
def _draw(weights: Floats, remaining: float) -> int:
    """The index at which the running sum passes `remaining`, or -1 if that is negative."""
    drawn, first = -1, 0
    # Whole runs are summed in vectors, and only the last that has any weight is stepped through.
    left = remaining
    for start in range(0, len(weights), _RUN):
        if left < 0:
            break
        run, total = weights[start : start + _RUN], 0.0
        for j in range(len(run)):
            total += run[j]
        if total > 0:
            first, remaining = start, left
        left -= total
    for j in range(first, min(first + _RUN, len(weights))):
        if remaining >= 0 and weights[j] > 0:
            remaining -= weights[j]
            drawn = j
    return drawn


@inner_kernel
def _redraw_slot(fit: Fit, chains: Chains, chain: int, slot: int, state: int) -> None:
    slots, expected, weights = (
        chains.slots[chain],
        chains.expected[chain],
        fit.classes[CHILD_WEIGHT],
    )
    slots[slot] = -1
    empty, factor, log_mass = _open_slot(fit, slots)
    k = fit.n_members[0]
    for j in range(len(expected)):
        expected[j] += factor * weights[j]
    chains.counts[chain, k] += empty
    chains.counts[chain, k + 1] += 1 - empty
    slots[slot] = _draw(weights, (uniform(state) - empty) / factor)
    if slots[slot] >= 0:
        log_chance = math.log(factor * weights[slots[slot]])
        log_weight = log_mass - math.lgamma(len(slots) - k) + log_chance
        chains.log_best[chain, k] = max(chains.log_best[chain, k], log_weight)


@inner_kernel
def _redraw_pair(fit: Fit, slots: Ints, state: int) -> int:
    """Propose a value for one slot, judge it with a second slot summed out, and redraw that one.

    The proposal favours associated classes only mildly, as the aim is a variant that is good only
    in company. Returns the class whose row is lacking, with nothing changed, or _DONE.
    """
    cap, classes, weights = len(slots), fit.classes, fit.classes[CHILD_WEIGHT]
    first = int(uniform(mix(state, cap)) * cap)
    second = (first + 1 + int(uniform(mix(state, cap + 1)) * (cap - 1))) % cap
    current, partner = slots[first], slots[second]
    slots[first] = slots[second] = -1
    move_to(fit, slots)
    total = 0.0
    for j in range(len(weights)):
        strength = 1 + classes[E, j] ** 2 / max(classes[D, j], fit.scalars[FLOOR])
        weights[j] = classes[FREE, j] * strength * strength
        total += weights[j]
    total /= 1 - _PROPOSE_EMPTY
    proposed = _draw(weights, (uniform(mix(state, cap + 2)) - _PROPOSE_EMPTY) * total)
    if proposed >= 0 and fit.slots[proposed] < 0:
        slots[first], slots[second] = current, partner
        return proposed
    back = weights[current] if current >= 0 else _PROPOSE_EMPTY * total
    forth = weights[proposed] if proposed >= 0 else _PROPOSE_EMPTY * total
    slots[first] = current
    log_ratio = math.log(back / forth) - _open_slot(fit, slots)[2]
    slots[first] = proposed
    empty, factor, log_mass = _open_slot(fit, slots)
    if math.log(uniform(mix(state, cap + 3))) < log_ratio + log_mass:
        slots[second] = _draw(weights, (uniform(state) - empty) / factor)
    else:
        slots[first], slots[second] = current, partner
    return _DONE
