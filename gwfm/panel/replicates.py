"""Several records of one genotype, reduced to a value and a weight without loss.

Records are y = W a + g(line) + e. Whatever is genetic, marked or not, is the same within a line,
so the contrasts within lines tell only of a and e, and the lines' means hold all the rest.
"""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Floats, Ints

# Weights cost a decomposition of the trait's own. With this little spread they would gain 2%.
_NEGLIGIBLE_SPREAD = 0.15
# A site's variance is pulled towards the typical one by this many degrees of freedom.
_SITE_PRIOR_DF = 20
# Of the variance among lines, this share is taken to be beyond the markers' reach.
_UNMARKED_SHARE = 0.5
# Identical samples can stay apart if there are few, and they differ as much as this in the trait.
_FEW_CLONES = 0.2
_FREE_VARIANCE_SHARE = 0.25


@dataclass(frozen=True)
class LineMeans:
    """`covariates` (lines, c) span the intercept. `weights` is None if all are equal."""

    lines: Ints
    values: Floats
    covariates: Floats
    weights: Floats | None


def must_pool(lines: Ints, samples: Ints, values: Floats) -> bool:
    """Whether the records of different samples with one genotype must be taken as one line's.

    Kinship alone can say that they are alike only by calling the whole trait genetic. That invents
    loci where they are many, or hold copies of one value, and is harmless otherwise.
    """
    _, first, sample = np.unique(samples, return_index=True, return_inverse=True)
    means = np.bincount(sample, values) / np.bincount(sample)
    line = np.unique(lines[first], return_inverse=True)[1]
    spare = len(line) - line.max() - 1
    if not spare:
        return False
    within = np.square(means - (np.bincount(line, means) / np.bincount(line))[line]).sum() / spare
    return bool(spare > _FEW_CLONES * len(line) or within < _FREE_VARIANCE_SHARE * means.var())


def line_means(
    lines: Ints, values: Floats, covariates: Floats, weights: Floats | None, sites: Ints | None
) -> LineMeans:
    """Arrays are by record. `weights` are precisions, and `sites` say where each was grown."""
    distinct, first, line = np.unique(lines, return_index=True, return_inverse=True)
    if sites is not None:
        values = _on_one_scale(values, covariates, sites)
    if len(distinct) == len(lines):
        own = None if weights is None else _normalised(weights[first])
        return LineMeans(distinct, values[first], covariates[first], own)
    precisions = np.ones(len(values)) if weights is None else weights / weights.mean()
    split = _Split.of(line, values, covariates, precisions)
    means = _means_weights(split)
    if weights is None and means.std() < _NEGLIGIBLE_SPREAD * means.mean():
        return LineMeans(distinct, split.values, split.covariates, None)
    return LineMeans(distinct, split.values, split.covariates, _normalised(means))


@dataclass(frozen=True)
class _Split:
    """By line: `values`, `covariates` and summed precisions."""

    values: Floats
    covariates: Floats
    totals: Floats
    error_variance: float

    @classmethod
    def of(cls, line: Ints, values: Floats, covariates: Floats, precisions: Floats) -> _Split:
        """Combinations of covariates that vary mostly within lines are fitted there, and removed.

        The others stay as covariates of the means, where kinship is allowed for.
        """
        roots, totals = np.sqrt(precisions)[:, None], np.bincount(line, precisions).astype(float)
        columns = np.column_stack([np.linalg.qr(covariates * roots)[0] / roots, values])
        means = np.array(
            [np.bincount(line, precisions * column) / totals for column in columns.T]
        ).T
        within = (columns - means[line]) * roots
        shares, directions = np.linalg.eigh(within[:, :-1].T @ within[:, :-1])
        varies = shares > 1e-9
        effects = (
            directions.T @ (within[:, :-1].T @ within[:, -1]) / np.where(varies, shares, np.inf)
        )
        residuals = within[:, -1] - within[:, :-1] @ (directions @ effects)
        df = len(line) - len(totals) - int(varies.sum())
        # A hair above a half, which is common in designs, so that rounding never decides.
        removed = shares > 0.501
        adjusted = means[:, -1] - means[:, :-1] @ (directions[:, removed] @ effects[removed])
        error_variance = float(residuals @ residuals / df) if df > 0 else 0.0
        kept = means[:, :-1] @ directions[:, ~removed]
        return cls(adjusted, kept, totals, error_variance)


def _on_one_scale(values: Floats, covariates: Floats, sites: Ints) -> Floats:
    """Each site's deviations, scaled to a common spread, so that no site outvotes the rest."""
    span = np.linalg.qr(covariates)[0]
    deviations = values - span @ (span.T @ values)
    freedom = np.bincount(sites, 1 - np.vecdot(span, span))
    squares = np.bincount(sites, deviations**2)
    is_known = (freedom >= 1) & (squares > 0)
    if not is_known.any():
        return values
    typical = np.median(squares[is_known] / freedom[is_known])
    spreads = np.sqrt((squares + _SITE_PRIOR_DF * typical) / (freedom + _SITE_PRIOR_DF))[sites]
    return np.asarray(values + deviations * (1 / (spreads * np.mean(1 / spreads)) - 1))


def _means_weights(split: _Split) -> Floats:
    """A mean's variance beside kinship is a line's own, plus the error's over its precision.

    So copies of one value, which show no error, count once.
    """
    fitted = split.covariates @ np.linalg.lstsq(split.covariates, split.values)[0]
    errors = split.error_variance / split.totals
    total = float(np.var(split.values - fitted))
    own = _UNMARKED_SHARE * max(total - errors.mean(), 0.1 * total)
    return np.asarray(1 / (own + errors + 1e-300))


def _normalised(weights: Floats) -> Floats | None:
    """So that the mean variance of the error is 1."""
    relative = weights / weights.max()
    return None if relative.min() > 1 - 1e-9 else np.asarray(relative * np.mean(1 / relative))
