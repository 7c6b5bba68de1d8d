"""The two splits of the founders, each at a position of its own, that together fit a trait best."""

import numpy as np

from gwfm.arrays import Floats

_FIRST_MEMBERS = 400
_LEAST_OWN_SHARE = 0.05


def best_pair(rows: Floats, splits: Floats, residual: Floats, df: int) -> tuple[int, int, float]:
    """Two indices into (positions, splits), and the chi-square that they gain on the best one.

    `rows` are whitened, with each position's effects in turn. One of a good pair fits fairly well
    alone, so only such are tried with all the others.
    """
    width, products = splits.shape[1], rows @ residual.astype(np.float32)
    gram = (rows @ rows.T).reshape(-1, width, len(rows) // width, width)
    own = np.einsum("papb->pab", gram)
    squares = np.vecdot(splits @ own, splits).ravel()
    scales = 1 / np.sqrt(squares + 1e-3 * squares.mean() * (squares < 1e-2 * squares.mean()))
    z = (products.reshape(-1, width) @ splits.T).ravel() * scales
    firsts = np.argsort(-np.abs(z), kind="stable")[:_FIRST_MEMBERS]
    at, which = np.divmod(firsts, len(splits))
    mixed = np.einsum("fa,fapb->fpb", splits[which] * scales[firsts, None], gram[at])
    r = (mixed.reshape(-1, width) @ splits.T).reshape(len(firsts), -1) * scales
    left = np.maximum(1 - r * r, _LEAST_OWN_SHARE)
    fits = np.square(z[firsts, None]) + np.square(z - r * z[firsts, None]) / left
    first, second = np.unravel_index(fits.argmax(), fits.shape)
    best = float(fits[first, second])
    gain = (best - float(z[firsts[0]]) ** 2) * df / max(df - best, 0.01 * df)
    return int(firsts[first]), int(second), gain
