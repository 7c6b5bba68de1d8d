"""Sampled enumeration over a tree of configurations.

A configuration's parent is itself without its weakest member: the one with the smallest t^2 in the
joint fit, counting its prior and what the scout thought of it. Level by level, each kept parent is
extended by every class, and all its children are added to the totals. A sample of the children,
each weighted by the inverse of its chance, become the next parents. The totals are unbiased, and
exact once the sample is the level.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping.enumeration import Enumeration, pool_totals
from gwfm.finemapping.fit import new_fit
from gwfm.finemapping.ld import RowCache
from gwfm.finemapping.model import Model
from gwfm.finemapping.reservoir import sample_shares
from gwfm.finemapping.sampled.level import (
    REPLICATES,
    Children,
    Parents,
    certain_parents,
    descend,
    tie_breaks,
    weigh_level,
)
from gwfm.finemapping.sampled.scouting import Scouting
from gwfm.finemapping.sampled.thinning import GUIDE, ROOT, WEIGHT, Drawn, draw, scale_to_draw

_BUDGET_PER_SHARE = 4
_LEANEST_LEVEL = 8


@dataclass(frozen=True)
class Tree:
    enumeration: Enumeration
    log_best: float  # at least the log weight of the heaviest configuration seen


class _Sample(NamedTuple):
    """A level's children, drawn by their weight as a share of the total so far."""

    parents: Ints
    drawn: Drawn
    log_total: float


def grow_tree(
    model: Model,
    cache: RowCache,
    cap: int,
    scouting: Scouting,
    *,
    budget: int,
    keep: int,
    seed: int,
) -> Tree:
    """Search with about `budget` parents a level, and keep a sample of `keep` or fewer."""
    size, guide, spare = model.n_classes, scouting.guide.astype(np.float32), None
    # Counting the guide gives a minor mode the ancestors of the main one, which are surely kept.
    bias = 2 * np.log(model.odds * scouting.guide) + tie_breaks(size)
    fit, parents = new_fit(model, cache, cap), certain_parents(np.empty((1, 0), np.int64), seed)
    sums, log_scales = np.zeros((cap, 1 + REPLICATES, size + 1)), np.full(cap, -np.inf)
    samples, log_best, log_heaviest, log_total = [], -math.inf, -math.inf, -math.inf
    for depth in range(cap):
        fit = fit._replace(rows=cache.rows)
        children, log_scale, log_best_here = weigh_level(fit, parents, bias, sums[depth], spare)
        spare = children.roots if spare is None or len(children.roots) > len(spare) else spare
        log_scales[depth], total = log_scale, sums[depth, 0, -1]
        if not (0 < total < math.inf and math.isfinite(log_scale)):
            break
        log_level = log_scale + math.log(total)
        log_best, log_heaviest = max(log_best, log_best_here), max(log_heaviest, log_level)
        log_total = float(np.logaddexp(log_total, log_level))
        factors = np.zeros((3, len(children.factors)))
        factors[WEIGHT] = children.factors * (keep * math.exp(log_scale - log_total))
        drawn = draw(children.roots, guide, factors, parents.states[1], keep)
        samples.append(_Sample(parents.members, drawn, log_total))
        if depth + 1 == cap:
            break
        # A light level may yet have heavy descendants, so the search always goes on to the cap.
        share = min(_BUDGET_PER_SHARE * math.exp(log_level - log_heaviest), 1.0)
        heavy = max(budget * share, budget / _LEANEST_LEVEL)
        likely = budget / 2 if depth < scouting.most_signals else 0.0
        parents = _next_parents(parents, children, guide, heavy, likely)
        cache.fetch(parents.members[:, -1])
    return Tree(_summarise(log_scales, sums, samples, keep, scouting), log_best)


def _next_parents(
    parents: Parents, children: Children, guide: Floats, heavy: float, likely: float
) -> Parents:
    """Draw about `heavy` children by the root of their weight, and `likely` by the scout's guide.

    The second kind is for variants that act only jointly, whose ancestors are light.
    """
    roots, count = children.roots, len(children.roots)
    factors = np.zeros((3, count))
    kinds = (ROOT, np.sqrt(children.factors), heavy), (GUIDE, parents.guides, likely)
    for kind, of_rows, wanted in kinds:
        if wanted:
            scale = scale_to_draw(wanted, roots, guide, kind, of_rows, np.empty((2, count)))
            factors[kind] = of_rows * scale
    return descend(parents, draw(roots, guide, factors, parents.states[0], heavy + likely), guide)


def _summarise(
    log_scales: Floats, sums: Floats, samples: list[_Sample], keep: int, scouting: Scouting
) -> Enumeration:
    levels = sums[:, :, -1]
    log_odds, expected, counts = pool_totals(log_scales, sums[:, 0, :-1], np.diag(levels[:, 0]))
    factors = np.exp(log_scales - log_odds)
    by_class = (factors @ sums.reshape(len(sums), -1)).reshape(sums.shape[1:])[1:]
    changes = np.concatenate([by_class[:, :-1], levels[:, 1:].T * factors], axis=1)
    # A probability is a ratio, so a change that it shares with the total is no error.
    errors = changes - by_class[:, -1:] * np.concatenate([expected, counts])
    error = math.sqrt(np.square(errors).sum(axis=0).max() / REPLICATES)
    # A level cannot weigh less than one configuration of its size that the scout saw.
    seen = np.exp(np.minimum(scouting.log_best - log_odds, 0))
    error = max(error, float((seen - counts).max()))
    members, scores = _thinned(samples, len(sums), log_odds)
    weights = sample_shares(scores / keep, scores < 1)
    return Enumeration(log_odds, expected, counts, members, weights, "sampled", error)


def _thinned(samples: list[_Sample], cap: int, log_total: float) -> tuple[Ints, Floats]:
    """The configurations that would have been drawn had the total been known, and their scores."""
    all_members, all_scores = [], []
    for depth, (parents, drawn, log_total_then) in enumerate(samples):
        scores = drawn.scores * math.exp(log_total_then - log_total)
        kept = (drawn.u < scores).nonzero()[0]
        members = np.full((len(kept), cap), -1)
        members[:, :depth], members[:, depth] = parents[drawn.rows[kept]], drawn.columns[kept]
        all_members.append(members)
        all_scores.append(scores[kept])
    return np.concatenate(all_members), np.concatenate(all_scores)
