"""Priority sampling of configurations (Duffield, Lund and Thorup 2007).

An item of weight w gets the key w/u, for u uniform, and those with the largest keys are kept. With
tau the largest key left out, an item was kept with probability min(1, w/tau).

Each u is a hash of the seed and of the configuration, not the next number of a stream. So the
sample does not depend on the order of the visits, and a small change in the weights changes only
the few items whose keys lie at tau.
"""

import math
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.weights import inlined_kernel, inner_kernel
from gwfm.random_bits import mix, uniform

_SPACES = 2**31
_GOLDEN = int((math.sqrt(5) - 1) / 2 * _SPACES) | 1
# A little short, so that rounding to single precision never gives 1.
_SPACE = np.float32((1 - 2**-23) / _SPACES)


class Reservoir(NamedTuple):
    """A heap of log keys, smallest first. `places` gives each key's row in the other arrays."""

    keys: Floats
    places: Ints
    log_weights: Floats
    members: Ints


def new_reservoir(capacity: int, width: int) -> Reservoir:
    size = capacity + 1
    return Reservoir(
        np.full(size, -np.inf), np.arange(size), np.empty(size), np.full((size, width), -1)
    )


@inlined_kernel
def spaced_uniform(state: int, index: int) -> np.float32:
    """Uniform if `state` is a hash, and evenly spread over neighbouring indices to cut variance."""
    space = np.int32(np.int32(state) + np.int32(index) * np.int32(_GOLDEN) & _SPACES - 1)
    return (np.float32(space) + np.float32(0.5)) * _SPACE


@inner_kernel
def admit(reservoir: Reservoir, key: float, log_weight: float, prefix: Ints, last: int) -> None:
    """Put the configuration `prefix` + `last` in place of the smallest key."""
    keys, places = reservoir.keys, reservoir.places
    place = places[0]
    at = 0
    while 2 * at + 1 < len(keys):
        child = 2 * at + 1
        if child + 1 < len(keys):
            child += keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[at], places[at] = keys[child], places[child]
        at = child
    keys[at], places[at] = key, place
    reservoir.log_weights[place] = log_weight
    for position in range(reservoir.members.shape[1]):
        reservoir.members[place, position] = prefix[position] if position < len(prefix) else -1
    reservoir.members[place, len(prefix)] = last


@inner_kernel
def batch_key(log_scale: float, total: float, state: int) -> float:
    """The most that `item_key` gives in a batch, so that most batches are never looked into."""
    return log_scale + math.log(total / uniform(mix(state, state)))


@inner_kernel
def item_key(weight: float, u: float, total: float, log_scale: float, limit: float) -> float:
    """The log key of a batch's item, which passes tau with probability min(1, weight/tau).

    A batch lighter than tau is opened with probability total/tau, and then gives up each item
    with probability weight/total. In a heavier batch this is the plain key weight/u.
    """
    return limit if u * total < weight else log_scale + math.log(weight / u)


def merge_samples(
    reservoirs: list[Reservoir], capacity: int, log_total: float
) -> tuple[Ints, Floats]:
    """The `capacity` configurations with the largest keys, and their shares of the known total."""
    keys = np.concatenate([reservoir.keys for reservoir in reservoirs])
    tau = max(float(reservoir.keys[0]) for reservoir in reservoirs)
    if len(keys) > capacity:
        tau = max(tau, np.partition(keys, -capacity - 1)[-capacity - 1])
    kept = [(reservoir, reservoir.places[reservoir.keys > tau]) for reservoir in reservoirs]
    members = np.concatenate([reservoir.members[rows] for reservoir, rows in kept])
    log_weights = np.concatenate([reservoir.log_weights[rows] for reservoir, rows in kept])
    return members, sample_shares(np.exp(log_weights - log_total), log_weights < tau)


def sample_shares(shares: Floats, by_chance: Flags) -> Floats:
    """Those kept for certain have their own shares. The others share what is left equally."""
    # Sorted, since the order in which threads found them would show in the last digit.
    left = max(1 - float(np.sort(shares[~by_chance]).sum()), 0)
    return np.where(by_chance, left / max(int(by_chance.sum()), 1), shares)
