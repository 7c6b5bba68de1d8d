"""The probability that a set holds every causal variant, given that there is a signal.

With s_v the share of variant v that the set holds (Hormozdiari et al. 2015, 2.7, for s of 0 or 1),

    P(set holds all) = sum over C of P(C) prod over v in C of s_v

The sum runs over a sample of the configurations, but each variant's own probability is known much
better than the sample tells. So the sum is multiplied by exp(-sum_v r_v (1 - s_v)), where r_v is
that probability less its value in the sample. This removes most of the sampling error, and with it
the flattery of a set that leaves out whatever the sample happens to lack.
"""

from typing import Protocol

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.finemapping.enumeration import Enumeration
from gwfm.finemapping.model import Model
from gwfm.finemapping.weights import outer_kernel

_SETS_PER_BATCH = 256
# Below this, a gene's expected number of causal variants is its probability, and more precise.
_RARE = 1e-9


class Coverage(Protocol):
    """Sets are made of groups: `groups` numbers each item's group from 0, or is -1 for none."""

    def cumulative(self, groups: Ints) -> Floats:
        """The probability of the groups up to each, in the order of their numbers."""

    def without_each(self, groups: Ints) -> Floats:
        """The probability of all the groups but one, for each."""


def _residuals(result: Enumeration) -> Floats:
    """Each class's expected number of causal variants, less that in the sample."""
    size, width = len(result.expected), result.members.shape[1]
    seen = np.bincount(result.members.ravel() + 1, np.repeat(result.weights, width), size + 1)
    return result.expected - seen[1:]


class VariantCoverage:
    """Sets of whole classes of variants."""

    def __init__(self, result: Enumeration) -> None:
        self._columns = np.ascontiguousarray(result.members.T)
        self._weights = result.weights
        self._residuals = _residuals(result)

    def cumulative(self, groups: Ints) -> Floats:
        count = groups.max() + 1
        groups = np.where(groups < 0, count, groups)
        complete_at = np.append(groups, 0)[self._columns].max(axis=0)
        held = np.cumsum(np.bincount(complete_at, self._weights, count + 1))
        inside = np.cumsum(np.bincount(groups, self._residuals, count + 1))
        return np.asarray(np.minimum(held * np.exp(inside - inside[-1]), 1)[:-1])

    def without_each(self, groups: Ints) -> Floats:
        count = groups.max() + 1
        of_member = np.append(groups, count)[self._columns]
        inside = of_member.min(axis=0) >= 0
        of_member, weights = np.sort(of_member[:, inside], axis=0), self._weights[inside]
        first_of_group = np.diff(of_member, axis=0, prepend=-1) > 0
        lost = np.bincount(of_member.ravel(), (first_of_group * weights).ravel(), count + 1)
        residuals = np.bincount(groups + 1, self._residuals, count + 1)
        return np.asarray((weights.sum() - lost[:count]) * np.exp(-residuals[0] - residuals[1:]))


class GeneCoverage:
    """Sets of genes, where `shares` (variants, genes) divides each variant among them.

    The members of a configuration are rewritten as units: a class with a number of copies.
    """

    def __init__(self, result: Enumeration, model: Model, shares: Floats) -> None:
        self._weights = result.weights
        self._members, classes, self._copies = _as_units(result.members)
        by_class = np.argsort(model.class_of, kind="stable")
        by_class = by_class[np.isin(model.class_of[by_class], classes)]
        self._starts = np.searchsorted(model.class_of[by_class], classes)
        self._sizes = model.sizes[classes].astype(np.int64)
        self._shares = np.asarray(shares[by_class], np.float64)
        residuals = _residuals(result)
        per_variant = np.stack([model.per_variant(result.expected), model.per_variant(residuals)])
        self._expected, self._residuals = per_variant @ shares
        self._total_residual = float(residuals.sum())

    @property
    def cost_per_set(self) -> int:
        return self._members.size + self._shares.size // 16

    def gene_probability(self) -> Floats:
        """The probability that each gene holds at least one causal variant."""
        none = self._held(1 - self._shares)
        some, seen = self._weights.sum() - none, self._expected - self._residuals
        # The slope of "any" on the number held, in the sample, if that number is 0, 1 or 2.
        variance = seen * (1 - seen) + 2 * (seen - some)
        slope = np.divide(seen * none, variance, out=none.copy(), where=variance > _RARE)
        some += slope.clip(0, 1) * self._residuals
        bounded = np.clip(some, self._expected / self._members.shape[1], self._expected)
        return np.asarray(np.where(self._expected < _RARE, self._expected, bounded.clip(max=1)))

    def of_sets(self, sets: Flags) -> Floats:
        """The probability of each row of `sets` (sets, genes)."""
        return self._corrected(self._shares @ sets.T, sets @ self._residuals)

    def cumulative(self, groups: Ints) -> Floats:
        shares, residuals = self._grouped(groups)
        return self._corrected(np.cumsum(shares, axis=1), np.cumsum(residuals))

    def without_each(self, groups: Ints) -> Floats:
        shares, residuals = self._grouped(groups)
        others = shares.sum(axis=1, keepdims=True) - shares
        return self._corrected(others, residuals.sum() - residuals)

    def _grouped(self, groups: Ints) -> tuple[Floats, Floats]:
        order = np.argsort(groups, kind="stable")
        order = order[groups[order] >= 0]
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        shares, residuals = self._shares.take(order, axis=1), self._residuals[order]
        if len(starts) == len(order):
            return shares, residuals
        return np.add.reduceat(shares, starts, axis=1), np.add.reduceat(residuals, starts)

    def _corrected(self, held_shares: Floats, residuals: Floats) -> Floats:
        held: Floats = self._held(held_shares) * np.exp(residuals - self._total_residual)
        return held.clip(0, 1)

    def _held(self, held_shares: Floats) -> Floats:
        held = np.zeros(held_shares.shape[1])
        rows = len(self._copies) + self._copies.max() + 1
        _add_products(
            np.ascontiguousarray(held_shares),
            self._starts,
            self._sizes,
            self._copies,
            self._members,
            self._weights,
            np.empty((rows, min(len(held), _SETS_PER_BATCH))),
            held,
        )
        return held


def _as_units(members: Ints) -> tuple[Ints, Ints, Ints]:
    """Configurations as unit numbers (-1 for none), and each unit's class and number of copies."""
    ordered = np.sort(members, axis=1)
    width = ordered.shape[1]
    codes = ordered * width
    for position in range(1, width):
        repeats = (ordered[:, position] == ordered[:, position - 1]) & (ordered[:, position] >= 0)
        codes[repeats, position] = codes[repeats, position - 1] + 1
        codes[repeats, position - 1] = -width
    present = np.bincount(codes.ravel() + width)[width:] > 0
    numbers = np.append(np.full(width, -1), np.cumsum(present) - 1)
    classes, extra_copies = np.divmod(np.flatnonzero(present), width)
    return numbers[codes + width], classes, extra_copies + 1


@outer_kernel
def _add_products(
    shares: Floats,
    starts: Ints,
    sizes: Ints,
    copies: Ints,
    members: Ints,
    weights: Floats,
    scratch: Floats,
    held: Floats,
) -> None:
    """held[set] += sum over configurations of weight x the chance that the set holds each unit.

    For t copies of a class that chance is the mean product of shares over its subsets of size t.
    """
    n_units, batch = len(copies), scratch.shape[1]
    means, product = scratch[n_units:], scratch[-1]
    for first in range(0, len(held), batch):
        total = held[first : first + batch]
        for unit in range(n_units):
            for size in range(copies[unit] + 1):
                for j in range(len(total)):
                    means[size, j] = size == 0
            for seen in range(1, sizes[unit] + 1):
                row = shares[starts[unit] + seen - 1, first:]
                for size in range(min(seen, copies[unit]), 0, -1):
                    mean, smaller, part = means[size], means[size - 1], size / seen
                    for j in range(len(total)):
                        mean[j] += part * (row[j] * smaller[j] - mean[j])
            for j in range(len(total)):
                scratch[unit, j] = means[copies[unit], j]
        for configuration in range(len(members)):
            for j in range(len(total)):
                product[j] = weights[configuration]
            for position in range(members.shape[1]):
                if members[configuration, position] >= 0:
                    chance = scratch[members[configuration, position]]
                    for j in range(len(total)):
                        product[j] *= chance[j]
            for j in range(len(total)):
                total[j] += product[j]
