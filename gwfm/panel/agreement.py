"""Whether a kinship matrix made elsewhere describes these samples."""

import numpy as np

from gwfm.arrays import Floats

# Between pairs less related than this, a wrong order neither shows nor does harm.
_LEAST_KINSHIP = 0.08
_STANDARD_ERRORS = 4


def confirmed_share(supplied: Floats, standardised: Floats) -> float:
    """An upper bound on how much of the closest pairs' kinship the variants (m, n) bear out.

    It is about 1 for a sound matrix on any scale, and 0 for one in another order.
    """
    theirs, ours = _centred(supplied), _centred(standardised.T @ standardised)
    np.fill_diagonal(theirs, -np.inf)
    everyone, closest = np.arange(len(theirs)), theirs.argmax(axis=1)
    claimed, seen = theirs[everyone, closest], ours[everyone, closest]
    close = claimed > _LEAST_KINSHIP
    if close.sum() < 10:
        return np.inf
    error = _STANDARD_ERRORS * seen[close].std() / np.sqrt(close.sum())
    return float((seen[close].mean() + error) / claimed[close].mean())


def _centred(matrix: Floats) -> Floats:
    """Without the means of its rows and columns, and with a mean diagonal of 1."""
    means = matrix.mean(axis=0, dtype=np.float64)
    centred = matrix - means - means[:, None] + means.mean()
    return np.asarray(centred / max(np.diagonal(centred).mean(), 1e-30))
