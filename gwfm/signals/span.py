"""How far a locus reaches from its lead variant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwfm.arrays import Floats, Ints
from gwfm.finemapping import fitted

_MIN_R2 = 0.25
# Unlinked variants reach this chi-square with the lead about once in twenty million tries.
_CHANCE_CHI_SQUARE = 30.0
# The run of uncorrelated markers that ends a locus, and the padding beyond its last correlated one.
# Both grow with the density of the panel.
_MIN_GAP = 100
_GAPS_IN_GENOME = 1000
_MIN_PADDING = 20
_PADDINGS_IN_GAP = 8
# A variant elsewhere rivals the lead if it fits within this much chi-square of it: about 1 in 20.
_RIVAL_MARGIN = 6.0
_RIVALS_KEPT = 5
# Shares of the trait that a signal explains.
_MAJOR_FROM, _LONGEST_SHADOW_FROM = 0.1, 0.3


@dataclass(frozen=True)
class Span:
    """The rows that a signal spans, and those beyond them that could be its source too."""

    first: int
    last: int
    rivals: tuple[int, ...]


def span_of(
    lead: int, rows: Ints, r2: Floats, z: Floats, reach: Floats, df: int, n_tested: int
) -> Span:
    """`rows` are the tested ones of its chromosome, and `r2` is every row's with the lead.

    `z` and `reach` are the screen's when the lead was chosen. A poor tag of a major effect is
    not in LD with all that its causal variant is, so the peak's other significant variants count as
    linked too.
    """
    is_major = z[lead] ** 2 >= _MAJOR_FROM * df
    ties = np.maximum(r2[rows], (z[rows] / z[lead]) ** 2 * (is_major & (reach[rows] >= 1)))
    first, last = rows[list(span(ties, int(np.searchsorted(rows, lead)), df, n_tested))]
    linked = np.flatnonzero(r2 > correlated_r2(df))
    outside = linked[(linked < first) | (linked > last)]
    fits = z[outside] ** 2
    best = np.argsort(-fits, kind="stable")[:_RIVALS_KEPT]
    rivals = outside[best][fits[best] > z[lead] ** 2 - _RIVAL_MARGIN]
    return Span(int(first), int(last), tuple(rivals.tolist()))


def bridged(spans: Sequence[Span], explained: Sequence[float], n_tested: int) -> list[Span]:
    """One chromosome's spans, with those near a major signal stretched to meet its own.

    What its lead misses of a large effect shows along the chromosome, far beyond the lead's LD, and
    cannot be told from a second gene there. In one locus, the set allows for both.
    """
    spans = list(spans)
    for major, share in enumerate(explained):
        if share < _MAJOR_FROM:
            continue
        reach = fitted.SHADOW_GAPS * marker_gap(n_tested) * min(share / _LONGEST_SHADOW_FROM, 1)
        first, last = spans[major].first, spans[major].last
        for index, other in enumerate(spans):
            if last < other.first <= last + reach:
                spans[index] = replace(other, first=last)
            elif first - reach <= other.last < first:
                spans[index] = replace(other, last=first)
    return spans


def marker_gap(genome_variants: int) -> int:
    return max(_MIN_GAP, genome_variants // _GAPS_IN_GENOME)


def correlated_r2(df: int) -> float:
    """The r^2 above which two variants count as linked, and not alike by chance."""
    return max(_MIN_R2, _CHANCE_CHI_SQUARE / (df + _CHANCE_CHI_SQUARE))


def span(r2: Floats, lead: int, df: int, genome_variants: int) -> tuple[int, int]:
    """The first and last index of the locus, given one chromosome's whitened r^2 with the lead."""
    gap = marker_gap(genome_variants)
    padding = max(_MIN_PADDING, gap // _PADDINGS_IN_GAP)
    linked = np.union1d(np.flatnonzero(r2 > correlated_r2(df)), [lead])
    runs = np.split(linked, np.flatnonzero(np.diff(linked) > gap) + 1)
    run = next(run for run in runs if run[-1] >= lead)
    return max(int(run[0]) - padding, 0), min(int(run[-1]) + padding, len(r2) - 1)
