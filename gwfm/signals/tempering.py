"""How far a locus's scores can be taken at their word, when one signal is most of the trait."""

import numpy as np

from gwfm.arrays import Floats
from gwfm.lmm.genotypes import row_squares
from gwfm.lmm.ld import Read
from gwfm.lmm.model import TraitModel
from gwfm.signals.candidates import tagging_doubt
from gwfm.signals.tail import overlap

# No trait is taken to be known better than this, or one wrong call would outweigh everything.
_LEAST_NOISE = 0.02
_WEAKEST_TEMPERED = 0.2
_RIVALS = 8
_LEAST_CHI_SQUARE = 80.0


def tempering(model: TraitModel, rows: Floats, z: Floats, whitened: Read | None = None) -> float:
    """The factor on the scores `z` of unit `rows`, which amounts to adding noise.

    If the rows are not in the model's coordinates, `whitened` gives some of them there.

    What a strong lead leaves of a trait can sit in the few samples that recombine between it and
    the causal variant. Neighbours differ from the lead in those same samples, so the contrasts
    between them are far noisier than the trait as a whole, and would pass for further signals.
    """
    if not len(z):
        return 1.0
    lead = int(np.argmax(np.abs(z).round(3)))
    explained = min(float(z[lead] ** 2 / model.df), 1.0)
    if explained < _WEAKEST_TEMPERED:
        return 1.0
    r = rows @ rows[lead]
    fits = np.square(z - r * z[lead]) / np.where(r * r < 0.9999, 1 - r * r, np.inf)
    rivals = np.argsort(-fits, kind="stable")[:_RIVALS]
    chosen = (whitened or rows.__getitem__)(np.append(lead, rivals))
    contrasts = chosen[1:] - r[rivals, None] * chosen[0]
    residual = model.residual - z[lead] * chosen[0]
    in_samples = model.in_samples(np.vstack([residual, contrasts]))[:, model.present]
    weights = fits[rivals] * (row_squares(contrasts) > 1e-4) + 1e-30
    inflation = max(float(np.average(overlap(in_samples[1:], in_samples[0]), weights=weights)), 1)
    noise = max((1 - explained) * inflation ** tagging_doubt(explained), _LEAST_NOISE)
    noise = max(min(noise, explained * model.df / _LEAST_CHI_SQUARE), 1 - explained, _LEAST_NOISE)
    return float((explained + noise) ** -0.5)
