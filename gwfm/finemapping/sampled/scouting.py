"""A quick look for the likely variants, from both ends, to guide the sampled search."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import sposv

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.ld import RowCache
from gwfm.finemapping.model import Model
from gwfm.finemapping.sampled.chains import new_chains, run_chains
from gwfm.finemapping.sampled.rival_pairs import rival_guide

_FEWEST_SLOTS = 10
_SWEEPS = 4
# A size is worth guiding the tree to if its best configuration is within this log factor of all.
_NOTABLE = 8.0
_RIDGE_BLOCK = 400


@dataclass(frozen=True)
class Scouting:
    guide: Floats  # a rough probability of each class, never 0
    log_best: Floats  # the largest log weight seen, for each size up to the cap
    most_signals: int
    states: Ints  # where each chain ended; it may hold more than the cap


def scout(model: Model, cache: RowCache, cap: int, seed: int) -> Scouting:
    """Run one short chain up from nothing, and one down from a fit of all variants at once.

    The second finds variants whose effects cancel, which nothing smaller than their set points to.
    """
    slots = min(max(cap, _FEWEST_SLOTS), model.n_variants)
    starts = np.full((2, slots), -1)
    largest = np.argsort(-np.abs(_ridge_effects(model, cache)), kind="stable")[:slots]
    # The weakest come first, so they are redrawn while the strongest still hold their places.
    starts[1, : len(largest)] = largest[::-1]
    cache.fetch(largest)
    chains = new_chains(starts, model.n_classes)
    states = run_chains(chains, model, cache, _SWEEPS, seed)
    cache.fetch(chains.slots[chains.slots >= 0])
    rivals = rival_guide(model, cache, chains.slots)
    guide = np.minimum(np.maximum(chains.expected.max(axis=0) / _SWEEPS, rivals) + 1e-9, 1)
    log_best = chains.log_best.max(axis=0)
    largest_notable = (log_best > log_best.max() - _NOTABLE).nonzero()[0].max(initial=0) + 1
    most_signals = max(largest_notable, (states[:, 1:] >= 0).sum(axis=2).max())
    return Scouting(guide, log_best[:cap], int(most_signals), chains.slots)


def _ridge_effects(model: Model, cache: RowCache) -> Floats:
    """(R + I/W)^-1 z, within runs of neighbours so that the cost is linear in the locus's size."""
    effects = []
    for block in np.array_split(np.arange(model.n_classes), -(-model.n_classes // _RIDGE_BLOCK)):
        matrix, z = cache.block(block).astype(np.float32), model.z[block]
        matrix.flat[:: len(block) + 1] += 1 / model.prior_variance
        _, solution, is_indefinite = sposv(matrix.T, z, lower=True)
        effects.append(np.linalg.solve(matrix, z) if is_indefinite else solution)
    return np.concatenate(effects)
