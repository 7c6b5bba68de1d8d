"""Modes of inheritance. A variant with dosage x is coded a x + d (1 - |x - 1|)."""

from dataclasses import dataclass

import numpy as np

from gwfm.arrays import Flags, Floats
from gwfm.lmm.genotypes import heterozygosity

CODINGS = np.array([[1.0, 0.0], [1.0, 1.0], [1.0, -1.0], [0.0, 1.0]])
"""(a, d) of the modes tested: additive, the effect allele dominant or recessive, overdominant."""
# Each mode's threshold as a share of the additive one. The additive test finds most effects in an
# outbred panel, where one homozygote is usually rare; in a cross both are common.
_WEIGHTS = np.array([1.0, 0.1, 0.1, 0.04])
_WEIGHTS_IN_A_CROSS = np.array([1.0, 1.0, 1.0, 1.0])
# One region's kinship holds its dosages to account, but families also share heterozygosity.
_WEIGHTS_WITH_PARTIAL_KINSHIP = np.array([1.0, 1e-3, 1e-3, 1e-4])
# The chi-square by which a coding must beat a simpler one to replace it.
_TO_LEAVE_ADDITIVE = 4.0
_TO_FIT_THE_DEGREE = 9.0
_LEAST_R2_TO_SHARE = 0.1
# Bounds on |d / a|, midway between those of the modes.
_DOMINANT_FROM, _OVERDOMINANT_FROM = 0.5, 2.0


@dataclass(frozen=True)
class Effect:
    """What a signal adds to the trait, up to scale: `a` a copy, and `d` more in heterozygotes."""

    a: float
    d: float

    @property
    def mode(self) -> str:
        """That of the allele which raises the trait."""
        if abs(self.d) <= _DOMINANT_FROM * abs(self.a):
            return "additive"
        if abs(self.d) >= _OVERDOMINANT_FROM * abs(self.a):
            return "overdominant"
        return "dominant" if self.d > 0 else "recessive"


def mode_weights(is_cross: bool, has_partial_kinship: bool = False) -> Floats:
    if has_partial_kinship:
        return _WEIGHTS_WITH_PARTIAL_KINSHIP
    return _WEIGHTS_IN_A_CROSS if is_cross else _WEIGHTS


def coded(dosages: Floats, a: float | Floats, d: float | Floats) -> Floats:
    return np.asarray(a * dosages + d * heterozygosity(dosages), np.float32)


def fit_effect(products: Floats, gram: Floats, df: int, found_as: int, is_needed: bool) -> Effect:
    """The simplest effect that fits, from the scores (2,) and covariance (2, 2) of x and 1-|x-1|.

    `found_as` is the mode of the best test, and `is_needed` says that the additive one failed.
    """
    free = np.linalg.solve(gram + 1e-9 * np.diag(np.diagonal(gram)), products)
    codings = np.vstack([CODINGS, free / np.abs(free).max()])
    scores = codings @ products
    squares = scores**2 / np.maximum(np.vecdot(codings @ gram, codings), 1e-30)
    fits = -df * np.log(np.maximum(1 - squares / df, 1e-4))
    chosen = found_as if is_needed else int(fits[:-1].argmax())
    if not is_needed and fits[chosen] < fits[0] + _TO_LEAVE_ADDITIVE:
        chosen = 0
    if fits[-1] > fits[chosen] + _TO_FIT_THE_DEGREE:
        chosen = -1
    return Effect(*(codings[chosen] * np.copysign(1, scores[chosen])).tolist())


def coded_as_leads(
    dosages: Floats, correlations: Floats, effects: list[Effect], has_modes: Flags
) -> Floats:
    """A locus's variants (m, n), each coded as the lead that it follows most closely.

    `correlations` is (m, leads). An alternative to a recessive lead must be recessive too, or it
    could not rival it, and the two would pass for separate signals.
    """
    nearest = np.abs(correlations).argmax(axis=1)
    r = correlations[np.arange(len(dosages)), nearest]
    a, d = np.array([(effect.a, effect.d) for effect in effects])[nearest].T
    shares = has_modes & (r * r >= _LEAST_R2_TO_SHARE) & (d != 0)
    d = np.where(a == 0, 1, d * np.sign(r * a))
    return coded(dosages, np.where(shares, np.abs(a), 1)[:, None], (shares * d)[:, None])
