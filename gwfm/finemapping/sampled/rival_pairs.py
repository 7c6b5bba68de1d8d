"""Other pairs of variants that could do the work of two correlated ones.

Two linked variants often stand for one effect that neither tags alone, and then a different pair
may fit as well. Chains seldom find it: they would have to drop both and guess one of the others.
"""

import math
import sys

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.fit import Fit, new_fit
from gwfm.finemapping.ld import RowCache
from gwfm.finemapping.model import Model
from gwfm.finemapping.sampled.level import REPLICATES, certain_parents, tie_breaks, weigh_level

_LINKED_R2 = 0.1
_MOST_PAIRS = 3
_FIRST_MEMBERS = 128
# Added to a member's t^2, so that it is never the weakest and every addition is a child.
_NEVER_WEAKEST = 1e9
_HOPELESS = 50.0


def rival_guide(model: Model, cache: RowCache, states: Ints) -> Floats:
    """For each class, its largest probability as one of a pair that replaces a linked pair."""
    guide = np.zeros(model.n_classes)
    for kept in _without_linked_pairs(cache, states):
        np.maximum(guide, _pair_probability(model, cache, np.array(kept, np.int64)), out=guide)
    return guide


def _without_linked_pairs(cache: RowCache, states: Ints) -> list[tuple[int, ...]]:
    """What each state keeps when it loses two linked members, the most tightly linked first."""
    r2_of: dict[tuple[int, ...], float] = {}
    for state in states.tolist():
        members = sorted(member for member in state if member >= 0)
        r2 = np.square(cache.block(np.array(members))).tolist()
        for last in range(len(members)):
            for first in range(last):
                if r2[first][last] > _LINKED_R2:
                    kept = (*members[:first], *members[first + 1 : last], *members[last + 1 :])
                    r2_of[kept] = r2[first][last]
    return sorted(r2_of, key=lambda kept: -r2_of[kept])[:_MOST_PAIRS]


def _pair_probability(model: Model, cache: RowCache, kept: Ints) -> Floats:
    """Each class's probability of being in a pair that joins `kept`, and not a lone variant."""
    fit, bias = new_fit(model, cache, len(kept) + 1), tie_breaks(model.n_classes)
    bias[kept] = _NEVER_WEAKEST
    alone, log_alone = _weigh(fit, kept[None], bias)
    alone[kept] = 0
    firsts = np.sort(np.argsort(-alone, kind="stable")[:_FIRST_MEMBERS])
    firsts = firsts[alone[firsts] > 0]
    cache.fetch(firsts)
    parents = np.column_stack([np.tile(kept, (len(firsts), 1)), firsts])
    paired, log_paired = _weigh(fit._replace(rows=cache.rows), parents, bias)
    paired[kept] = 0
    return paired / (1 + math.exp(min(log_alone - log_paired, _HOPELESS)))


def _weigh(fit: Fit, parents: Ints, bias: Floats) -> tuple[Floats, float]:
    """The share of the parents' children that each class is in, and their log weight."""
    sums = np.zeros((1 + REPLICATES, len(bias) + 1))
    _, log_scale, _ = weigh_level(fit, certain_parents(parents), bias, sums)
    total = float(sums[0, -1])
    if not 0 < total < math.inf:
        return np.zeros(len(bias)), -sys.float_info.max
    return sums[0, :-1] / total, log_scale + math.log(total)
