"""Each of a trait's signals, tested again given all the others."""

from collections.abc import Sequence

import numpy as np

from gwfm.arrays import Flags, Floats, Ints
from gwfm.lmm.model import COLLINEAR, RotatedTrait, TraitModel
from gwfm.lmm.reml import Likelihood
from gwfm.lmm.wald import log_p
from gwfm.signals.candidates import Candidate


def joint_log_p(model: TraitModel, units: Floats, signals: Sequence[Candidate]) -> Floats:
    """`units` are the signals' codes, whitened by a `model` that has none of them."""
    rows = units.astype(float)
    inverse = np.linalg.inv(rows @ rows.T + 1e-9 * np.eye(len(rows)))
    z = rows @ model.residual
    effects, df = inverse @ z, model.df - len(rows)
    variance = max(model.df - z @ effects, COLLINEAR * model.df) / df
    discounts, log_weights = np.array([(s.discount, s.log_weight) for s in signals]).T
    t = np.sqrt(discounts * effects**2 / (np.diagonal(inverse) * variance))
    return np.asarray(log_p(t, df) - log_weights)


def above_background(
    trait: RotatedTrait, signals: Sequence[Candidate], chromosomes: Ints, threshold: float
) -> tuple[Flags, float]:
    """Which signals stay significant with their own chromosome in the kinship, and the h with them.

    A chromosome that is left out has no polygenic background, so its many small effects pass for
    further signals and blur the place of a large one. These loci can afford that background.
    """
    likelihood, h = Likelihood(trait), None
    codes = np.array([signal.code for signal in signals]).reshape(-1, len(trait.values))
    rotated, kept = trait.basis.rotate(codes), np.ones(len(signals), bool)
    while True:
        h = likelihood.fit(rotated[kept], h)
        if not kept.any():
            return kept, h
        model, indices = TraitModel.of(trait, h), np.flatnonzero(kept)
        units = model.whiten_rotated(rotated[kept])[0]
        strengths = joint_log_p(model, units, [signals[index] for index in indices.tolist()])
        failing = indices[np.argsort(-strengths)][: np.sum(strengths > np.log(threshold))]
        if not len(failing):
            return kept, h
        # Linked signals hide each other, so only the weakest of a chromosome goes at once.
        kept[failing[np.unique(chromosomes[failing], return_index=True)[1]]] = False
