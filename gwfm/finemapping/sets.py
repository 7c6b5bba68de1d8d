"""Rules that choose a rho causal set. Items of equal probability go in or stay out together."""

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.errors import InputError
from gwfm.finemapping.coverage import Coverage, GeneCoverage

_TIED = 1e-6
_ROUNDING = 1e-12
# Multiplications that a brute-force search may take: a few seconds.
_BRUTE_FORCE_EFFORT = 1e10
_SETS_PER_BATCH = 2048
_MOST_OPEN_SETS = 200_000


def rank_groups(probability: Floats, allowed: Flags) -> Ints:
    """Number the allowed items from the most probable, ties alike. The others get -1."""
    order = allowed.nonzero()[0]
    order = order[(-probability[order]).argsort(kind="stable")]
    ranked = probability[order]
    groups = np.full(len(probability), -1)
    groups[order[:1]] = 0
    groups[order[1:]] = (ranked[1:] < ranked[:-1] * (1 - _TIED)).cumsum()
    return groups


def weight_rule_set(weights: Floats, groups: Ints, rho: float) -> Flags:
    """The top items whose weights make up a share rho of the sum (the paper's section 2.8)."""
    running = np.cumsum(np.bincount(groups[groups >= 0], weights[groups >= 0]), dtype=float)
    return _up_to(running, groups, rho * running[-1])


def greedy_set(coverage: Coverage, groups: Ints, target: float) -> Flags:
    """Take groups in order until the target is reached, then drop those that are not needed."""
    chosen = _up_to(coverage.cumulative(groups), groups, target)
    while True:
        all_sizes = np.bincount(groups[chosen])
        numbers = all_sizes.nonzero()[0]
        sizes, remaining = all_sizes[numbers], np.where(chosen, numbers.searchsorted(groups), -1)
        left = coverage.without_each(remaining)
        spare = left >= target - _ROUNDING
        if len(numbers) == 1 or not spare.any():
            return chosen
        # The largest group saves most, and of equals the one that costs least leaves room for more.
        dropped = np.lexsort((left, sizes, spare))[-1]
        chosen &= groups != numbers[dropped]


def smallest_set(coverage: GeneCoverage, probability: Floats, groups: Ints, target: float) -> Flags:
    """The smallest set that reaches the target, and of those the most probable (section 2.7).

    Groups are decided in order. A partial set is given up once it is as large as the best so far,
    or if it cannot reach the target even with every undecided gene, or with the most probable ones
    that it has room for, as a gene adds no more than its own `probability`.
    """
    best = greedy_set(coverage, groups, target)
    best_value = coverage.of_sets(best[None])[0]
    sets = np.zeros((1, len(groups)), bool)
    effort = 0
    for group in range(groups.max() + 1):
        sets = np.concatenate([sets, sets | (groups == group)])
        sets = sets[sets.sum(axis=1) <= best.sum()]
        effort += 2 * len(sets) * coverage.cost_per_set
        if effort > _BRUTE_FORCE_EFFORT or len(sets) > _MOST_OPEN_SETS:
            raise InputError(
                f"a brute-force search for the best {best.sum()} or fewer of "
                f"{np.sum(groups >= 0):,} genes is too large. Use --set-rule greedy, the default."
            )
        sizes, values = sets.sum(axis=1), _in_batches(coverage, sets)
        reached = values >= target - _ROUNDING
        if reached.any():
            winner = np.lexsort((values, -sizes, reached))[-1]
            if (-sizes[winner], values[winner]) > (-best.sum(), best_value):
                best, best_value = sets[winner], values[winner]
        undecided = groups > group
        gains = np.append(0, np.cumsum(np.sort(probability[undecided])[::-1]))
        hope = values + gains[np.clip(best.sum() - sizes, 0, len(gains) - 1)]
        needed = np.where(sizes < best.sum(), target - _ROUNDING, np.inf)
        sets = sets[~reached & (hope >= needed)]
        sets = sets[_in_batches(coverage, sets | undecided) >= target - _ROUNDING]
        if not len(sets):
            break
    return best


def _in_batches(coverage: GeneCoverage, sets: Flags) -> Floats:
    starts = range(0, len(sets), _SETS_PER_BATCH)
    values = [coverage.of_sets(sets[start : start + _SETS_PER_BATCH]) for start in starts]
    return np.concatenate([np.empty(0), *values])


def _up_to(running: Floats, groups: Ints, target: float) -> Flags:
    reached = running >= min(target, running[-1]) - _ROUNDING
    return (groups >= 0) & (groups <= reached.argmax())
