"""The kinds of site in a trial, such as hot and cool, between which lines change rank most."""

import numpy as np

from gwfm.arrays import Flags, Floats, Ints

_MOST_AXES = 3


def split_sites(lines: Ints, sites: Ints, values: Floats, covariates: Floats) -> list[Flags]:
    """The records of each kind of site, or no kinds if too few lines are grown at several sites.

    The kinds are the two signs of each leading axis of the interaction of lines with sites, as in
    an AMMI analysis. They are found from the trait alone, so they favour no variant.
    """
    line, site = (np.unique(labels, return_inverse=True)[1] for labels in (lines, sites))
    shape = (line.max() + 1, site.max() + 1)
    cells = np.ravel_multi_index((line, site), shape)
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    is_grown = counts > 0
    if np.mean(is_grown.sum(axis=1) > 1) < 0.5:
        return []
    span = np.linalg.qr(covariates)[0]
    deviations = values - span @ (span.T @ values)
    means = np.bincount(cells, deviations, counts.size).reshape(shape) / np.maximum(counts, 1)
    means /= np.sqrt(np.square(means).sum(axis=0) / is_grown.sum(axis=0)) + 1e-100
    overall = means.sum(axis=1, keepdims=True) / is_grown.sum(axis=1, keepdims=True)
    interaction = (means - overall) * is_grown
    sizes, axes = np.linalg.eigh(interaction.T @ interaction)
    # With k sites there are k - 1 axes. Those of less than average size are mostly error.
    is_large = (sizes >= 0.999 * sizes.sum() / (len(sizes) - 1)) & (sizes > 1e-9)
    signs = axes[:, is_large][:, ::-1][:, :_MOST_AXES].T > 0
    kinds = dict.fromkeys(
        tuple(own) for sign in signs for own in (sign == sign[0], sign != sign[0])
    )
    return [np.array(kind)[site] for kind in kinds if any(kind) and not all(kind)]
