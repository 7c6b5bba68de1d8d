"""The default prior of a locus. docs/calibration.md measures what it delivers."""

import numpy as np

from gwfm.arrays import Floats
from gwfm.finemapping import fitted

ODDS_AT_THRESHOLD = 4.0
_LEAST_UNEXPLAINED = 0.01


def default_gamma(locus_variants: int, genome_variants: int | None) -> float:
    """The prior probability that a variant is causal.

    A trait is taken to have about two dozen causal variants, shared among loci by their number of
    variants. The bounds keep that sensible for a short locus, and for a sparse cross or a file of
    one chromosome, where a single locus is much of the "genome".
    """
    variants = max(locus_variants, 1)
    expected = fitted.CAUSAL_PER_GENOME * variants / genome_variants if genome_variants else 0.0
    return (
        min(max(expected, fitted.FEWEST_CAUSAL_PER_LOCUS), fitted.MOST_CAUSAL_PER_LOCUS) / variants
    )


def default_prior_variance(z: Floats, df: float | None = None) -> float:
    """W, the prior variance of a causal variant's non-centrality: max(40, lead t^2 / 2).

    t measures the lead against the noise that it leaves, as W does. Without `df`, it is z.
    """
    square = float(np.max(np.square(z), initial=0.0))
    if df:
        square /= max(1 - square / df, _LEAST_UNEXPLAINED)
    return max(fitted.SMALLEST_PRIOR_VARIANCE, square / 2)


def log_odds_of_signal(z: float, df: float | None, gamma: float, variance: float) -> float:
    """What to add to a locus's log odds of a signal, if the score `z` is the least significant.

    The threshold allows for the whole genome already. The prior of a signal is raised, where it
    must be, until one variant at the threshold gives ODDS_AT_THRESHOLD, so the two cannot disagree.
    """
    q = z * z / (1 + 1 / variance)
    fit = -df / 2 * np.log1p(-q / df) if df else q / 2
    return max(float(np.log(ODDS_AT_THRESHOLD / gamma) + np.log1p(variance) / 2 - fit), 0.0)
