"""The whitened LD of a locus, from its variants a piece at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.lapack import eigendecompose
from gwfm.lmm.model import TraitModel

MOST_HELD_CELLS = 2**27
"""Of a locus's whitened rows. Beyond that only their products are kept, if those are smaller."""
_SAMPLES_FOR_A_VARIANT = 8

Read = Callable[[Ints], Floats]


@dataclass(frozen=True)
class WhitenedVariants:
    """Those that are `usable` have the scores `z`, and the LD of the unit `rows`.

    `whitened` gives some of them, by their number among the usable, in the model's coordinates.
    """

    usable: Flags
    z: Floats
    rows: Floats
    whitened: Read


def whiten_variants(model: TraitModel, pieces: Sequence[Ints], read: Read) -> WhitenedVariants:
    """`pieces` count the variants from 0, and `read` gives them centred."""
    m, n = sum(map(len, pieces)), len(model.residual)
    is_held = m * n <= MOST_HELD_CELLS or n < _SAMPLES_FOR_A_VARIANT * m
    held = np.empty((m, n), np.float32) if is_held else np.zeros((m, m))
    usable, z, count = np.zeros(m, bool), np.empty(m), 0
    for number, piece in enumerate(pieces):
        rows, usable[piece] = model.whiten(read(piece))
        rows = rows[usable[piece]]
        own = slice(count, count := count + len(rows))
        # Summed row by row, identical variants get identical scores, as BLAS does not promise.
        z[own] = np.einsum("vs,s->v", rows, model.residual)
        if is_held:
            held[own] = rows
        elif len(rows):
            probes = model.in_samples(rows)
            products = [probes @ read(each[usable[each]]).T for each in pieces[: number + 1]]
            held[own, :count] = np.hstack(products)
    if is_held:
        return WhitenedVariants(usable, z[:count], held[:count], lambda chosen: held[chosen])
    numbers = np.flatnonzero(usable)
    rows = _factor(held[:count, :count])
    return WhitenedVariants(usable, z[:count], rows, lambda at: model.whiten(read(numbers[at]))[0])


def _factor(products: Floats) -> Floats:
    """Unit rows with the correlations whose lower triangle is `products`, by column scales."""
    if not len(products):
        return np.empty((0, 0), np.float32)
    values, vectors = eigendecompose(products / np.diagonal(products))
    rows = vectors[values > 0].T * np.sqrt(values[values > 0])
    return np.ascontiguousarray(rows / np.sqrt(row_squares(rows))[:, None], np.float32)
