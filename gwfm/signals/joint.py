"""Each of a trait's signals, tested again given all the others."""

from collections.abc import Sequence

import numpy as np

from gwfm.arrays import Floats
from gwfm.lmm.model import COLLINEAR, TraitModel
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
