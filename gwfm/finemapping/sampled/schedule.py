"""Sampled enumeration with an error estimate: trees while they suffice, and then chains."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gwfm.arrays import Ints
from gwfm.finemapping.enumeration import Enumeration
from gwfm.finemapping.ld import RowCache
from gwfm.finemapping.model import Model
from gwfm.finemapping.sampled.chains import Chains, new_chains, run_chains
from gwfm.finemapping.sampled.scouting import Scouting, scout
from gwfm.finemapping.sampled.tree import grow_tree

# A tree's errors have heavy tails, as one rare parent can stand for much.
_TREE_TARGET, _CHAIN_TARGET = 0.001, 0.002
# A tree that cannot grow further, but is this good, is not worth the cost of chains.
_TOLERABLE_ERROR = 0.003
# Chains ask for many rows, a few at a time, which is slower than one product up to this size.
_WHOLE_MATRIX_FOR_CHAINS = 6000
_FIRST_BUDGET = 400
# With so many, a minor mode can be spread too thin for the first budget to meet it at all.
_MANY_SIGNALS = 5
_BUDGET_GROWTH = (4, 16)
_KEPT_PER_PARENT = 25
_MOST_KEPT = 16_000
# Limits on effort, in children weighed: for one level of a tree, and for all the chains.
_TREE_EFFORT = 8e6
_CHAIN_EFFORT = 4e8
_LEAST_COST = 100
# A tree that saw nothing within this log factor of the scout's best has missed a mode.
_MISSED_MODE = 1.0
# With more signals than this, a larger tree seldom finds the mode that a small one missed.
_MOST_SIGNALS_FOR_TREES = 6
_CHAINS = 16
_BURN_IN_ROUNDS = 3
_BURN_IN_SWEEPS = 8
_FIRST_SWEEPS = 64
_MOST_SWEEPS = 4096
# A chain whose best log weight is this far behind the leader's is stuck in a mode of no weight.
_STUCK = 10.0


def sample_configurations(
    model: Model, cache: RowCache, cap: int, seed: int, will_discard: Callable[[Enumeration], bool]
) -> Enumeration:
    """Refine until the error is small, or it is clear that the caller will discard it."""
    scouting = scout(model, cache, cap, seed)
    budget, most = _FIRST_BUDGET, int(_TREE_EFFORT / max(model.n_classes, _LEAST_COST))
    if _MANY_SIGNALS <= scouting.most_signals <= cap <= _MOST_SIGNALS_FOR_TREES:
        budget = max(min(_BUDGET_GROWTH[0] * budget, most), budget)
    while True:
        keep = min(_KEPT_PER_PARENT * budget, _MOST_KEPT)
        grown = grow_tree(model, cache, cap, scouting, budget=budget, keep=keep, seed=seed)
        tree, missed = grown.enumeration, scouting.log_best.max() > grown.log_best + _MISSED_MODE
        if will_discard(tree) or (tree.error <= _TREE_TARGET and not missed):
            return tree
        # On real LD, the error falls about as fast as the budget grows.
        needed = math.inf if missed else 1.5 * tree.error / _TREE_TARGET
        growth = 2 ** math.ceil(math.log2(np.clip(needed, *_BUDGET_GROWTH)))
        last, budget = budget, min(budget * growth, most)
        # A small step is worth taking if it may spare the chains, which are slower and rougher.
        least = 2 if tree.error > _TOLERABLE_ERROR and not missed else _BUDGET_GROWTH[0]
        if budget < least * last or (missed and cap > _MOST_SIGNALS_FOR_TREES):
            break
        scouting = replace(scouting, guide=np.maximum(scouting.guide, tree.expected.clip(max=1)))
    if tree.error <= _TOLERABLE_ERROR and not missed:
        return tree
    if model.n_classes <= _WHOLE_MATRIX_FOR_CHAINS:
        cache.fill()
    chains = _run_to_precision(model, cache, _starts(tree, scouting, seed), seed, will_discard)
    agree = np.abs(chains.expected - tree.expected).max() <= 4 * (tree.error + chains.error)
    return tree if agree and not missed and tree.error < chains.error else chains


def _starts(tree: Enumeration, scouting: Scouting, seed: int) -> Ints:
    """Draws from the tree, and the scout's last states as far as they fit."""
    points = np.random.default_rng(seed).random(_CHAINS) * tree.weights.sum()
    starts: Ints = tree.members[np.searchsorted(np.cumsum(tree.weights), points)]
    cap = starts.shape[1]
    for chain, state in enumerate(scouting.states):
        likely = np.where(state >= 0, scouting.guide[state], -1)
        starts[chain] = state[np.argsort(-likely, kind="stable")[:cap]]
    return starts


def _run_to_precision(
    model: Model,
    cache: RowCache,
    starts: Ints,
    seed: int,
    will_discard: Callable[[Enumeration], bool],
) -> Enumeration:
    chains = new_chains(starts, model.n_classes)
    for _ in range(_BURN_IN_ROUNDS):
        run_chains(chains, model, cache, _BURN_IN_SWEEPS, seed)
        rough = _summarise(model, chains, chains.slots[:, None])
        best = chains.log_best.max(axis=1)
        chains.slots[best < best.max() - _STUCK] = chains.slots[best.argmax()]
        chains.expected[:] = chains.counts[:] = 0
    if will_discard(rough):
        return replace(rough, error=1.0)
    most = min(_CHAIN_EFFORT / (2 * starts.size * model.n_classes), _MOST_SWEEPS)
    states = run_chains(chains, model, cache, _FIRST_SWEEPS, seed)
    while True:
        result, sweeps = _summarise(model, chains, states), states.shape[1]
        if result.error <= _CHAIN_TARGET or 2 * sweeps > most or will_discard(result):
            return result
        states = np.concatenate([states, run_chains(chains, model, cache, sweeps, seed)], axis=1)


def _summarise(model: Model, chains: Chains, states: Ints) -> Enumeration:
    """Average the chains. Their spread gives the standard error."""
    n_chains, sweeps, cap = states.shape
    steps = chains.counts.sum(axis=1, keepdims=True)
    expected, counts = chains.expected * cap / steps, chains.counts[:, 1:] / steps
    spread = max(expected.std(axis=0, ddof=1).max(), counts.std(axis=0, ddof=1).max())
    members = states[:, :: -(-n_chains * sweeps // _MOST_KEPT)].reshape(-1, cap)
    # The chains never leave the locus empty, but the weight of the single variants is known.
    with np.errstate(divide="ignore"):
        log_share_of_singles = np.log(counts[:, 0].mean())
    return Enumeration(
        log_signal_odds=float(model.log_weight_of_singles() - log_share_of_singles),
        expected=expected.mean(axis=0),
        counts=counts.mean(axis=0),
        members=members,
        weights=np.full(len(members), 1 / len(members)),
        method="sampled",
        error=float(spread / np.sqrt(n_chains)),
    )
